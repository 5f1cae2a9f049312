//! A node group's role. eksctl's default policies depend on the rest of the file, and fitout's do not.

use super::cluster::Cluster;
use super::draft::{Draft, Source};
use super::roles;
use crate::KeyPath;

const WITHOUT_CNI: [&str; 2] = ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly"];

pub(super) fn carry(draft: &mut Draft, cluster: &Cluster, group: &Source, to: &KeyPath) {
    let ssh = draft.get(group, "ssh");
    let ssm = ssh.and_then(|ssh| draft.flag(&ssh, "enableSsm")).is_none_or(|(_, on)| on);
    let iam = draft.get(group, "iam");
    if let Some(iam) = &iam {
        roles::NODE.carry(draft, cluster, iam, to);
    }
    if roles::is_borrowed(draft, to) {
        return;
    }
    let own = to.key("role");
    // A list of policies takes the place of all eksctl's defaults, the one for SSM included.
    if iam.is_some_and(|iam| iam.gives(roles::NODE.policy_arns)) {
        return draft.set(group, own.key("defaultPolicies"), false);
    }
    if ssm {
        draft.set(group, to.key("ssm"), true);
    } else {
        // In the shared role it would get the policy for SSM from the other groups.
        draft.set(group, own.key("defaultPolicies"), true);
    }
    let role = if draft.has(&own) { own } else { ["nodeRole"].into() };
    if cluster.with_oidc.is_some() {
        draft.set(group, role.key("defaultPolicies"), false);
        for policy in WITHOUT_CNI {
            draft.push(group, role.key("policyArns"), policy);
        }
    }
}
