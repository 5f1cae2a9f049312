//! A plan: every resource's assessment.

mod bundle_notes;
mod consent;
mod event_names;
mod hold;
mod itinerary;
mod legs_so_far;
mod recording;
mod stages;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use self::consent::Consent;
pub use self::event_names::EventName;
pub use self::hold::Hold;
pub use self::itinerary::{Itinerary, ItineraryStep};
pub use self::stages::EarlierStages;
use crate::KindId;
use crate::core::{Action, Address, Assessment, Change, Fault, FaultKind, Impact, Query, Resource, names};
use crate::inputs::PassInputs;

/// One resource in a plan.
#[derive(Clone)]
pub struct Entry {
    /// Unique in the plan.
    pub address: Address,
    /// Assessed again after each step.
    pub resource: Arc<dyn Resource>,
    /// It has left the file.
    pub orphan: bool,
    /// What it needs, or why that cannot be told.
    pub result: Result<Assessment, Fault>,
    /// The reads that the result rests on.
    pub asked: BTreeSet<Query>,
}

impl Entry {
    /// None if it could not be assessed.
    pub fn changes(&self) -> &[Change] {
        self.result.as_ref().map_or(&[], |found| &found.changes)
    }

    /// What a person has to deal with.
    pub fn errors(&self) -> Vec<&str> {
        match &self.result {
            Ok(found) => found.refusals.iter().map(String::as_str).collect(),
            Err(fault) => vec![&fault.message],
        }
    }

    /// Why its changes cannot begin.
    pub fn obstacles(&self) -> impl Iterator<Item = &String> {
        self.changes().iter().flat_map(|change| &change.obstacles)
    }

    /// Whether something of its name belongs to another owner.
    pub fn is_conflict(&self) -> bool {
        self.result.as_ref().is_ok_and(|found| found.conflict)
    }

    /// Whether it has a step of an upgrade.
    pub fn takes_part_in_upgrade(&self) -> bool {
        self.changes().iter().any(|change| change.upgrade.is_some())
    }

    fn does(&self, action: Action) -> bool {
        self.changes().iter().any(|change| change.action == action)
    }
}

/// Whether a plan knows what has left the file.
#[derive(Clone, Debug)]
pub enum Pruning {
    /// The pass covers part of the stack.
    OutOfScope,
    /// Nothing is pruned.
    Incomplete(Gap),
    /// The plan's orphans are all that there are.
    Complete(Census),
}

/// Why a plan cannot tell what has left the file.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Gap {
    /// A read of the survey failed.
    #[error("{0}")]
    Survey(Fault),
    /// What this resource would claim is unknown.
    #[error("{0} has an error")]
    Claims(Address),
}

/// What a complete survey found, besides the orphans.
#[derive(Clone, Debug, Default)]
pub struct Census {
    /// How many things the stack owns.
    pub owned: usize,
    /// The kinds of those that are no orphans, as the record names them.
    pub kept_kinds: BTreeSet<String>,
    /// The kinds that nothing says the stack has, and that may not be read.
    pub unread: Vec<(KindId, Fault)>,
}

/// All that one pass found, and what it would do about it.
pub struct Plan {
    /// What it was made from.
    pub inputs: Arc<PassInputs>,
    /// Each after all that it needs; orphans last.
    pub entries: Vec<Entry>,
    /// Whether the orphans are known.
    pub pruning: Pruning,
    /// Only a record could show that this is the cluster that the stack was set up in, and not a later one of its name.
    pub cluster_may_be_new: bool,
    /// The rest of an upgrade, once its later legs have been foreseen and checked.
    pub itinerary: Option<Arc<Itinerary>>,
    /// In a later leg of a person's run: what the first plan showed.
    pub consent: Option<Arc<Consent>>,
    /// Whether an unattended writer may start work beyond safe changes, as far as a fleet's stages go.
    pub earlier_stages: EarlierStages,
}

impl Plan {
    /// With no look at later legs, or at other stacks.
    pub fn new(inputs: Arc<PassInputs>, entries: Vec<Entry>, pruning: Pruning, cluster_may_be_new: bool) -> Self {
        let earlier_stages = if inputs.stack.stage() == 0 { EarlierStages::Passed } else { EarlierStages::Unchecked };
        Self { inputs, entries, pruning, cluster_may_be_new, itinerary: None, consent: None, earlier_stages }
    }

