//! A stack's result in one line.

use fitout_engine::summary::Condition;
use fitout_plan::Impact;
use fitout_plan::doctor::Severity;
use fitout_spec::Escaped;

use super::summary::{ChangeSummary, Subject, Summary};
use super::text::NAMED;
use crate::exit::Exit;

/// `3 changes (2 safe, 1 disruptive)`.
pub fn tally(changes: &[ChangeSummary]) -> String {
    let counts =
        Impact::ALL.iter().map(|&impact| (changes.iter().filter(|change| change.impact == impact).count(), impact));
    let counts: Vec<_> =
        counts.filter(|(count, _)| *count > 0).map(|(count, impact)| format!("{count} {}", impact.name())).collect();
    format!("{} change{} ({})", changes.len(), if changes.len() == 1 { "" } else { "s" }, counts.join(", "))
}

/// What follows the count of changes.
pub fn remainder(summary: &Summary) -> String {
    let counts = [
        (summary.held.len(), "held"),
        (summary.unfinished.len(), "unfinished"),
        (summary.unchecked.len(), "unchecked"),
        (summary.errors.len(), "with errors"),
    ];
    counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("; {count} {what}")).collect()
}

/// The last line of a stack's result. It begins with what failed.
pub fn verdict(summary: &Summary) -> String {
    let (count, rest) = (tally(&summary.changes), remainder(summary));
    let has_failed = !summary.errors.is_empty() || summary.exit == Exit::Failure;
    match summary.subject {
        Subject::Plan if summary.changes.is_empty() => format!("No changes{rest}."),
        Subject::Plan if summary.itinerary.is_empty() => format!("Plan: {count}{rest}."),
        Subject::Plan => format!("Plan: {count}, and the rest of the itinerary{rest}."),
        Subject::Applied | Subject::Repaired if has_failed => {
            let made = if summary.changes.is_empty() { "Made no change".into() } else { format!("Made {count}") };
            format!("Failed: {}. {made}{rest}.", failures(summary))
        }
        Subject::Applied | Subject::Repaired if summary.changes.is_empty() => format!("No changes{rest}."),
        Subject::Applied | Subject::Repaired => format!("Made {count}{rest}."),
        Subject::Health => {
            let ready = summary.health.iter().filter(|it| it.status == Condition::Ready).count();
            format!("{ready} of {} resources are ready.", summary.health.len())
        }
        Subject::Findings if summary.found(Severity::Error).is_empty() => {
            "Found nothing that would make an apply fail.".into()
        }
        Subject::Findings => "An apply would fail.".into(),
        Subject::Nothing | Subject::Pauses | Subject::History | Subject::Outputs | Subject::Value => "Done.".into(),
    }
}

/// The first few resources that failed, or else that did not finish.
fn failures(summary: &Summary) -> String {
    let mut failed: Vec<_> = summary.errors.iter().filter_map(|it| it.address.as_ref()).collect();
    if failed.is_empty() {
        failed.extend(summary.unfinished.iter().map(|it| &it.address).chain(summary.held.iter().map(|it| &it.address)));
    }
    failed.dedup();
    let named = Vec::from_iter(failed.iter().take(NAMED).map(|it| Escaped(it.as_str()).to_string())).join(", ");
    match failed.len() {
        0 => "see the errors above".into(),
        count if count <= NAMED => named,
        count => format!("{named} and {} more", count - NAMED),
    }
}
