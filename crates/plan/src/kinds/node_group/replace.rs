//! The handover from older generations, or from another tool's group, to the current one.

use super::drain::{self, Drain, cordon};
use super::{
    Generations, NodeGroup, Read, Write, group_of, in_cluster, nodes_of, until_free_for_update, until_nodes_ready,
    until_settled,
};
use crate::core::marks::OtherOwner;
use crate::core::{Action, Assessment, Context, Cost, Difference, Known, Shown, Step, Unknown, Wait, fail};
use crate::kube::KubeQuery;
use crate::live::{self, Node, NodeGroupConfig, Scaling};
use crate::record::Record;

/// What the current generation has yet to take over from.
#[derive(Default)]
pub struct Leaving<'a> {
    groups: Vec<&'a live::NodeGroup>,
    /// The group that `replaces` names, until it is drained.
    pub foreign: Option<&'a String>,
    pub nodes: Vec<&'a Node>,
    /// The groups, of those, that have pods to move.
    pub serving: Vec<&'a live::NodeGroup>,
    /// The live size to match.
    pub size: i32,
    pub differences: Vec<Difference>,
}

impl Leaving<'_> {
    pub fn is_empty(&self) -> bool {
        self.groups.is_empty() && self.foreign.is_none()
    }

    /// Only failed and vanishing groups are left, with no pod to move.
    pub fn nothing_runs(&self) -> bool {
        self.foreign.is_none() && self.serving.is_empty()
    }

    /// The generations that are in service, oldest first.
    pub fn running(&self) -> Vec<&live::NodeGroup> {
        self.groups.iter().copied().filter(|group| runs(group)).collect()
    }

    pub fn all_names(&self) -> impl Iterator<Item = &String> {
        self.groups.iter().map(|group| &group.settings.name).chain(self.foreign)
    }

    pub fn names(&self) -> String {
        self.all_names().map(String::as_str).collect::<Vec<_>>().join(", ")
    }
}

pub(super) fn runs(group: &live::NodeGroup) -> bool {
    !matches!(&*group.status, "CREATE_FAILED" | "DELETING" | "DELETE_FAILED")
}

/// The step that deletes a drained group, and sees it gone.
pub fn deletion(cx: &Context, group: &live::NodeGroup) -> Step {
    let name = group.settings.name.clone();
    let deleted_now = cx.did(|op| matches!(op, Write::Delete { name: deleted } if *deleted == name)).is_some();
    match &*group.status {
        // A daemon's pass ends before the outcome, so it would otherwise try again without end.
        "DELETE_FAILED" if deleted_now || cx.intent.is_unattended() => Step::Fail(until_settled(group).reason),
        "DELETING" | "UPDATING" | "CREATING" => Step::Wait(until_settled(group)),
        _ => Step::run(Write::Delete { name }),
    }
}

