//! What the schedule keeps of one resource: how its last pass ended, and what that makes due.

use std::sync::Arc;
use std::time::Duration;

use fitout_engine::summary::{ChangeSummary, Condition, ResourceStatus};
use fitout_engine::{Outcome, Status, doubling};
use fitout_plan::{Action, Address, Change, Entry, FaultKind, Hold, PassInputs, Resource};
use tokio::time::Instant;

use crate::authorship::Authorship;
use crate::flapping::{Detection, Flapping};
use crate::schedule::Loop;

const FIRST_BACKOFF: Duration = Duration::from_secs(2);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
const FIRST_FOLLOW_UP: Duration = Duration::from_secs(1);
const SLOWEST_FOLLOW_UP: Duration = Duration::from_secs(20);
/// A pass that takes longer is left to itself, and others go on beside it.
pub const SLOW_PASS: Duration = Duration::from_secs(1);

/// A pass that has a resource in hand, and since when.
#[derive(Clone, Copy)]
pub struct Reservation {
    pub pass: PassId,
    pub since: Instant,
}

impl Reservation {
    pub fn is_slow(self) -> bool {
        self.since.elapsed() >= SLOW_PASS
    }
}

/// Tells the passes that run side by side apart.
pub type PassId = u64;

/// What is needed to ask the cluster alone whether a resource is still stuck.
#[derive(Clone)]
pub struct Stuck {
    pub inputs: Arc<PassInputs>,
    pub resource: Arc<dyn Resource>,
    pub since: Instant,
    pub next_look: Instant,
}

pub fn next_follow_up(waiting_since: Instant) -> Instant {
    Instant::now() + (waiting_since.elapsed() / 10).clamp(FIRST_FOLLOW_UP, SLOWEST_FOLLOW_UP)
}

pub struct ResourceState {
    pub status: Status,
    /// When the pass began that this rests on.
    pub as_of: Option<Instant>,
    pub orphan: bool,
    /// Seen to differ, and not settled since.
    pub differs: bool,
    pub authorship: Authorship,
    /// When a pass last repaired it, and a hash of what that undid.
    pub last_repair: Option<(Instant, u64)>,
    pub held: Vec<ChangeSummary>,
    /// What could be repaired and has not been.
    pub drift: Vec<ChangeSummary>,
    /// Why it cannot be compared.
    unchecked: Option<String>,
    pub due: Option<(Loop, Instant)>,
    /// The AWS loop has it waiting for an input, which a pass over this object alone would not see.
    pub waits_for_input: bool,
    waiting_since: Option<Instant>,
    failures: u32,
    retry: Option<Instant>,
    pub flapping: Option<Flapping>,
    pub reservation: Option<Reservation>,
    pub stuck: Option<Stuck>,
}

impl Default for ResourceState {
    fn default() -> Self {
        Self {
            status: Status::Settled,
            as_of: None,
            orphan: false,
            differs: false,
            authorship: Authorship::default(),
            last_repair: None,
            held: Vec::new(),
            drift: Vec::new(),
            unchecked: None,
            due: None,
            waits_for_input: false,
            waiting_since: None,
            failures: 0,
            retry: None,
            flapping: None,
            reservation: None,
            stuck: None,
        }
    }
}

impl ResourceState {
    fn slowed_until(&self) -> Option<Instant> {
        self.flapping.as_ref().filter(|it| it.is_undone()).and_then(Flapping::next_repair)
    }

    /// When its back-off ends.
    fn rests_until(&self) -> Option<Instant> {
        self.retry.max(self.slowed_until())
    }

    /// Whether it is what others are kept waiting by.
    pub fn holds_others_up(&self) -> bool {
        matches!(self.status, Status::Stuck(_) | Status::Failed(_))
    }

    /// Whether a second try has failed too. Many a first failure is a race, and mends itself.
    pub fn fails_again(&self) -> bool {
        self.failures > 1
    }

    /// Whether only an edit could give it work.
    pub fn is_at_rest(&self) -> bool {
        matches!(self.status, Status::Settled | Status::Idle(_)) && !self.differs && self.due.is_none()
    }

    /// Whether this pass has to leave it alone.
    pub fn has_to_wait(&self, pass: PassId) -> bool {
        let hangs_elsewhere = self.reservation.is_some_and(|it| it.pass != pass && it.is_slow());
        hangs_elsewhere || self.rests_until().is_some_and(|until| until > Instant::now())
    }

    /// Tells from a pass's changes whether the last repair has stood. Stale changes cannot show that it was undone.
    pub fn watch_flapping(&mut self, changes: &[Change], may_be_stale: bool, last_writer: Option<String>) {
        let Some(flapping) = &mut self.flapping else { return };
        flapping.rival = last_writer.or(flapping.rival.take());
        let can_tell = !may_be_stale || (changes.is_empty() && !flapping.is_undone());
        if can_tell && !flapping.observe(changes) {
            self.flapping = None;
        }
    }

    /// Takes in how a pass ended for this resource, and sets when it is next due.
    pub fn enter(
        &mut self,
        inputs: &Arc<PassInputs>,
        entry: &Entry,
        outcome: &Outcome,
        in_loop: Loop,
        detection: Detection,
    ) {
        self.note_differences(entry, outcome);
        let retry_loop = retry_loop(entry, in_loop);
        if outcome.held.iter().any(|(_, hold)| *hold == Hold::Postponed) {
            self.due = Some((retry_loop, self.rests_until().unwrap_or_else(Instant::now)));
            self.waits_for_input = false;
            return;
        }
        self.status = match &entry.result {
            // The Kubernetes loop lacks an answer from AWS, which the other loop will get.
            Err(fault) if fault.kind == FaultKind::OutOfReach => Status::Pending(fault.message.clone()),
            _ => outcome.status.clone(),
        };
        self.note_repair(entry, outcome, detection);
        let was_outrun = matches!(self.status, Status::Contested(_));
        if let Some(flapping) = self.flapping.as_mut().filter(|_| was_outrun) {
            flapping.escalate();
            self.status = Status::Settled;
        }
        self.waits_for_input =
            in_loop == Loop::Aws && matches!(self.status, Status::Pending(_) | Status::Queued(_) | Status::Blocked(_));
        self.reschedule(inputs, entry, retry_loop);
        if was_outrun && self.status == Status::Settled {
            self.due = self.slowed_until().map(|at| (retry_loop, at));
        }
    }

