//! One resource's line in the ledger: how its last pass ended, and what that makes due.

use std::sync::Arc;
use std::time::Duration;

use fitout_engine::summary::{ChangeSummary, Standing};
use fitout_engine::{Outcome, Status, doubling};
use fitout_plan::{Action, Basis, Entry, FaultKind, Resource};
use tokio::time::Instant;

use crate::ledger::Lane;
use crate::rivals::{Contest, object_at};

const FIRST_BACKOFF: Duration = Duration::from_secs(2);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
const FIRST_FOLLOW_UP: Duration = Duration::from_secs(1);
const SLOWEST_FOLLOW_UP: Duration = Duration::from_secs(20);
/// A pass that takes longer is left to itself, and others go on beside it.
pub const SLOW_PASS: Duration = Duration::from_secs(1);
/// Why a change is kept out of a pass. It never reaches a user.
pub const RESTING: &str = "it is backing off";

/// A pass that has a resource in hand, and since when.
#[derive(Clone, Copy)]
pub struct Claim {
    pub pass: PassId,
    pub since: Instant,
}

impl Claim {
    pub fn is_slow(self) -> bool {
        self.since.elapsed() >= SLOW_PASS
    }
}

/// Tells the passes that run side by side apart.
pub type PassId = u64;

/// What is needed to ask the cluster alone whether a resource is still stuck.
#[derive(Clone)]
pub struct Stuck {
    pub basis: Arc<Basis>,
    pub resource: Arc<dyn Resource>,
    pub since: Instant,
    pub next_look: Instant,
}

pub fn next_follow_up(waiting_since: Instant) -> Instant {
    Instant::now() + (waiting_since.elapsed() / 10).clamp(FIRST_FOLLOW_UP, SLOWEST_FOLLOW_UP)
}

pub struct Line {
    pub status: Status,
    /// When the pass began that this rests on.
    pub as_of: Option<Instant>,
    pub orphan: bool,
    /// Seen to differ, and not settled since.
    pub differs: bool,
    pub held: Vec<ChangeSummary>,
    /// What could be repaired and has not been.
    pub drift: Vec<ChangeSummary>,
    pub due: Option<(Lane, Instant)>,
    /// The AWS lane has it waiting for an input, which a pass over this object alone would not see.
    pub waits_for_input: bool,
    waiting_since: Option<Instant>,
    failures: u32,
    retry: Option<Instant>,
    pub contest: Option<Contest>,
    pub claim: Option<Claim>,
    pub stuck: Option<Stuck>,
}

impl Default for Line {
    fn default() -> Self {
        Self {
            status: Status::Settled,
            as_of: None,
            orphan: false,
            differs: false,
            held: Vec::new(),
            drift: Vec::new(),
            due: None,
            waits_for_input: false,
            waiting_since: None,
            failures: 0,
            retry: None,
            contest: None,
            claim: None,
            stuck: None,
        }
    }
}

impl Line {
    fn slowed_until(&self) -> Option<Instant> {
        self.contest.as_ref().filter(|it| it.is_undone()).and_then(Contest::next_repair)
    }

    pub fn rests_until(&self) -> Option<Instant> {
        self.retry.max(self.slowed_until())
    }

    /// Whether it is what others are kept waiting by.
    pub fn holds_others_up(&self) -> bool {
        matches!(self.status, Status::Stuck(_) | Status::Failed(_))
    }

