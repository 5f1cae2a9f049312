//! Whether this identity may make the writes in the cluster that the stack takes.

use std::collections::BTreeMap;

use super::{Finding, Severity};
use crate::core::{Context, Known, all};
use crate::inputs::PassInputs;
use crate::live::ObjectKind;

pub fn kubernetes_rights(inputs: &PassInputs, cx: &Context) -> Known<Vec<Finding>> {
    let mut needed: Vec<(&str, &str, &str, &[&str])> = vec![
        ("kube-system", "", "configmaps", &["create", "patch"]),
        ("kube-system", "coordination.k8s.io", "leases", &["get", "create", "update", "delete"]),
    ];
    for kind in inputs.graph.object_kinds.clone() {
        let group = kind.group();
        needed.push(("", group, kind.plural(), &["create", "update", "patch", "delete"]));
        if matches!(kind, ObjectKind::ClusterRole | ObjectKind::Role) {
            needed.push(("", group, kind.plural(), &["bind", "escalate"]));
        }
    }
    if !inputs.stack.node_groups.is_empty() {
        needed.extend([
            ("", "", "nodes", &["patch"][..]),
            ("", "", "pods", &["list"]),
            ("", "", "pods/eviction", &["create"]),
        ]);
    }
    let each = needed.into_iter().flat_map(|(namespace, group, resource, verbs)| {
        verbs.iter().map(move |verb| Ok((resource, *verb, *cx.view.allowed(*verb, group, resource, namespace)?)))
    });
    let mut missing: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (resource, verb, _) in all(each)?.into_iter().filter(|(.., allowed)| !allowed) {
        missing.entry(resource).or_default().push(verb);
    }
    let missing: Vec<_> =
        missing.into_iter().map(|(resource, verbs)| format!("{resource} ({})", verbs.join(", "))).collect();
    let message = format!(
        "in the cluster, this identity may not use {}. Give its access entry AmazonEKSClusterAdminPolicy, or the \
         group fitout:writers with fitout's rbac.yaml",
        missing.join(", ")
    );
    Ok(Vec::from_iter((!missing.is_empty()).then(|| Finding::new(Severity::Error, "permissions", message))))
}
