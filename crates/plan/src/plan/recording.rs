//! What a pass writes to the stack's record.

use jiff::Timestamp;

use super::{Entry, Plan, Pruning};
use crate::change::{Action, Change};
use crate::op::KubeOp;
use crate::record::{Claim, Record, State, VERSION, Writers};

impl Plan {
    /// Whether some of the stack was there before this pass.
    fn finds_resources(&self) -> bool {
        match self.pruning {
            Pruning::Complete(owned) => owned > 0,
            _ => self.entries.iter().any(|entry| entry.result.is_ok() && !entry.does(Action::Create)),
        }
    }

    /// The writes that bring `record` in line with this plan; none when it already is.
    pub fn record_ops(&self, record: &Record, now: Timestamp) -> Vec<KubeOp> {
        let (basis, site) = (&*self.basis, &self.basis.site);
        let by_person = !basis.intent.unattended;
        let held = self.objection(record).is_some() || record.pause_on("", now).is_some();
        // Part of a stack says too little to begin a record with.
        let partial = matches!(self.pruning, Pruning::OutOfScope) && record.state.is_none();
        if !basis.has_record() || partial || (!by_person && held) {
            return Vec::new();
        }
        let mut state = record.state.clone().unwrap_or_default();
        let writers = self.make_current(&mut state, &record.writers);
        state.rebuilt = !by_person && (state.rebuilt || (record.state.is_none() && self.finds_resources()));
        state.destroyed = basis.intent.destroy.is_some();
        if !state.destroyed {
            state.kept_accounts.clone_from(&basis.circumstances.kept_accounts);
            if by_person || record.state.is_none() {
                state.default_images.clone_from(&basis.circumstances.default_images);
                state.defaults_from = VERSION.into();
            }
        }
        let found = || self.entries.iter().flat_map(|entry| &entry.result);
        let mut drains = record.drains.clone();
        drains.retain(|group, _| found().all(|it| it.in_service.as_ref() != Some(group)));
        if matches!(self.pruning, Pruning::Complete(_)) && self.entries.iter().all(|entry| entry.result.is_ok()) {
            // What destroy is still to remove may be reachable only through what the record knows.
            if !(state.destroyed && self.orphans().next().is_some()) {
                state.known.clear();
            }
            let since = |address: &String| state.orphans.get(address).copied().unwrap_or(now);
            state.orphans = self.orphans().map(|entry| (entry.address.clone(), since(&entry.address))).collect();
            drains.retain(|group, _| found().any(|it| it.draining.contains(group)));
        }
        state.known.extend(
            self.entries.iter().flat_map(Entry::claims).filter(|claim| !matches!(claim, Claim::Listed(_))).cloned(),
        );
        for entry in self.entries.iter().filter(|entry| entry.result.is_ok()) {
            if basis.is_ignored(&entry.address) && entry.does(Action::Create) {
                state.unfinished.insert(entry.address.clone());
            } else if entry.changes().is_empty() {
                state.unfinished.remove(&entry.address);
            }
        }

        if by_person || self.permitted(now).next().is_some() {
            state.version = VERSION.into();
        }
        record.ops_towards(&Record { state: Some(state), writers, drains, ..Record::default() }, site)
    }

    /// Makes this plan's file the current one. A person's choice also clears what unattended writers have noted,
    /// unless the run has nothing else to write.
    fn make_current(&self, state: &mut State, writers: &Writers) -> Writers {
        let (digest, mut writers) = (&self.basis.digest, writers.clone());
        if !self.basis.intent.unattended {
            let is_idle = state.use_file(digest).is_empty() && !writers.brought && self.changes().next().is_none();
            state.renamed_to = None;
            return if is_idle { writers } else { Writers::default() };
        }
        if state.has_overtaken(digest) {
            return writers;
        }
        let superseded = state.use_file(digest);
        if !superseded.is_empty() {
            (writers.current, writers.brought) = (digest.clone(), true);
            writers.superseded_by.retain(|old, _| state.superseded.contains(old));
            writers
                .superseded_by
                .extend(superseded.into_iter().filter_map(|old| Some((old, self.basis.writer.clone()?))));
        }
        writers
    }

    /// The write that notes where an unattended change takes a node group; `None` if the record says so already.
    pub fn move_op(&self, entry: &Entry, change: &Change, record: &Record) -> Option<KubeOp> {
        let to = change.destination.as_ref().filter(|_| self.basis.intent.unattended)?;
        let current = record.current_file().filter(|_| !record.writers.is_bound_for(&entry.address, to))?;
        let mut writers = Writers { current: current.clone(), ..record.writers.clone() };
        writers.note_move(&entry.address, to);
        Some(record.writers_op(&self.basis.site.stack, &writers))
    }
}
