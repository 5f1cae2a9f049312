//! Which changes an unattended writer may make.

use fitout_spec::Permit;
use jiff::Timestamp;

use super::{EarlierStages, Entry, Plan, Pruning};
use crate::core::{Address, Change, Cost, UpgradeStep};
use crate::record::{Objection, Pause, Record};

/// Why an unattended writer leaves a change for now.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Hold {
    /// It may write nothing at all.
    #[error("{0}")]
    ReportOnly(Objection),
    /// A person has paused the resource, or the stack.
    #[error("{0}")]
    Paused(Pause),
    /// The resource's own reason, such as an attempt that has failed before.
    #[error("{0}")]
    NeedsPerson(String),
    /// The daemon has postponed it, and comes back to it by itself.
    #[error("it is backing off")]
    Postponed,
    /// It has to follow a change of this resource.
    #[error("it goes after {0}, which is held")]
    Behind(Address),
    /// This resource is yet to be made.
    #[error("it needs {0}, which is held")]
    Needs(Address),
    /// No file can allow it.
    #[error("only a person's `fitout apply` does this")]
    NeverUnattended,
    /// The file could allow it, and does not.
    #[error("`unattended.allow` does not list {}", serde_json::json!(.0).as_str().unwrap_or_default())]
    NotAllowed(Permit),
    /// Version 0.1.0 left several files in use, and this is not the last.
    #[error("a later file has been used for this stack too; `fitout apply` settles which holds")]
    Overtaken,
    /// It would undo what another unattended change did.
    #[error(
        "unattended writers have moved this group back and forth. See that they all have one file, then run \
         `fitout apply`"
    )]
    BackAndForth,
    /// The maintenance window is closed.
    #[error("it is outside `unattended.window`")]
    OutsideWindow,
    /// The stages before this stack's have not all taken the change, and stayed healthy.
    #[error("it waits for an earlier stage: {0}")]
    EarlierStage(String),
    /// The record is all that tells a superseded file, which lacks what is newer, from the current one.
    #[error("the stack's record was lost, so nothing is deleted until `fitout apply` has run")]
    RecordLost,
    /// What looks like an orphan may come from the change of release.
    #[error("another release of fitout set this stack up, so deletes wait for `fitout apply`")]
    NewRelease,
    /// So many orphans look like a mistake.
    #[error("{0} resources left the file at once, which is most of the stack. If that is meant, run `fitout apply`")]
    MostOfStack(usize),
    /// There are more orphans than the file's limit, which comes second.
    #[error(
        "{0} resources left the file at once, which is more than `unattended.pruneLimit` ({1}). If that is meant, \
         run `fitout apply`"
    )]
    OverPruneLimit(usize, usize),
    /// It has not been an orphan for long enough.
    #[error("its grace period ends at {0:.0}")]
    GracePeriod(Timestamp),
}

impl Change {
    /// What holds it whatever its cost.
    fn own_hold(&self) -> Option<Hold> {
        self.postponed.then_some(Hold::Postponed).or_else(|| self.needs_person.clone().map(Hold::NeedsPerson))
    }
}

impl Entry {
    /// A pause on it, or on what it is part of.
    pub fn pause(&self, record: &Record, now: Timestamp) -> Option<Hold> {
        let of_whole = || record.pause_on(&self.resource.part_of()?, now);
        record.pause_on(&self.address, now).or_else(of_whole).cloned().map(Hold::Paused)
    }
}

impl Plan {
    /// Why an unattended writer may only report, given the record as it now is.
    pub fn objection(&self, record: &Record) -> Option<Objection> {
        record.objection(&self.inputs.digest, self.inputs.may_restore(record)).or_else(|| {
            let certain = !matches!(self.pruning, Pruning::Incomplete(_));
            (self.cluster_may_be_new && record.state.is_none()).then_some(Objection::NewCluster { certain })
        })
    }

    /// Why an unattended writer may not make this change now; `None` if it may, or a person is there.
    pub fn hold(&self, entry: &Entry, change: &Change, record: &Record, now: Timestamp) -> Option<Hold> {
        if !self.inputs.intent.is_unattended() {
            return None;
        }
        self.hold_by_itself(entry, change, record, now)
            .or_else(|| self.hold_behind(entry, record, now))
            .or_else(|| self.hold_in_upgrade(entry, change, record, now))
    }

    fn hold_by_itself(&self, entry: &Entry, change: &Change, record: &Record, now: Timestamp) -> Option<Hold> {
        (self.objection(record).map(Hold::ReportOnly))
            .or_else(|| entry.pause(record, now))
            .or_else(|| change.own_hold())
            .or_else(|| self.hold_for_cost(entry, change, record, now))
    }

