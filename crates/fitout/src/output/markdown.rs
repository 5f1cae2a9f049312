//! A plan as a pull request comment. All but fitout's own words stands in code blocks, where it stays text.

use fitout_plan::Address;
use fitout_spec::Escaped;

use super::listing::{Row, rows};
use super::summary::Summary;
use super::{handover, itinerary, text, verdict};

/// GitHub takes 65,536 characters in a comment. Past this many, the fields and the handover are left out.
const MAX_CHARS: usize = 60_000;

fn block(language: &str, lines: &[String]) -> String {
    let body = lines.join("\n");
    let longest = body.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{body}\n{fence}")
}

fn plan(summary: &Summary, with_fields: bool) -> String {
    let mut parts = vec![format!("### fitout plan: `{}`", summary.stack.as_deref().unwrap_or("unreadable stack file"))];
    if let Some(error) = &summary.error {
        parts.push(format!(
            "**Failed.**\n\n{}",
            block("text", &error.lines().map(|line| Escaped(line).to_string()).collect::<Vec<_>>())
        ));
        return parts.join("\n\n");
    }
    let digest = summary.digest.as_deref().unwrap_or_default();
    let count = if summary.changes.is_empty() { "No changes".into() } else { verdict::tally(&summary.changes) };
    // An identity that can apply sees the unchecked Secrets, and so may get another digest.
    parts.push(match (summary.errors.is_empty() && summary.unchecked.is_empty(), summary.changes.is_empty()) {
        (true, false) => format!("**{count}.** To apply this plan and no other: `fitout apply --expect {digest}`"),
        _ => format!("**{count}{}.** Digest: `{digest}`", verdict::remainder(summary)),
    });
    let address = |address: &Address| Escaped(address.as_str()).to_string().replace(['`', '|'], "?");
    let listed = rows(&summary.changes);
    if !listed.is_empty() {
        let rows = listed.iter().map(|row| match row {
            Row::One(it) => format!("\n| `{}` | {} | {} |", address(&it.address), it.action.name(), it.impact.name()),
            Row::Sum(sum) => {
                format!("\n| `{}` | {} | {} |", address(sum.chart), sum.title(), sum.impact().name())
            }
        });
        parts.push(format!("| Resource | Action | Impact |\n| --- | --- | --- |{}", rows.collect::<String>()));
    }
    let sections = [
        ("Itinerary", itinerary::lines(&summary.itinerary)),
        ("Errors", text::remarks(&summary.errors)),
        ("Warnings", text::remarks(&summary.warnings)),
        ("Retained", text::remarks(&summary.retained)),
        ("Unchecked", text::remarks(&summary.unchecked)),
        ("Notes", text::notes(summary)),
        (if summary.waits_for.is_some() { "Holds" } else { "Paused or ignored" }, text::holds(summary)),
    ];
    parts.extend(
        sections
            .iter()
            .filter(|(_, lines)| !lines.is_empty())
            .map(|(title, lines)| format!("**{title}**\n\n{}", block("text", lines))),
    );
    match summary.handover.as_ref().and_then(handover::text) {
        None => {}
        Some(list) if with_fields => parts.push(format!(
            "<details><summary>What a former owner must not delete</summary>\n\n{}\n\n</details>",
            block("text", &[list])
        )),
        Some(_) => parts.push("`fitout plan --adopt` lists what a former owner must not delete.".into()),
    }
    let mut fields = Vec::new();
    for (row, details) in listed.iter().map(|row| (row, text::details(row))).filter(|(_, it)| !it.is_empty()) {
        let subject = match row {
            Row::One(change) => &change.address,
            Row::Sum(sum) => sum.chart,
        };
        fields.extend([format!("@@ {} @@", address(subject))].into_iter().chain(details));
    }
    match (fields.is_empty(), with_fields) {
        (true, _) => {}
        (false, true) => parts
            .push(format!("<details><summary>Field by field</summary>\n\n{}\n\n</details>", block("diff", &fields))),
        (false, false) => parts.push("The fields are too many for a comment; `fitout plan` shows them.".into()),
    }
    parts.join("\n\n")
}

pub fn plans(summaries: &[Summary]) -> String {
    let all =
        |with_fields: bool| summaries.iter().map(|summary| plan(summary, with_fields)).collect::<Vec<_>>().join("\n\n");
    Some(all(true)).filter(|text| text.chars().count() <= MAX_CHARS).unwrap_or_else(|| all(false))
}
