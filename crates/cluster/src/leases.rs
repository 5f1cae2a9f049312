//! The calls on Leases, from which the engine makes its locks.

use std::time::Duration;

use async_trait::async_trait;
use fitout_engine::Leases;
use fitout_plan::Fault;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::Kubernetes;
use crate::call::{Call, Place};
use crate::failure::found;

/// Leaves a renewal time for further tries, on a new connection.
const TIMEOUT: Duration = Duration::from_secs(4);

fn place(name: &str) -> Place<'_> {
    Place::all("coordination.k8s.io/v1", "leases").within("kube-system").named(name)
}

fn place_of(lease: &Value) -> Place<'_> {
    place(lease["metadata"]["name"].as_str().unwrap_or_default())
}

#[async_trait]
impl Leases for Kubernetes {
    async fn get_lease(&self, name: &str) -> Result<Option<Value>, Fault> {
        Ok(found(self.send_within(TIMEOUT, &Call::get(place(name))).await)?)
    }

    async fn put_lease(&self, lease: &Value) -> Result<Value, Fault> {
        let write = if lease["metadata"]["resourceVersion"].is_null() { Call::create } else { Call::update };
        Ok(self.send_within(TIMEOUT, &write(place_of(lease), lease)).await?)
    }

    async fn delete_lease(&self, lease: &Value) -> Result<(), Fault> {
        let metadata = &lease["metadata"];
        let unchanged = json!({"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]});
        let call = Call::delete(place_of(lease), &json!({"preconditions": unchanged}));
        Ok(self.send_within::<IgnoredAny>(TIMEOUT, &call).await.map(drop)?)
    }
}
