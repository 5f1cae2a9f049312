//! The namespaces that workloads ask for, and their network policies.

use std::collections::BTreeSet;

use fitout_spec::Stack;
use serde_json::{Value, json};

use crate::Owner;
use crate::manifest::Draft;

/// A namespace that several workloads ask for belongs to the first.
pub(crate) fn objects(stack: &Stack) -> Vec<Draft> {
    let mut made = BTreeSet::new();
    let mut drafts = Vec::new();
    for workload in stack.workloads.enabled().filter(|it| it.create_namespace && made.insert(it.namespace)) {
        let name = workload.namespace;
        // Every workload has a pod that mounts host paths.
        let labels = json!({"pod-security.kubernetes.io/enforce": "privileged"});
        let mut objects =
            vec![json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})];
        if workload.network_policies.unwrap_or(true) {
            let itself = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}});
            objects.push(ingress_policy(name, "default-deny", Value::Null));
            objects.push(ingress_policy(name, "allow-namespace", json!([{"from": [itself]}])));
        }
        let owner = Owner::Workload(workload.descriptor);
        drafts.extend(objects.into_iter().map(|object| Draft::new(&owner, object)));
    }
    drafts
}

fn ingress_policy(namespace: &str, suffix: &str, ingress: Value) -> Value {
    json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": {"name": format!("{namespace}-{suffix}"), "namespace": namespace},
        "spec": {"podSelector": {}, "policyTypes": ["Ingress"], "ingress": ingress},
    })
}