impl NodeGroup {
    /// `CREATE_FAILED` is final, so another group has to be tried.
    pub(super) fn assess_failed<'a>(
        &self,
        cx: &Context<'a>,
        group: &'a live::NodeGroup,
        generations: &Generations<'a>,
        out: &mut Assessment,
    ) -> Known<()> {
        let (name, reason) = (&group.settings.name, until_settled(group).reason);
        let again = Some(format!("{reason}. `fitout apply` makes it again"));
        let made_now = cx.did(|op| matches!(op, Write::Create { .. })).is_some();
        out.warnings.push(reason.clone());
        // Some of its nodes may have joined, and then it is replaced like any other.
        if !made_now && drain::may_have_pods(cx, &nodes_of(cx, name)?)? {
            self.assess_creation(cx, &self.leaving(cx, &[&generations.old[..], &[group]].concat(), out)?, out)?;
            out.change(Action::Replace, Cost::REPLACE).needs_person = again;
            return Ok(());
        }
        let leaving = self.leaving(cx, &generations.old, out)?;
        if made_now && leaving.nothing_runs() {
            out.refuse(reason);
            return Ok(());
        }
        let change =
            out.change(Action::Replace, Cost::REPLACE).show("status", Shown::of(&group.status), Shown::of("ACTIVE"));
        change.subjects.extend(leaving.all_names().chain([name]).cloned());
        change.undo = cordon::undo(&leaving.nodes, false, name, &reason);
        if made_now {
            change.step = Step::Fail(format!("{reason}. {} stays", leaving.names()));
        } else {
            change.needs_person = again;
            change.step = deletion(cx, group);
        }
        out.draining.extend(leaving.all_names().cloned());
        Ok(())
    }

    /// The current generation's nodes, and those of a group that `replaces` ceased to name in mid-drain.
    pub(super) fn wanted_nodes<'a>(&self, cx: &Context<'a>, current: &live::NodeGroup) -> Known<Vec<&'a Node>> {
        let mut nodes = nodes_of(cx, &current.settings.name)?;
        for node in cordon::closed_for(cx, &current.settings.name)? {
            if let Some(group) = group_of(node).filter(|group| self.spec.replaces.as_ref() != Some(group))
                && !drain::is_drained(cx, &nodes_of(cx, group)?)?
            {
                nodes.push(node);
            }
        }
        Ok(nodes)
    }

    pub(super) fn leaving<'a>(
        &self,
        cx: &Context<'a>,
        old: &[&'a live::NodeGroup],
        out: &mut Assessment,
    ) -> Known<Leaving<'a>> {
        let record = cx.current_record()?;
        let mut leaving = Leaving { groups: old.to_vec(), ..Leaving::default() };
        for group in old.iter().filter(|group| group.status != "DELETING") {
            if leaving.differences.is_empty() {
                leaving.differences = self.mismatches(cx, group)?;
            }
            if leaving.differences.is_empty() && runs(group) {
                leaving.differences = self.due_for_roll(cx, group)?;
            }
            let nodes = nodes_of(cx, &group.settings.name)?;
            // Once a drain has begun, it is seen through although the pods have left.
            let begun = record.drains.get(&group.settings.name).is_some_and(|note| !note.evicted.is_empty());
            if runs(group) || begun || drain::may_have_pods(cx, &nodes)? {
                leaving.serving.push(group);
                leaving.size = leaving.size.max(group.settings.scaling.desired.unwrap_or_default());
                leaving.nodes.extend(nodes);
            }
        }
        let entry = cx.stack.node_groups.get(&self.key.name);
        let Some(name) = entry.and_then(|spec| spec.replaces.as_ref()) else { return Ok(leaving) };
        let managed = in_cluster(cx)?.into_iter().find(|group| group.settings.name == *name);
        if let Some(OtherOwner::Stack(owner)) = managed.map(|group| OtherOwner::of_resource(&group.settings.tags)) {
            return fail(format!("`replaces` is for other tools' groups, and {name} belongs to {owner}"));
        }
        let nodes = nodes_of(cx, name)?;
        if !record.drains.contains_key(name) && drain::is_drained(cx, &nodes)? {
            out.notes.push(match (managed, nodes.len()) {
                (None, 0) => format!("there is no node group {name}; `replaces` can leave the file"),
                _ => format!("{name} is drained; delete it with the tool that made it"),
            });
            return Ok(leaving);
        }
        leaving.size =
            leaving.size.max(managed.and_then(|group| group.settings.scaling.desired).unwrap_or(nodes.len() as i32));
        leaving.nodes.extend(nodes);
        leaving.foreign = Some(name);
        Ok(leaving)
    }

    /// The step that keeps the drain from starting or going on, until the successor has room for the pods.
    fn until_room(
        &self,
        cx: &Context,
        current: &live::NodeGroup,
        leaving: &Leaving,
        drain: &Drain,
    ) -> Known<Option<Step>> {
        if let Some(step) = until_free_for_update(cx, current)? {
            return Ok(Some(step));
        }
        // A roll cordons and evicts too, and brings new nodes.
        let named = |group: &&live::NodeGroup| drain.groups.contains(&&group.settings.name);
        let mut groups = in_cluster(cx)?.into_iter().filter(named);
        if let Some(busy) = groups.find(|group| matches!(&*group.status, "CREATING" | "UPDATING")) {
            return Ok(Some(Step::Wait(until_settled(busy))));
        }
        let scaling = current.settings.scaling;
        let floor = leaving.size.min(scaling.max);
        if scaling.min < floor {
            let desired = scaling.desired.filter(|desired| *desired < floor).map(|_| floor);
            let config =
                NodeGroupConfig { scaling: Some(Scaling { min: floor, desired, ..scaling }), ..Default::default() };
            return Ok(Some(Step::run(Write::Configure { name: current.settings.name.clone(), config })));
        }
        let Some(wait) = until_nodes_ready(cx, current, scaling.min)? else { return Ok(None) };
        let updates = cx.view.node_group_updates(&current.settings.name)?.iter().map(|update| update.created_at);
        let began = updates.chain(drain.note(cx)?.since).fold(current.created_at, Ord::max);
        let waited = cx.now.duration_since(began).as_secs_f64();
        Ok(Some(if waited > drain.timeout.as_secs_f64() {
            Step::Fail(wait.reason)
        } else if waited > drain::STUCK_AFTER.as_secs_f64() {
            // The record too, as a person may revert the file while this run is without the lock.
            let poll = [KubeQuery::Nodes {}, KubeQuery::Object { target: Record::target(&cx.target.stack) }];
            Step::Wait(Wait::new(wait.reason, poll).stuck())
        } else {
            Step::Wait(wait)
        }))
    }

    pub(super) fn assess_handover(
        &self,
        cx: &Context,
        current: &live::NodeGroup,
        leaving: &Leaving,
        out: &mut Assessment,
    ) -> Known<()> {
        if leaving.is_empty() {
            return Ok(());
        }
        let name = &current.settings.name;
        let deletable = leaving.groups.iter().min_by_key(|group| group.status == "DELETING");
        let deletion = deletable.map_or(Step::Run(Vec::new()), |group| deletion(cx, group));
        // Clearing away a failed or vanishing group evicts nothing.
        let cost = if leaving.nothing_runs() { Cost::Safe } else { Cost::REPLACE };
        let change = out.change(Action::Replace, cost);
        change.differences.clone_from(&leaving.differences);
        change.show("generation", Shown::of(leaving.names()), Shown::of(name));
        change.subjects.extend(leaving.all_names().cloned());
        if leaving.nothing_runs() {
            (change.step, change.fresh_reads) = (deletion, true);
            return Ok(());
        }
        let mut drain = self.drain(cx, leaving, &current.settings)?;
        let predecessors = leaving.serving.iter().filter(|group| group.created_at < current.created_at);
        drain.noted_sources = predecessors.map(|group| &group.settings.name).collect();
        self.compare_successor(cx, leaving, &current.settings, out)?;
        let obstacles = drain.announce(cx, out)?;
        let change = out.change(Action::Replace, cost);
        (change.obstacles, change.destination) = (obstacles, Some(self.destination(cx)?));
        let first = if cx.executing { self.until_room(cx, current, leaving, &drain)? } else { None };
        // Another tool's group is not fitout's to delete, so its drain ends with its note.
        let forget = |group| Ok::<_, Unknown>(cx.current_record()?.drain_op(&cx.target.stack, &[group], None));
        let last = leaving.foreign.map(forget).transpose()?.map_or(deletion, Step::run);
        drain.advance(cx, first, last, change)?;
        // An autoscaler or a roll is at work, and EKS knows which.
        if let Step::Wait(wait) = &mut change.step
            && !wait.stuck
            && leaving.nodes.len() as i32 != leaving.size
        {
            let managed = in_cluster(cx)?.into_iter().map(|group| &group.settings.name);
            let involved = managed.filter(|name| drain.groups.contains(name));
            wait.poll.extend(involved.map(|name| Read::Named { name: name.clone() }.into()));
        }
        change.under_way |= cx.did(|op| matches!(op, Write::Create { .. })).is_some();
        Ok(())
    }
}
