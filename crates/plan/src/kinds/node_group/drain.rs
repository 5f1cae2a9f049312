//! Moving pods off nodes, one node at a time and one group at a time.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use super::cordon::{self, Progress, evicting, is_touched, progress};
use super::evict::{self, blocked, budgets_of, tenants};
use super::{nodes_of, owned};
use crate::change::{Assessment, Change, Step, Wait};
use crate::live::{Budget, Node, Pod, Update};
use crate::query::{AwsQuery, KubeQuery};
use crate::resource::Context;
use crate::view::{Known, all};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// The pods on a node that a drain has to move.
fn movable<'a>(cx: &Context<'a>, node: &Node) -> Known<Vec<&'a Pod>> {
    if progress(node) == Some(Progress::Done) && node.unschedulable {
        return Ok(Vec::new());
    }
    tenants(cx, node)
}

pub fn has_pods(cx: &Context, nodes: &[&Node]) -> Known<bool> {
    Ok(all(nodes.iter().map(|node| movable(cx, node)))?.iter().any(|pods| !pods.is_empty()))
}

/// Pods that tolerate the cordon go with their nodes, which their budgets have to allow.
fn overdraft(cx: &Context, nodes: &[&Node]) -> Known<Option<String>> {
    let mut left = all(nodes.iter().map(|node| tenants(cx, node)))?.concat();
    left.retain(|pod| pod.ready && !pod.terminating);
    for pod in &left {
        for budget in budgets_of(cx, pod)? {
            let covered = left.iter().filter(|pod| evict::covers(budget, pod)).count() as i32;
            if covered > budget.expected_pods - budget.desired_healthy {
                let (namespace, pod, budget) = (&pod.namespace, &pod.name, &budget.name);
                return Ok(Some(format!(
                    "pod {namespace}/{pod} tolerates the cordon and came back to the old nodes, whose end would \
                     break the PodDisruptionBudget {namespace}/{budget}. Narrow its tolerations"
                )));
            }
        }
    }
    Ok(None)
}

pub fn is_drained(cx: &Context, nodes: &[&Node]) -> Known<bool> {
    if nodes.iter().any(|node| !node.unschedulable || evicting(node).is_some()) {
        return Ok(false);
    }
    Ok(!has_pods(cx, nodes)? && overdraft(cx, nodes)?.is_none())
}

/// Whether it would allow no disruption even with every pod healthy.
pub fn is_unsatisfiable(budget: &Budget) -> bool {
    budget.expected_pods > 0 && budget.desired_healthy >= budget.expected_pods
}

/// Says how many nodes and pods will move, and what may stand in the way.
pub fn announce(cx: &Context, nodes: &[&Node], out: &mut Assessment) -> Known<()> {
    let _ = cx.view.budgets();
    let pods = all(nodes.iter().map(|node| movable(cx, node)))?.concat();
    out.notes.push(format!("{} node(s) will be drained, and {} pod(s) will move", nodes.len(), pods.len()));
    let mut warnings = BTreeSet::new();
    for pod in pods {
        for budget in budgets_of(cx, pod)?.into_iter().filter(|budget| budget.disruptions_allowed < 1) {
            warnings
                .insert(format!("the PodDisruptionBudget {}/{} allows no disruption", budget.namespace, budget.name));
        }
        if pod.controller.is_none() {
            warnings.insert(format!("pod {}/{} has no controller, and will not come back", pod.namespace, pod.name));
        }
    }
    out.warnings.extend(warnings);
    Ok(())
}

pub fn until_update_ends(group: &str, update: &Update) -> Wait {
    let poll = [AwsQuery::NodeGroupUpdates { name: group.into() }, AwsQuery::NodeGroup { name: group.into() }];
    Wait::new(format!("update {} of node group {group} is in progress", update.id), poll)
}

/// One group at a time: waits while a group of the stack's other than `ours` is being rolled or drained.
pub fn until_turn(cx: &Context, ours: &[&String]) -> Known<Option<Wait>> {
    if !cx.executing {
        return Ok(None);
    }
    let others: Vec<_> =
        owned(cx)?.iter().map(|group| &group.settings.name).filter(|name| !ours.contains(name)).collect();
    let updates = all(others.iter().map(|name| cx.view.node_group_updates(*name)))?;
    for (name, updates) in others.into_iter().zip(updates) {
        if let Some(update) = updates.iter().find(|it| it.kind == "VersionUpdate" && it.status == "InProgress") {
            return Ok(Some(until_update_ends(name, update)));
        }
        let mut drains = nodes_of(cx, name)?.into_iter().filter_map(evicting);
        if drains.any(|drain| !is_past(cx, drain.since, DEFAULT_TIMEOUT)) {
            return Ok(Some(Wait::new(format!("node group {name} is being drained"), [KubeQuery::Nodes {}])));
        }
    }
    Ok(None)
}

