//! A plan: every resource's assessment.

mod consent;
mod hold;
mod recording;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::basis::Basis;
use crate::change::{Action, Assessment, Change, Impact};
use crate::fault::Fault;
use crate::names;
use crate::query::Query;
use crate::record::Claim;
use crate::resource::Resource;

#[derive(Clone)]
pub struct Entry {
    pub address: String,
    pub resource: Arc<dyn Resource>,
    /// It has left the file.
    pub orphan: bool,
    pub result: Result<Assessment, Fault>,
    /// The reads that the result rests on.
    pub asked: BTreeSet<Query>,
}

impl Entry {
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

    pub fn is_conflict(&self) -> bool {
        self.result.as_ref().is_ok_and(|found| found.conflict)
    }

    pub(crate) fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.result.iter().flat_map(|found| &found.claims)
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
    /// A read failed, so nothing is pruned.
    Incomplete(String),
    /// The stack owns this many things.
    Complete(usize),
}

pub struct Plan {
    pub basis: Arc<Basis>,
    /// Each after all that it needs; orphans last.
    pub entries: Vec<Entry>,
    pub pruning: Pruning,
    /// Some of what the stack owns was made for an earlier cluster of this name.
    pub cluster_recreated: bool,
}

impl Plan {
    pub fn changes(&self) -> impl Iterator<Item = (&Entry, &Change)> {
        self.entries.iter().flat_map(|entry| entry.changes().iter().map(move |change| (entry, change)))
    }

    pub fn impacts(&self) -> BTreeSet<Impact> {
        self.changes().map(|(_, change)| change.cost.impact()).collect()
    }

    pub fn has_errors(&self) -> bool {
        matches!(self.pruning, Pruning::Incomplete(_)) || self.entries.iter().any(|entry| !entry.errors().is_empty())
    }

    /// Stands for the file and every difference. Notes are left out, as they count pods.
    pub fn digest(&self) -> String {
        let mut parts = vec![self.basis.site.cluster_arn.clone(), self.basis.digest.clone()];
        for (entry, change) in self.changes() {
            parts.extend([&*entry.address, change.action.name(), change.cost.impact().name()].map(String::from));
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
