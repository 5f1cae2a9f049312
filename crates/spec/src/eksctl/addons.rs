//! Managed add-ons, and the roles that eksctl gives them unasked.

use super::accounts;
use super::cluster::Cluster;
use super::draft::{Draft, Source};
use super::roles::{self, ADDON};
use super::well_known::{CNI_POLICY, Grant};
use crate::check::is_like;
use crate::{Addon, KeyPath, free_form};

const CNI: &str = "vpc-cni";
/// Add-ons that call no AWS service under a role of their own.
const WITHOUT_RIGHTS: &str =
    "coredns eks-node-monitoring-agent eks-pod-identity-agent kube-proxy metrics-server snapshot-controller";

pub(super) fn carry(draft: &mut Draft, cluster: &Cluster) {
    let config = draft.get(&cluster.file, "addonsConfig");
    let [all_by_pod_identity, no_defaults] = ["autoApplyPodIdentityAssociations", "disableDefaultAddons"]
        .map(|key| config.as_ref().is_some_and(|config| draft.switched_on(config, key).is_some()));
    for one in draft.items(&cluster.file, "addons") {
        addon(draft, cluster, &one, all_by_pod_identity);
    }

    // The nodes of such a file lack the CNI's rights, and eksctl adds this add-on with a role that has them.
    let to = KeyPath::from(["addons", CNI]);
    let is_implied =
        !no_defaults && !cluster.is_on(&["autoModeConfig", "enabled"]) && draft.has(&["nodeGroups"].into());
    let is_there = draft.has(&to) || has_account(draft, CNI);
    if let Some(with_oidc) = cluster.with_oidc.as_ref().filter(|_| is_implied && !is_there) {
        draft.entry(with_oidc, &to);
        recommended_role(draft, cluster, with_oidc, CNI, all_by_pod_identity);
    }
}

/// Whether `serviceAccounts` gives the add-on's account a role.
fn has_account(draft: &Draft, addon: &str) -> bool {
    let account = Addon::default().service_account(addon);
    account.is_some_and(|(namespace, name)| draft.has(&["serviceAccounts", &format!("{namespace}/{name}")].into()))
}

fn addon(draft: &mut Draft, cluster: &Cluster, addon: &Source, all_by_pod_identity: bool) {
    let Some(name) = draft.take(addon, "name") else { return draft.skip(addon, "has no `name`") };
    let name = name.text().to_lowercase();
    let to = KeyPath::from(["addons", &name]);
    if !draft.entry(addon, &to) {
        return;
    }
    version(draft, addon, &to);
    draft.copy_members(addon, "tags", &to.key("tags"));
    if let Some(values) = draft.given(addon, "configurationValues") {
        draft.set(&values, to.key("configurationValues"), free_form::typed(values.node, ""));
    }
    let by_pod_identity = draft.switched_on(addon, "useDefaultPodIdentityAssociations").is_some();
    let mut associations = draft.items(addon, "podIdentityAssociations").into_iter();
    if let Some(association) = associations.next() {
        let account = accounts::address(draft, &association, "serviceAccountName", "kube-system");
        draft.set(&association, to.key("serviceAccount"), account);
        draft.set(&association, to.key("identity"), "podIdentity");
        roles::of_association(draft, cluster, &association, &to);
    } else {
        if !irsa_role(draft, cluster, addon, &to) {
            recommended_role(draft, cluster, addon, &name, by_pod_identity || all_by_pod_identity);
        }
        if draft.has(&to.key("role")) {
            ADDON.name_and_boundary(draft, addon, &to);
        } else if let Some(boundary) = draft.given(addon, ADDON.boundary) {
            draft.skip(&boundary, "the add-on has no role to bound");
        }
    }
    associations.for_each(|extra| draft.skip(&extra, "an add-on has one role; put this one under `serviceAccounts`"));
    if draft.has(&to.key("role")) && !roles::is_borrowed(draft, &to) {
        draft.set(addon, to.key("role").key("defaultPolicies"), false);
    }
}

/// eksctl also takes a version without its `v`.
fn version(draft: &mut Draft, addon: &Source, to: &KeyPath) {
    let Some(source) = draft.given(addon, "version") else { return };
    let text = source.text();
    let version = if is_like!(r"\d+\.\d+\.\d+.*", text) { format!("v{text}") } else { text.to_owned() };
    draft.set(&source, to.key("version"), version);
}

/// Carries the rights that the add-on names, and tells whether it names any. eksctl uses only the first kind of them.
fn irsa_role(draft: &mut Draft, cluster: &Cluster, addon: &Source, to: &KeyPath) -> bool {
    let mut is_named = false;
    for key in [ADDON.arn, ADDON.policy_arns, ADDON.switches, ADDON.policy] {
        let switches = addon.node.get(key).and_then(|node| node.map()).filter(|_| key == ADDON.switches);
        let all_off = switches.is_some_and(|all| all.values().all(|one| one.text() == Some("false")));
        let Some(source) = draft.get(addon, key) else { continue };
        if all_off || !addon.gives(key) {
            draft.accept(&source);
        } else if std::mem::replace(&mut is_named, true) {
            draft.skip(&source, "eksctl gives an add-on only one kind of policy, and another comes first");
        } else if key == ADDON.arn {
            ADDON.borrowed(draft, addon, to);
        } else if key == ADDON.policy_arns {
            ADDON.managed(draft, addon, to);
        } else if key == ADDON.switches {
            ADDON.well_known(draft, cluster, addon, to);
        } else {
            ADDON.inline(draft, addon, to);
        }
    }
    is_named
}

fn recommended_role(draft: &mut Draft, cluster: &Cluster, from: &Source, name: &str, by_pod_identity: bool) {
    if !by_pod_identity && cluster.with_oidc.is_none() {
        return;
    }
    let partition = cluster.partition();
    // For Pod Identity eksctl asks EKS which policies to attach, and for IRSA it has its own.
    let grant = match name {
        CNI if cluster.is_ipv6() => Some(Grant::for_ipv6_cni(partition)),
        CNI => Some(Grant::Managed(CNI_POLICY)),
        "aws-ebs-csi-driver" => Grant::of("ebsCSIController", partition),
        "aws-efs-csi-driver" if by_pod_identity => Some(Grant::Managed("service-role/AmazonEFSCSIDriverPolicy")),
        "aws-efs-csi-driver" => Grant::of("efsCSIController", partition),
        "amazon-cloudwatch-observability" if by_pod_identity => Grant::of("cloudWatch", partition),
        _ => None,
    };
    let Some(grant) = grant else {
        if by_pod_identity && !WITHOUT_RIGHTS.split(' ').any(|known| known == name) {
            let reason = "eksctl asks EKS which role this add-on needs; write what \
                `aws eks describe-addon-configuration` recommends under its `role`";
            draft.note(from.path.clone(), reason);
        }
        return;
    };
    if has_account(draft, name) {
        let reason = "gets no role of its own, as its service account has one under `serviceAccounts`";
        return draft.note(from.path.clone(), reason);
    }
    let to = KeyPath::from(["addons", name]);
    grant.give(draft, from, &to.key("role"));
    draft.set(from, to.key("role").key("defaultPolicies"), false);
    if by_pod_identity {
        draft.set(from, to.key("identity"), "podIdentity");
    }
}
