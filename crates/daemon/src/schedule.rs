//! Where each resource of a stack stands between passes, and when it is next due.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use fitout_engine::summary::{ChangeSummary, ResourceStatus};
use fitout_engine::{Editors, Outcome, Report, Scope, Status};
use fitout_plan::live::ObjectKind;
use fitout_plan::{Address, Entry, Plan, Pruning};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::flapping::Detection;
use crate::resource_state::{PassId, Reservation, ResourceState, Stuck, next_follow_up};

/// One of a stack's two loops, by what its passes may call. The name is the `scope` label of the metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Loop {
    Aws,
    Kubernetes,
}

impl Loop {
    pub const ALL: [Self; 2] = [Self::Aws, Self::Kubernetes];
}

/// The state of each resource that a pass has seen, under one version of the file.
#[derive(Default)]
pub struct Schedule {
    states: BTreeMap<Address, ResourceState>,
}

impl Schedule {
    pub fn is_at_rest(&self) -> bool {
        self.states.values().all(ResourceState::is_at_rest)
    }

    pub fn due(&self, in_loop: Loop) -> Option<Instant> {
        self.states
            .values()
            .filter(|state| in_loop == Loop::Aws || state.reservation.is_none())
            .filter_map(|state| state.due)
            .filter(|due| due.0 == in_loop)
            .map(|due| due.1)
            .min()
    }

    /// All that is unfinished goes into one follow-up, so that the order between its parts holds.
    pub fn unsettled(&self) -> Scope {
        let states = self.states.iter().filter(|(_, state)| {
            let waits = matches!(state.status, Status::Stuck(_) | Status::Queued(_) | Status::Blocked(_));
            waits || state.due.is_some() || !state.held.is_empty()
        });
        if states.clone().any(|(_, state)| state.orphan && state.due.is_some()) {
            return Scope::Whole;
        }
        Scope::Only(states.map(|(address, _)| address.clone()).collect())
    }

    pub fn of_kind(&self, kind: ObjectKind) -> impl Iterator<Item = Address> {
        self.states.keys().filter(move |address| address.object().is_some_and(|it| it.kind == kind)).cloned()
    }

    /// Of the objects that changed or are due, those that the Kubernetes loop can repair alone.
    pub fn for_kubernetes(&self, changed: &BTreeSet<Address>) -> BTreeSet<Address> {
        let is_due = |state: &ResourceState| {
            state.due.is_some_and(|(in_loop, at)| in_loop == Loop::Kubernetes && at <= Instant::now())
        };
        let states = self.states.iter().filter(|(address, state)| changed.contains(*address) || is_due(state));
        let is_free = |state: &ResourceState| !state.orphan && !state.waits_for_input && state.reservation.is_none();
        states.filter(|(_, state)| is_free(state)).map(|(address, _)| address.clone()).collect()
    }

    /// Makes these resources, and no others, the ones that this pass has in hand. Another pass keeps those that it has.
    pub fn reserve(&mut self, pass: PassId, addresses: &BTreeSet<Address>) {
        for (address, state) in &mut self.states {
            if addresses.contains(address) {
                state.reservation.get_or_insert(Reservation { pass, since: Instant::now() });
            } else {
                state.reservation.take_if(|reservation| reservation.pass == pass);
            }
        }
    }

    pub fn release(&mut self, pass: PassId, address: &Address) {
        self.states
            .get_mut(address)
            .and_then(|state| state.reservation.take_if(|reservation| reservation.pass == pass));
    }

    pub fn is_reserved(&self, address: &Address) -> bool {
        self.states.get(address).is_some_and(|state| state.reservation.is_some())
    }

    pub fn next_look_at_stuck(&self) -> Option<Instant> {
        self.states.values().filter_map(|state| Some(state.stuck.as_ref()?.next_look)).min()
    }

    /// The stuck resources that are to be looked at now, by address.
    pub fn take_stuck(&mut self) -> Vec<(Address, Stuck)> {
        let stuck = self.states.iter_mut().filter_map(|(address, state)| Some((address, state.stuck.as_mut()?)));
        let due = stuck.filter(|(_, stuck)| stuck.next_look <= Instant::now());
        due.map(|(address, stuck)| {
            stuck.next_look = next_follow_up(stuck.since);
            (address.clone(), stuck.clone())
        })
        .collect()
    }

    /// What it waited for has happened.
    pub fn unstick(&mut self, address: &Address) {
        if let Some(state) = self.states.get_mut(address).filter(|state| state.stuck.is_some()) {
            (state.stuck, state.due) = (None, Some((Loop::Aws, Instant::now())));
        }
    }

    pub fn hand_over_to_aws_loop(&mut self) {
        for (in_loop, _) in self.states.values_mut().filter_map(|state| state.due.as_mut()) {
            *in_loop = Loop::Aws;
        }
    }

    /// Takes in what a plan found, and returns the resources that have newly drifted. `editor_of` tells who made a
    /// resource's new differences.
    pub fn note_drift(
        &mut self,
        plan: &Plan,
        editor_of: impl Fn(&Entry) -> Option<String>,
        in_loop: Loop,
        began: Instant,
    ) -> Vec<Address> {
        let mut drifted = Vec::new();
        for entry in &plan.entries {
            let state = self.states.entry(entry.address.clone()).or_default();
            let Ok(found) = &entry.result else { continue };
            // The Kubernetes loop may have repaired an object since the AWS loop read it.
            let may_be_stale = in_loop == Loop::Aws && entry.address.object().is_some();
            let is_counted = may_be_stale && state.last_repair.is_some_and(|(at, _)| at > began);
            if !found.changes.is_empty() && !is_counted && !std::mem::replace(&mut state.differs, true) {
                drifted.push(entry.address.clone());
            }
            state.authorship.observe(&found.changes, || editor_of(entry));
            state.watch_flapping(&found.changes, may_be_stale, state.authorship.of(&found.changes));
        }
        drifted
    }

