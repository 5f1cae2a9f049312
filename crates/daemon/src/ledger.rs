//! Where each resource of a stack stands between passes, and when it is next due.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fitout_engine::{Outcome, Report, Scope, Status, doubling};
use fitout_plan::live::ObjectKind;
use fitout_plan::{Action, Basis, Entry, FaultKind, Plan, Pruning, Resource};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::rivals::{Contest, object_at};
use fitout_engine::summary::{ChangeSummary, Standing};

const FIRST_BACKOFF: Duration = Duration::from_secs(2);
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);
const FIRST_FOLLOW_UP: Duration = Duration::from_secs(1);
const SLOWEST_FOLLOW_UP: Duration = Duration::from_secs(20);
/// A pass that takes longer is left to itself, and others go on beside it.
pub const SLOW_PASS: Duration = Duration::from_secs(1);
/// Why a change is kept out of a pass. It never reaches a user.
const RESTING: &str = "it is backing off";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    Aws,
    Kubernetes,
}

impl Lane {
    pub const ALL: [Self; 2] = [Self::Aws, Self::Kubernetes];

    pub fn name(self) -> &'static str {
        match self {
            Self::Aws => "aws",
            Self::Kubernetes => "kubernetes",
        }
    }
}

/// A pass that has a resource in hand, and since when.
#[derive(Clone, Copy)]
struct Claim {
    pass: PassId,
    since: Instant,
}

impl Claim {
    fn is_slow(self) -> bool {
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
    since: Instant,
    next_look: Instant,
}

fn next_follow_up(waiting_since: Instant) -> Instant {
    Instant::now() + (waiting_since.elapsed() / 10).clamp(FIRST_FOLLOW_UP, SLOWEST_FOLLOW_UP)
}

struct Line {
    status: Status,
    /// When the pass began that this rests on.
    as_of: Option<Instant>,
    orphan: bool,
    /// Seen to differ, and not settled since.
    differs: bool,
    held: Vec<ChangeSummary>,
    /// What could be repaired and has not been.
    drift: Vec<ChangeSummary>,
    due: Option<(Lane, Instant)>,
    /// The AWS lane has it waiting for an input, which a pass over this object alone would not see.
    waits_for_input: bool,
    waiting_since: Option<Instant>,
    failures: u32,
    retry: Option<Instant>,
    contest: Option<Contest>,
    claim: Option<Claim>,
    stuck: Option<Stuck>,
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

    fn rests_until(&self) -> Option<Instant> {
        self.retry.max(self.slowed_until())
    }

    /// Whether it is what others are kept waiting by.
    fn holds_others_up(&self) -> bool {
        matches!(self.status, Status::Stuck(_) | Status::Failed(_))
    }

