//! Pauses: the record's keys `pause.*`.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Each has a key of its own, so that pausing needs no lock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pause {
    /// `None` for the whole stack.
    pub resource: Option<String>,
    /// When it was set.
    pub since: Timestamp,
    /// `None` for until `fitout resume`.
    pub until: Option<Timestamp>,
    /// As the person gave it.
    pub reason: Option<String>,
    /// Their user and host.
    pub by: String,
    /// Their ARN; `None` if AWS did not say, or an earlier release set it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<String>,
}

impl std::fmt::Display for Pause {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "paused by {}", self.by)?;
        self.identity.iter().try_for_each(|arn| write!(f, " as {arn}"))?;
        if let Some(until) = self.until {
            write!(f, " until {until:.0}")?;
        }
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}