pub(super) fn is_past(cx: &Context, since: Timestamp, span: Duration) -> bool {
    cx.now.duration_since(since).as_secs_f64() > span.as_secs_f64()
}

pub struct Drain<'a> {
    pub nodes: &'a [&'a Node],
    /// The groups that take part.
    pub groups: Vec<&'a String>,
    /// The generation that the pods are to move to; empty for a group that just goes.
    pub target: &'a str,
    /// How long it may go without progress.
    pub timeout: Option<Duration>,
}

impl Drain<'_> {
    pub fn is_overdue(&self, cx: &Context, since: Timestamp) -> bool {
        is_past(cx, since, self.timeout.unwrap_or(DEFAULT_TIMEOUT))
    }

    pub fn last_progress(&self) -> Option<Timestamp> {
        self.nodes.iter().find_map(|node| evicting(node)).map(|evicting| evicting.since)
    }

    /// Gives the change its step: `first` if there is one, else the drain's next, else `last`.
    pub fn advance(&self, cx: &Context, first: Option<Step>, last: Option<Step>, change: &mut Change) -> Known<()> {
        change.under_way = self.nodes.iter().any(|node| is_touched(node));
        change.needs_person = self.nodes.iter().find_map(|node| match progress(node) {
            Some(Progress::Stopped { target, reason }) if target == self.target => {
                Some(format!("the drain was stopped ({reason}). `fitout apply` tries again"))
            }
            _ => None,
        });
        let turn = if first.is_none() && self.last_progress().is_none() { until_turn(cx, &self.groups)? } else { None };
        let step = match first.or(turn.map(Step::Wait)) {
            Some(step) => Some(step),
            None => self.next_step(cx)?.inspect(|_| change.moves_pods = true),
        };
        change.undo = match &step {
            Some(Step::Wait(Wait { reason, .. }) | Step::Fail(reason)) => {
                cordon::undo(self.nodes, false, self.target, reason)
            }
            Some(Step::Run(_)) => cordon::undo(self.nodes, change.moves_pods, self.target, "a step of it failed"),
            None => Vec::new(),
        };
        change.step = step.or(last).unwrap_or(Step::Run(Vec::new()));
        Ok(())
    }

    /// Why it cannot work. Asked only before the start: while pods move, a budget counts too few of them.
    fn hopeless(&self, cx: &Context, pods: &[&Pod]) -> Known<Option<String>> {
        for pod in pods.iter().filter(|pod| pod.ready && !pod.terminating) {
            if let Some(budget) = budgets_of(cx, pod)?.into_iter().find(|budget| is_unsatisfiable(budget)) {
                return Ok(Some(format!("{}. Add a replica or loosen the budget", blocked(pod, budget))));
            }
        }
        let stays = |node: &Node| self.nodes.iter().all(|leaving| leaving.name != node.name);
        let room = cx.view.nodes()?.iter().any(|node| node.ready && !node.unschedulable && stays(node));
        let homeless = pods.iter().find(|pod| pod.ready && !pod.terminating && pod.controller.is_some() && !room);
        Ok(homeless.map(|Pod { namespace, name, .. }| {
            format!("no other node is Ready to take pod {namespace}/{name}. Add nodes, or remove the workload first")
        }))
    }

    /// `None` once every node is cordoned and empty, and the pods that left run again.
    fn next_step(&self, cx: &Context) -> Known<Option<Step>> {
        let _ = cx.view.budgets();
        let pods = all(self.nodes.iter().map(|node| movable(cx, node)))?;
        if self.target.is_empty() {
            // The group that goes was to take over from these.
            let closed = all(self.groups.iter().map(|group| cordon::closed_for(cx, group)))?.concat();
            if !closed.is_empty() {
                return Ok(Some(Step::Run(closed.into_iter().map(cordon::reopen).collect())));
            }
        }
        if !self.nodes.iter().any(|node| is_touched(node))
            && let Some(reason) = self.hopeless(cx, &pods.concat())?
        {
            return Ok(Some(Step::Fail(reason)));
        }
        let cordons: Vec<_> = self.nodes.iter().filter_map(|node| cordon::close(node, self.target)).collect();
        if !cordons.is_empty() {
            return Ok(Some(Step::Run(cordons)));
        }
        if let Some((node, state)) = self.nodes.iter().find_map(|node| Some((node, evicting(node)?))) {
            return evict::next_step(cx, node, &state, self.timeout.unwrap_or(DEFAULT_TIMEOUT)).map(Some);
        }
        let full = self.nodes.iter().zip(pods).filter(|(_, pods)| !pods.is_empty());
        match full.min_by_key(|(_, pods)| pods.iter().any(|pod| evict::is_fitout(pod))) {
            Some((node, pods)) => evict::begin(cx, node, &pods).map(Some),
            None => Ok(overdraft(cx, self.nodes)?.map(Step::Fail)),
        }
    }
}
