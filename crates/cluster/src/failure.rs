//! Turns a failed call into a fault that names the call, the cause and the fix.

use std::error::Error;
use std::io;
use std::time::Duration;

use aws_smithy_runtime_api::client::result::ConnectorError;
use fitout_plan::{Fault, FaultKind};
use fitout_spec::Arn;
use kube::core::Status;

use crate::call::Call;
use crate::connection::Server;

const FIRST_RETRY: Duration = Duration::from_millis(200);
const SLOWEST_RETRY: Duration = Duration::from_secs(5);
/// A server error that does not ask for patience may be there to stay.
const SERVER_ERROR_RETRIES: u32 = 3;

#[derive(Debug)]
pub struct Failure {
    pub fault: Fault,
    code: Option<u16>,
    /// The apiserver itself said that the very object that was asked for does not exist.
    absent: bool,
    /// It said that an object of this name exists. A webhook may answer 409 too.
    name_taken: bool,
    /// How long the server asked to be left alone.
    retry_after: Option<Duration>,
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self { fault, code: None, absent: false, name_taken: false, retry_after: None }
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        failure.fault
    }
}

impl Failure {
    pub fn of(call: &Call<'_>, server: &Server, error: kube::Error) -> Self {
        let ((kind, why), code, absent) = match &error {
            kube::Error::Api(status) => (refusal(call, server, status), Some(status.code), is_absent(call, status)),
            _ => (breakdown(server, &error), None, false),
        };
        let details = if let kube::Error::Api(status) = &error { status.details.as_ref() } else { None };
        let retry_after = details.map(|it| it.retry_after_seconds.into()).filter(|it| *it > 0).map(Duration::from_secs);
        let name_taken = matches!(&error, kube::Error::Api(status) if status.reason == "AlreadyExists");
        Self { fault: Fault::new(kind, format!("{call}: {why}")), code, absent, name_taken, retry_after }
    }

    /// How long to wait before a read is sent again, after so many earlier failures; `None` if it is not to be.
    pub fn pause_before_retry(&self, failures: u32) -> Option<Duration> {
        let own = fitout_engine::doubling(FIRST_RETRY, failures, SLOWEST_RETRY);
        match (self.code?, self.retry_after) {
            (429 | 500.., Some(asked)) => Some(asked.max(own)),
            (429, None) => Some(own),
            (500.., None) => (failures < SERVER_ERROR_RETRIES).then_some(own),
            _ => None,
        }
    }

    pub fn unreadable(call: &Call<'_>, error: &dyn Error) -> Self {
        Fault::new(FaultKind::Transient, format!("{call}: the reply could not be read: {error}")).into()
    }

    pub fn code(&self) -> Option<u16> {
        self.code
    }

    pub fn is_absent(&self) -> bool {
        self.absent
    }

    pub fn is_name_taken(&self) -> bool {
        self.name_taken
    }

    /// A custom object that leaves its replicas unset has no scale, which the apiserver tells only in words.
    pub fn has_no_replicas(&self) -> bool {
        self.code == Some(500) && self.fault.message.contains("the spec replicas field")
    }

    pub fn is_conflict(&self) -> bool {
        self.fault.kind == FaultKind::Conflict
    }

    pub fn is_lost_reply(&self) -> bool {
        self.code.is_none() && self.fault.kind == FaultKind::Transient
    }
}

/// `None` for an object that is absent.
pub fn found<T>(reply: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match reply {
        Err(failure) if failure.is_absent() => Ok(None),
        reply => reply.map(Some),
    }
}

fn is_absent(call: &Call<'_>, status: &Status) -> bool {
    let about_it = |details: &kube::core::response::StatusDetails| {
        Some(&*details.name) == call.place.name && details.kind == call.place.plural
    };
    status.code == 404 && status.reason == "NotFound" && status.details.as_ref().is_some_and(about_it)
}

