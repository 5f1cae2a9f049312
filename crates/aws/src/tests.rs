//! The real SDK clients over a scripted transport.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use aws_credential_types::Credentials;
use aws_smithy_runtime_api::client::http::{HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use fitout_engine::{AwsProvider, TokenSource};
use fitout_plan::kinds::{addon, cluster, file_system, node_group, security_group};
use fitout_plan::live::{AddonSettings, Sensitive, Throughput};
use fitout_plan::{Answer, FaultKind, TagEdit};

use crate::identity::Identity;
use crate::shared::{ACCOUNT_CALLS, STACK_CALLS};
use crate::{Aws, Shared};

/// Status, error code and body; `None` never answers.
type Reply = Option<(u16, &'static str, &'static str)>;

#[derive(Clone, Debug)]
struct Transport {
    script: fn(&str) -> Reply,
    /// Each request's URI, authorization and body.
    seen: Arc<Mutex<Vec<String>>>,
}

impl HttpConnector for Transport {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let body = String::from_utf8_lossy(request.body().bytes().unwrap());
        let line = format!("{} {} {body}", request.uri(), request.headers().get("authorization").unwrap());
        let reply = (self.script)(&line);
        self.seen.lock().unwrap().push(line);
        let Some((status, code, body)) = reply else { return HttpConnectorFuture::new(std::future::pending()) };
        let mut response = HttpResponse::new(status.try_into().unwrap(), body.into());
        if !code.is_empty() {
            response.headers_mut().insert("x-amzn-errortype", code);
        }
        HttpConnectorFuture::ready(Ok(response))
    }
}

/// Each load of the base identity gives the next of KEY1, KEY2 and so on.
fn scripted(script: fn(&str) -> Reply) -> (Shared, Arc<Mutex<Vec<String>>>) {
    let transport = Transport { script, seen: Arc::default() };
    let seen = transport.seen.clone();
    let loads = AtomicU32::new(1);
    let base = Identity::new(move |_| {
        let key = format!("KEY{}", loads.fetch_add(1, Ordering::Relaxed));
        async { Ok(Credentials::new(key, "secret", None, None, "test")) }
    });
    (Shared::over(http_client_fn(move |_, _| SharedHttpConnector::new(transport.clone())), base), seen)
}

async fn connect(shared: &Shared) -> Aws {
    Aws::connect("prod", "eu-west-1", None, shared).await.unwrap()
}

#[tokio::test]
async fn only_the_exact_code_means_absent() {
    let (shared, _) = scripted(|request| match request {
        _ if request.contains("/gone") => Some((404, "ResourceNotFoundException", "{}")),
        _ if request.contains("/hollow") => Some((200, "", "{}")),
        _ if request.contains("/denied") => Some((403, "AccessDeniedException", "{}")),
        _ => Some((404, "", "<html>Not Found</html>")),
    });
    let aws = connect(&shared).await;
    let read = async |name: &str| aws.read(&node_group::Read::Named { name: name.into() }.into()).await;
    assert!(matches!(read("gone").await, Ok(Answer::NodeGroup(node_group::Answer::Named(None)))));
    assert_eq!(read("hollow").await.unwrap_err().kind, FaultKind::Transient);
    assert_eq!(read("denied").await.unwrap_err().kind, FaultKind::Denied);
    assert!(read("bare").await.unwrap_err().message.contains("HTTP 404"));
}