    /// Who made the edits that this pass undid, or tried to.
    pub fn editors(&self, report: &Report) -> Editors {
        let editor = |(entry, outcome): (&Entry, &Outcome)| {
            let changes = if outcome.made.is_empty() { entry.changes() } else { &outcome.made };
            Some((entry.address.clone(), self.states.get(&entry.address)?.authorship.of(changes)?))
        };
        report.after.entries.iter().zip(&report.outcomes).filter_map(editor).collect()
    }

    pub fn fails_again(&self, address: &Address) -> bool {
        self.states.get(address).is_some_and(ResourceState::fails_again)
    }

    /// Two passes that run side by side may both undo one edit. This takes it out of the later one's report.
    pub fn strike_repeats(&mut self, report: &mut Report, began: Instant) {
        for outcome in report.outcomes.iter_mut().filter(|outcome| !outcome.made.is_empty()) {
            let mut undone = DefaultHasher::new();
            for difference in outcome.made.iter().flat_map(|change| &change.differences) {
                (&difference.field, difference.from.text(false)).hash(&mut undone);
            }
            let state = self.states.entry(outcome.address.clone()).or_default();
            match state.last_repair {
                Some((at, earlier)) if at > began && earlier == undone.finish() => outcome.made.clear(),
                _ => state.last_repair = Some((Instant::now(), undone.finish())),
            }
        }
    }

    /// Postpones the changes of resources that are backing off, or that another pass is slow with. They stay in the
    /// plan, so none becomes an orphan.
    pub fn postpone(&self, plan: &mut Plan, pass: PassId, now: Timestamp) {
        let has_to_wait = |address| self.states.get(address).is_some_and(|state| state.has_to_wait(pass));
        let waiting = plan.permitted(now).filter(|(entry, _)| has_to_wait(&entry.address));
        let waiting: Vec<_> = waiting.map(|(entry, it)| (entry.address.clone(), it.action, it.cost)).collect();
        for entry in &mut plan.entries {
            for change in entry.result.iter_mut().flat_map(|found| &mut found.changes) {
                change.postponed = waiting.contains(&(entry.address.clone(), change.action, change.cost));
            }
        }
    }

    /// Takes in a pass, and tells whether none of its resources is failing.
    pub fn enter(
        &mut self,
        report: &Report,
        in_loop: Loop,
        scope: &Scope,
        began: Instant,
        detection: Detection,
    ) -> bool {
        let (plan, holding_up) = (&report.after, self.holding_others_up());
        self.states.retain(|address, state| {
            let covered = plan.entries.iter().any(|entry| entry.address == *address);
            // An orphan that this pass could not look for waits for the next whole one.
            if !covered && *scope == Scope::Whole {
                state.due = None;
            }
            covered || !matches!(plan.pruning, Pruning::Complete(_))
        });
        let mut sound = true;
        for (entry, outcome) in plan.entries.iter().zip(&report.outcomes) {
            let state = self.states.entry(entry.address.clone()).or_default();
            // A slow pass that did nothing to it knows less than a quick one that began later.
            if (state.as_of <= Some(began) && state.reservation.is_none()) || !outcome.made.is_empty() {
                state.as_of = state.as_of.max(Some(began));
                state.enter(&plan.inputs, entry, outcome, in_loop, detection);
            }
            sound &= !state.status.is_failure();
            if state.orphan && !state.differs && state.status == Status::Settled {
                self.states.remove(&entry.address);
            }
        }
        self.schedule_dependents(&holding_up);
        sound
    }

    fn holding_others_up(&self) -> BTreeSet<Address> {
        self.states.iter().filter(|(_, state)| state.holds_others_up()).map(|(address, _)| address.clone()).collect()
    }

    /// What waits for an object gains nothing from calls to AWS, so it is due only when something has come free.
    fn schedule_dependents(&mut self, held_up_before: &BTreeSet<Address>) {
        let holding_up = self.holding_others_up();
        let only_objects = !holding_up.is_empty() && holding_up.iter().all(|address| address.object().is_some());
        for state in self.states.values_mut().filter(|it| matches!(it.status, Status::Queued(_) | Status::Blocked(_))) {
            if !held_up_before.is_subset(&holding_up) {
                state.due = Some((Loop::Aws, Instant::now()));
            } else if only_objects {
                state.due = None;
            }
        }
    }

    pub fn statuses(&self) -> Vec<ResourceStatus> {
        // Of the others nothing is known before the first pass ends.
        let known = self.states.iter().filter(|(_, state)| state.as_of.is_some() || state.reservation.is_some());
        known.map(|(address, state)| state.report(address)).collect()
    }

    pub fn held(&self) -> Vec<ChangeSummary> {
        self.states.values().flat_map(|state| state.held.clone()).collect()
    }

    pub fn drift(&self) -> Vec<ChangeSummary> {
        self.states.values().flat_map(|state| state.drift.clone()).collect()
    }
}
