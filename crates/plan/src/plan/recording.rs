//! What a pass writes to the stack's record.

use jiff::Timestamp;

use super::{Entry, Plan, Pruning};
use crate::change::Action;
use crate::op::KubeOp;
use crate::record::{Claim, Record, State, VERSION};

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
        state.use_file(&basis.digest, by_person);
        state.rebuilt = !by_person && (state.rebuilt || (record.state.is_none() && self.finds_resources()));
        state.destroyed = basis.intent.destroy.is_some();
        if !state.destroyed {
            state.kept_accounts.clone_from(&basis.circumstances.kept_accounts);
            if by_person || record.state.is_none() {
                state.default_images.clone_from(&basis.circumstances.default_images);
                state.defaults_from = VERSION.into();
            }
        }
        if matches!(self.pruning, Pruning::Complete(_)) && self.entries.iter().all(|entry| entry.result.is_ok()) {
            // What destroy is still to remove may be reachable only through what the record knows.
            if !(state.destroyed && self.orphans().next().is_some()) {
                state.known.clear();
            }
            let since = |address: &String| state.orphans.get(address).copied().unwrap_or(now);
            state.orphans = self.orphans().map(|entry| (entry.address.clone(), since(&entry.address))).collect();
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

        let mut ops = Vec::new();
        let new_writer = state.version != VERSION && (by_person || self.permitted(now).next().is_some());
        if Some(&state) != record.state.as_ref() || new_writer || record.inherited {
            ops.push(state.write_op(&site.stack));
        }
        if let Some(former) = site.former_stack.as_ref().filter(|_| record.inherited) {
            for pause in &record.pauses {
                ops.push(Record::pause_op(&site.stack, pause.resource.as_deref(), Some(pause)));
                ops.push(Record::pause_op(former, pause.resource.as_deref(), None));
            }
            ops.push(State { renamed_to: Some(site.stack.clone()), ..Default::default() }.write_op(former));
        }
        ops
    }
}
