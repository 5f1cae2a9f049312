//! Where each resource of a stack stands between passes, and when it is next due.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fitout_engine::summary::{ChangeSummary, Standing};
use fitout_engine::{Report, Scope, Status};
use fitout_plan::live::ObjectKind;
use fitout_plan::{Plan, Pruning};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::line::{Claim, Line, PassId, RESTING, Stuck, next_follow_up};
use crate::rivals::object_at;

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
