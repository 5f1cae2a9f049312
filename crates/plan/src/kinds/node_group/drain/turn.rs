//! One group of a stack at a time: whether another is being rolled or drained is read from what is live.

use super::cordon::{self, Progress};
use super::places::entry_of;
use crate::core::{Context, Known, Step, Wait, all};
use crate::kinds::node_group::{Read, nodes_of, owned};
use crate::kube::KubeQuery;
use crate::live::Update;
use crate::record::{DrainNote, Record};

pub fn until_update_ends(group: &str, update: &Update) -> Wait {
    let poll = [Read::Updates { name: group.into() }, Read::Named { name: group.into() }];
    Wait::new(format!("update {} of node group {group} is in progress", update.id), poll)
}

/// Whether a drain of the group has begun and neither ended nor given up. If the note was lost, its nodes tell.
fn is_being_drained(cx: &Context, record: &Record, group: &str) -> Known<bool> {
    let nodes = nodes_of(cx, group)?;
    let gave_up = nodes.iter().any(|node| matches!(cordon::progress(node), Some(Progress::Stopped { .. })));
    let is_noted = record.drains.get(group).is_some_and(|note| note.since.is_some());
    Ok(!gave_up && (is_noted || nodes.iter().any(|node| cordon::is_touched(node))))
}

/// A drain that stands still may be one that no run is allowed to go on with, so it is waited for without the lock.
fn until_drained(cx: &Context, record: &Record, group: &str, also: Option<Read>) -> Step {
    let poll = [KubeQuery::Nodes {}, KubeQuery::Object { target: Record::target(&cx.target.stack) }];
    let mut wait = Wait::new(format!("node group {group} is being drained"), poll);
    wait.poll.extend(also.map(Into::into));
    let note = record.drains.get(group).filter(|note| note.since.is_some());
    wait.stuck = note.is_none_or(|note| super::is_past(cx, note, super::STUCK_AFTER));
    Step::Wait(wait)
}

/// Whether this step of [`until_turn`] takes the turn from a removal. An unattended change has to know first that it
/// can use the turn, or each of its retries would uncordon the removal's nodes and start its timeout again.
pub fn suspends_removal(cx: &Context, step: &Step) -> bool {
    cx.intent.is_unattended() && matches!(step, Step::Run(_))
}

/// The step to take while a group other than `ours` has the turn; `None` once none has. `in_file` says that the
/// caller is an entry of the file, and not a removal.
pub fn until_turn(cx: &Context, ours: &[&String], in_file: bool) -> Known<Option<Step>> {
    let record = cx.current_record()?;
    let mut others = owned(cx)?;
    others.retain(|group| !ours.contains(&&group.settings.name) && !group.status.starts_with("DELET"));
    let updates = all(others.iter().map(|group| cx.view.node_group_updates(&group.settings.name)))?;
    for (group, updates) in others.into_iter().zip(updates) {
        let name = &group.settings.name;
        if let Some(update) = updates.iter().find(|it| it.kind == "VersionUpdate" && it.status == "InProgress") {
            return Ok(Some(Step::Wait(until_update_ends(name, update))));
        }
        if !is_being_drained(cx, &record, name)? {
            continue;
        }
        if !in_file || entry_of(cx, group).is_some() {
            return Ok(Some(until_drained(cx, &record, name, Some(Read::Named { name: name.clone() }))));
        }
        // A removal waits for the file's entries, so one that was cut short has to hand its turn back.
        let nodes = nodes_of(cx, name)?.into_iter().filter(|node| cordon::is_touched(node));
        let note = record.drains.get(name).map(|note| DrainNote { since: None, ..note.clone() });
        let suspend = note.map(|note| record.drain_op(&cx.target.stack, &[name], Some(&note)).into());
        return Ok(Some(Step::Run(nodes.map(cordon::reopen).chain(suspend).collect())));
    }
    // Another tool's nodes stay cordoned after their drain, so only the note tells.
    let mut replaced = cx.stack.node_groups.values().filter_map(|spec| spec.replaces.as_ref());
    let busy =
        replaced.find(|name| !ours.contains(name) && record.drains.get(*name).is_some_and(|it| it.since.is_some()));
    Ok(busy.map(|name| until_drained(cx, &record, name, None)))
}
