//! Replaces an object whose immutable fields differ.

use std::time::Duration;

use fitout_plan::live::ObjectRef;
use fitout_plan::{Fault, FaultKind, names};
use serde_json::Value;

use crate::Kubernetes;
use crate::failure::Failure;
use crate::write::{creation, with_metadata};

/// Waits for a finalizer that goes at once, such as the one on an unbound volume.
const FINALIZER_WAITS_MS: [u64; 5] = [50, 100, 250, 500, 1000];

impl Kubernetes {
    pub(crate) async fn recreate(&self, target: &ObjectRef, uid: &str, object: &Value) -> Result<(), Failure> {
        // Under its own name, the dry run would be judged as an update. This name is valid for every kind.
        let stand_in = ObjectRef { name: format!("fitout-dry-run-{}", names::hash(&[uid], 12)), ..target.clone() };
        let rehearsal = creation(&stand_in, &with_metadata(object, "name", &stand_in.name)).with("dryRun", "All");
        self.submit(rehearsal).await.map_err(|mut failure| {
            let why = failure.fault.message.replace(&stand_in.name, &target.name);
            failure.fault.message = format!("{why} (in a dry run, so nothing was deleted)");
            failure
        })?;
        self.delete(target, uid).await?;
        let mut waits = FINALIZER_WAITS_MS.into_iter();
        loop {
            let failure = match self.create(target, object).await {
                Err(failure) if failure.is_conflict() => failure,
                created => return created,
            };
            if self.object(target).await?.is_some_and(|live| live["metadata"]["uid"] != uid) {
                return Err(failure);
            }
            let Some(wait) = waits.next() else {
                return Err(Fault::new(FaultKind::Busy, format!("{target} is still held by its finalizers")).into());
            };
            tokio::time::sleep(Duration::from_millis(wait)).await;
        }
    }
}
