//! Admission webhooks that deny, hang or mutate.

use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use crate::Sandbox;

/// What happens to requests for a resource, such as `deployments` or `pods/eviction`.
///
/// Unless narrowed, it meets every creation and update until cleared: dry runs, the controllers' and the test's too.
#[derive(Clone, Debug, Default, Serialize)]
#[must_use]
pub struct Webhook {
    effect: &'static str,
    resource: String,
    operations: Vec<String>,
    namespace: Option<String>,
    name: Option<String>,
    times: Option<usize>,
    status: u16,
    message: String,
    patch: Value,
    timeout: u64,
}

impl Webhook {
    fn new(effect: &'static str, resource: &str) -> Self {
        Self { effect, resource: resource.into(), timeout: 30, ..Self::default() }.operations(&["CREATE", "UPDATE"])
    }

    /// Refuses with this HTTP status and message.
    pub fn deny(resource: &str, status: u16, message: &str) -> Self {
        Self { status, message: message.into(), ..Self::new("deny", resource) }
    }

    /// Does not answer, so that the apiserver gives a 500 after `timeout`, which is 1 to 30 s.
    pub fn hang(resource: &str, timeout: Duration) -> Self {
        Self { timeout: timeout.as_secs(), ..Self::new("hang", resource) }
    }

    /// Applies a JSON Patch.
    pub fn patch(resource: &str, patch: Value) -> Self {
        Self { patch, ..Self::new("patch", resource) }
    }

    /// Appends `@sha256:…` to each image of a pod or a workload that has no digest.
    pub fn pin_digests(resource: &str) -> Self {
        Self::new("pinDigests", resource)
    }

    /// Only the object of this name or, with a `*` at the end, those whose names begin so.
    pub fn named(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Only objects in this namespace.
    pub fn namespace(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// These of `CREATE`, `UPDATE` and `DELETE`. An eviction is a `CREATE`.
    pub fn operations(self, operations: &[&str]) -> Self {
        Self { operations: operations.iter().map(|&it| it.into()).collect(), ..self }
    }

    /// Ends after this many requests.
    pub fn times(self, requests: usize) -> Self {
        Self { times: Some(requests), ..self }
    }
}

impl Sandbox {
    /// Registers a webhook, and waits until the apiserver calls it.
    pub fn add_webhook(&self, webhook: Webhook) {
        self.order("add_webhook", webhook);
    }

    /// Removes every webhook but EKS's own, and admits the requests that hang.
    pub fn clear_webhooks(&self) {
        self.order("clear_webhooks", json!({}));
    }
}
