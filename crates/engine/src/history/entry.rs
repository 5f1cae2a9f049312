//! One change in the history. Its JSON is both a stored format and a promise to users.

use fitout_plan::{Address, Change, Intent, Step};
use jiff::{Timestamp, Unit};
use serde::{Deserialize, Serialize};

use crate::editors::Editors;
use crate::execute::Report;
use crate::outcome::Status;
use crate::summary::Condition;
use crate::text::{cut, field_names};

/// It has no values and no error's text, which may quote one. Its words are text, as a later release may have more.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    /// When the run, or the daemon's pass, ended.
    pub time: Timestamp,
    /// `apply`, `repair`, `run` or `destroy`.
    pub command: String,
    /// The writer's ARN; `None` if AWS did not say.
    pub identity: Option<String>,
    /// Of the stack file.
    pub digest: String,
    /// Which resource.
    pub address: String,
    /// As plans show it.
    pub action: String,
    /// As plans show it.
    pub impact: String,
    /// The names of the first few that differed.
    pub fields: Vec<String>,
    /// Who made the edit that this undid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edited_by: Option<String>,
    /// Where the resource stood at that time.
    pub result: String,
}

/// An entry's time is kept to the millisecond.
pub fn as_stored(time: Timestamp) -> Timestamp {
    time.round(Unit::Millisecond).unwrap_or(time)
}

/// Each change that was written for, or tried in vain. They have no identity yet.
pub fn of_report(report: &Report, editors: &Editors) -> Vec<HistoryEntry> {
    let inputs = &report.after.inputs;
    let command = match inputs.intent {
        Intent::Apply { .. } => "apply",
        Intent::Destroy { .. } => "destroy",
        Intent::Unattended { command, .. } => command,
    };
    let new = |address: &Address, change: &Change, result: Condition| HistoryEntry {
        time: as_stored(report.ended),
        command: command.into(),
        identity: None,
        digest: inputs.digest.clone(),
        address: cut(address.as_str()),
        action: change.action.name().into(),
        impact: change.cost.impact().name().into(),
        fields: field_names(change.action, change.differences.iter().map(|it| &it.field)),
        edited_by: editors.get(address).map(|name| cut(name)),
        result: result.to_string(),
    };
    let earlier = report.made_earlier.iter().map(|(entry, change)| new(&entry.address, change, Condition::Done));
    let mut entries: Vec<_> = earlier.collect();
    let was_executed = report.deadline.is_some();
    for (entry, outcome) in report.after.entries.iter().zip(&report.outcomes) {
        // A refusal of something else about the resource is no failure of what was made.
        let result = if outcome.usable { Condition::Done } else { outcome.status.condition() };
        entries.extend(outcome.made.iter().map(|change| new(&entry.address, change, result)));
        let has_failed = matches!(outcome.status, Status::Failed(_)) && !outcome.usable && !entry.is_conflict();
        if was_executed && has_failed && outcome.made.is_empty() {
            let is_held =
                |it: &Change| outcome.held.iter().any(|(held, _)| (held.action, held.cost) == (it.action, it.cost));
            let could_write = |it: &Change| it.obstacles.is_empty() && !matches!(it.step, Step::Wait(_));
            let tried = entry.changes().iter().find(|change| could_write(change) && !is_held(change));
            entries.extend(tried.map(|change| new(&entry.address, change, result)));
        }
    }
    entries.reverse();
    entries
}
