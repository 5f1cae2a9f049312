//! Pod templates: a workload's defaults, with the user's settings laid over them.

use std::collections::BTreeSet;

use fitout_spec::{Pods, Toleration};
use serde_json::{Value, json};

use crate::images::image;
use crate::workload::Workload;

/// A pod as upstream has it.
pub(crate) struct Pod<'a> {
    /// The name of its Deployment or DaemonSet, from [`name`].
    pub name: &'a str,
    pub settings: &'a Pods,
    pub service_account: &'a str,
    /// Taints that it must tolerate even when the user narrows its tolerations.
    pub always_tolerated: &'a [&'a str],
    /// Where the main container serves metrics, if it does.
    pub metrics_port: Option<u32>,
    /// Each container with its component, the main one first.
    pub containers: Vec<(&'static str, Value)>,
    /// The rest of its spec.
    pub spec: Value,
}

impl Pod<'_> {
    pub fn template(self, workload: &Workload) -> Value {
        let (shared, own) = (workload.settings, self.settings);
        let mut spec = self.spec;
        spec["serviceAccountName"] = json!(self.service_account);
        spec["imagePullSecrets"] = shared.image_pull_secrets.iter().map(|name| json!({"name": name})).collect();
        spec["nodeSelector"] = json!({"kubernetes.io/os": "linux"});
        for (key, value) in shared.node_selector.iter().chain(&own.node_selector) {
            spec["nodeSelector"][key] = json!(value);
        }
        if let Some(class) = &own.priority_class_name {
            spec["priorityClassName"] = json!(class);
        }
        if let Some(tolerations) = &own.tolerations {
            let always = self.always_tolerated.iter().map(|key| exists(key));
            let unordered: BTreeSet<_> = tolerations.iter().cloned().chain(always).collect();
            spec["tolerations"] = json!(unordered);
        }
        for (part, rules) in json!(own.affinity).as_object().into_iter().flatten() {
            spec["affinity"][part] = rules.clone();
        }

        let mut containers = Vec::new();
        for (component, mut container) in self.containers {
            container["image"] = json!(image(workload.cx, shared, component));
            container["imagePullPolicy"] = json!("IfNotPresent");
            container["terminationMessagePolicy"] = json!("FallbackToLogsOnError");
            if let Some(resources) = own.resources.get(component) {
                container["resources"] = json!(resources);
            }
            containers.push(container);
        }
        let main = &mut containers[0];
        extend(&mut main["args"], own.extra_args.iter().map(|argument| json!(literal(argument))));
        if let Some(variables) = main["env"].as_array_mut() {
            variables.retain(|variable| !own.env.keys().any(|name| variable["name"] == *name));
        }
        extend(&mut main["env"], own.env.iter().map(|(name, value)| env(name, value)));

        let mut annotations = json!({});
        if let Some(port) = self.metrics_port {
            extend(&mut main["ports"], [json!({"name": "metrics", "containerPort": port})]);
            annotations = json!({"prometheus.io/scrape": "true", "prometheus.io/port": port});
        }
        for (key, value) in &own.pod_annotations {
            annotations[key] = json!(value);
        }
        spec["containers"] = containers.into();

        let mut labels = shared.labels.clone();
        labels.extend(own.pod_labels.clone().into_iter().chain(workload.selector(self.name)));
        json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec})
    }
}

/// The file's name for a Deployment or DaemonSet, or else upstream's.
pub(crate) fn name<'a>(settings: &'a Pods, usual: &'a str) -> &'a str {
    settings.name.as_deref().unwrap_or(usual)
}

fn extend(list: &mut Value, more: impl IntoIterator<Item = Value>) {
    *list = list.as_array().into_iter().flatten().cloned().chain(more).collect();
}

/// The kubelet expands `$(NAME)` in arguments and variables, and turns `$$` back into `$`.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

pub(crate) fn env(name: &str, value: impl ToString) -> Value {
    json!({"name": name, "value": literal(&value.to_string())})
}

pub(crate) fn env_from_field(name: &str, path: &str) -> Value {
    json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}})
}

/// `--name=value`, if there is a value.
pub(crate) fn flag(name: &str, value: Option<impl ToString>) -> Option<String> {
    value.map(|value| format!("--{name}={}", literal(&value.to_string())))
}

pub(crate) fn exists(key: &str) -> Toleration {
    Toleration { key: key.to_owned(), operator: "Exists".to_owned(), ..Toleration::default() }
}

pub(crate) fn mount(volume: &str, path: &str) -> Value {
    json!({"name": volume, "mountPath": path})
}

/// The term that matches nodes of none of these EKS compute types.
pub(crate) fn not_on(compute_types: &[&str]) -> Value {
    let outside = json!({"key": "eks.amazonaws.com/compute-type", "operator": "NotIn", "values": compute_types});
    json!({"matchExpressions": [outside]})
}

pub(crate) fn never_on(compute_types: &[&str]) -> Value {
    let required = json!({"nodeSelectorTerms": [not_on(compute_types)]});
    json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}})
}

/// A probe of `/healthz`, with its initial delay, timeout and period in seconds.
pub(crate) fn probe(port: &str, [delay, timeout, period]: [u32; 3], failures: u32) -> Value {
    json!({
        "httpGet": {"path": "/healthz", "port": port},
        "initialDelaySeconds": delay,
        "timeoutSeconds": timeout,
        "periodSeconds": period,
        "failureThreshold": failures,
    })
}

pub(crate) fn unprivileged() -> Value {
    json!({"readOnlyRootFilesystem": true, "allowPrivilegeEscalation": false})
}
