//! Service accounts, Pod Identity associations and access entries.

use serde_json::json;

use super::cluster::Cluster;
use super::draft::{Draft, Source};
use super::roles;
use crate::KeyPath;
use crate::tree::Node;

pub(super) fn carry(draft: &mut Draft, cluster: &Cluster) {
    if let Some(iam) = draft.get(&cluster.file, "iam") {
        for account in draft.items(&iam, "serviceAccounts") {
            service_account(draft, cluster, &account);
        }
        for association in draft.items(&iam, "podIdentityAssociations") {
            pod_identity(draft, cluster, &association);
        }
    }
    if let Some(access) = draft.get(&cluster.file, "accessConfig") {
        for entry in draft.items(&access, "accessEntries") {
            access_entry(draft, &entry);
        }
    }
}

/// A service account's `namespace/name`.
pub(super) fn address(draft: &mut Draft, parent: &Source, name_key: &str, default_namespace: &str) -> String {
    let [namespace, name] = ["namespace", name_key].map(|key| draft.take(parent, key));
    format!("{}/{}", namespace.as_ref().map_or(default_namespace, Source::text), name.as_ref().map_or("", Source::text))
}

fn service_account(draft: &mut Draft, cluster: &Cluster, account: &Source) {
    let Some(metadata) = draft.get(account, "metadata") else { return draft.skip(account, "has no `metadata`") };
    let to = KeyPath::from(["serviceAccounts", &address(draft, &metadata, "name", "default")]);
    if !draft.entry(account, &to) {
        return;
    }
    draft.copy_members(&metadata, "labels", &to.key("labels"));
    draft.copy_members(&metadata, "annotations", &to.key("annotations"));
    if let Some(source) = draft.switched_on(account, "roleOnly") {
        draft.set(&source, to.key("create"), false);
    }
    draft.copy_members(account, "tags", &to.key("role").key("tags"));
    roles::ACCOUNT.carry(draft, cluster, account, &to);
}

fn pod_identity(draft: &mut Draft, cluster: &Cluster, association: &Source) {
    let to = KeyPath::from(["serviceAccounts", &address(draft, association, "serviceAccountName", "default")]);
    if !draft.entry(association, &to) {
        return;
    }
    draft.set(association, to.key("identity"), "podIdentity");
    let create = draft.switched_on(association, "createServiceAccount").is_some();
    draft.set(association, to.key("create"), create);
    roles::of_association(draft, cluster, association, &to);
}

fn access_entry(draft: &mut Draft, entry: &Source) {
    let arn = entry.node.get("principalARN").and_then(Node::text).unwrap_or_default();
    let to = draft.entry_path("accessEntries", arn.rsplit(['/', ':']).next().unwrap_or_default());
    draft.entry(entry, &to);
    draft.copy_all(
        entry,
        &to,
        &[("principalARN", "principalArn"), ("type", "type"), ("kubernetesUsername", "username")],
    );
    draft.copy_items(entry, "kubernetesGroups", &to.key("groups"));
    for policy in draft.items(entry, "accessPolicies") {
        let name = draft.take(&policy, "policyARN").map(|arn| arn.value());
        let scope = draft.get(&policy, "accessScope");
        let [kind, namespaces] = ["type", "namespaces"].map(|key| draft.take(scope.as_ref()?, key));
        let namespaces = namespaces.map(|list| list.value()).filter(|list| *list != json!([]));
        // In a stack file no namespaces means the whole cluster, which must never come about by accident.
        if namespaces.is_none() && kind.is_none_or(|kind| kind.text() != "cluster") {
            draft.skip(&policy, "its `accessScope` names neither the cluster nor any namespace");
        } else {
            let scoped = namespaces.map(|namespaces| json!({"name": name, "namespaces": namespaces}));
            draft.push(&policy, to.key("policies"), scoped.unwrap_or(json!({"name": name})));
        }
    }
}