fn refusal(call: &Call<'_>, server: &Server, status: &Status) -> (FaultKind, String) {
    use FaultKind::*;
    let said = status.message.chars().take(2000).collect::<String>();
    let causes = status.details.as_ref().map_or(&[][..], |details| &details.causes);
    let names_an_object = status.details.as_ref().is_some_and(|details| !details.name.is_empty());
    match status.code {
        401 => (Unauthenticated, unknown_caller(server)),
        403 if causes.iter().any(|cause| cause.reason == "NamespaceTerminating") => (Busy, said),
        403 if said.contains("not currently held") => {
            (Denied, format!("{said}; give this caller those rights, or `escalate` and `bind` on roles"))
        }
        403 if let Some((_, rest)) = said.split_once(" cannot ").filter(|(_, rest)| rest.contains(" resource \"")) => {
            // An apply that makes an object needs `create` too, so the server knows best which verb is missing.
            let verb = rest.split(' ').next().unwrap_or(call.verb);
            let scope = call.place.namespace.map_or("across the cluster".into(), |name| format!("in namespace {name}"));
            (Denied, format!("{said}; grant this caller `{verb}` on `{}` {scope}", call.place.resource()))
        }
        403 => (Denied, said),
        404 if names_an_object => (Conflict, said),
        404 => (Invalid, format!("the server does not serve {} here: {said}", call.place.api_version)),
        409 => (Conflict, said),
        422 if causes.iter().any(|cause| cause.field == "metadata.uid") => {
            (Conflict, "another object has taken its name".into())
        }
        429 if call.place.subresource == Some("eviction") => {
            (Busy, causes.iter().fold(said, |text, cause| format!("{text} {}", cause.message)))
        }
        429 => (Throttled, said),
        408 | 410 => (Transient, said),
        400..500 => (Invalid, said),
        // An apply with an unknown or mistyped field is answered with a 500.
        500 if said.contains("failed to create typed patch object") => (Invalid, said),
        code => (Transient, format!("{said} (HTTP {code})")),
    }
}

fn unknown_caller(server: &Server) -> String {
    let cluster = match server {
        Server::Eks { cluster, .. } => cluster,
        Server::Kubeconfig { path, .. } => {
            return format!("the cluster does not accept the credentials in {}; renew them", path.display());
        }
    };
    let name = &cluster.name;
    let (partition, region) = Arn::parse(&cluster.arn).map_or(("aws", "REGION"), |arn| (arn.partition, arn.region));
    let enable = if cluster.authentication_mode == "CONFIG_MAP" {
        format!(
            "`aws eks update-cluster-config --region {region} --name {name} \
             --access-config authenticationMode=API_AND_CONFIG_MAP` and, once that update has ended, "
        )
    } else {
        String::new()
    };
    let entry = format!("--region {region} --cluster-name {name} --principal-arn ROLE_OR_USER_ARN");
    format!(
        "cluster {name} does not know this caller; give it an access entry: {enable}\
         `aws eks create-access-entry {entry}`, then `aws eks associate-access-policy {entry} \
         --access-scope type=cluster --policy-arn arn:{partition}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy`"
    )
}

/// An error and its causes, including those inside an `io::Error`, which its `source` skips.
fn chain<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as &dyn Error),
        None => error.source(),
    })
}

