//! Moving pods off nodes, one node at a time and within their disruption budgets.
//!
//! How far a drain has come is written on the nodes, so any later run can take it up or undo it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{nodes_of, owned};
use crate::change::{Action, Assessment, Change, Cost, Shown, Step, Wait};
use crate::live::{self, Budget, Node, Pod, Update};
use crate::op::{KubeOp, Op};
use crate::query::{AwsQuery, KubeQuery};
use crate::resource::Context;
use crate::selector::selects;
use crate::view::{Known, all};

/// On a node that fitout cordoned, as opposed to one that was cordoned already.
const CORDONED: &str = "fitout/cordoned";
/// A node's [`Progress`], as JSON.
const PROGRESS: &str = "fitout/drain";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// A controller whose pods are all Ready, but fewer than before, has after this long been scaled down.
const SCALED_DOWN_AFTER: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", tag = "state")]
enum Progress {
    Evicting {
        since: Timestamp,
        /// The pods that were there at the start. One that arrives later tolerates the cordon.
        pods: BTreeSet<String>,
        /// How many Ready pods each of their controllers had, by uid.
        ready: BTreeMap<String, usize>,
    },
    Done,
    /// It did not work, and trying again unattended would evict the same pods without end.
    Stopped {
        target: String,
        reason: String,
    },
}

fn progress(node: &Node) -> Option<Progress> {
    serde_json::from_str(node.annotations.get(PROGRESS)?).ok()
}

/// `cordon` sets or lifts fitout's own cordon, and `None` leaves it.
fn mark(node: &Node, cordon: Option<bool>, progress: Option<&Progress>) -> Op {
    let mut annotations = BTreeMap::from([(PROGRESS.to_owned(), progress.map(|it| serde_json::json!(it).to_string()))]);
    annotations.extend(cordon.map(|on| (CORDONED.to_owned(), on.then(|| "true".into()))));
    KubeOp::MarkNode { name: node.name.clone(), unschedulable: cordon, annotations }.into()
}

fn release(node: &Node, progress: Option<&Progress>) -> Op {
    mark(node, node.annotations.contains_key(CORDONED).then_some(false), progress)
}

fn is_touched(node: &Node) -> bool {
    node.annotations.contains_key(CORDONED) || progress(node).is_some_and(|it| !matches!(it, Progress::Stopped { .. }))
}

/// Lifts fitout's own cordons, and leaves word of why.
pub fn undo(nodes: &[&Node], target: &str, reason: &str) -> Vec<Op> {
    let stopped = Progress::Stopped { target: target.into(), reason: reason.into() };
    nodes.iter().filter(|node| is_touched(node)).map(|node| release(node, Some(&stopped))).collect()
}

/// A group that was being drained and is wanted after all.
pub fn assess_uncordon(cx: &Context, group: &live::NodeGroup, out: &mut Assessment) -> Known<()> {
    for node in nodes_of(cx, &group.settings.name)? {
        if node.annotations.contains_key(CORDONED) || node.annotations.contains_key(PROGRESS) {
            let change = out.change(Action::Update, Cost::Safe);
            change
                .show(format!("nodes.{}", node.name), Shown::of("draining"), Shown::of("in service"))
                .run(release(node, None));
        }
    }
    Ok(())
}

/// The pods on a node that a drain has to move.
fn movable<'a>(cx: &Context<'a>, node: &Node) -> Known<Vec<&'a Pod>> {
    if progress(node) == Some(Progress::Done) && node.unschedulable {
        return Ok(Vec::new());
    }
    let stays =
        |pod: &Pod| pod.finished || pod.mirror || pod.controller.as_ref().is_some_and(|it| it.kind == "DaemonSet");
    Ok(cx.view.pods("")?.iter().filter(|pod| pod.node.as_ref() == Some(&node.name) && !stays(pod)).collect())
}

pub fn is_drained(cx: &Context, nodes: &[&Node]) -> Known<bool> {
    let evicting = |node: &&Node| matches!(progress(node), Some(Progress::Evicting { .. }));
    if nodes.iter().any(|node| !node.unschedulable || evicting(node)) {
        return Ok(false);
    }
    Ok(all(nodes.iter().map(|node| movable(cx, node)))?.iter().all(Vec::is_empty))
}

fn budgets_of<'a>(cx: &Context<'a>, pod: &Pod) -> Known<Vec<&'a Budget>> {
    let covers = |budget: &&Budget| budget.namespace == pod.namespace && selects(&budget.selector, &pod.labels);
    Ok(cx.view.budgets()?.iter().filter(covers).collect())
}

/// Whether it would allow no disruption even with every pod healthy.
pub fn is_unsatisfiable(budget: &Budget) -> bool {
    budget.expected_pods > 0 && budget.desired_healthy >= budget.expected_pods
}

fn blocked(pod: &Pod, budget: &Budget) -> String {
    let (namespace, pod, budget) = (&pod.namespace, &pod.name, &budget.name);
    format!(
        "pod {namespace}/{pod} cannot be evicted: the PodDisruptionBudget {namespace}/{budget} allows no disruption"
    )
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
        let evicting = |node: &&Node| matches!(progress(node), Some(Progress::Evicting { since, .. }) if !is_past(cx, since, DEFAULT_TIMEOUT));
        if nodes_of(cx, name)?.iter().any(evicting) {
            return Ok(Some(Wait::new(format!("node group {name} is being drained"), [KubeQuery::Nodes {}])));
        }
    }
    Ok(None)
}