    fn enter(&mut self, basis: &Arc<Basis>, entry: &Entry, outcome: &Outcome, lane: Lane, interval: Duration) {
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

    fn standing(&self, address: &str) -> Standing {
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

pub struct Ledger {
    lines: BTreeMap<String, Line>,
    interval: Duration,
}

impl Ledger {
    pub fn new(interval: Duration) -> Self {
        Self { lines: BTreeMap::new(), interval }
    }

    pub fn due(&self, lane: Lane) -> Option<Instant> {
        self.lines
            .values()
            .filter(|line| lane == Lane::Aws || line.claim.is_none())
            .filter_map(|line| line.due)
            .filter(|due| due.0 == lane)
            .map(|due| due.1)
            .min()
    }

    /// All that is unfinished goes into one follow-up, so that the order between its parts holds.
    pub fn unsettled(&self) -> Scope {
        let lines = self.lines.iter().filter(|(_, line)| {
            let waits = matches!(line.status, Status::Stuck(_) | Status::Queued(_) | Status::Blocked(_));
            waits || line.due.is_some() || !line.held.is_empty()
        });
        if lines.clone().any(|(_, line)| line.orphan && line.due.is_some()) {
            return Scope::Whole;
        }
        Scope::Only(lines.map(|(address, _)| address.clone()).collect())
    }

    pub fn of_kind(&self, kind: ObjectKind) -> impl Iterator<Item = String> {
        self.lines.keys().filter(move |address| object_at(address).is_some_and(|it| it.kind == kind)).cloned()
    }

    /// Of the objects that changed or are due, those that the Kubernetes lane can repair alone.
    pub fn for_kubernetes(&self, changed: &BTreeSet<String>) -> BTreeSet<String> {
        let is_due = |line: &Line| line.due.is_some_and(|(lane, at)| lane == Lane::Kubernetes && at <= Instant::now());
        let lines = self.lines.iter().filter(|(address, line)| changed.contains(*address) || is_due(line));
        let is_free = |line: &Line| !line.orphan && !line.waits_for_input && line.claim.is_none();
        lines.filter(|(_, line)| is_free(line)).map(|(address, _)| address.clone()).collect()
    }

    /// Makes these resources, and no others, the ones that this pass has in hand. Another pass keeps those that it has.
    pub fn claim(&mut self, pass: PassId, addresses: &BTreeSet<String>) {
        for (address, line) in &mut self.lines {
            if addresses.contains(address) {
                line.claim.get_or_insert(Claim { pass, since: Instant::now() });
            } else {
                line.claim.take_if(|claim| claim.pass == pass);
            }
        }
    }

    pub fn release(&mut self, pass: PassId, address: &str) {
        self.lines.get_mut(address).and_then(|line| line.claim.take_if(|claim| claim.pass == pass));
    }

    pub fn is_claimed(&self, address: &str) -> bool {
        self.lines.get(address).is_some_and(|line| line.claim.is_some())
    }

    pub fn next_look_at_stuck(&self) -> Option<Instant> {
        self.lines.values().filter_map(|line| Some(line.stuck.as_ref()?.next_look)).min()
    }

    /// The stuck resources that are to be looked at now, by address.
    pub fn take_stuck(&mut self) -> Vec<(String, Stuck)> {
        let stuck = self.lines.iter_mut().filter_map(|(address, line)| Some((address, line.stuck.as_mut()?)));
        let due = stuck.filter(|(_, stuck)| stuck.next_look <= Instant::now());
        due.map(|(address, stuck)| {
            stuck.next_look = next_follow_up(stuck.since);
            (address.clone(), stuck.clone())
        })
        .collect()
    }

    /// What it waited for has happened.
    pub fn unstick(&mut self, address: &str) {
        if let Some(line) = self.lines.get_mut(address).filter(|line| line.stuck.is_some()) {
            (line.stuck, line.due) = (None, Some((Lane::Aws, Instant::now())));
        }
    }

    pub fn hand_over_to_aws_lane(&mut self) {
        for (lane, _) in self.lines.values_mut().filter_map(|line| line.due.as_mut()) {
            *lane = Lane::Aws;
        }
    }

    pub fn was_repaired(&self, address: &str) -> bool {
        self.lines.get(address).is_some_and(|line| line.contest.is_some())
    }

    /// Holds the changes of resources that are backing off. They stay in the plan, so none becomes an orphan.
    /// Returns the resources that have newly drifted.
    pub fn restrain(
        &mut self,
        plan: &mut Plan,
        mut writers: BTreeMap<String, String>,
        lane: Lane,
        pass: PassId,
        now: Timestamp,
    ) -> Vec<String> {
        let mut drifted = Vec::new();
        let permitted: Vec<_> =
            plan.permitted(now).map(|(entry, it)| (entry.address.clone(), it.action, it.cost)).collect();
        for entry in &mut plan.entries {
            let (line, Ok(found)) = (self.lines.entry(entry.address.clone()).or_default(), &mut entry.result) else {
                continue;
            };
            if !found.changes.is_empty() && !std::mem::replace(&mut line.differs, true) {
                drifted.push(entry.address.clone());
            }
            // The other lane may have repaired an object since this one read it.
            if lane == Lane::Kubernetes || object_at(&entry.address).is_none() {
                line.contest.take_if(|contest| !contest.observe(&found.changes));
            } else {
                line.contest
                    .take_if(|contest| found.changes.is_empty() && !contest.is_undone() && !contest.observe(&[]));
            }
            if let Some(contest) = &mut line.contest {
                contest.rival = writers.remove(&entry.address).or(contest.rival.take());
            }
            let hangs_elsewhere = line.claim.is_some_and(|claim| claim.pass != pass && claim.is_slow());
            if hangs_elsewhere || line.rests_until().is_some_and(|until| until > Instant::now()) {
                for change in &mut found.changes {
                    if permitted.contains(&(entry.address.clone(), change.action, change.cost)) {
                        change.needs_person = Some(RESTING.into());
                    }
                }
            }
        }
        drifted
    }

    /// Takes in a pass, and tells whether none of its resources is failing.
    pub fn enter(&mut self, report: &Report, lane: Lane, scope: &Scope, began: Instant) -> bool {
        let (plan, holding_up) = (&report.after, self.holding_others_up());
        self.lines.retain(|address, line| {
            let covered = plan.entries.iter().any(|entry| entry.address == *address);
            // An orphan that this pass could not look for waits for the next whole one.
            if !covered && *scope == Scope::Whole {
                line.due = None;
            }
            covered || !matches!(plan.pruning, Pruning::Complete(_))
        });
        let mut sound = true;
        for (entry, outcome) in plan.entries.iter().zip(&report.outcomes) {
            let line = self.lines.entry(entry.address.clone()).or_default();
            // A slow pass that did nothing to it knows less than a quick one that began later.
            if (line.as_of <= Some(began) && line.claim.is_none()) || !outcome.made.is_empty() {
                line.as_of = line.as_of.max(Some(began));
                line.enter(&plan.basis, entry, outcome, lane, self.interval);
            }
            sound &= !line.status.is_failure();
            if line.orphan && !line.differs && line.status == Status::Settled {
                self.lines.remove(&entry.address);
            }
        }
        self.schedule_dependents(&holding_up);
        sound
    }

    fn holding_others_up(&self) -> BTreeSet<String> {
        self.lines.iter().filter(|(_, line)| line.holds_others_up()).map(|(address, _)| address.clone()).collect()
    }

    /// What waits for an object gains nothing from calls to AWS, so it is due only when something has come free.
    fn schedule_dependents(&mut self, held_up_before: &BTreeSet<String>) {
        let holding_up = self.holding_others_up();
        let only_objects = !holding_up.is_empty() && holding_up.iter().all(|address| object_at(address).is_some());
        for line in self.lines.values_mut().filter(|it| matches!(it.status, Status::Queued(_) | Status::Blocked(_))) {
            if !held_up_before.is_subset(&holding_up) {
                line.due = Some((Lane::Aws, Instant::now()));
            } else if only_objects {
                line.due = None;
            }
        }
    }

    pub fn standings(&self) -> Vec<Standing> {
        // Of the others nothing is known before the first pass ends.
        let known = self.lines.iter().filter(|(_, line)| line.as_of.is_some() || line.claim.is_some());
        known.map(|(address, line)| line.standing(address)).collect()
    }

    pub fn held(&self) -> Vec<ChangeSummary> {
        self.lines.values().flat_map(|line| line.held.clone()).collect()
    }

    pub fn drift(&self) -> Vec<ChangeSummary> {
        self.lines.values().flat_map(|line| line.drift.clone()).collect()
    }
}
