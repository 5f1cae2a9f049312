//! What a pass has the record say of each chart and set of manifests.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Entry, Plan};
use crate::core::{Cost, Resource};
use crate::record::{BundleNote, Record, note_key};

impl Plan {
    /// All the notes that the record is to hold, by key.
    pub(super) fn bundle_notes(&self, record: &Record, now: Timestamp) -> BTreeMap<String, BundleNote> {
        let mut notes = record.bundles.clone();
        if self.complete_census().is_some() {
            notes.retain(|key, _| self.entries.iter().any(|entry| needs_note(entry, key)));
        }
        for whole in &self.entries {
            notes.extend(self.new_note(whole, record, now).map(|note| (note_key(&whole.address), note)));
        }
        notes
    }

    fn new_note(&self, whole: &Entry, record: &Record, now: Timestamp) -> Option<BundleNote> {
        let update = whole.result.as_ref().ok()?.note_update.as_ref()?;
        let is_part = |resource: &dyn Resource| resource.part_of().as_ref() == Some(&whole.address);
        let parts: Vec<_> =
            self.entries.iter().filter(|it| !it.orphan && is_part(&*it.resource)).chain([whole]).collect();
        let has_all = parts.len() > self.inputs.graph.resources.iter().filter(|it| is_part(&***it)).count();
        let is_done = |entry: &&Entry| entry.result.as_ref().is_ok_and(|it| it.is_settled() && it.unchecked.is_none());
        if has_all && parts.iter().all(is_done) {
            return Some(update.finished.clone());
        }
        // What another tool has installed may change before anyone adopts it.
        if update.begun.adopting && parts.iter().any(|entry| entry.is_conflict()) {
            return None;
        }
        let note = record.bundles.get(&note_key(&whole.address)).unwrap_or(&update.begun);
        let is_upgraded = |entry: &&Entry| {
            entry.changes().iter().any(|it| it.cost == Cost::UPGRADE && self.hold(entry, it, record, now).is_none())
        };
        let mixed = note.mixed || (note.has_other_version(&update.finished.version) && parts.iter().any(is_upgraded));
        Some(BundleNote { mixed, ..note.clone() })
    }
}

/// A note outlasts its entry in the file for as long as it says in which order objects are to go.
fn needs_note(entry: &Entry, key: &str) -> bool {
    let is_let_go = entry.result.as_ref().is_ok_and(|found| found.retained.is_some());
    let is_whole = note_key(&entry.address) == key && (!entry.orphan || is_let_go || !entry.changes().is_empty());
    is_whole || (!entry.changes().is_empty() && entry.resource.part_of().is_some_and(|whole| note_key(&whole) == key))
}
