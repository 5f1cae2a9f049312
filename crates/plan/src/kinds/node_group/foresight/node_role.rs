//! Checks that the node role can bring a node into the cluster.

use fitout_spec::Arn;

use super::{Launch, cni_rights};
use crate::core::{Foresight, Known};
use crate::kinds::node_group::in_cluster;
use crate::kinds::role::RoleRef;

pub fn check(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    let (cx, arn) = (launch.cx, &launch.settings.role_arn);
    let mut on_role = in_cluster(cx)?;
    on_role.retain(|group| group.settings.role_arn == *arn);
    if on_role.iter().any(|group| group.status == "ACTIVE" && group.settings.scaling.desired > Some(0)) {
        return Ok(());
    }
    if !cx.target.has_access_entries() && Arn::role_in(arn).is_some_and(|role| role.contains('/')) {
        ahead.fails(format!(
            "the node role {arn} has a path, which aws-auth cannot match, so no node would join. Use a role without \
             one, or run `aws eks update-cluster-config --name {} --access-config authenticationMode=API_AND_CONFIG_MAP`",
            cx.target.cluster_name
        ));
    }
    let role = &launch.group.role;
    let (attached, has_inline) =
        match (role, role.check_borrowed(cx, &cx.target.ec2_principal(), &["sts:AssumeRole"], ahead)?) {
            (RoleRef::Own(own), _) => {
                (own.attached(cx), own.spec.policy.is_some() || !own.spec.inline_policies.is_empty())
            }
            (_, Some(live)) => (live.attached.clone(), !live.inline.is_empty()),
            (_, None) => return Ok(()),
        };
    // The account's own policies may grant the same.
    if has_inline || attached.iter().any(|policy| Arn::account_in(policy) != Some("aws")) {
        return Ok(());
    }
    for (part, policy) in [
        ("AmazonEKSWorkerNode", "AmazonEKSWorkerNodePolicy"),
        ("ContainerRegistry", "AmazonEC2ContainerRegistryPullOnly"),
    ] {
        if attached.iter().all(|arn| !arn.contains(part)) {
            ahead.risks(format!("the node role lacks {policy}, without which nodes do not start. Attach it"));
        }
    }
    cni_rights::of_node_role(launch, &attached, ahead)
}
