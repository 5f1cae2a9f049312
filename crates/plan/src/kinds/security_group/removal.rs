//! Finding and removing the stack's security groups. One stays while a network interface is in it.

use super::Write;
use crate::KindId;
use crate::core::{Assessment, Context, Known, Owned, Phase, RestOfPlan, Shown, all, some_of};
use crate::kinds::{file_system, mount_targets, node_group};
use crate::live::{self, NetworkInterface};
use crate::record::Memo;

pub fn survey(cx: &Context) -> Known<Vec<Owned>> {
    let groups = cx.view.marked_security_groups(&cx.target.cluster_arn)?.iter();
    Ok(groups.filter_map(|it| Owned::marked(cx, KindId::SecurityGroup, &it.id, &it.tags, Phase::Storage)).collect())
}

pub fn remove(cx: &Context, orphan: &Owned, rest: &RestOfPlan, out: &mut Assessment) -> Known<()> {
    let id = &*orphan.id;
    let groups = cx.view.marked_security_groups(&cx.target.cluster_arn)?;
    let Some(live) = groups.iter().find(|it| it.id == id && cx.target.owned_as(&it.tags).is_some()) else {
        return Ok(());
    };
    let mut reasons = Vec::new();
    let is_for_nodes = cx.target.owned_as(&live.tags).is_some_and(|entry| entry.starts_with(super::ssh::PREFIX));
    let groups = if is_for_nodes { node_groups_in(cx, id)? } else { Vec::new() };
    for group in &groups {
        // While planning, a group that the plan changes counts as having left.
        let entry = cx.target.owned_as(&group.settings.tags).map(node_group::address);
        if !entry.is_some_and(|entry| rest.goes_first(&entry, out)) || cx.executing {
            reasons.push(format!("is in use by the node group {}", group.settings.name));
        }
    }
    // Nothing tells a node's interface from another, so they are looked at once the nodes have gone.
    for interface in cx.view.interfaces_in(id)?.iter().filter(|_| groups.is_empty()) {
        reasons.extend(stays_because(cx, rest, interface, out)?);
    }
    reasons.dedup();
    if reasons.is_empty() {
        // EC2 refuses until the interfaces that are on their way out have gone.
        out.delete().show("id", Shown::of(id), Shown::Absent).run(Write::Delete { id: id.into() });
    } else {
        out.retain(cx, format!("{id} {}", some_of(&reasons)), &live.tags, |edit| Write::Retag { id: id.into(), edit });
    }
    Ok(())
}

/// The groups that launch nodes into it, although they may have none now.
fn node_groups_in<'a>(cx: &Context<'a>, id: &str) -> Known<Vec<&'a live::NodeGroup>> {
    let each = node_group::in_cluster(cx)?.into_iter().map(|group| {
        let Some(template) = &group.settings.template else { return Ok(None) };
        let mut versions = cx.view.template_versions(&template.id)?.iter();
        Ok(versions.any(|it| it.number == template.version && it.data.security_groups.contains(id)).then_some(group))
    });
    Ok(all(each)?.into_iter().flatten().collect())
}

/// Why an interface keeps its security group; `None` if it is a mount target that goes, or gets another group.
fn stays_because(
    cx: &Context,
    rest: &RestOfPlan,
    interface: &NetworkInterface,
    out: &mut Assessment,
) -> Known<Option<String>> {
    let in_use = format!("is in use by {} ({})", interface.id, interface.description);
    let Some(of_target) = interface.description.strip_prefix("EFS mount target for ") else {
        return Ok(Some(in_use));
    };
    let id = of_target.split(' ').next().unwrap_or_default();
    let Some(parent) = file_system::find(cx, id)? else { return Ok(None) };
    let targets = cx.view.mount_targets(id)?;
    let target = targets.iter().find(|target| of_target.contains(&target.id) && target.state != "deleting");
    let Some(target) = target else { return Ok(None) };
    let Some(name) = file_system::entry_name(cx, parent) else { return Ok(Some(in_use)) };
    let moves = rest.keeps(KindId::MountTargets, &target.id);
    if moves
        || (file_system::is_unmounted(cx, parent)?
            && mount_targets::ours_and_others(cx, parent)?.0.iter().any(|it| it.id == target.id))
    {
        return Ok(None);
    }
    if !rest.keeps(KindId::FileSystem, id) {
        out.memos.insert(Memo::FileSystem(name.into(), id.into()));
    }
    Ok(Some(format!("keeps {id} mountable")))
}
