//! Why a call failed, in the terms that decide what happens next.

use serde::Serialize;

/// What a failure means, whichever service or code it came with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum FaultKind {
    /// A server error, a lost reply or IAM's lag. Look again and retry, for a bounded time.
    Transient,
    /// Too many calls. Retry more slowly.
    Throttled,
    /// The resource is in a state that ends by itself: updating, in use, or guarded by a budget.
    Busy,
    /// This pass makes no call to that side, and lacks the answer. Another pass has to.
    OutOfReach,
    /// The world is not as it was read: it already exists, is gone, or has changed. Look again.
    Conflict,
    /// AWS will take this write only after a cooldown. The rest of the pass goes on.
    Cooldown,
    /// Credentials are missing, expired or unknown to the other side.
    Unauthenticated,
    /// No connection could be made.
    Unreachable,
    /// The caller lacks a right.
    Denied,
    /// A lookup has shown that a creation would fail, so it is not tried.
    Foreseen,
    /// The same call would fail again.
    Invalid,
}

impl FaultKind {
    /// Whether the same call may succeed in a moment.
    pub fn is_retryable(self) -> bool {
        self.takes_a_while() || matches!(self, Self::Transient | Self::Throttled | Self::Conflict | Self::Unreachable)
    }

    /// Whether it is no sign of trouble, however long it lasts.
    pub fn takes_a_while(self) -> bool {
        matches!(self, Self::Busy | Self::OutOfReach)
    }
}

/// A failed call. The message names the call, and the fix where there is one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    /// Decides what happens next.
    pub kind: FaultKind,
    /// For a person. Nothing is decided by it.
    pub message: String,
}

impl Fault {
    /// Of any kind.
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// One that no retry would mend.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(FaultKind::Invalid, message)
    }
}
