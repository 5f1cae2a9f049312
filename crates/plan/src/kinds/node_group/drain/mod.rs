//! Moving pods off nodes, one node at a time and one group at a time.
//!
//! Each step is judged by the workloads as they are read just before it. Two notes let a later run go on: marks on
//! the nodes say where the drain has got to, and a [`DrainNote`] in the record says whom it has evicted.

mod cap;
pub(super) mod cordon;
mod evict;
mod finish;
pub(super) mod place;
pub(crate) mod places;
mod preflight;
pub(super) mod turn;
mod workload;

use std::collections::BTreeSet;
use std::time::Duration;

use self::cordon::Progress;
use self::evict::FITOUT_LABEL;
pub use self::preflight::{Departure, Evictor, is_unsatisfiable};
use self::workload::Workload;
pub use self::workload::pods_to_move;
use crate::core::{Assessment, Change, Context, Known, Op, Step, Wait, all};
use crate::kube::{KubeOp, KubeQuery};
use crate::live::Node;
use crate::record::{DrainNote, Record, Stop};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// A drain that has made no progress for this long lets go of the lock while it waits.
pub const STUCK_AFTER: Duration = Duration::from_secs(30);
/// Among a change's subjects, so that only a plan that showed the loss lets the old nodes go without the list.
const UNLISTED: &str = "workloads that are short of replicas, and may have been on the drain's lost list";
/// How many causes one message names.
const CAUSES: usize = 3;

/// Whether any pod has yet to leave these nodes.
pub fn has_pods(cx: &Context, nodes: &[&Node]) -> Known<bool> {
    let open = nodes.iter().filter(|node| !cordon::is_done(node));
    Ok(all(open.map(|node| pods_to_move(cx, node)))?.iter().any(|pods| !pods.is_empty()))
}

/// The same without a read, where a plan is to leave pods unread.
pub fn may_have_pods(cx: &Context, nodes: &[&Node]) -> Known<bool> {
    if cx.executing || cx.is_preview() { has_pods(cx, nodes) } else { Ok(!nodes.is_empty()) }
}

pub fn is_drained(cx: &Context, nodes: &[&Node]) -> Known<bool> {
    let closed = nodes.iter().all(|node| node.unschedulable && cordon::evicting(node).is_none());
    Ok(closed && !has_pods(cx, nodes)?)
}

/// Whether the drain has gone this long without progress.
fn is_past(cx: &Context, note: &DrainNote, span: Duration) -> bool {
    note.since.is_some_and(|since| cx.now.duration_since(since).as_secs_f64() > span.as_secs_f64())
}

impl Departure<'_> {
    /// For a person's plan: says what will move and what to beware of, and returns what stands in the way.
    pub fn preview(&self, cx: &Context, note: &DrainNote, out: &mut Assessment) -> Known<Vec<String>> {
        if !cx.is_preview() {
            return Ok(Vec::new());
        }
        let found = self.examine(cx, note)?;
        out.notes.push(format!("{} node(s) will be drained, and {} pod(s) will move", self.nodes.len(), found.pods));
        out.warnings.extend(found.warnings);
        out.moves = (self.nodes.len(), found.pods);
        // In the middle of an upgrade, pods are still on their way from the step before, and are waited for.
        Ok(found.lasting.into_iter().chain(found.passing.into_iter().filter(|_| !cx.is_between_steps())).collect())
    }

    /// The same checks just before the pods begin to move. Gives the change its obstacles, or returns a wait.
    pub fn clear(&self, cx: &Context, note: &DrainNote, timeout: Duration, change: &mut Change) -> Known<Option<Step>> {
        let found = self.examine(cx, note)?;
        change.fresh_reads = true;
        // A person's plan did not have these, so pods are on their way, perhaps from the group before this one.
        if found.lasting.is_empty() && !cx.intent.is_unattended() {
            let wait = |reason| Wait::new(reason, cx.view.asked_of_cluster()).stuck().at_most(timeout);
            return Ok(found.passing.into_iter().next().map(wait).map(Step::Wait));
        }
        change.obstacles.extend(found.lasting.into_iter().chain(found.passing));
        Ok(None)
    }
}

/// What a drain waits for, and the reads that would show it ended.
#[derive(Default)]
struct Holdup {
    causes: Vec<String>,
    poll: BTreeSet<KubeQuery>,
}

impl Holdup {
    fn add(&mut self, cause: String, poll: impl IntoIterator<Item = KubeQuery>) {
        if !self.causes.contains(&cause) {
            self.causes.push(cause);
        }
        self.poll.extend(poll);
    }
}

pub struct Drain<'a> {
    pub departure: Departure<'a>,
    /// The groups that are being emptied.
    pub sources: Vec<&'a String>,
    /// Those, and the others that take part.
    pub groups: Vec<&'a String>,
    /// The generation that the pods are to move to; empty for a group that just goes.
    pub target: &'a str,
    /// How long it may go without progress.
    pub timeout: Duration,
    /// The sources whose notes were opened when their successor was made, and so cannot just be missing.
    pub noted_sources: Vec<&'a String>,
}

