//! Compares the mount targets that a file system needs with what EFS has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Placement, Read, Write};
use crate::KindId;
use crate::core::{
    Action, Address, Assessment, Builder, Context, Cost, Edge, Foresight, Health, Known, Resource, Shown, Wait,
    foreseen, is_ignored,
};
use crate::kinds::network::subnets;
use crate::kinds::security_group::SecurityGroup;
use crate::live::{self, MountTarget};
use crate::record::Memo;

pub fn is_ours(cx: &Context, parent: &live::FileSystem, target: &MountTarget, group: Option<&String>) -> bool {
    let adopted = cx.intent.adopts() && cx.stack.file_systems.values().all(|it| it.id.as_ref() != Some(&parent.id));
    // People let the cluster into a borrowed file system by adding the stack's group to the targets that it has.
    let enough = |groups: &BTreeSet<String>| groups.len() == 1 || cx.target.owned_as(&parent.tags).is_some() || adopted;
    group.is_some_and(|id| target.groups.as_ref().is_some_and(|groups| groups.contains(id) && enough(groups)))
        || cx.record.known().any(|memo| matches!(memo, Memo::MountTarget(id) if *id == target.id))
}

pub fn until_settled(file_system: &str, target: &MountTarget) -> Wait {
    let reason = format!("mount target {} of {file_system} in {} is {}", target.id, target.zone, target.state);
    Wait::new(reason, [Read::On { file_system: file_system.into() }])
}

pub struct MountTargets {
    pub placement: Arc<Placement>,
    pub group: Arc<SecurityGroup>,
}

/// Adds the targets of each file system, beside its security group.
pub fn declare(builder: &mut Builder) {
    for (section, group) in builder.added::<SecurityGroup>() {
        builder.add(section, MountTargets { placement: group.placement.clone(), group });
    }
}

/// Targets have no tags, so the record remembers them too.
fn claim(target: &MountTarget, out: &mut Assessment) {
    out.claim(KindId::MountTargets, &target.id);
    out.memos.insert(Memo::MountTarget(target.id.clone()));
}

impl MountTargets {
    /// A file system has its targets in one VPC. A stack that already runs with another's may reach it by peering.
    fn check_vpc(&self, cx: &Context, id: &str, needs_more: bool, out: &mut Assessment) -> Known<()> {
        let vpc = &cx.target.live_cluster()?.vpc_id;
        let elsewhere = cx.view.mount_targets(id)?.iter().find(|it| !it.vpc_id.is_empty() && it.vpc_id != *vpc);
        let Some(target) = elsewhere.filter(|_| !is_ignored(cx.stack, self.address().as_str())) else { return Ok(()) };
        let mut ahead = Foresight::default();
        ahead.finds(
            needs_more || !cx.has_applied(),
            format!(
                "{id} has its mount targets in {}, so pods in the cluster's {vpc} cannot mount it by name. Delete those \
                 targets, or if the VPCs are peered and DNS is set up, list {} under `ignore`",
                target.vpc_id,
                self.address()
            ),
        );
        ahead.before_creation(out)
    }

    fn assess_own(
        &self,
        cx: &Context,
        id: &str,
        target: &MountTarget,
        group: Option<&String>,
        out: &mut Assessment,
    ) -> Known<()> {
        claim(target, out);
        let file_system = &self.placement.file_system;
        let delete = Write::Delete { file_system: id.into(), id: target.id.clone() };
        let field = format!("{}.subnet", target.zone);
        let named = foreseen(subnets::by_ids(cx, &file_system.spec.subnets))?;
        let moved_to = named.into_iter().find(|subnet| subnet.zone == target.zone && subnet.id != target.subnet);
        if let Some(subnet) = moved_to.filter(|_| !out.ignores(&field)) {
            let change = out.change(Action::Replace, Cost::ATTENDED);
            change.show(field, Shown::of(&target.subnet), Shown::of(&subnet.id));
            if target.state == "available" {
                change.run(delete)
            } else {
                change.wait(until_settled(id, target))
            };
            return Ok(());
        }
        let field = format!("{}.securityGroups", target.zone);
        let groups = group.map(|group| BTreeSet::from([group.clone()]));
        if target.state == "available"
            && let Some(have) = &target.groups
            && let Some(change) = out.differ(Cost::Safe, &field, Shown::of(have), Shown::output(groups.as_ref()))
            && let Some(groups) = groups
        {
            change.run(Write::SetGroups { file_system: id.into(), id: target.id.clone(), groups });
        }
        Ok(())
    }
}

