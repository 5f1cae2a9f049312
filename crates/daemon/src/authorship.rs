//! Who made each difference of a resource. A held difference may stand for days, and keeps its editor meanwhile.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fitout_plan::{Action, Change};
use tokio::time::Instant;

/// How long after a difference is first seen its event may still come.
const EVENT_DELAY: Duration = Duration::from_secs(30);

/// For each differing field, its editor and when it was first seen.
#[derive(Default)]
pub struct Authorship(BTreeMap<String, (Option<String>, Instant)>);

/// The fields that differ in what exists. A creation lists them all, and none of those was edited.
pub fn edited_fields(changes: &[Change]) -> impl Iterator<Item = &str> {
    let edits = changes.iter().filter(|change| change.action != Action::Create);
    edits.flat_map(|change| &change.differences).map(|it| &*it.field)
}

/// What is missing counts as one field.
fn fields(changes: &[Change]) -> BTreeSet<&str> {
    let is_missing = changes.iter().any(|change| change.action == Action::Create);
    edited_fields(changes).chain(is_missing.then_some("")).collect()
}

impl Authorship {
    /// Takes in what differs now. `ask` is asked, once, only if some of it is new and has no editor.
    pub fn observe(&mut self, changes: &[Change], ask: impl FnOnce() -> Option<String>) {
        self.keep_only(changes);
        for field in fields(changes) {
            self.0.entry(field.into()).or_insert((None, Instant::now()));
        }
        let open: Vec<_> = self.0.values_mut().filter(|it| it.0.is_none() && it.1.elapsed() < EVENT_DELAY).collect();
        let editor = if open.is_empty() { None } else { ask() };
        open.into_iter().for_each(|(slot, _)| slot.clone_from(&editor));
    }

    /// Forgets what differs no longer.
    pub fn keep_only(&mut self, changes: &[Change]) {
        let differing = fields(changes);
        self.0.retain(|field, _| differing.contains(field.as_str()));
    }

    /// Who made what these changes undo.
    pub fn of(&self, changes: &[Change]) -> Option<String> {
        let editors: BTreeSet<_> = fields(changes).into_iter().filter_map(|it| self.0.get(it)?.0.as_deref()).collect();
        Some(Vec::from_iter(editors).join(", ")).filter(|names| !names.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use fitout_plan::{Cost, Difference, Shown};

    use super::*;

    fn changes(fields: &[&str]) -> Vec<Change> {
        let change = |field: &&str| Change {
            differences: vec![Difference { field: field.to_string(), from: Shown::Absent, to: Shown::Unknown }],
            ..Change::new(Action::Update, Cost::Safe)
        };
        fields.iter().map(change).collect()
    }

    #[tokio::test(start_paused = true)]
    async fn a_standing_difference_keeps_its_editor_and_gains_none_later() {
        let mut authorship = Authorship::default();
        authorship.observe(&changes(&["a"]), || Some("alice".into()));
        authorship.observe(&changes(&["a", "b"]), || None);
        tokio::time::advance(EVENT_DELAY).await;
        authorship.observe(&changes(&["a", "b", "c"]), || Some("carol".into()));
        let editors = ["a", "b", "c"].map(|field| authorship.of(&changes(&[field])).unwrap_or_default());
        assert_eq!(editors, ["alice", "", "carol"]);
    }
}