/// A call that got no HTTP status.
fn breakdown(server: &Server, error: &kube::Error) -> (FaultKind, String) {
    let cause = chain(error).last().map(ToString::to_string).unwrap_or_default();
    let endpoint = match server {
        Server::Eks { cluster, .. } => cluster.endpoint.clone(),
        Server::Kubeconfig { config, .. } => config.cluster_url.to_string(),
    };
    if chain(error).any(|error| error.is::<kube::client::AuthError>()) {
        return (FaultKind::Unauthenticated, format!("the kubeconfig gave no credentials: {cause}"));
    }
    if let Some(tls) = chain(error).find_map(|error| error.downcast_ref::<rustls::Error>()) {
        let fix = "the cluster's certificate authority has changed, or a proxy on the way intercepts TLS";
        return (FaultKind::Unreachable, format!("TLS with {endpoint} failed ({tls}); {fix}"));
    }
    // Both clients pass hyper's error on with its type erased, and it tells its phase in its text.
    let while_connecting = chain(error).any(|error| {
        error.downcast_ref().is_some_and(ConnectorError::is_timeout) || error.to_string() == "client error (Connect)"
    });
    if !while_connecting {
        return (FaultKind::Transient, format!("the connection to {endpoint} broke: {cause}"));
    }
    if let Some(proxy) = server.proxy() {
        let message = format!("cannot connect to {endpoint} through {proxy} ({cause}); {}", proxy.advice());
        return (FaultKind::Unreachable, message);
    }
    let fix = match server {
        Server::Eks { cluster, .. } if !cluster.public_endpoint => format!(
            "the endpoint is private, so fitout must run in {} or on a network connected to it, \
             and the cluster's security group must admit it on port 443",
            cluster.vpc_id
        ),
        Server::Eks { .. } => {
            "check the network and HTTPS_PROXY, and that the cluster's publicAccessCidrs admit this address".into()
        }
        Server::Kubeconfig { path, .. } => format!("check the network and the server in {}", path.display()),
    };
    (FaultKind::Unreachable, format!("cannot connect to {endpoint} ({cause}); {fix}"))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use fitout_plan::live::Cluster;
    use serde_json::{Value, json};

    use super::*;
    use crate::call::Place;

    struct Unsigned;

    #[async_trait::async_trait]
    impl fitout_engine::TokenSource for Unsigned {
        async fn token(&self, _: Option<&str>) -> Result<String, Fault> {
            Ok(String::new())
        }
    }

    fn fail(subresource: Option<&str>, error: kube::Error) -> Failure {
        let cluster = Cluster {
            name: "prod".into(),
            arn: "arn:aws-cn:eks:cn-north-1:111122223333:cluster/prod".into(),
            vpc_id: "vpc-1".into(),
            ..Cluster::default()
        };
        let server = Server::Eks { cluster: Arc::new(cluster), tokens: Arc::new(Unsigned) };
        let place = Place { subresource, ..Place::all("v1", "pods").within("shop").named("web") };
        Failure::of(&Call::get(place), &server, error)
    }

    fn status(status: Value) -> kube::Error {
        kube::Error::Api(serde_json::from_value(status).unwrap())
    }

    #[test]
    fn only_a_not_found_that_names_the_object_means_absent() {
        let about = |kind, name| json!({"code": 404, "reason": "NotFound", "details": {"kind": kind, "name": name}});
        assert!(fail(None, status(about("pods", "web"))).is_absent());
        for other in [about("namespaces", "web"), about("pods", "db"), about("", ""), json!({"code": 404})] {
            assert!(!fail(None, status(other.clone())).is_absent(), "{other}");
        }
    }

    #[test]
    fn each_refusal_has_the_kind_that_decides_what_happens_next() {
        use FaultKind::*;
        for (reply, kind) in [
            (json!({"code": 403}), Denied),
            (json!({"code": 403, "details": {"causes": [{"reason": "NamespaceTerminating"}]}}), Busy),
            (json!({"code": 409}), Conflict),
            (json!({"code": 422}), Invalid),
            (json!({"code": 422, "details": {"causes": [{"field": "metadata.uid"}]}}), Conflict),
            (json!({"code": 429}), Throttled),
            (json!({"code": 500, "message": "failed to create typed patch object (a/b): .spec.x"}), Invalid),
            (json!({"code": 503}), Transient),
        ] {
            assert_eq!(fail(None, status(reply.clone())).fault.kind, kind, "{reply}");
        }
        assert_eq!(fail(Some("eviction"), status(json!({"code": 429}))).fault.kind, Busy);
    }

    #[test]
    fn an_unknown_caller_is_given_the_command_for_its_region_and_partition() {
        let message = fail(None, status(json!({"code": 401}))).fault.message;
        assert!(message.contains("create-access-entry --region cn-north-1 --cluster-name prod"), "{message}");
        assert!(message.contains("arn:aws-cn:eks::aws:"), "{message}");
    }

    #[test]
    fn a_denial_names_the_verb_that_the_server_missed() {
        let said = r#"pods "web" is forbidden: User "u" cannot create resource "pods" in API group """#;
        let message = fail(None, status(json!({"code": 403, "message": said}))).fault.message;
        assert!(message.ends_with("grant this caller `create` on `pods` in namespace shop"), "{message}");
    }

    #[test]
    fn a_private_endpoint_a_bad_certificate_and_a_lost_reply_are_told_apart() {
        let broke = |error: ConnectorError| fail(None, kube::Error::Service(error.into())).fault;
        let private = broke(ConnectorError::timeout("late".into()));
        assert!(private.kind == FaultKind::Unreachable && private.message.contains("must run in vpc-1"), "{private}");
        let tls = io::Error::other(io::Error::other(rustls::Error::from(rustls::CertificateError::UnknownIssuer)));
        let tls = broke(ConnectorError::io(tls.into()));
        assert!(tls.kind == FaultKind::Unreachable && tls.message.contains("TLS with"), "{tls}");
        assert_eq!(broke(ConnectorError::io("reset".into())).kind, FaultKind::Transient);
    }
}
