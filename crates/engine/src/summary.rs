//! Changes and statuses as the commands and the daemon report them. Their JSON is a promise to users.

use fitout_plan::{Action, Change, Impact, Shown};
use serde::Serialize;
use serde_json::Value;

/// Raised only if a field is removed or changes its meaning.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Standing {
    pub address: String,
    pub status: &'static str,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeSummary {
    pub address: String,
    pub action: Action,
    pub impact: Impact,
    pub differences: Vec<DifferenceSummary>,
    /// Why it is held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DifferenceSummary {
    pub field: String,
    pub from: Value,
    pub to: Value,
    pub known_after_apply: bool,
    pub sensitive: bool,
}

impl ChangeSummary {
    pub fn new(address: &str, change: &Change, reason: Option<String>, reveal: bool) -> Self {
        let value = |shown: &Shown| match shown {
            Shown::Absent | Shown::Unknown => Value::Null,
            Shown::Value(value) => value.clone(),
            Shown::Secret(secret) if reveal => secret.0.clone().into(),
            Shown::Secret(secret) => format!("{secret:?}").into(),
        };
        let differences = change.differences.iter().map(|it| DifferenceSummary {
            field: it.field.clone(),
            from: value(&it.from),
            to: value(&it.to),
            known_after_apply: it.to == Shown::Unknown,
            sensitive: [&it.from, &it.to].iter().any(|side| matches!(side, Shown::Secret(_))),
        });
        Self {
            address: address.into(),
            action: change.action,
            impact: change.cost.impact(),
            differences: differences.collect(),
            reason,
        }
    }
}
