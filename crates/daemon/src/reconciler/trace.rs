//! What a pass's changes leave in the cluster for people to read: Events, and the history.

use std::time::Duration;

use fitout_engine::{Editors, Report, Store};
use fitout_plan::live::ObjectRef;
use fitout_plan::{Record, TargetCluster};
use fitout_spec::Escaped;
use futures::future::join_all;
use tokio::time::timeout;

use super::Reconciler;
use crate::reporter;

const EVENT_TIMEOUT: Duration = Duration::from_secs(2);

impl Reconciler<'_> {
    pub(super) async fn leave_trace(&self, store: &Store, report: &Report, editors: &Editors) {
        let events = timeout(EVENT_TIMEOUT, self.announce(store, report, editors));
        let _ = tokio::join!(events, self.session.note_history(report, editors));
    }

    /// Adds the editors whose events came after the repair to the status and the history.
    pub async fn name_late_editors(&self) {
        for editor in self.listener.take_late_editors() {
            self.reporter.late_editor(&editor);
            if let Err(fault) = self.session.note_editor(&self.wanted.stack.name, &editor).await {
                tracing::warn!(
                    stack = self.wanted.id,
                    "an editor is missing from the history: {}",
                    Escaped(&fault.message)
                );
            }
        }
    }

    /// An Event for each repair: on the object, or on the stack's record for what is in AWS.
    async fn announce(&self, store: &Store, report: &Report, editors: &Editors) {
        let (Some(kube), target) = (&self.session.cluster, &report.after.inputs.target) else { return };
        let made = report.outcomes.iter().flat_map(|it| it.made.iter().map(move |change| (&it.address, change)));
        let events = made.map(async |(address, change)| {
            let about = address.object().cloned().unwrap_or_else(|| Record::target(&target.stack));
            let live = live(store, target, &about).await;
            let uid = live.as_ref().and_then(|it| it["uid"].as_str());
            if let Err(fault) =
                kube.event(&about, uid, "Repaired", &reporter::describe(address, change, editors.get(address))).await
            {
                tracing::debug!(stack = self.wanted.id, "{fault}");
            }
        });
        join_all(events).await;
    }
}

/// An object's metadata, from the reads that the pass has made anyway.
async fn live(store: &Store, target: &TargetCluster, wanted: &ObjectRef) -> Option<serde_json::Value> {
    let found = store.ask(|view| {
        let object = if *wanted == Record::target(&target.stack) {
            view.object(wanted.clone())?.as_ref()
        } else {
            view.objects(wanted.kind, target.selector())?.iter().find(|it| ObjectRef::of(wanted.kind, it) == *wanted)
        };
        Ok(object.map(|it| it["metadata"].clone()))
    });
    found.await.ok().flatten()
}
