//! One thing that happened to one stack. Its JSON is a promise to users.

use std::fmt;
use std::path::Path;

use fitout_plan::{Action, Address, Impact, names};
use jiff::{Timestamp, Unit};
use serde::Serialize;

use crate::summary::ChangeSummary;
use crate::text::{cut, field_names};

/// The most urgent comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    Failed,
    ReportOnly,
    Held,
    Repaired,
}

/// It names fields and never their values. `stack` is `REGION/CLUSTER/STACK`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    pub(super) event: Event,
    stack: String,
    address: Option<String>,
    action: Option<Action>,
    impact: Option<Impact>,
    fields: Vec<String>,
    edited_by: Option<String>,
    reason: Option<String>,
    /// When it first happened.
    time: Timestamp,
    /// How often it has, since the last message.
    pub(super) count: u64,
}

impl Notice {
    fn new(event: Event, stack: &str, address: Option<&Address>, reason: Option<&str>) -> Self {
        let now = Timestamp::now();
        Self {
            event,
            stack: cut(stack),
            address: address.map(|it| cut(it.as_str())),
            action: None,
            impact: None,
            fields: Vec::new(),
            edited_by: None,
            reason: reason.map(cut),
            time: now.round(Unit::Millisecond).unwrap_or(now),
            count: 1,
        }
    }

    fn of_change(event: Event, stack: &str, change: &ChangeSummary) -> Self {
        Self {
            action: Some(change.action),
            impact: Some(change.impact),
            fields: field_names(change.action, change.differences.iter().map(|it| &it.field)),
            edited_by: change.edited_by.as_deref().map(cut),
            ..Self::new(event, stack, Some(&change.address), change.reason.as_deref())
        }
    }

    /// A change was made. It names the change's `edited_by`.
    pub fn repaired(stack: &str, change: &ChangeSummary) -> Self {
        Self::of_change(Event::Repaired, stack, change)
    }

    /// A change is left, for its `reason`.
    pub fn held(stack: &str, change: &ChangeSummary) -> Self {
        Self::of_change(Event::Held, stack, change)
    }

    /// A resource failed or, without an address, the pass as a whole.
    pub fn failed(stack: &str, address: Option<&Address>, reason: &str) -> Self {
        Self::new(Event::Failed, stack, address, Some(reason))
    }

    /// A stack file does not load. Its errors may quote it, so they stay in the log.
    pub fn unusable_file(path: &Path) -> Self {
        Self::failed(&path.display().to_string(), None, "the file cannot be used; `fitout validate` says why")
    }

    /// The writer may change nothing.
    pub fn report_only(stack: &str, reason: &str) -> Self {
        Self::new(Event::ReportOnly, stack, None, Some(reason))
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        (self.event, &self.stack, &self.address, self.action)
            == (other.event, &other.stack, &other.address, other.action)
            && (&self.fields, &self.edited_by, &self.reason) == (&other.fields, &other.edited_by, &other.reason)
    }

    /// The same from run to run while a condition stands; `None` for a repair, which is always news. Times, counts
    /// and what follows a reason's first colon are details that change.
    pub(crate) fn fingerprint(&self) -> Option<String> {
        let cause = self.reason.as_deref()?.split(": ").next()?.replace(|c: char| c.is_ascii_digit(), "");
        let what = serde_json::json!([self.event, self.address, self.action, self.fields, cause]);
        (self.event != Event::Repaired).then(|| names::hash(&[&what.to_string()], 12))
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let word = match self.event {
            Event::Failed => "failed",
            Event::ReportOnly => "only reporting",
            Event::Held => "held",
            Event::Repaired => "repaired",
        };
        write!(f, "{}: {word}", self.stack)?;
        match (self.action, &self.address) {
            (Some(action), Some(address)) => write!(f, ": {} {address}", action.name())?,
            (None, Some(address)) => write!(f, ": {address}")?,
            (_, None) => {}
        }
        if !self.fields.is_empty() {
            write!(f, " ({})", self.fields.join(", "))?;
        }
        self.edited_by.iter().try_for_each(|editor| write!(f, ", edited by {editor}"))?;
        if self.count > 1 {
            write!(f, ", {} times", self.count)?;
        }
        self.reason.iter().try_for_each(|reason| write!(f, ": {reason}"))
    }
}
