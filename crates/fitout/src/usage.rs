//! Help, the version, and mistakes on the command line.

use clap::error::{ContextKind, ContextValue};

use crate::exit::Exit;
use crate::output;

pub fn print(mut usage: clap::Error) -> Exit {
    drop_wild_guesses(&mut usage);
    let printed = usage.print();
    if usage.use_stderr() {
        return Exit::Failure;
    }
    output::note_loss(printed);
    Exit::Done
}

/// clap suggests whatever shares some letters, such as `destroy` for `deploy`.
fn drop_wild_guesses(usage: &mut clap::Error) {
    use ContextKind::*;
    for (typed, guessed) in
        [(InvalidSubcommand, SuggestedSubcommand), (InvalidArg, SuggestedArg), (InvalidValue, SuggestedValue)]
    {
        let guesses = match usage.remove(guessed) {
            Some(ContextValue::String(guess)) => vec![guess],
            Some(ContextValue::Strings(guesses)) => guesses,
            _ => continue,
        };
        let typed = usage.get(typed).map(ToString::to_string).unwrap_or_default();
        if let Some(meant) = fitout_spec::nearest(&typed, &Vec::from_iter(guesses.iter().map(String::as_str))) {
            usage.insert(guessed, ContextValue::String(meant.into()));
        }
    }
    // With no guess above it, an empty list of further tips prints as a blank line.
    if matches!(usage.get(Suggested), Some(ContextValue::StyledStrs(tips)) if tips.is_empty()) {
        usage.remove(Suggested);
    }
}
