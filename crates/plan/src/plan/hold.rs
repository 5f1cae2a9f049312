//! Which changes an unattended writer may make.

use fitout_spec::Permit;
use jiff::Timestamp;

use super::{Entry, Plan, Pruning};
use crate::change::{Change, Cost};
use crate::record::Record;

fn permit_name(permit: Permit) -> String {
    serde_json::json!(permit).as_str().unwrap_or_default().into()
}

impl Plan {
    /// Why an unattended writer may only report, given the record as it now is.
    pub fn objection(&self, record: &Record) -> Option<String> {
        record.objection(&self.basis.digest, self.basis.may_restore(record)).or_else(|| {
            let verb = if matches!(self.pruning, Pruning::Incomplete(_)) { "may have been" } else { "was" };
            (self.cluster_recreated && record.state.is_none()).then(|| {
                format!("the cluster {verb} recreated under the same name; `fitout apply` sets up the new one")
            })
        })
    }

    /// Why an unattended writer may not make this change now; `None` if it may, or a person is there.
    pub fn hold(&self, entry: &Entry, change: &Change, record: &Record, now: Timestamp) -> Option<String> {
        if !self.basis.intent.unattended {
            return None;
        }
        let paused = || record.pause_on(&entry.address, now).map(ToString::to_string);
        if let Some(reason) = self.objection(record).or_else(paused).or_else(|| change.needs_person.clone()) {
            return Some(reason);
        }
        self.hold_for_cost(entry, change, record, now).or_else(|| self.hold_behind(entry, record, now))
    }

    /// A change that waits still needs what it is to replace, such as the service account of its pods.
    fn hold_behind(&self, entry: &Entry, record: &Record, now: Timestamp) -> Option<String> {
        let first = &entry.result.as_ref().ok()?.rests_on;
        let mut changes = self.changes().filter(|(other, _)| !other.orphan && first.contains(&other.address));
        let (held, _) = changes.find(|(other, change)| self.hold(other, change, record, now).is_some())?;
        Some(format!("it goes after {}, which is held", held.address))
    }

    fn hold_for_cost(&self, entry: &Entry, change: &Change, record: &Record, now: Timestamp) -> Option<String> {
        let unattended = &self.basis.stack.unattended;
        let permit = match change.cost {
            Cost::Safe => return None,
            Cost::Disruptive(Some(permit)) => permit,
            Cost::Delete => Permit::Delete,
            Cost::Disruptive(None) | Cost::DataLoss => return Some("only a person's `fitout apply` does this".into()),
        };
        if !unattended.allow.contains(&permit) {
            return Some(format!("`unattended.allow` does not list {}", permit_name(permit)));
        }
        if record.state.as_ref().is_some_and(|state| state.has_overtaken(&self.basis.digest)) {
            return Some("a later file has been used for this stack too; `fitout apply` settles which holds".into());
        }
        if change.destination.as_ref().is_some_and(|to| record.writers.goes_back(&entry.address, to)) {
            return Some(
                "unattended writers have moved this group back and forth. See that they all have one file, then run \
                 `fitout apply`"
                    .into(),
            );
        }
        let closed = !change.under_way && unattended.window.as_ref().is_some_and(|window| !window.contains(now));
        let pruning = if entry.orphan { self.hold_pruning(entry, record, now) } else { None };
        pruning.or_else(|| closed.then(|| "it is outside `unattended.window`".into()))
    }

    fn hold_pruning(&self, entry: &Entry, record: &Record, now: Timestamp) -> Option<String> {
        // The record is all that tells a superseded file, which lacks what is newer, from the current one.
        if record.is_lost() {
            return Some("the stack's record was lost, so nothing is deleted until `fitout apply` has run".into());
        }
        if self.basis.is_new_release() {
            return Some("another release of fitout set this stack up, so deletes wait for `fitout apply`".into());
        }
        // What goes later may hold, or be used by, what goes earlier.
        let earlier = entry.resource.needs();
        let mut earlier = self.orphans().filter(|it| earlier.iter().any(|edge| edge.address == it.address));
        self.over_limit().or_else(|| self.own_wait(entry, record, now)).or_else(|| {
            let first = earlier.find(|it| self.own_wait(it, record, now).is_some())?;
            Some(format!("it goes after {}, which is held", first.address))
        })
    }

    fn over_limit(&self) -> Option<String> {
        let unattended = &self.basis.stack.unattended;
        let orphans = self.orphans().count();
        // A node group and its template are one removal, so two is never "most of the stack".
        let most = matches!(self.pruning, Pruning::Complete(owned) if orphans > 2 && orphans * 2 > owned);
        let bound = match () {
            () if most => "most of the stack".into(),
            () if orphans > unattended.prune_limit => {
                format!("more than `unattended.pruneLimit` ({})", unattended.prune_limit)
            }
            () => return None,
        };
        Some(format!(
            "{orphans} resources left the file at once, which is {bound}. If that is meant, run `fitout apply`"
        ))
    }

    /// What keeps this one orphan in place.
    fn own_wait(&self, orphan: &Entry, record: &Record, now: Timestamp) -> Option<String> {
        let since = self.basis.record.state.as_ref().and_then(|state| state.orphans.get(&orphan.address));
        let due =
            since.unwrap_or(&now).saturating_add(self.basis.stack.unattended.prune_after).unwrap_or(Timestamp::MAX);
        (record.pause_on(&orphan.address, now).map(ToString::to_string))
            .or_else(|| orphan.changes().iter().find_map(|change| change.needs_person.clone()))
            .or_else(|| (now < due).then(|| format!("its grace period ends at {due:.0}")))
    }

    /// The changes that this run would make.
    pub fn permitted(&self, now: Timestamp) -> impl Iterator<Item = (&Entry, &Change)> {
        self.changes().filter(move |(entry, change)| self.hold(entry, change, &self.basis.record, now).is_none())
    }
}
