//! What the program under test asked of AWS and of Kubernetes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::Sandbox;

/// One AWS request; a retry is another. Each line of the file in `FITOUT_SANDBOX_CALL_LOG` is one, as JSON.
#[derive(Clone, Debug, Deserialize)]
pub struct Call {
    /// `ec2`, `efs`, `eks`, `events`, `iam`, `kms`, `sqs`, `ssm`, `sts` or `tagging`.
    pub service: String,
    pub action: String,
    /// Whether the action is one that changes something, even if it was refused.
    pub write: bool,
    /// The name, id or ARN that the request names; empty if it names none.
    pub resource: String,
    /// Named as in the API's model.
    pub params: Value,
    pub access_key: String,
    pub account: String,
    pub region: String,
    /// Seconds since 1970.
    pub start: f64,
    /// For a long poll, when it began to wait.
    pub end: f64,
    /// The HTTP status, also of a reply that was dropped; 0 if the call has not been carried out.
    pub status: u16,
    /// The error's code.
    pub error: Option<String>,
}

/// One request to the apiserver, from its audit log.
#[derive(Clone, Debug, Deserialize)]
pub struct KubeCall {
    pub verb: String,
    pub group: String,
    /// Such as `pods` or `pods/eviction`; empty for discovery.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    /// With its query, such as selectors and `limit`.
    pub uri: String,
    /// Dry runs and a caller's questions about its own rights are not writes.
    pub write: bool,
    pub status: u16,
    /// How many pods a list of pods returned; 0 for any other call.
    pub pods: usize,
    /// The size of that reply as JSON, before compression.
    pub bytes: usize,
    pub user: String,
    /// Seconds since 1970.
    pub start: f64,
    pub end: f64,
}

/// One question that IAM would be asked about a call. A call can need several, such as `iam:PassRole`.
#[derive(Clone, Debug, Deserialize)]
pub struct Permission {
    /// What the program had in `AWS_SDK_UA_APP_ID`.
    pub command: String,
    pub account: String,
    pub action: String,
    pub resource: String,
    /// If the resource does not exist, nothing is known of its tags.
    pub exists: bool,
    /// By condition key.
    pub context: BTreeMap<String, String>,
}

impl Permission {
    /// Whether the action is one that changes something.
    pub fn is_write(&self) -> bool {
        ![":Describe", ":Get", ":List", ":Receive", ":Simulate"].iter().any(|verb| self.action.contains(verb))
    }
}

impl Sandbox {
    /// The distinct permissions that calls have needed since this was last asked. Nothing else clears them.
    pub fn take_permissions(&self) -> Vec<Permission> {
        self.ask("take_permissions", json!({}))
    }

    /// The AWS calls since the last reset or [`clear_calls`](Self::clear_calls), in order of arrival.
    pub fn calls(&self) -> Vec<Call> {
        self.ask("calls", json!({}))
    }

    /// Those of [`calls`](Self::calls) that are writes.
    pub fn writes(&self) -> Vec<Call> {
        self.calls().into_iter().filter(|call| call.write).collect()
    }

    /// The Kubernetes calls over the same time, without the control plane's and those of [`kubectl`](Self::kubectl).
    pub fn kube_calls(&self) -> Vec<KubeCall> {
        self.ask("kube_calls", json!({}))
    }

    /// Those of [`kube_calls`](Self::kube_calls) that are writes, Leases and Events included.
    pub fn kube_writes(&self) -> Vec<KubeCall> {
        self.kube_calls().into_iter().filter(|call| call.write).collect()
    }

    /// Those of [`kube_calls`](Self::kube_calls) that list pods, one for each page.
    pub fn pod_lists(&self) -> Vec<KubeCall> {
        self.kube_calls().into_iter().filter(|call| call.verb == "list" && call.resource == "pods").collect()
    }

    /// Empties both logs.
    pub fn clear_calls(&self) {
        self.order("clear_calls", json!({}));
    }
}

/// The length of the longest chain of calls in which each began after the one before had ended.
///
/// It bounds the depth of dependent calls from above, and is exact when latency outweighs scheduling noise.
pub fn chain_depth(calls: &[Call]) -> usize {
    let mut by_end: Vec<_> = calls.iter().collect();
    by_end.sort_by(|a, b| a.end.total_cmp(&b.end));
    let (mut depth, mut free_from) = (0, f64::MIN);
    for call in by_end {
        if call.start >= free_from {
            (depth, free_from) = (depth + 1, call.end);
        }
    }
    depth
}