    /// An upgrade goes on only as a whole.
    fn hold_in_upgrade(&self, entry: &Entry, change: &Change, record: &Record, now: Timestamp) -> Option<Hold> {
        let step = change.upgrade.filter(|_| !change.under_way)?;
        if step != UpgradeStep::CatchUp
            && let Some(paused) = self.paused_follower(record, now)
        {
            return Some(Hold::Behind(paused));
        }
        let is_held = |other: &Entry, theirs: &Change| self.hold_by_itself(other, theirs, record, now).is_some();
        let stops_it = |other: &Entry, theirs: &Change| match (step, theirs.upgrade) {
            (UpgradeStep::Prepare, Some(UpgradeStep::ControlPlane)) => is_held(other, theirs),
            (_, Some(UpgradeStep::ControlPlane)) => false,
            (UpgradeStep::ControlPlane, _) => !theirs.goes_last && is_held(other, theirs),
            // What has failed on one group may well fail on the next.
            (_, of_upgrade) => of_upgrade.is_some() && theirs.needs_person.is_some(),
        };
        let mut others = self.changes().filter(|(other, _)| other.address != entry.address);
        others.find(|(other, theirs)| stops_it(other, theirs)).map(|(other, _)| Hold::Behind(other.address.clone()))
    }

    /// A paused resource that may have to follow the control plane, and then could not.
    fn paused_follower(&self, record: &Record, now: Timestamp) -> Option<Address> {
        let followers = self.inputs.graph.resources.iter().filter(|it| it.provides_nodes() || it.follows_cluster());
        followers.map(|it| it.address()).find(|address| record.pause_on(address, now).is_some())
    }

    /// A change that waits still needs what it is to replace, such as the service account of its pods.
    fn hold_behind(&self, entry: &Entry, record: &Record, now: Timestamp) -> Option<Hold> {
        let first = &entry.result.as_ref().ok()?.rests_on;
        let mut changes = self.changes().filter(|(other, _)| !other.orphan && first.contains(&other.address));
        let (held, _) = changes.find(|(other, change)| self.hold(other, change, record, now).is_some())?;
        Some(Hold::Behind(held.address.clone()))
    }

    fn hold_for_cost(&self, entry: &Entry, change: &Change, record: &Record, now: Timestamp) -> Option<Hold> {
        let unattended = &self.inputs.stack.unattended;
        let permit = match change.cost {
            Cost::Safe => return None,
            Cost::Disruptive(Some(permit)) => permit,
            Cost::Delete => Permit::Delete,
            Cost::Disruptive(None) | Cost::DataLoss => return Some(Hold::NeverUnattended),
        };
        let is_covered = change.upgrade.is_some() && unattended.allow.contains(&Permit::ClusterUpgrade);
        if !unattended.allow.contains(&permit) && !is_covered {
            return Some(Hold::NotAllowed(permit));
        }
        if record.state.as_ref().is_some_and(|state| state.has_overtaken(&self.inputs.digest)) {
            return Some(Hold::Overtaken);
        }
        if change.destination.as_ref().is_some_and(|to| record.writers.goes_back(&entry.address, to)) {
            return Some(Hold::BackAndForth);
        }
        let closed = !change.under_way && unattended.window.as_ref().is_some_and(|window| !window.contains(now));
        let pruning = if entry.orphan { self.hold_pruning(entry, record, now) } else { None };
        let earlier_stage = || match &self.earlier_stages {
            _ if change.under_way => None,
            EarlierStages::Passed => None,
            EarlierStages::Unchecked => Some(Hold::EarlierStage("those are being checked".into())),
            EarlierStages::Pending(reason) => Some(Hold::EarlierStage(reason.clone())),
        };
        pruning.or_else(|| closed.then_some(Hold::OutsideWindow)).or_else(earlier_stage)
    }

    fn hold_pruning(&self, entry: &Entry, record: &Record, now: Timestamp) -> Option<Hold> {
        if record.is_lost() {
            return Some(Hold::RecordLost);
        }
        if self.inputs.is_new_release() {
            return Some(Hold::NewRelease);
        }
        // What goes later may hold, or be used by, what goes earlier.
        let earlier = entry.resource.needs();
        let mut earlier = self.orphans().filter(|it| earlier.iter().any(|edge| edge.address == it.address));
        self.over_limit().or_else(|| self.own_wait(entry, record, now)).or_else(|| {
            let first = earlier.find(|it| self.own_wait(it, record, now).is_some())?;
            Some(Hold::Behind(first.address.clone()))
        })
    }

    fn over_limit(&self) -> Option<Hold> {
        let unattended = &self.inputs.stack.unattended;
        let orphans = self.orphans().count();
        // A node group and its template are one removal, so two is never "most of the stack".
        if matches!(&self.pruning, Pruning::Complete(census) if orphans > 2 && orphans * 2 > census.owned) {
            return Some(Hold::MostOfStack(orphans));
        }
        (orphans > unattended.prune_limit).then_some(Hold::OverPruneLimit(orphans, unattended.prune_limit))
    }

    /// What keeps this one orphan in place.
    fn own_wait(&self, orphan: &Entry, record: &Record, now: Timestamp) -> Option<Hold> {
        let since = self.inputs.record.state.as_ref().and_then(|state| state.orphans.get(orphan.address.as_str()));
        let due =
            since.unwrap_or(&now).saturating_add(self.inputs.stack.unattended.prune_after).unwrap_or(Timestamp::MAX);
        orphan
            .pause(record, now)
            .or_else(|| orphan.changes().iter().find_map(Change::own_hold))
            .or_else(|| (now < due).then_some(Hold::GracePeriod(due)))
    }

    /// The changes that this run would make.
    pub fn permitted(&self, now: Timestamp) -> impl Iterator<Item = (&Entry, &Change)> {
        self.changes().filter(move |(entry, change)| self.hold(entry, change, &self.inputs.record, now).is_none())
    }
}
