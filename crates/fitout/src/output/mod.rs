//! What commands print. Results go to stdout, everything else to stderr.

mod difference;
mod findings;
mod fleet;
pub mod handover;
mod history;
mod itinerary;
mod listing;
mod markdown;
mod progress;
pub mod summary;
pub mod text;
mod verdict;

use std::io::{self, Write};
use std::sync::OnceLock;

use fitout_engine::summary::FORMAT_VERSION;
use fitout_spec::{Escaped, Problem};
use serde::Serialize;

pub use self::progress::Display;
pub use self::summary::Summary;
use crate::cli::PlanFormat;
use crate::exit::Exit;

/// The first failure of standard output.
static LOSS: OnceLock<io::Error> = OnceLock::new();

/// A failure is no reason to stop in the middle of a write, so it is kept for [`finish`].
pub fn say(text: &str) {
    if LOSS.get().is_none() {
        note_loss(writeln!(io::stdout(), "{text}"));
    }
}

/// For [`say`], which adds one. Any other space at the end of YAML is part of its last value.
pub fn without_last_newline(yaml: &str) -> &str {
    yaml.strip_suffix('\n').unwrap_or(yaml)
}

pub fn yaml(object: &serde_json::Value) -> String {
    fitout_spec::printable_yaml(serde_saphyr::to_string(object).expect("JSON's values are all YAML's too"), object)
}

pub fn note_loss(written: io::Result<()>) {
    if let Err(cause) = written {
        let _ = LOSS.set(cause);
    }
}

/// Fails a command whose result was lost. A reader that closes its pipe, as `head` does, has all that it wants.
pub fn finish() -> Exit {
    note_loss(io::stdout().flush());
    let Some(cause) = LOSS.get().filter(|cause| cause.kind() != io::ErrorKind::BrokenPipe) else { return Exit::Done };
    error(&format!("cannot write to standard output: {cause}"));
    Exit::Failure
}

/// For text that is already escaped.
pub fn warn_styled(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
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

pub fn say_value(value: &serde_json::Value) {
    say(&fitout_spec::escape_json(&format!("{value:#}")));
}

pub fn say_json(stacks: impl Serialize) {
    say_value(&serde_json::json!({ "formatVersion": FORMAT_VERSION, "stacks": stacks }));
}

/// As soon as a stack is done.
pub fn show_one(summary: &Summary, format: PlanFormat, among_others: bool) {
    if format == PlanFormat::Text
        && let Some(text) = text::summary(summary)
    {
        say(&text);
    }
    if format == PlanFormat::Terraform {
        handover::show_blocks_only(summary);
    }
    if let Some(message) = &summary.error {
        let stack = summary.stack.as_ref().filter(|_| among_others).map(|stack| format!("{stack}: "));
        error(&format!("{}{message}", stack.unwrap_or_default()));
    }
}

/// Once all are.
pub fn show_all(summaries: &[Summary], format: PlanFormat) {
    match format {
        PlanFormat::Text if summaries.len() > 1 => say(&fleet::table(summaries)),
        PlanFormat::Text | PlanFormat::Terraform => {}
        PlanFormat::Json => say_json(summaries),
        PlanFormat::Markdown => say(&markdown::plans(summaries)),
    }
}
