//! A container's flags and variables, by what they mean. Upstream's charts spell many of them otherwise than fitout.

use serde_json::Value;

use super::items;

/// Flags that only steer logging or the pod's own health checks.
const PLUMBING: [&str; 4] = ["v", "logtostderr", "user-agent-extra", "health-port"];

/// Flags that upstream passes with the value that the program has without them.
const DEFAULT_FLAGS: [(&str, &str); 17] = [
    ("debug-logs", "false"),
    ("efs-cloudwatch-log-enabled", "false"),
    ("feature-gates", "MutableCSINodeAllocatableCount=true"),
    ("feature-gates", "Topology=true"),
    ("force-unmount-after-timeout", "false"),
    ("leader-election-lease-duration", "15s"),
    ("leader-election-renew-deadline", "10s"),
    ("max-inflight-mount-calls-opt-in", "false"),
    ("reserved-volume-attachments", "-1"),
    ("s3files-cloudwatch-log-enabled", "true"),
    ("s3files-cloudwatch-metrics-enabled", "true"),
    ("unmount-timeout", "30s"),
    ("vol-metrics-fs-rate-limit", "5"),
    ("vol-metrics-opt-in", "false"),
    ("vol-metrics-refresh-period", "240"),
    ("volume-attach-limit", "-1"),
    ("volume-attach-limit-opt-in", "false"),
];

/// The same for variables.
const DEFAULT_VARIABLES: [(&str, &str); 6] = [
    ("ENABLE_OUT_OF_SERVICE_TAINT", "false"),
    ("ENABLE_SQS_TERMINATION_DRAINING", "false"),
    ("LOG_FORMAT_VERSION", "1"),
    ("PROBES_SERVER_ENDPOINT", "/healthz"),
    ("PROBES_SERVER_PORT", "8080"),
    ("PROMETHEUS_SERVER_PORT", "9092"),
];

/// One container of a pod's spec.
#[derive(Clone, Copy, Debug)]
pub struct Container<'a>(pub &'a Value);

/// One argument, in whichever way it was written.
#[derive(Clone, Debug)]
pub struct Flag {
    /// Without dashes. It is empty for a bare word.
    pub name: String,
    /// With variables filled in. A bare flag has `true`.
    value: String,
    /// It takes a value from the environment.
    is_indirect: bool,
}

impl Flag {
    /// Whether its name suggests a credential.
    pub fn may_be_secret(&self) -> bool {
        ["webhook", "token", "secret", "password"].iter().any(|word| self.name.contains(word))
    }

    /// As one argument. `None` if that would not mean the same, or could tell a secret that is not to be revealed.
    pub fn argument(&self, reveal: bool) -> Option<String> {
        let is_private = self.may_be_secret() || self.is_indirect;
        let is_plain = !self.name.is_empty() && !self.value.contains('$');
        (is_plain && (reveal || !is_private)).then(|| format!("--{}={}", self.name, self.value))
    }
}

/// Whether a variable's value is a switch or a small number, and so no secret.
pub fn is_harmless(value: &str) -> bool {
    value.parse::<bool>().is_ok() || value.parse::<i16>().is_ok()
}

/// The kind and name of the object that an optional variable takes its value from, if that object exists.
pub fn optional_source(variable: &Value) -> Option<(&'static str, &str)> {
    [("secretKeyRef", "Secret"), ("configMapKeyRef", "ConfigMap")].into_iter().find_map(|(field, kind)| {
        let source = &variable["valueFrom"][field];
        Some((kind, source["name"].as_str().filter(|_| source["optional"] == true)?))
    })
}

