//! Checks that the VPC CNI may give pods addresses. It acts as the node, unless it has a role of its own.

use std::collections::BTreeSet;

use fitout_spec::Arn;

use super::Launch;
use super::cni::{ADDON, DAEMON_SET};
use crate::core::{Context, Foresight, Known};
use crate::kinds::object;
use crate::kinds::role::{self, RoleRef};
use crate::live::{ObjectKind, ObjectRef};

const NAMESPACE: &str = "kube-system";
const FOR_IPV6: &str = "may not assign IPv6 addresses, as AWS's policy for the CNI covers IPv4 alone. Give it a policy \
                        that allows ec2:AssignIpv6Addresses";

/// Whether the VPC CNI runs or will, with no role but its node's.
fn acts_as_node(cx: &Context) -> Known<bool> {
    let in_file = cx.stack.addons.get(ADDON);
    if in_file.is_some_and(|addon| addon.role.is_some()) {
        return Ok(false);
    }
    let daemon_set = ObjectRef::new(ObjectKind::DaemonSet, Some(NAMESPACE), DAEMON_SET);
    let addon = cx.view.addon(ADDON)?.as_ref();
    Ok((in_file.is_some() || addon.is_some() || cx.view.object(daemon_set)?.is_some())
        && addon.is_none_or(|addon| addon.settings.role_arn.is_none())
        && !cx.stack.service_accounts.contains_key(&format!("{NAMESPACE}/{DAEMON_SET}"))
        && object::role_of(cx, NAMESPACE, DAEMON_SET)?.is_none())
}

/// For a node role that has none but these policies of AWS's.
pub fn of_node_role(launch: &Launch, attached: &BTreeSet<String>, ahead: &mut Foresight) -> Known<()> {
    let (cx, is_ipv6) = (launch.cx, launch.cx.target.live_cluster()?.ipv6);
    let has = |name: &str| attached.iter().any(|arn| Arn::name_in(arn) == name);
    let is_enough = matches!(&launch.group.role, RoleRef::Own(own) if own.managed.contains(&role::CNI_POLICY))
        || (has(role::CNI_POLICY) && !is_ipv6)
        || ["AdministratorAccess", "PowerUserAccess", "AmazonEC2FullAccess"].into_iter().any(has);
    if is_enough || ahead.look("the CNI's role", acts_as_node(cx))? != Some(true) {
        return Ok(());
    }
    let other_fix = format!("or give the add-on {ADDON} a `role`");
    if is_ipv6 {
        ahead.finds(launch.settings.scaling.desired != Some(0), format!("the node role {FOR_IPV6}, {other_fix}"));
    } else {
        ahead.risks(format!(
            "the node role lacks {}, without which pods get no address. Attach it, {other_fix}",
            role::CNI_POLICY
        ));
    }
    Ok(())
}

/// For the role that the file gives the add-on.
pub fn of_own_role(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    let role = launch.cx.stack.addons.get(ADDON).and_then(|addon| addon.role.as_ref());
    let has_only_ipv4 = |role: &fitout_spec::Role| {
        !role.default_policies
            && role.policy.is_none()
            && role.inline_policies.is_empty()
            && role.arn.is_none()
            && role.policy_arns.iter().all(|policy| Arn::name_in(policy) == role::CNI_POLICY)
    };
    if launch.cx.target.live_cluster()?.ipv6 && role.is_some_and(has_only_ipv4) {
        ahead.risks(format!("the role of {ADDON} {FOR_IPV6}"));
    }
    Ok(())
}
