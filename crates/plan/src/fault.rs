//! Why a call failed, in the terms that decide what happens next.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum FaultKind {
    /// A server error, a lost reply or IAM's lag. Look again and retry, for a bounded time.
    Transient,
    Throttled,
    /// The resource is in a state that ends by itself: updating, in use, or guarded by a budget.
    Busy,
    /// The world is not as it was read: it already exists, is gone, or has changed. Look again.
    Conflict,
    /// EFS's cooldown between throughput changes. The rest of the pass goes on.
    Deferred,
    /// Credentials are missing, expired or unknown to the other side.
    Unauthenticated,
    /// No connection could be made.
    Unreachable,
    Denied,
    Invalid,
}

impl FaultKind {
    /// Whether the same call may succeed in a moment.
    pub fn passes(self) -> bool {
        matches!(self, Self::Transient | Self::Throttled | Self::Busy | Self::Conflict | Self::Unreachable)
    }
}

/// A failed call. The message names the call, and the fix where there is one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Invalid, message)
    }
}