    /// Sorts what still differs into held changes and drift. A postponed change is drift.
    fn note_differences(&mut self, entry: &Entry, outcome: &Outcome) {
        let held: Vec<_> = outcome.held.iter().filter(|(_, hold)| *hold != Hold::Postponed).collect();
        let is_held = |change: &Change| held.iter().any(|(it, _)| (it.action, it.cost) == (change.action, change.cost));
        self.authorship.keep_only(entry.changes());
        let summary = |change, hold| ChangeSummary {
            edited_by: self.authorship.of(std::slice::from_ref(change)),
            ..ChangeSummary::new(&entry.address, change, hold, false)
        };
        self.held = held.iter().map(|(change, hold)| summary(change, Some(hold))).collect();
        self.drift = entry.changes().iter().filter(|it| !is_held(it)).map(|it| summary(it, None)).collect();
        self.unchecked = entry.result.as_ref().ok().and_then(|found| found.unchecked.clone());
        (self.orphan, self.differs) = (entry.orphan, !entry.changes().is_empty());
    }

    /// Counts a repair towards flapping, if the pass made one or was outrun by another writer.
    fn note_repair(&mut self, entry: &Entry, outcome: &Outcome, detection: Detection) {
        let was_outrun = matches!(self.status, Status::Contested(_));
        let is_repaired = match self.status {
            // Steps of one long change are no repeated repair.
            _ if self.waiting_since.is_some() => false,
            Status::Settled | Status::Started(_) => true,
            // An update of a node group or an add-on goes on after the pass that began it.
            Status::Pending(_) => outcome.made.iter().all(|it| it.action == Action::Update),
            _ => false,
        };
        let tried = if was_outrun && outcome.made.is_empty() { entry.changes() } else { &outcome.made };
        if (is_repaired || was_outrun) && !tried.is_empty() && !entry.orphan {
            self.flapping = Some(Flapping::after(self.flapping.take(), &entry.address, tried, detection));
        }
    }

    /// Follows up what is waiting, and backs off from what has failed.
    fn reschedule(&mut self, inputs: &Arc<PassInputs>, entry: &Entry, retry_loop: Loop) {
        let now = Instant::now();
        let (failures, since) = (std::mem::take(&mut self.failures), self.waiting_since.take().unwrap_or(now));
        (self.due, self.retry, self.stuck) = (None, None, None);
        match &self.status {
            Status::Pending(_) | Status::Started(_) => {
                // Work that fails only after a wait must back off as well.
                (self.waiting_since, self.failures) = (Some(since), failures);
                self.due = Some((Loop::Aws, next_follow_up(since)));
            }
            Status::Stuck(_) => {
                (self.waiting_since, self.failures) = (Some(since), failures);
                let (inputs, resource) = (inputs.clone(), entry.resource.clone());
                self.stuck = Some(Stuck { inputs, resource, since, next_look: next_follow_up(since) });
            }
            Status::Failed(_) | Status::Contested(_) | Status::Blocked(_) => {
                let retry = now + doubling(FIRST_BACKOFF, failures, LONGEST_BACKOFF);
                self.failures = failures + 1;
                // A blocked resource goes on as soon as its input does, and a failed read has written nothing.
                self.retry = (self.differs && matches!(self.status, Status::Failed(_))).then_some(retry);
                self.due = Some((if self.waits_for_input { Loop::Aws } else { retry_loop }, retry));
            }
            Status::Settled | Status::Queued(_) | Status::Cooldown(_) | Status::InUse(_) | Status::Idle(_) => {}
        }
    }

    /// As `/status` shows it.
    pub fn report(&self, address: &Address) -> ResourceStatus {
        let flapping = self.flapping.as_ref().filter(|it| it.next_repair().is_some());
        let (status, reason) = match (&self.status, flapping, self.held.first()) {
            (Status::Settled, ..)
                if self.reservation.is_some_and(|reservation| reservation.is_slow() || self.as_of.is_none()) =>
            {
                (Condition::Pending, Some("its repair is under way".into()))
            }
            (Status::Settled, Some(flapping), _) => (Condition::Contested, Some(flapping.describe())),
            (Status::Settled, _, Some(held)) => (Condition::Held, held.reason.clone()),
            (Status::Settled, ..) if !self.drift.is_empty() => (Condition::Drifted, None),
            (Status::Settled, ..) if self.unchecked.is_some() => (Condition::Unchecked, self.unchecked.clone()),
            (Status::Settled, ..) => (Condition::Synced, None),
            (status, ..) => (status.condition(), status.reason().map(Into::into)),
        };
        ResourceStatus { address: address.clone(), status, reason }
    }
}

/// The loop that tries a resource again. An object that could be assessed needs no call to AWS.
fn retry_loop(entry: &Entry, found_in: Loop) -> Loop {
    match entry.address.object().filter(|_| !entry.orphan) {
        Some(_) if entry.result.is_ok() => Loop::Kubernetes,
        Some(_) => found_in,
        None => Loop::Aws,
    }
}
