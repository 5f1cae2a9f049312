//! Replaces an object whose immutable fields differ, and puts the old one back if the new one is refused.

use std::time::Duration;

use fitout_plan::live::ObjectRef;
use fitout_plan::{Fault, FaultKind, marks};
use serde_json::{Value, json};

use crate::Kubernetes;
use crate::call::{Call, Place};
use crate::failure::Failure;
use crate::write::creation;

/// Outlasts a server's hiccup, and a finalizer that goes at once, such as the one on an unbound volume.
const WAITS_MS: [u64; 5] = [50, 100, 250, 500, 1000];

impl Kubernetes {
    pub(crate) async fn recreate(&self, target: &ObjectRef, uid: &str, object: &Value) -> Result<(), Failure> {
        self.rehearse(target, object).await?;
        let Some(old) = self.object(target).await?.filter(|old| old["metadata"]["uid"] == uid) else {
            return Err(Fault::new(FaultKind::Conflict, format!("{target} has been deleted or replaced")).into());
        };
        // If only the reply was lost, this is the last chance to put the old one back.
        if let Err(failure) = self.delete(target, uid).await
            && self.object(target).await?.is_some_and(|live| live["metadata"]["deletionTimestamp"].is_null())
        {
            return Err(failure);
        }
        let refusal = match self.succeed(target, uid, creation(target, object)).await {
            Err(failure) if !failure.is_conflict() && failure.fault.kind != FaultKind::Busy => failure.fault,
            other => return other,
        };
        let fate = match self.put_back(target, uid, old, object).await {
            Ok(()) => "The old object was put back".into(),
            // One of the tries went through after all, or someone else was quicker.
            Err(failure) if failure.is_conflict() => return Err(failure),
            Err(failure) => format!("The old object is deleted, and could not be put back: {}", failure.fault),
        };
        // Of a kind that is not retried, as each try would delete the object again.
        Err(Fault::invalid(format!("{refusal}. {fate}")).into())
    }

    /// Validation and every webhook judge a plain create before the server finds that its name is taken.
    async fn rehearse(&self, target: &ObjectRef, object: &Value) -> Result<(), Failure> {
        let call = Call::create(Place::object(target), object).with("fieldValidation", "Strict").with("dryRun", "All");
        match self.submit(call).await {
            Err(mut failure) if !failure.is_name_taken() => {
                failure.fault.message += " (in a dry run, so nothing was deleted)";
                Err(failure)
            }
            _ => Ok(()),
        }
    }

    /// Makes an object in the place of the deleted one with this uid.
    async fn succeed(&self, target: &ObjectRef, uid: &str, create: Call<'_>) -> Result<(), Failure> {
        let mut waits = WAITS_MS.into_iter();
        loop {
            let mut failure = match self.submit(create.clone()).await {
                Err(failure) if failure.fault.kind.is_retryable() => failure,
                created => return created,
            };
            if failure.is_conflict() {
                match self.object(target).await? {
                    Some(live) if live["metadata"]["uid"] != uid => return Err(failure),
                    Some(_) => {
                        failure =
                            Fault::new(FaultKind::Busy, format!("{target} is still held by its finalizers")).into()
                    }
                    // It has only just gone, or a webhook refuses with a 409.
                    None => failure = Fault::new(FaultKind::Transient, failure.fault.message).into(),
                }
            }
            let Some(wait) = waits.next() else { return Err(failure) };
            tokio::time::sleep(Duration::from_millis(wait)).await;
        }
    }

    /// Notes on it which manifest was refused, so that unattended writers do not try that one again.
    async fn put_back(&self, target: &ObjectRef, uid: &str, mut old: Value, refused: &Value) -> Result<(), Failure> {
        let owners = old["metadata"]["managedFields"].take();
        for field in ["uid", "resourceVersion", "creationTimestamp", "generation"] {
            old["metadata"][field].take();
        }
        old["metadata"]["annotations"][marks::REFUSED] = refused["metadata"]["annotations"][marks::STAMP].clone();
        let place = Place::object(target);
        self.succeed(target, uid, Call::create(place, &old)).await?;
        // A create gives every field to its sender, and others' labels would then pass for fitout's.
        if let Err(failure) = self.submit(Call::merge(place, &json!({"metadata": {"managedFields": owners}}))).await {
            tracing::warn!(resource = %target, "could not give the fields back to their managers: {}", failure.fault);
        }
        Ok(())
    }
}
