//! What a drain writes on nodes, so that any later run can take it up or undo it. It is a stored format.
//!
//! These marks say where a drain has got to. Its safety does not rest on them, as a node can go at any time.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::core::{Action, Assessment, Context, Cost, Known, Op, Shown};
use crate::kinds::node_group::{group_of, owned};
use crate::kube::KubeOp;
use crate::live::Node;

/// On a node that fitout cordoned, as opposed to one that was cordoned already. It names the group
/// that the pods are to move to, if there is one.
const CORDONED: &str = "fitout/cordoned";
/// A node's [`Progress`], as JSON.
const PROGRESS: &str = "fitout/drain";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", tag = "state")]
pub enum Progress {
    Evicting(Evicting),
    Done,
    /// It did not work, and trying again unattended would evict the same pods without end.
    Stopped {
        target: String,
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evicting {
    /// The pods that were there at the start. One that arrives later tolerates the cordon.
    pub pods: BTreeSet<String>,
}

pub fn progress(node: &Node) -> Option<Progress> {
    serde_json::from_str(node.annotations.get(PROGRESS)?).ok()
}

pub fn evicting(node: &Node) -> Option<Evicting> {
    if let Progress::Evicting(evicting) = progress(node)? { Some(evicting) } else { None }
}

/// Whether it has been emptied, and no pod could have been scheduled on it since.
pub fn is_done(node: &Node) -> bool {
    node.unschedulable && progress(node) == Some(Progress::Done)
}

/// Whether any drain has left a mark on it, even one that was undone.
pub fn is_marked(node: &Node) -> bool {
    node.annotations.contains_key(CORDONED) || node.annotations.contains_key(PROGRESS)
}

/// Whether a drain has begun on it, and has not been undone.
pub fn is_touched(node: &Node) -> bool {
    node.annotations.contains_key(CORDONED) || progress(node).is_some_and(|it| !matches!(it, Progress::Stopped { .. }))
}

/// `cordon` sets or lifts fitout's own cordon, and `None` leaves it.
fn mark(node: &Node, cordon: Option<Option<&str>>, progress: Option<&Progress>) -> Op {
    let mut annotations = BTreeMap::from([(PROGRESS.to_owned(), progress.map(|it| serde_json::json!(it).to_string()))]);
    annotations.extend(cordon.map(|target| (CORDONED.to_owned(), target.map(Into::into))));
    KubeOp::MarkNode { name: node.name.clone(), unschedulable: cordon.map(|it| it.is_some()), annotations }.into()
}

pub fn note(node: &Node, progress: &Progress) -> Op {
    mark(node, None, Some(progress))
}

/// Readies a node for its drain; `None` if it is ready.
pub fn close(node: &Node, target: &str) -> Option<Op> {
    let due = !node.unschedulable || matches!(progress(node), Some(Progress::Stopped { .. }));
    due.then(|| mark(node, (!node.unschedulable).then_some(Some(target)), None))
}

fn release(node: &Node, progress: Option<&Progress>) -> Op {
    mark(node, node.annotations.contains_key(CORDONED).then_some(None), progress)
}

/// Lifts fitout's own cordons, and leaves word of why. With `closing`, also those that it is about to set.
pub fn undo(nodes: &[&Node], closing: bool, target: &str, reason: &str) -> Vec<Op> {
    let stopped = Progress::Stopped { target: target.into(), reason: reason.into() };
    let undo = |node: &&Node| match closing && !node.unschedulable {
        true => Some(mark(node, Some(None), Some(&stopped))),
        false => is_touched(node).then(|| release(node, Some(&stopped))),
    };
    nodes.iter().filter_map(undo).collect()
}

/// The group for whose sake fitout cordoned the node.
pub fn target_of(node: &Node) -> Option<&String> {
    node.annotations.get(CORDONED)
}

/// Other tools' nodes that were cordoned so that their pods would move to `target`.
pub fn closed_for<'a>(cx: &Context<'a>, target: &str) -> Known<Vec<&'a Node>> {
    let own = owned(cx)?;
    let foreign = |node: &Node| own.iter().all(|group| Some(&group.settings.name) != group_of(node));
    let closed = |node: &&Node| target_of(node).is_some_and(|name| name == target) && foreign(node);
    Ok(cx.view.nodes()?.iter().filter(closed).collect())
}

pub fn reopen(node: &Node) -> Op {
    release(node, None)
}

/// Nodes that were being drained and are wanted after all.
pub fn assess_uncordon(nodes: &[&Node], out: &mut Assessment) {
    for node in nodes {
        if is_marked(node) {
            out.change(Action::Update, Cost::Safe)
                .show(format!("nodes.{}", node.name), Shown::of("draining"), Shown::of("in service"))
                .run(reopen(node));
        }
    }
}