impl Resource for MountTargets {
    fn address(&self) -> Address {
        super::address(&self.placement.file_system.key.name)
    }

    fn outputs(&self) -> &'static [&'static str] {
        &["ids"]
    }

    fn needs(&self) -> Vec<Edge> {
        vec![Edge::ready(self.placement.file_system.address()), Edge::exists(self.group.address())]
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let (uncovered, group) = (self.placement.uncovered(cx), self.group.locate(cx));
        let (uncovered, group) = (uncovered?, group?);
        let adopting = group.is_some_and(|group| !cx.owns(&group.tags));
        if adopting && !cx.intent.adopts() {
            return Ok(());
        }
        let group = group.map(|group| &group.id);
        let parent = self.placement.file_system.locate(cx)?;
        let id = parent.map(|parent| parent.id.clone());
        if let Some(id) = &id {
            self.check_vpc(cx, id, !uncovered.is_empty(), out)?;
        }
        for (zone, candidates) in uncovered {
            let subnet = self.placement.choose(cx, &candidates)?.id.clone();
            let change = out.create().set(format!("{zone}.subnet"), &subnet);
            if let (Some(id), Some(group)) = (&id, group) {
                change.run(Write::Create { file_system: id.clone(), subnet, group: group.clone() });
            }
        }
        let (Some(id), Some(parent)) = (id, parent) else { return Ok(()) };
        out.is_edited_through(KindId::FileSystem, &id);
        let targets = cx.view.mount_targets(&id)?;
        for target in targets {
            if target.state == "deleting" && self.placement.candidates(cx)?.contains_key(&*target.zone) {
                // Its successor has to wait, for a zone takes one target.
                claim(target, out);
                let change = out.change(Action::Replace, Cost::Safe).wait(until_settled(&id, target));
                change.show(format!("{}.state", target.zone), Shown::of(&target.state), Shown::of("available"));
            } else if is_ours(cx, parent, target, group) {
                self.assess_own(cx, &id, target, group, out)?;
            } else if target.groups.is_some() {
                out.notes.push(format!(
                    "{} in {} is borrowed, and its security groups are left alone",
                    target.id, target.zone
                ));
            }
        }
        if adopting {
            // Other groups on an adopted target are access that the former owner meant.
            for change in out.changes.iter_mut().filter(|change| change.action == Action::Update) {
                change.cost = Cost::ATTENDED;
            }
        }
        if !targets.is_empty() {
            let ids: BTreeMap<_, _> = targets.iter().map(|target| (&target.zone, &*target.id)).collect();
            out.outputs.insert("ids", ids.into_values().collect::<Vec<_>>().join(" "));
        }
        Ok(())
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        let Some(id) = self.placement.file_system.id(cx)? else { return Ok(Health::Missing) };
        if let Some(zone) = self.placement.uncovered(cx)?.keys().next() {
            return Ok(Health::Failed(format!("file system {id} has no mount target in {zone}")));
        }
        Ok(match cx.view.mount_targets(&id)?.iter().find(|target| target.state != "available") {
            None => Health::Ready,
            Some(target) if target.state == "error" => Health::Failed(until_settled(&id, target).reason),
            Some(target) => Health::Pending(until_settled(&id, target)),
        })
    }
}