fn is_past(cx: &Context, since: Timestamp, span: Duration) -> bool {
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
        self.nodes.iter().find_map(|node| match progress(node) {
            Some(Progress::Evicting { since, .. }) => Some(since),
            _ => None,
        })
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
            Some(Step::Wait(Wait { reason, .. }) | Step::Fail(reason)) => undo(self.nodes, self.target, reason),
            Some(Step::Run(_)) => undo(self.nodes, self.target, "a step of it failed"),
            None => Vec::new(),
        };
        change.step = step.or(last).unwrap_or(Step::Run(Vec::new()));
        Ok(())
    }

    /// `None` once every node is cordoned and empty, and the pods that left run again.
    fn next_step(&self, cx: &Context) -> Known<Option<Step>> {
        let _ = cx.view.budgets();
        let pods = all(self.nodes.iter().map(|node| movable(cx, node)))?;
        for pod in pods.iter().flatten().filter(|pod| pod.ready && !pod.terminating) {
            if let Some(budget) = budgets_of(cx, pod)?.into_iter().find(|budget| is_unsatisfiable(budget)) {
                return Ok(Some(Step::Fail(format!("{}. Add a replica or loosen the budget", blocked(pod, budget)))));
            }
        }
        let open = self
            .nodes
            .iter()
            .filter(|node| !node.unschedulable || matches!(progress(node), Some(Progress::Stopped { .. })));
        let cordons: Vec<_> = open.map(|node| mark(node, (!node.unschedulable).then_some(true), None)).collect();
        if !cordons.is_empty() {
            return Ok(Some(Step::Run(cordons)));
        }
        for (node, pods) in self.nodes.iter().zip(&pods) {
            if let Some(evicting @ Progress::Evicting { .. }) = progress(node) {
                return self.evict(cx, node, pods, evicting).map(Some);
            }
        }
        let Some((node, pods)) = self.nodes.iter().zip(pods).find(|(_, pods)| !pods.is_empty()) else {
            return Ok(None);
        };
        let controllers = pods.iter().filter_map(|pod| pod.controller.as_ref()).filter(|it| it.kind != "Job");
        let ready =
            all(controllers
                .map(|it| Ok((it.uid.clone(), siblings(cx, &it.uid)?.iter().filter(|pod| pod.ready).count()))))?;
        let pods = pods.iter().map(|pod| pod.uid.clone()).collect();
        let evicting = Progress::Evicting { since: cx.now, pods, ready: ready.into_iter().collect() };
        Ok(Some(Step::run(mark(node, None, Some(&evicting)))))
    }

    fn evict(&self, cx: &Context, node: &Node, remaining: &[&Pod], progress: Progress) -> Known<Step> {
        let Progress::Evicting { since, pods, ready } = progress else { return Ok(Step::Run(Vec::new())) };
        let overdue = self.is_overdue(cx, since);
        let mut reasons = Vec::new();
        for pod in remaining.iter().filter(|pod| !pod.terminating) {
            let exhausted = budgets_of(cx, pod)?.into_iter().find(|budget| budget.disruptions_allowed < 1);
            let (namespace, name, uid) = (pod.namespace.clone(), pod.name.clone(), pod.uid.clone());
            // The apiserver may let an unready pod go although its budget is spent.
            match (exhausted, pods.contains(&pod.uid)) {
                (Some(budget), _) if pod.ready || overdue => reasons.push(blocked(pod, budget)),
                (_, false) if overdue => {
                    reasons.push(format!("pod {namespace}/{name} tolerates the cordon and came back to {}", node.name))
                }
                (None, true) if is_past(cx, since, self.timeout.unwrap_or(DEFAULT_TIMEOUT) / 2) => {
                    return Ok(Step::run(mark(node, None, Some(&Progress::Evicting { since: cx.now, pods, ready }))));
                }
                _ => return Ok(Step::run(KubeOp::Evict { namespace, name, uid })),
            }
        }
        for (controller, before) in &ready {
            let siblings = siblings(cx, controller)?;
            let unready = siblings.iter().find(|pod| !pod.ready);
            if siblings.iter().filter(|pod| pod.ready).count() >= *before {
                continue;
            }
            match unready {
                Some(pod) => reasons.push(format!(
                    "pod {}/{} is not Ready after leaving {}: {}",
                    pod.namespace,
                    pod.name,
                    node.name,
                    pod.trouble.as_deref().unwrap_or("it is starting")
                )),
                None if remaining.is_empty() && (overdue || is_past(cx, since, SCALED_DOWN_AFTER)) => {}
                None => reasons.push(format!("the pods that left {} have not been made again yet", node.name)),
            }
        }
        let ending = remaining.iter().find(|pod| pod.terminating);
        reasons.extend(ending.map(|pod| format!("pod {}/{} is still terminating", pod.namespace, pod.name)));
        reasons.truncate(3);
        let poll = [KubeQuery::Nodes {}, KubeQuery::Pods { namespace: String::new() }, KubeQuery::Budgets {}];
        Ok(match reasons.join("; ") {
            reason if reason.is_empty() => Step::run(mark(node, None, Some(&Progress::Done))),
            reason if overdue => Step::Fail(reason),
            reason => Step::Wait(Wait::new(reason, poll)),
        })
    }
}

/// A controller's pods that are neither ending nor ended.
fn siblings<'a>(cx: &Context<'a>, controller: &str) -> Known<Vec<&'a Pod>> {
    let alive = |pod: &&Pod| {
        !pod.terminating && !pod.finished && pod.controller.as_ref().is_some_and(|it| it.uid == controller)
    };
    Ok(cx.view.pods("")?.iter().filter(alive).collect())
}
