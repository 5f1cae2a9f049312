//! Who changed what, and when. Nothing is decided by it, so its loss harms nothing.

mod entry;
mod journal;
mod shelf;
#[cfg(test)]
mod tests;
mod told;

use std::sync::atomic::Ordering;

use fitout_plan::{Fault, TargetCluster};
use fitout_spec::Escaped;

pub use self::entry::HistoryEntry;
pub use self::shelf::HISTORY_LABEL;
use self::shelf::Shelf;
pub use self::told::Told;
use crate::editors::{Editors, LateEditor};
use crate::execute::Report;
use crate::provider::KubeProvider;
use crate::session::Session;

/// A stack's history as it was read.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// Newest first.
    pub entries: Vec<HistoryEntry>,
    /// How many entries are damaged.
    pub unreadable: usize,
}

impl Session {
    fn shelf<'a>(&'a self, stack: &'a str) -> Option<Shelf<'a>> {
        Some(Shelf { kube: self.cluster.as_deref()? as &dyn KubeProvider, stack })
    }

    /// Adds what a run made or failed to make; with neither, it makes no call. It needs no lock, gives up within
    /// seconds, and only logs a failure.
    pub async fn note_history(&self, report: &Report, editors: &Editors) {
        // A writer that has been deposed writes nothing more.
        if report.lost_lock {
            return;
        }
        let inputs = &report.after.inputs;
        let mut entries = entry::of_report(report, editors);
        let Some(shelf) = self.shelf(&inputs.target.stack).filter(|_| !entries.is_empty()) else { return };
        let identity = self.identity().await;
        entries.iter_mut().for_each(|entry| entry.identity.clone_from(&identity));
        let add = |stored: &str| journal::with(stored, &entries, inputs.intent.is_unattended());
        let result = shelf.update(journal::KEY, add).await;
        let failed_before = self.history_fails.swap(result.is_err(), Ordering::Relaxed);
        if let (Err(fault), false) = (result, failed_before) {
            let target = &inputs.target;
            let stack = format!("{}/{}/{}", target.region, target.cluster_name, target.stack);
            tracing::warn!(stack, "a change is missing from the history: {}", Escaped(&fault.message));
        }
    }

    /// Adds the editor to the entries of the daemon's repair. It gives up within seconds.
    pub async fn note_editor(&self, stack: &str, editor: &LateEditor) -> Result<(), Fault> {
        let Some(shelf) = self.shelf(stack) else { return Ok(()) };
        shelf.update(journal::KEY, |stored| journal::with_editor(stored, editor)).await
    }

    /// Under the stack's name and its former one.
    pub async fn history(&self, target: &TargetCluster) -> Result<History, Fault> {
        let mut history = History::default();
        for shelf in target.stack_names().filter_map(|stack| self.shelf(stack)) {
            for line in shelf.read(journal::KEY).await?.unwrap_or_default().lines() {
                match serde_json::from_str(line) {
                    Ok(entry) => history.entries.push(entry),
                    Err(_) => history.unreadable += 1,
                }
            }
        }
        history.entries.sort_by_key(|entry| std::cmp::Reverse(entry.time));
        Ok(history)
    }
}