    pub fn enter(&mut self, basis: &Arc<Basis>, entry: &Entry, outcome: &Outcome, lane: Lane, interval: Duration) {
        let (address, now) = (&entry.address, Instant::now());
        // An object that could be assessed can be retried with no call to AWS.
        let own_lane = match object_at(address).filter(|_| !entry.orphan) {
            Some(_) if entry.result.is_ok() => Lane::Kubernetes,
            Some(_) => lane,
            None => Lane::Aws,
        };
        let (resting, held): (Vec<_>, Vec<_>) = outcome.held.iter().partition(|(_, reason)| reason == RESTING);
        let summary = |change, reason| ChangeSummary::new(address, change, reason, false);
        self.held = held.iter().map(|(change, reason)| summary(change, Some(reason.clone()))).collect();
        let is_held = |change: &&fitout_plan::Change| {
            held.iter().any(|(it, _)| (it.action, it.cost) == (change.action, change.cost))
        };
        self.drift = entry.changes().iter().filter(|it| !is_held(it)).map(|it| summary(it, None)).collect();
        (self.orphan, self.differs) = (entry.orphan, !entry.changes().is_empty());
        if !resting.is_empty() {
            (self.due, self.waits_for_input) = (Some((own_lane, self.rests_until().unwrap_or(now))), false);
            return;
        }

        // The Kubernetes lane lacks an answer from AWS.
        let unanswered =
            entry.result.as_ref().err().filter(|it| lane == Lane::Kubernetes && it.kind == FaultKind::Busy);
        self.status = unanswered.map_or_else(|| outcome.status.clone(), |it| Status::Pending(it.message.clone()));
        let outrun = matches!(self.status, Status::Contested(_));
        let tried = if outrun && outcome.made.is_empty() { entry.changes() } else { &outcome.made };
        // Steps of one long change are no repeated repair.
        if !tried.is_empty() && (outrun || self.waiting_since.is_none()) && !entry.orphan {
            // An update of a node group or an add-on goes on after the pass that began it.
            let updated =
                matches!(self.status, Status::Pending(_)) && outcome.made.iter().all(|it| it.action == Action::Update);
            let done = updated || matches!(self.status, Status::Settled | Status::Started(_));
            if done || outrun {
                self.contest = Some(Contest::after(self.contest.take(), address, tried, interval));
            }
        }
        if let Some(contest) = self.contest.as_mut().filter(|_| outrun) {
            contest.escalate();
            self.status = Status::Settled;
        }
        self.waits_for_input =
            lane == Lane::Aws && matches!(self.status, Status::Pending(_) | Status::Queued(_) | Status::Blocked(_));
        let (failures, since) = (std::mem::take(&mut self.failures), self.waiting_since.take().unwrap_or(now));
        (self.retry, self.stuck) = (None, None);
        self.due = match &self.status {
            Status::Pending(_) | Status::Started(_) => {
                // Work that fails only after a wait must back off as well.
                (self.waiting_since, self.failures) = (Some(since), failures);
                Some((Lane::Aws, next_follow_up(since)))
            }
            Status::Stuck(_) => {
                (self.waiting_since, self.failures) = (Some(since), failures);
                let (basis, resource) = (basis.clone(), entry.resource.clone());
                self.stuck = Some(Stuck { basis, resource, since, next_look: next_follow_up(since) });
                None
            }
            Status::Failed(_) | Status::Contested(_) | Status::Blocked(_) => {
                let retry = now + doubling(FIRST_BACKOFF, failures, LONGEST_BACKOFF);
                self.failures = failures + 1;
                // A blocked resource goes on as soon as its input does, and a failed read has written nothing.
                self.retry = (self.differs && matches!(self.status, Status::Failed(_))).then_some(retry);
                Some((if self.waits_for_input { Lane::Aws } else { own_lane }, retry))
            }
            _ => self.slowed_until().filter(|_| outrun).map(|at| (own_lane, at)),
        };
    }

    pub fn standing(&self, address: &str) -> Standing {
        let contest = self.contest.as_ref().filter(|it| it.next_repair().is_some());
        let (status, reason) = match (&self.status, contest, self.held.first()) {
            (Status::Settled, ..) if self.claim.is_some_and(|claim| claim.is_slow() || self.as_of.is_none()) => {
                ("pending", Some("its repair is under way".into()))
            }
            (Status::Settled, Some(contest), _) => ("contested", Some(contest.describe())),
            (Status::Settled, _, Some(held)) => ("held", held.reason.clone()),
            (Status::Settled, ..) if !self.drift.is_empty() => ("drifted", None),
            (Status::Settled, ..) => ("synced", None),
            (status, ..) => (status.name(), status.reason().map(Into::into)),
        };
        Standing { address: address.into(), status, reason }
    }
}
