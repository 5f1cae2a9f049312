//! A file system's mount targets: one for each zone.
//!
//! Targets carry no tags. One is the stack's if it has the stack's security group (on a borrowed file
//! system, no other), or had it when the record was last written. Any other is borrowed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::file_system::FileSystem;
use super::security_group::SecurityGroup;
use super::subnets;
use crate::change::{Action, Assessment, Cost, Health, Shown, Wait};
use crate::live::{self, MountTarget, Subnet};
use crate::op::AwsOp;
use crate::query::AwsQuery;
use crate::record::Claim;
use crate::resource::{Context, Edge, Resource};
use crate::view::{Known, refuse};

/// Where a file system must be reachable.
pub struct Placement {
    pub file_system: Arc<FileSystem>,
    /// The subnets that the file's node groups name.
    pub node_subnets: BTreeSet<String>,
}

impl Placement {
    /// The subnets that a target could go in, by zone.
    fn candidates<'a>(&self, cx: &Context<'a>) -> Known<BTreeMap<&'a str, Vec<&'a Subnet>>> {
        let named = &self.file_system.spec.subnets;
        let subnets = if named.is_empty() {
            [subnets::by_ids(cx, &self.node_subnets)?, subnets::of_cluster(cx)?].concat()
        } else {
            subnets::by_ids(cx, named)?
        };
        let mut zones: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for subnet in subnets {
            zones.entry(subnet.zone.as_str()).or_default().push(subnet);
        }
        if let Some((zone, both)) = zones.iter().find(|(_, subnets)| subnets.len() > 1 && !named.is_empty()) {
            let (first, second) = (&both[0].id, &both[1].id);
            return refuse(format!(
                "{first} and {second} are both in {zone}, which takes one mount target. Keep one in `subnets`"
            ));
        }
        if let Some(only) = self.file_system.locate(cx)?.and_then(|live| live.zone.as_deref()) {
            zones.retain(|zone, _| *zone == only);
        }
        Ok(zones)
    }

    fn targets<'a>(&self, cx: &Context<'a>) -> Known<&'a [MountTarget]> {
        match self.file_system.id(cx)? {
            Some(id) => Ok(cx.view.mount_targets(id)?),
            None => Ok(&[]),
        }
    }

    /// The zones that lack a target, with the subnets that it could go in.
    pub fn uncovered<'a>(&self, cx: &Context<'a>) -> Known<BTreeMap<&'a str, Vec<&'a Subnet>>> {
        let (zones, targets) = (self.candidates(cx), self.targets(cx));
        let (mut zones, targets) = (zones?, targets?);
        zones.retain(|zone, _| targets.iter().all(|target| target.zone != *zone));
        Ok(zones)
    }

    /// A private subnet if the zone has one, and a node group's before the control plane's.
    fn choose<'a>(&self, cx: &Context, candidates: &[&'a Subnet]) -> Known<&'a Subnet> {
        if candidates.len() > 1 {
            for subnet in candidates {
                if subnets::is_private(cx, subnet)? {
                    return Ok(subnet);
                }
            }
        }
        Ok(candidates[0])
    }
}

pub fn is_ours(cx: &Context, parent: &live::FileSystem, target: &MountTarget, group: Option<&String>) -> bool {
    let adopted = cx.intent.adopt && cx.stack.file_systems.values().all(|it| it.id.as_ref() != Some(&parent.id));
    // People let the cluster into a borrowed file system by adding the stack's group to the targets that it has.
    let enough = |groups: &BTreeSet<String>| groups.len() == 1 || cx.site.owned_as(&parent.tags).is_some() || adopted;
    group.is_some_and(|id| target.groups.as_ref().is_some_and(|groups| groups.contains(id) && enough(groups)))
        || cx.record.known().any(|claim| matches!(claim, Claim::MountTarget(id) if *id == target.id))
}

pub fn until_settled(file_system: &str, target: &MountTarget) -> Wait {
    let reason = format!("mount target {} of {file_system} in {} is {}", target.id, target.zone, target.state);
    Wait::new(reason, [AwsQuery::MountTargets { file_system: file_system.into() }])
}

pub struct MountTargets {
    pub placement: Arc<Placement>,
    pub group: Arc<SecurityGroup>,
}

impl MountTargets {
    fn assess_own(
        &self,
        cx: &Context,
        id: &str,
        target: &MountTarget,
        group: Option<&String>,
        out: &mut Assessment,
    ) -> Known<()> {
        out.claims.insert(Claim::MountTarget(target.id.clone()));
        let file_system = &self.placement.file_system;
        let delete = AwsOp::DeleteMountTarget { file_system: id.into(), id: target.id.clone() };
        let field = format!("{}.subnet", target.zone);
        let named = subnets::by_ids(cx, &file_system.spec.subnets)?;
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
            change.run(AwsOp::SetMountTargetGroups { file_system: id.into(), id: target.id.clone(), groups });
        }
        Ok(())
    }
}

impl Resource for MountTargets {
    fn address(&self) -> String {
        format!("MountTargets/{}", self.placement.file_system.key.name)
    }

    fn needs(&self) -> Vec<Edge> {
        vec![Edge::ready(&*self.placement.file_system), Edge::exists(&*self.group)]
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let (uncovered, group) = (self.placement.uncovered(cx), self.group.locate(cx));
        let (uncovered, group) = (uncovered?, group?);
        let adopting = group.is_some_and(|group| !cx.owns(&group.tags));
        if adopting && !cx.intent.adopt {
            return Ok(());
        }
        let group = group.map(|group| &group.id);
        let parent = self.placement.file_system.locate(cx)?;
        let id = parent.map(|parent| parent.id.clone());
        for (zone, candidates) in uncovered {
            let subnet = self.placement.choose(cx, &candidates)?.id.clone();
            let change = out.create().set(format!("{zone}.subnet"), &subnet);
            if let (Some(id), Some(group)) = (&id, group) {
                change.run(AwsOp::CreateMountTarget { file_system: id.clone(), subnet, group: group.clone() });
            }
        }
        let (Some(id), Some(parent)) = (id, parent) else { return Ok(()) };
        let targets = cx.view.mount_targets(&id)?;
        for target in targets {
            if target.state == "deleting" && self.placement.candidates(cx)?.contains_key(&*target.zone) {
                // Its successor has to wait, for a zone takes one target.
                out.claims.insert(Claim::MountTarget(target.id.clone()));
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
