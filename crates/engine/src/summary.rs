//! Changes and statuses as the commands and the daemon report them. Their JSON is a promise to users.

use fitout_plan::{Action, Address, Change, Hold, Impact, Shown};
use serde::Serialize;
use serde_json::Value;

/// Raised only if a field is removed or changes its meaning.
pub const FORMAT_VERSION: u32 = 1;

/// The one word that a report has for where a resource stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Condition {
    /// A run has no more to do for it.
    Done,
    /// AWS or the cluster is finishing the change.
    Started,
    /// It waits for something.
    Pending,
    /// A later run has to make the change.
    Deferred,
    /// It has no nodes to run on.
    Idle,
    /// Something that it needs failed.
    Blocked,
    /// It has an error of its own.
    Failed,
    /// Another writer keeps undoing its repair.
    Contested,
    /// It has a change that this writer may not make now.
    Held,
    /// It differs from the file, and a dry run leaves it so.
    Drifted,
    /// It is as the file says.
    Synced,
    /// It is healthy.
    Ready,
    /// It does not exist.
    Missing,
    /// It could not be read.
    Unknown,
    /// It is a Secret, and this identity may not read those.
    Unchecked,
}

/// One resource in a report, or on `/status`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ResourceStatus {
    /// Which resource.
    pub address: Address,
    /// Where it stands.
    pub status: Condition,
    /// Why, where the word alone does not tell.
    pub reason: Option<String>,
}

/// A change, without its operations.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeSummary {
    /// Which resource it changes.
    pub address: Address,
    /// What it does.
    pub action: Action,
    /// What it can harm.
    pub impact: Impact,
    /// Field by field.
    pub differences: Vec<DifferenceSummary>,
    /// Why it is held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Who made the edit that it undoes, where that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edited_by: Option<String>,
    /// The chart or set of manifests that the resource belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part_of: Option<Address>,
    /// The whole of what it makes in the cluster, if that is asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objects: Vec<Value>,
}

/// One field of a change.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct DifferenceSummary {
    /// The key, as the stack file or the object has it.
    pub field: String,
    /// What is live; null for nothing.
    pub from: Value,
    /// What is wanted; null for nothing, and while it is unknown.
    pub to: Value,
    /// The new value comes from something that is yet to be made.
    pub known_after_apply: bool,
    /// It may hold a secret, so it shows as a digest unless it is revealed.
    pub sensitive: bool,
}

impl ChangeSummary {
    /// With `reveal`, secrets show as they are.
    pub fn new(address: &Address, change: &Change, hold: Option<&Hold>, reveal: bool) -> Self {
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
            address: address.clone(),
            action: change.action,
            impact: change.cost.impact(),
            differences: differences.collect(),
            reason: hold.map(Hold::to_string),
            edited_by: None,
            part_of: None,
            objects: Vec::new(),
        }
    }
}
