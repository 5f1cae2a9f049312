//! What commands print. Results go to stdout, everything else to stderr.

mod findings;
mod markdown;
mod progress;
pub mod summary;
pub mod text;

use std::io::Write;

use fitout_spec::{Escaped, Problem};
use serde::Serialize;

pub use self::progress::Display;
pub use self::summary::Summary;
use crate::cli::PlanFormat;

/// Raised only if a field is removed or changes its meaning.
pub const FORMAT_VERSION: u32 = 1;

/// A closed pipe is no reason to stop in the middle of a write.
pub fn say(text: &str) {
    let _ = writeln!(std::io::stdout(), "{text}");
}

/// For text that is already escaped.
pub fn warn_styled(text: &str) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

pub fn warn(text: &str) {
    warn_styled(&text.lines().map(|line| Escaped(line).to_string()).collect::<Vec<_>>().join("\n"));
}

/// Marks every line, so that a search for `error:` finds each of a file's problems.
pub fn error(text: &str) {
    for line in text.lines() {
        warn(&format!("error: {line}"));
    }
}

pub fn warn_of(warnings: &[Problem]) {
    for warning in warnings {
        warn(&format!("warning: {warning}"));
    }
}

pub fn say_json(stacks: impl Serialize) {
    say(&format!("{:#}", serde_json::json!({ "formatVersion": FORMAT_VERSION, "stacks": stacks })));
}

/// As soon as a stack is done.
pub fn show_one(summary: &Summary, format: PlanFormat, among_others: bool) {
    if format == PlanFormat::Text
        && let Some(text) = text::summary(summary)
    {
        say(&text);
    }
    if let Some(message) = &summary.error {
        let stack = summary.stack.as_ref().filter(|_| among_others).map(|stack| format!("{stack}: "));
        error(&format!("{}{message}", stack.unwrap_or_default()));
    }
}

/// Once all are.
pub fn show_all(summaries: &[Summary], format: PlanFormat) {
    match format {
        PlanFormat::Text => {}
        PlanFormat::Json => say_json(summaries),
        PlanFormat::Markdown => say(&markdown::plans(summaries)),
    }
}