impl Drain<'_> {
    /// The sources' notes as one. A note that is missing where a drain may have begun makes it incomplete.
    pub fn note(&self, cx: &Context) -> Known<DrainNote> {
        let record = cx.current_record()?;
        let notes = self.sources.iter().filter_map(|group| record.drains.get(*group));
        let mut note = notes.fold(DrainNote::default(), DrainNote::merge);
        for group in self.sources.iter().filter(|group| !record.drains.contains_key(**group)) {
            let marked = super::nodes_of(cx, group)?.iter().any(|node| cordon::is_marked(node));
            note.incomplete |= marked || self.noted_sources.contains(group) || self.may_have_lost_removal(cx, &record);
        }
        Ok(note)
    }

    /// A removal has no successor to show that it began. If its nodes went with the record, nothing would.
    fn may_have_lost_removal(&self, cx: &Context, record: &Record) -> bool {
        self.target.is_empty() && (record.is_lost() || cx.record.is_lost())
    }

    fn write_note(&self, cx: &Context, note: &DrainNote) -> Known<Op> {
        Ok(cx.current_record()?.drain_op(&cx.target.stack, &self.sources, Some(note)).into())
    }

    fn is_under_way(&self, note: &DrainNote) -> bool {
        note.since.is_some() || self.departure.nodes.iter().any(|node| cordon::is_touched(node))
    }

    /// Why it gave up, if it has since it was last started.
    fn stopped(&self, note: &DrainNote) -> Option<String> {
        let on_nodes = self.departure.nodes.iter().filter_map(|node| match cordon::progress(node)? {
            Progress::Stopped { target, reason } => Some(Stop { target, reason }),
            _ => None,
        });
        on_nodes.chain(note.stopped.clone()).find(|stop| stop.target == self.target).map(|stop| stop.reason)
    }

    /// A person's run tries a stopped drain once. If it began again whenever another writer gave up, the two would
    /// cordon and uncordon in turn.
    fn given_up_meanwhile(&self, cx: &Context, note: &DrainNote) -> Option<Step> {
        let took_part = cx.done.iter().any(|(op, _)| {
            matches!(op, Op::Kube(KubeOp::MarkNode { unschedulable: Some(true), .. } | KubeOp::Evict { .. }))
        });
        let stop = note.stopped.as_ref().filter(|stop| took_part && stop.target == self.target)?;
        Some(Step::Fail(stop.reason.clone()))
    }

    /// The writes that give up: they lift fitout's cordons, and leave the reason for a person.
    fn stop(&self, cx: &Context, note: &DrainNote, closing: bool, reason: &str) -> Known<Vec<Op>> {
        let mut ops = cordon::undo(self.departure.nodes, closing, self.target, reason);
        if note.since.is_some() {
            let stopped = Some(Stop { target: self.target.into(), reason: reason.into() });
            ops.push(self.write_note(cx, &DrainNote { since: None, stopped, ..note.clone() })?);
        }
        Ok(ops)
    }

    /// Says in the plan what will move, and returns the obstacles to a drain that has not begun. `out` has to have
    /// the drain's change already.
    pub fn announce(&self, cx: &Context, out: &mut Assessment) -> Known<Vec<String>> {
        out.draining.extend(self.sources.iter().map(|group| (*group).clone()));
        let note = self.note(cx)?;
        let obstacles = self.departure.preview(cx, &note, out)?;
        if cx.is_preview() && note.incomplete {
            out.warnings.extend(self.doubt(cx)?.map(|doubt| format!("{doubt}. This apply does not wait for them")));
            out.changes.iter_mut().for_each(|change| _ = change.subjects.insert(UNLISTED.into()));
        }
        Ok(if self.is_under_way(&note) { Vec::new() } else { obstacles })
    }

    /// Before a successor is made: gives the change its obstacles, and returns the write that opens the notes.
    pub fn open(&self, cx: &Context, change: &mut Change) -> Known<Option<Op>> {
        let (note, record) = (self.note(cx)?, cx.current_record()?);
        if !self.is_under_way(&note) {
            let found = self.departure.examine(cx, &note)?;
            change.obstacles.extend(found.lasting);
            // While another group's pods are moving, their workloads are short for good reason.
            if !found.passing.is_empty() && turn::until_turn(cx, &self.groups, false)?.is_none() {
                change.obstacles.extend(found.passing);
            }
        }
        let missing = self.sources.iter().any(|group| !record.drains.contains_key(*group));
        missing.then(|| self.write_note(cx, &note)).transpose()
    }

    /// Gives the change its step: `first` if there is one, else the drain's next, else `last`.
    pub fn advance(&self, cx: &Context, first: Option<Step>, last: Step, change: &mut Change) -> Known<()> {
        let note = self.note(cx)?;
        change.under_way = self.is_under_way(&note);
        change.needs_person =
            self.stopped(&note).map(|reason| format!("the drain was stopped ({reason}). `fitout apply` tries again"));
        if !cx.executing {
            return Ok(());
        }
        change.fresh_reads = true;
        change.retry_until = note.since.and_then(|since| since.checked_add(self.timeout).ok());
        let step = match first.or_else(|| self.given_up_meanwhile(cx, &note)) {
            None if note.since.is_none() || change.needs_person.is_some() => Some(self.start(cx, &note, change)?),
            None => self.next_step(cx, &note)?.inspect(|_| change.moves_pods = true),
            first => first,
        };
        if step.is_none() && note.incomplete && self.doubt(cx)?.is_some() {
            change.subjects.insert(UNLISTED.into());
        }
        change.step = step.unwrap_or(last);
        change.undo = match &change.step {
            Step::Wait(Wait { reason, .. }) | Step::Fail(reason) => self.stop(cx, &note, false, reason)?,
            Step::Run(_) => self.stop(cx, &note, change.moves_pods, "a step of it failed")?,
        };
        Ok(())
    }

    /// Takes the turn by writing the note, once no other group has it and nothing stands in the way.
    fn start(&self, cx: &Context, note: &DrainNote, change: &mut Change) -> Known<Step> {
        if self.target.is_empty() {
            // The group that goes was to take over from these.
            let closed = all(self.groups.iter().map(|group| cordon::closed_for(cx, group)))?.concat();
            if !closed.is_empty() {
                return Ok(Step::Run(closed.into_iter().map(cordon::reopen).collect()));
            }
        }
        // One that has its cordons but not its note has the turn already.
        if !self.is_under_way(note) || self.stopped(note).is_some() {
            if let Some(step) = turn::until_turn(cx, &self.groups, !self.target.is_empty())? {
                if turn::suspends_removal(cx, &step) {
                    self.departure.clear(cx, note, self.timeout, change)?;
                }
                return Ok(step);
            }
            if let Some(wait) = self.departure.clear(cx, note, self.timeout, change)? {
                return Ok(wait);
            }
        }
        change.moves_pods = true;
        let started = DrainNote { since: Some(cx.now), position: None, stopped: None, ..note.clone() };
        Ok(Step::Run([self.write_note(cx, &started)?].into_iter().chain(self.cordons()).collect()))
    }

    fn cordons(&self) -> Vec<Op> {
        self.departure.nodes.iter().filter_map(|node| cordon::close(node, self.target)).collect()
    }

    /// `None` once every node is cordoned and empty, and the workloads that left are back.
    fn next_step(&self, cx: &Context, note: &DrainNote) -> Known<Option<Step>> {
        let (nodes, cordons) = (self.departure.nodes, self.cordons());
        if !cordons.is_empty() {
            return Ok(Some(Step::Run(cordons)));
        }
        if let Some(step) = cap::stop_growth(cx, &self.sources)? {
            return Ok(Some(step));
        }
        if let Some((node, state)) = nodes.iter().find_map(|node| Some((node, cordon::evicting(node)?))) {
            return self.empty(cx, node, &state, note).map(Some);
        }
        let mut full: Vec<_> = nodes.iter().filter(|node| !cordon::is_done(node)).collect();
        if full.is_empty() {
            return self.finish(cx, note);
        }
        // A node that has gone took its mark along, and its workloads are awaited all the same.
        let holdup = self.awaited(cx, note, false)?;
        if !holdup.causes.is_empty() {
            return Ok(Some(self.until_cleared(cx, note, holdup)));
        }
        let own = cx.view.pods_labelled("", format!("{}={}", FITOUT_LABEL.0, FITOUT_LABEL.1))?;
        full.sort_by_key(|node| own.iter().any(|pod| pod.node.as_ref() == Some(&node.name)));
        Ok(Some(finish::begin(full[0], &pods_to_move(cx, full[0])?)))
    }

    /// The evicted workloads that are not back. Short of `everything`, it skips those seen back when their node was
    /// done.
    fn awaited(&self, cx: &Context, note: &DrainNote, everything: bool) -> Known<Holdup> {
        let is_done =
            |name: &String| self.departure.nodes.iter().any(|node| node.name == *name && cordon::is_done(node));
        let evicted = note.evicted.iter().filter(|it| everything || !is_done(&it.node));
        let mut holdup = Holdup::default();
        for workload in all(evicted.map(|it| Workload::read(cx, it.controller.clone(), note)))? {
            if self.awaits(&workload) {
                holdup.add(workload.describe(cx)?, workload.queries);
            }
        }
        Ok(holdup)
    }

    fn until_cleared(&self, cx: &Context, note: &DrainNote, Holdup { mut causes, poll }: Holdup) -> Step {
        causes.truncate(CAUSES);
        let reason = causes.join("; ");
        if is_past(cx, note, self.timeout) {
            return Step::Fail(reason);
        }
        // The record too, as another writer may go on with the drain while this one has let go of the lock.
        let record = KubeQuery::Object { target: Record::target(&cx.target.stack) };
        let wait = Wait::new(reason, poll.into_iter().chain([KubeQuery::Nodes {}, record]));
        Step::Wait(if is_past(cx, note, STUCK_AFTER) { wait.stuck() } else { wait })
    }
}
