//! The history for a person: a heading for each run, and a line for each of its changes.

use console::style;
use fitout_engine::HistoryEntry;
use fitout_spec::Escaped;

const DIGEST_SHOWN: usize = 12;

fn heading(entry: &HistoryEntry) -> String {
    let HistoryEntry { time, command, identity, digest, .. } = entry;
    let identity = identity.as_deref().unwrap_or("an unknown identity");
    format!("{time:.0}  {command} by {identity}, file {digest:.DIGEST_SHOWN$}")
}

fn line(entry: &HistoryEntry) -> String {
    let HistoryEntry { result, action, address, fields, edited_by, .. } = entry;
    let fields = if fields.is_empty() { String::new() } else { format!(" ({})", fields.join(", ")) };
    let editor = edited_by.as_ref().map(|editor| format!(", edited by {editor}")).unwrap_or_default();
    format!("  {result:8} {action} {address}{fields}{editor}")
}

/// They are escaped.
pub fn lines(entries: &[HistoryEntry]) -> Vec<String> {
    if entries.is_empty() {
        return vec!["\nNo change is on record.".into()];
    }
    let mut lines = Vec::new();
    for run in entries.chunk_by(|a, b| a.time == b.time && heading(a) == heading(b)) {
        lines.push(format!("\n{}", style(Escaped(&heading(&run[0]))).bold()));
        lines.extend(run.iter().map(|entry| Escaped(&line(entry)).to_string()));
    }
    lines
}
