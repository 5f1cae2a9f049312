//! The entries as they are stored: a line of JSON each, newest first.

use jiff::SignedDuration;
use serde_json::Value;

use super::entry::{HistoryEntry, as_stored};
use crate::editors::LateEditor;
use crate::summary::Condition;
use crate::text::cut;

pub const KEY: &str = "entries";
pub const MOST_ENTRIES: usize = 500;
/// A quarter of what a ConfigMap may hold.
pub const MOST_BYTES: usize = 256 << 10;
/// How long an entry stands for the tries that follow it.
const SAME_TRY: SignedDuration = SignedDuration::from_hours(24);

/// Whether it is one more try at what `last` tells of, or one more step of it.
fn repeats(entry: &HistoryEntry, last: &HistoryEntry) -> bool {
    let goes_on = [Condition::Failed, Condition::Pending, Condition::Deferred, Condition::Blocked];
    goes_on.iter().any(|it| it.to_string() == entry.result)
        && entry.time.duration_since(last.time) < SAME_TRY
        && (&entry.command, &entry.digest, &entry.result) == (&last.command, &last.digest, &last.result)
}

/// `stored` with these entries on top, less the oldest and the damaged; `None` if none of them is news.
pub fn with(stored: &str, entries: &[HistoryEntry], is_unattended: bool) -> Option<String> {
    // Lines are kept as they are, with whatever a later release has added to them.
    let known: Vec<(HistoryEntry, &str)> =
        stored.lines().filter_map(|line| Some((serde_json::from_str(line).ok()?, line))).collect();
    // A write whose reply was lost has left them there.
    if known.iter().any(|(it, _)| entries.first() == Some(it)) {
        return None;
    }
    let is_news = |entry: &&HistoryEntry| {
        let of_change = |it: &&HistoryEntry| (&it.address, &it.action) == (&entry.address, &entry.action);
        !(is_unattended && known.iter().map(|(it, _)| it).find(of_change).is_some_and(|last| repeats(entry, last)))
    };
    let news: Vec<_> = entries.iter().filter(is_news).map(|entry| serde_json::json!(entry).to_string()).collect();
    (!news.is_empty()).then(|| bounded(news.iter().map(String::as_str).chain(known.iter().map(|(_, line)| *line))))
}

/// `stored` with the editor added to the entries of that repair; `None` if they have it, or are not there.
pub fn with_editor(stored: &str, editor: &LateEditor) -> Option<String> {
    let (address, time) = (cut(editor.address.as_str()), as_stored(editor.repaired));
    let is_that_repair = |it: &HistoryEntry| it.command == "run" && it.address == address && it.time == time;
    let amended = |line: &str| {
        let entry = serde_json::from_str(line).ok().filter(is_that_repair)?;
        let editors = editor.added_to(entry.edited_by.as_deref())?;
        let mut whole: Value = serde_json::from_str(line).ok()?;
        whole.as_object_mut()?.insert("editedBy".into(), cut(&editors).into());
        Some(whole.to_string())
    };
    let lines: Vec<_> = stored.lines().map(|line| amended(line).unwrap_or_else(|| line.into())).collect();
    stored.lines().ne(&lines).then(|| bounded(lines.iter().map(String::as_str)))
}

/// As many of the first lines as may be stored.
fn bounded<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let mut text = String::new();
    for line in lines.take(MOST_ENTRIES) {
        if text.len() + line.len() >= MOST_BYTES {
            break;
        }
        text.extend([line, "\n"]);
    }
    text
}