    /// The same plan, with its resources assessed again.
    pub fn with_entries(&self, entries: Vec<Entry>) -> Self {
        let Self { inputs, pruning, consent, earlier_stages, .. } = self;
        let plan = Self::new(inputs.clone(), entries, pruning.clone(), self.cluster_may_be_new);
        Self { consent: consent.clone(), earlier_stages: earlier_stages.clone(), ..plan }
    }

    /// Whether something that it took as given has changed, as the control plane's version does at the end of a leg.
    pub fn is_outdated(&self) -> bool {
        self.entries.iter().flat_map(|entry| &entry.result).any(|found| found.outdates_pass)
    }

    /// A fault that may be gone in a moment, and that has kept part of the plan from being made.
    pub fn passing_fault(&self) -> Option<&Fault> {
        let of_survey = if let Pruning::Incomplete(Gap::Survey(fault)) = &self.pruning { Some(fault) } else { None };
        let of_entries = self.entries.iter().filter_map(|entry| entry.result.as_ref().err());
        let of_later_legs = self.itinerary.iter().flat_map(|itinerary| &itinerary.faults);
        of_entries.chain(of_survey).chain(of_later_legs).find(|fault| fault.kind.is_retryable())
    }

    /// The entries that wait for this one, directly or not.
    pub fn dependents(&self, address: &Address) -> BTreeSet<&Address> {
        let mut found = BTreeSet::new();
        for entry in &self.entries {
            if entry.resource.needs().iter().any(|edge| edge.address == *address || found.contains(&edge.address)) {
                found.insert(&entry.address);
            }
        }
        found
    }

    /// Its changes, and those of the later legs of an upgrade.
    fn changes_of_all_legs(&self) -> impl Iterator<Item = (&Address, &Change)> {
        let steps = self.itinerary.iter().flat_map(|itinerary| &itinerary.steps).filter(|step| step.is_later);
        let own = self.changes().map(|(entry, change)| (&entry.address, change));
        own.chain(steps.map(|step| (&step.address, &step.change)))
    }

    /// All of them, held or not, in the order of the entries.
    pub fn changes(&self) -> impl Iterator<Item = (&Entry, &Change)> {
        self.entries.iter().flat_map(|entry| entry.changes().iter().map(move |change| (entry, change)))
    }

    /// Those of all its changes.
    pub fn impacts(&self) -> BTreeSet<Impact> {
        self.changes_of_all_legs().map(|(_, change)| change.cost.impact()).collect()
    }

    /// Whether a resource or the survey has one.
    pub fn has_errors(&self) -> bool {
        matches!(self.pruning, Pruning::Incomplete(_)) || self.entries.iter().any(|entry| !entry.errors().is_empty())
    }

    /// Whether this identity may not see something that the stack has.
    pub fn has_unchecked(&self) -> bool {
        self.entries.iter().flat_map(|entry| &entry.result).any(|found| found.unchecked.is_some())
    }

    /// Whether this would be the stack's first write, and part of it is certain to fail. Nothing runs on the stack
    /// yet, so nothing is gained by making the rest.
    pub fn would_fail_from_the_start(&self) -> bool {
        let is_foreseen = |entry: &Entry| entry.result.as_ref().is_err_and(|fault| fault.kind == FaultKind::Foreseen);
        self.inputs.has_record() && self.inputs.record.state.is_none() && self.entries.iter().any(is_foreseen)
    }

    /// Stands for the file and every difference. Notes are left out, as they count pods.
    pub fn digest(&self) -> String {
        let mut parts = vec![self.inputs.target.cluster_arn.clone(), self.inputs.digest.clone()];
        for (address, change) in self.changes_of_all_legs() {
            parts.extend([address.as_str(), change.action.name(), change.cost.impact().name()].map(String::from));
            parts.extend(
                change.differences.iter().flat_map(|it| [it.field.clone(), it.from.text(false), it.to.text(false)]),
            );
        }
        names::hash(&parts.iter().map(String::as_str).collect::<Vec<_>>(), 16)
    }

    fn orphans(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.orphan && entry.does(Action::Delete))
    }
}
