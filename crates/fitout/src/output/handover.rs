//! The list of what a stack owns or rests on, and Terraform's blocks. Neither is ever cut short.

use fitout_plan::Relation;
use fitout_spec::Escaped;

use super::{Summary, error, say, text, warn, warn_styled};
use crate::handover::{Handover, Thing};

const HINT: &str =
    "If Terraform made these, pass the output of `terraform show -json` to --terraform-state for `removed` blocks.";

fn list<'a>(title: &str, things: impl Iterator<Item = &'a Thing>) -> Option<String> {
    let rows: String = things.map(|it| format!("\n  {:23} {}", it.type_, Escaped(&it.id))).collect();
    (!rows.is_empty()).then(|| format!("{title}{rows}"))
}

/// A state may hold parts inside their whole, so only wholes can be told to be missing from it.
fn not_in_state(handover: &Handover) -> Option<String> {
    let missing = handover.resources.iter().filter(|it| it.terraform_addresses.is_empty() && !it.type_.is_part());
    list("Not in this Terraform state; if another has them, release them there", missing)
}

/// `None` for a stack of which nothing exists yet.
pub fn text(handover: &Handover) -> Option<String> {
    let with = |relation| handover.resources.iter().filter(move |it| it.relation == relation);
    let parts = match &handover.terraform_blocks {
        Some(blocks) => vec![(!blocks.is_empty()).then(|| blocks.clone()), not_in_state(handover)],
        None => vec![
            list("The stack owns these; a former owner must forget them", with(Relation::Owns)),
            list("The stack rests on these; their owner must keep or forget them", with(Relation::RestsOn)),
            Some(HINT.into()),
        ],
    };
    (!handover.resources.is_empty()).then(|| parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n"))
}

/// For a command whose standard output is a stack file.
pub fn show_aside(handover: &Handover) {
    handover.warnings.iter().for_each(|warning| warn(&format!("warning: {warning}")));
    if let Some(text) = text(handover) {
        warn_styled(&format!("\n{text}"));
    }
}

/// `--output terraform`: standard output is a `.tf` file, so all else goes beside it.
pub fn show_blocks_only(summary: &Summary) {
    text::remarks(&summary.warnings).iter().for_each(|warning| warn(&format!("warning: {warning}")));
    text::remarks(&summary.errors).iter().for_each(|message| error(message));
    if let Some(handover) = summary.handover.as_ref().filter(|_| summary.errors.is_empty()) {
        not_in_state(handover).iter().for_each(|text| warn_styled(text));
        handover.terraform_blocks.iter().for_each(|blocks| say(blocks));
    }
}