impl<'a> Container<'a> {
    /// Its name in the pod.
    pub fn name(&self) -> &'a str {
        self.0["name"].as_str().unwrap_or_default()
    }

    /// Its image's repository, and the tag, digest or both that follow it.
    pub fn image(&self) -> (&'a str, &'a str) {
        let image = self.0["image"].as_str().unwrap_or_default();
        let name = image.rfind('/').map_or(0, |slash| slash + 1);
        let (repository, version) = image.split_at(image[name..].find([':', '@']).map_or(image.len(), |at| name + at));
        (repository, version.trim_start_matches(':'))
    }

    pub(super) fn variable(&self, name: &str) -> &'a Value {
        items(&self.0["env"]).iter().rfind(|it| it["name"] == name).unwrap_or(&Value::Null)
    }

    fn arguments(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        items(&self.0["args"]).iter().filter_map(Value::as_str).filter(|it| !it.is_empty())
    }

    /// Its arguments, in order.
    pub fn flags(&self) -> Vec<Flag> {
        let (mut flags, mut arguments) = (Vec::new(), self.arguments().peekable());
        while let Some(argument) = arguments.next() {
            let (name, written) = match argument.strip_prefix('-').map(|rest| rest.trim_start_matches('-')) {
                None => ("", argument),
                Some(flag) => flag
                    .split_once('=')
                    .unwrap_or_else(|| (flag, arguments.next_if(|next| !next.starts_with('-')).unwrap_or("true"))),
            };
            let literals = items(&self.0["env"]).iter().filter_map(|it| it["name"].as_str().zip(it["value"].as_str()));
            let value =
                literals.fold(written.to_owned(), |text, (name, value)| text.replace(&format!("$({name})"), value));
            flags.push(Flag { name: name.into(), is_indirect: value != written, value });
        }
        flags
    }

    /// A flag's value, unless it comes from the environment.
    pub(super) fn literal_flag(&self, name: &str) -> Option<String> {
        self.flags().into_iter().rfind(|it| it.name == name).filter(|it| !it.is_indirect).map(|it| it.value)
    }

    pub(super) fn flag(&self, name: &str) -> Option<String> {
        self.flags().into_iter().rfind(|it| it.name == name).map(|it| it.value)
    }

    /// Its flags that have an effect which `other` would not have.
    pub fn flags_beyond(&self, other: Container) -> Vec<Flag> {
        let theirs = other.flags();
        let is_idle = |flag: &Flag| {
            let is_default = DEFAULT_FLAGS.contains(&(&flag.name, &flag.value))
                || self.flag(&format!("{}-opt-in", flag.name)).is_some_and(|it| it == "false");
            PLUMBING.contains(&&*flag.name)
                || (flag.name == "http-endpoint" && self.name().ends_with("registrar"))
                || (is_default && (flag.name == "feature-gates" || other.flag(&flag.name).is_none()))
        };
        let is_kept = |flag: &Flag| theirs.iter().any(|it| it.name == flag.name && meaning(it) == meaning(flag));
        self.flags().into_iter().filter(|flag| !is_kept(flag) && !is_idle(flag)).collect()
    }

    /// Its variables that have an effect which `other` would not have.
    pub fn variables_beyond(&self, other: Container) -> Vec<&'a Value> {
        let matters = |variable: &&Value| {
            let name = variable["name"].as_str().unwrap_or_default();
            let (value, theirs) = (variable["value"].as_str(), other.variable(name));
            let is_idle = match value {
                Some(value) => {
                    DEFAULT_VARIABLES.contains(&(name, value))
                        || self.arguments().any(|argument| argument.contains(&format!("$({name})")))
                }
                None => name == "CSI_NODE_MEMORY_LIMIT",
            };
            let is_unset = value.is_none() && variable["valueFrom"].is_null();
            !is_unset && *variable != theirs && !(is_idle && theirs.is_null())
        };
        items(&self.0["env"]).iter().filter(matters).collect()
    }
}

/// What is left of a flag's value once its spelling is taken away.
fn meaning(flag: &Flag) -> Vec<&str> {
    let mut parts: Vec<_> = match &*flag.name {
        "extra-tags" => flag.value.split(',').collect(),
        "tags" => flag.value.split(' ').collect(),
        "http-endpoint" => vec![flag.value.trim_start_matches("0.0.0.0")],
        "endpoint" => vec![flag.value.trim_start_matches("unix:").trim_start_matches('/')],
        _ => vec![&flag.value],
    };
    parts.sort_unstable();
    parts
}