#[tokio::test]
async fn every_page_is_read_and_counted_even_after_an_empty_one() {
    let (shared, _) = scripted(|request| match request {
        _ if request.contains("nextToken=3") => Some((200, "", r#"{"nodegroups":["b"]}"#)),
        _ if request.contains("nextToken=2") => Some((200, "", r#"{"nodegroups":[],"nextToken":"3"}"#)),
        _ => Some((200, "", r#"{"nodegroups":["a"],"nextToken":"2"}"#)),
    });
    let answer = connect(&shared).await.read(&node_group::Read::Names {}.into()).await.unwrap();
    assert!(matches!(answer, Answer::NodeGroup(node_group::Answer::Names(names)) if names == ["a", "b"]));
    assert_eq!(shared.counts().into_iter().filter(|count| count.1 > 0).collect::<Vec<_>>(), [("eks", 3, 0)]);
}

#[tokio::test]
async fn the_throughput_cooldown_is_deferred_at_once_and_is_no_throttle() {
    let (shared, _) = scripted(|_| Some((429, "TooManyRequests", r#"{"ErrorCode":"TooManyRequests"}"#)));
    let throughput = Throughput { mode: "elastic".into(), provisioned: None };
    let op = file_system::Write::SetThroughput { file_system: "fs-1".into(), throughput }.into();
    assert_eq!(connect(&shared).await.write(&op).await.unwrap_err().kind, FaultKind::Cooldown);
    assert!(shared.counts().contains(&("efs", 1, 0)), "{:?}", shared.counts());
}

#[tokio::test]
async fn a_throttled_call_is_retried_and_counted() {
    let (shared, _) = scripted(|_| Some((429, "TooManyRequestsException", "{}")));
    // Its own region, because the SDK's rate limiters outlive a test.
    let aws = Aws::connect("prod", "ap-south-2", None, &shared).await.unwrap();
    assert_eq!(aws.read(&cluster::Read::Cluster {}.into()).await.unwrap_err().kind, FaultKind::Throttled);
    assert!(shared.counts().contains(&("eks", 3, 3)), "{:?}", shared.counts());
}

#[tokio::test]
async fn expired_credentials_are_reloaded_and_the_call_is_made_again() {
    let (shared, _) = scripted(|request| match request.contains("KEY1/") {
        true => Some((403, "ExpiredTokenException", "{}")),
        false => Some((200, "", r#"{"addons":["coredns"]}"#)),
    });
    let answer = connect(&shared).await.read(&addon::Read::Names {}.into()).await.unwrap();
    assert!(matches!(answer, Answer::Addon(addon::Answer::Names(names)) if names == ["coredns"]));
}

#[tokio::test]
async fn a_rejected_token_is_signed_again_with_reloaded_credentials() {
    let (shared, seen) = scripted(|_| None);
    let aws = connect(&shared).await;
    let first = aws.token(None).await.unwrap();
    assert_eq!(aws.token(Some("an older one")).await.unwrap(), first);
    assert_ne!(aws.token(Some(&first)).await.unwrap(), first);
    assert!(seen.lock().unwrap().is_empty());
}

#[tokio::test]
async fn a_role_is_assumed_once_for_all_its_stacks_and_a_refusal_names_the_fix() {
    const ASSUMED: &str = "<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ROLEKEY</AccessKeyId>\
        <SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>\
        </Credentials></AssumeRoleResult></AssumeRoleResponse>";
    let (shared, seen) = scripted(|request| match request {
        _ if request.contains("closed") => {
            Some((403, "", "<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>"))
        }
        _ if request.contains("AssumeRole") => Some((200, "", ASSUMED)),
        _ => Some((200, "", "{}")),
    });
    for region in ["eu-west-1", "us-east-2"] {
        let aws = Aws::connect("prod", region, Some("arn:aws:iam::111122223333:role/open"), &shared).await.unwrap();
        aws.read(&addon::Read::Names {}.into()).await.unwrap();
    }
    let signed_by_role: Vec<_> = seen.lock().unwrap().iter().map(|request| request.contains("ROLEKEY/")).collect();
    assert_eq!(signed_by_role, [false, true, true]);
    let refused = Aws::connect("prod", "eu-west-1", Some("arn:aws:iam::111122223333:role/closed"), &shared).await;
    assert!(refused.err().unwrap().message.contains("trust policy"));
}

#[tokio::test]
async fn a_stuck_stack_leaves_room_for_the_others() {
    let (shared, seen) = scripted(|request| (!request.contains("/stuck")).then_some((200, "", "{}")));
    let stuck = Aws::connect("stuck", "eu-west-1", None, &shared).await.unwrap();
    for _ in 0..2 * ACCOUNT_CALLS {
        let stuck = stuck.clone();
        tokio::spawn(async move { stuck.read(&cluster::Read::Cluster {}.into()).await });
    }
    while seen.lock().unwrap().len() < STACK_CALLS {
        tokio::task::yield_now().await;
    }
    connect(&shared).await.read(&addon::Read::Names {}.into()).await.unwrap();
    assert_eq!(seen.lock().unwrap().len(), STACK_CALLS + 1);
}

#[tokio::test]
async fn add_on_values_reach_no_fault_and_no_update() {
    const UPDATE: &str = r#"{"update":{"params":[{"type":"ConfigurationValues","value":"token: hunter2"}],
        "errors":[{"errorCode":"Unknown","errorMessage":"cannot use hunter2"}]}}"#;
    let (shared, _) = scripted(|request| match request.contains("/updates/") {
        true => Some((200, "", UPDATE)),
        false => Some((400, "InvalidParameterException", r#"{"message":"cannot parse 'token: hunter2'"}"#)),
    });
    let aws = connect(&shared).await;
    let settings = AddonSettings { configuration: Some(Sensitive("token: hunter2".into())), ..Default::default() };
    let fault = aws
        .write(&addon::Write::Update { name: "coredns".into(), settings, had_associations: false }.into())
        .await
        .unwrap_err();
    let update = aws.read(&addon::Read::Update { name: "coredns".into(), id: "1".into() }.into()).await.unwrap();
    let shown = format!("{fault} {update:?}");
    assert!(shown.contains("cannot parse") && shown.contains("cannot use") && !shown.contains("hunter2"), "{shown}");
}

#[tokio::test]
async fn removing_no_tags_never_reaches_ec2_where_it_would_remove_them_all() {
    let (shared, seen) = scripted(|_| Some((200, "", "")));
    let op = security_group::Write::Retag { id: "sg-1".into(), edit: TagEdit::Remove(Default::default()) }.into();
    connect(&shared).await.write(&op).await.unwrap();
    assert!(seen.lock().unwrap().is_empty());
}
