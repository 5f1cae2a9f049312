//! Roles, service accounts, access entries and add-ons.

use serde_json::json;

use super::draft::{Draft, Source};
use crate::tree::Node;
use crate::{KeyPath, free_form};

const EBS_POLICY: &str = "service-role/AmazonEBSCSIDriverPolicy";
const EFS_POLICY: &str = "service-role/AmazonEFSCSIDriverPolicy";

pub(super) fn carry(draft: &mut Draft, file: &Source) {
    let mut with_oidc = false;
    if let Some(iam) = draft.get(file, "iam") {
        // fitout sets up the OIDC provider whenever a role needs it.
        with_oidc = draft.switched_on(&iam, "withOIDC").is_some();
        for account in draft.items(&iam, "serviceAccounts") {
            service_account(draft, &account);
        }
        for association in draft.items(&iam, "podIdentityAssociations") {
            pod_identity(draft, &association);
        }
    }
    if let Some(access) = draft.get(file, "accessConfig") {
        for entry in draft.items(&access, "accessEntries") {
            access_entry(draft, &entry);
        }
    }
    for one in draft.items(file, "addons") {
        addon(draft, &one, with_oidc);
    }
}

pub(super) fn node_role(draft: &mut Draft, group: &Source, to: &KeyPath) {
    let Some(iam) = draft.get(group, "iam") else { return };
    let keys = [
        ("instanceRoleARN", "arn"),
        ("instanceRoleName", "name"),
        ("instanceRolePermissionsBoundary", "permissionsBoundary"),
        ("attachPolicy", "policy"),
    ];
    draft.copy_all(&iam, to, &keys);
    draft.copy_items(&iam, "attachPolicyARNs", &to.key("policyArns"));
    ready_made(draft, &iam, "withAddonPolicies", to);
}

/// eksctl's switches for well-known policies.
fn ready_made(draft: &mut Draft, parent: &Source, key: &str, role: &KeyPath) {
    let Some(switches) = draft.get(parent, key) else { return };
    for (name, _) in draft.members(parent, key) {
        let Some(switch) = draft.switched_on(&switches, name) else { continue };
        let (list, item) = match name {
            "autoScaler" => ("presets", "clusterAutoscaler"),
            "externalDNS" => ("presets", "externalDns"),
            "certManager" => ("presets", "certManager"),
            "ebs" | "ebsCSIController" => ("policyArns", EBS_POLICY),
            "efs" | "efsCSIController" => ("policyArns", EFS_POLICY),
            "cloudWatch" => ("policyArns", "CloudWatchAgentServerPolicy"),
            "imageBuilder" => ("policyArns", "AmazonEC2ContainerRegistryPowerUser"),
            "xRay" => ("policyArns", "AWSXRayDaemonWriteAccess"),
            _ => {
                draft.skip(
                    &switch,
                    "fitout has no such preset; give the policy under the role's `policy` or `policyArns`",
                );
                continue;
            }
        };
        draft.push(&switch, role.key(list), item);
    }
}

/// The keys that service accounts and add-ons share.
fn irsa_role(draft: &mut Draft, source: &Source, role: &KeyPath) {
    draft.copy_all(source, role, &[("attachPolicy", "policy"), ("permissionsBoundary", "permissionsBoundary")]);
    draft.copy_items(source, "attachPolicyARNs", &role.key("policyArns"));
    ready_made(draft, source, "wellKnownPolicies", role);
}

fn association_role(draft: &mut Draft, source: &Source, role: &KeyPath) {
    let keys = [
        ("roleARN", "arn"),
        ("roleName", "name"),
        ("permissionPolicy", "policy"),
        ("permissionsBoundaryARN", "permissionsBoundary"),
    ];
    draft.copy_all(source, role, &keys);
    draft.copy_items(source, "permissionPolicyARNs", &role.key("policyArns"));
    draft.copy_members(source, "tags", &role.key("tags"));
    ready_made(draft, source, "wellKnownPolicies", role);
}

fn address(draft: &mut Draft, parent: &Source, name_key: &str, default_namespace: &str) -> String {
    let [namespace, name] = ["namespace", name_key].map(|key| draft.take(parent, key));
    format!("{}/{}", namespace.as_ref().map_or(default_namespace, Source::text), name.as_ref().map_or("", Source::text))
}

fn service_account(draft: &mut Draft, account: &Source) {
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
    let role = to.key("role");
    draft.copy_all(account, &role, &[("attachRoleARN", "arn"), ("roleName", "name")]);
    draft.copy_members(account, "tags", &role.key("tags"));
    irsa_role(draft, account, &role);
}

fn pod_identity(draft: &mut Draft, association: &Source) {
    let to = KeyPath::from(["serviceAccounts", &address(draft, association, "serviceAccountName", "default")]);
    if !draft.entry(association, &to) {
        return;
    }
    draft.set(association, to.key("identity"), "podIdentity");
    let create = draft.switched_on(association, "createServiceAccount").is_some();
    draft.set(association, to.key("create"), create);
    association_role(draft, association, &to.key("role"));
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

fn addon(draft: &mut Draft, addon: &Source, with_oidc: bool) {
    let Some(name) = draft.take(addon, "name") else { return draft.skip(addon, "has no `name`") };
    let to = KeyPath::from(["addons", name.text()]);
    if !draft.entry(addon, &to) {
        return;
    }
    draft.copy_all(addon, &to, &[("version", "version")]);
    draft.copy_members(addon, "tags", &to.key("tags"));
    if let Some(values) = draft.take(addon, "configurationValues").filter(|values| values.node.text() != Some("")) {
        draft.set(&values, to.key("configurationValues"), free_form::typed(values.node, ""));
    }
    let role = to.key("role");
    let mut associations = draft.items(addon, "podIdentityAssociations").into_iter();
    let mut by_pod_identity = draft.switched_on(addon, "useDefaultPodIdentityAssociations");
    if let Some(association) = associations.next() {
        let account = address(draft, &association, "serviceAccountName", "kube-system");
        draft.set(&association, to.key("serviceAccount"), account);
        association_role(draft, &association, &role);
        by_pod_identity = Some(association);
    } else {
        draft.copy_all(addon, &role, &[("serviceAccountRoleARN", "arn")]);
        irsa_role(draft, addon, &role);
    }
    associations.for_each(|extra| draft.skip(&extra, "an add-on has one role; put this one under `serviceAccounts`"));

    // Without a policy of its own, eksctl gives these add-ons the one that AWS recommends.
    let recommended = match name.text() {
        "vpc-cni" => Some("AmazonEKS_CNI_Policy"),
        "aws-ebs-csi-driver" => Some(EBS_POLICY),
        "aws-efs-csi-driver" => Some(EFS_POLICY),
        _ => None,
    };
    let has_rights = ["arn", "policy", "policyArns", "presets"].iter().any(|key| draft.has(&role.key(key)));
    if let Some(policy) = recommended.filter(|_| !has_rights && (with_oidc || by_pod_identity.is_some())) {
        draft.push(addon, role.key("policyArns"), policy);
    }
    if let Some(source) = by_pod_identity {
        draft.set(&source, to.key("identity"), "podIdentity");
    }
}
