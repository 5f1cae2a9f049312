//! Bounds on what the log, the history and notifications keep of text that others control.

use std::collections::BTreeSet;

use fitout_plan::Action;

const LONGEST: usize = 400;
const FIELDS_KEPT: usize = 8;

pub fn cut(text: &str) -> String {
    text.char_indices().nth(LONGEST).map_or_else(|| text.into(), |(end, _)| format!("{}...", &text[..end]))
}

/// The first few, once each, then `...` if there are more. A creation or deletion concerns them all, and has none.
pub fn field_names<'a>(action: Action, fields: impl Iterator<Item = &'a String>) -> Vec<String> {
    if matches!(action, Action::Create | Action::Delete) {
        return Vec::new();
    }
    let name = |(index, field): (usize, &String)| if index < FIELDS_KEPT { cut(field) } else { "...".into() };
    // A list has a difference for each of its items.
    let mut seen = BTreeSet::new();
    fields.filter(|field| seen.insert(*field)).take(FIELDS_KEPT + 1).enumerate().map(name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_with_many_differences_is_named_once() {
        let fields = [vec!["policyArns".to_string(); 20], vec!["trust".into()]].concat();
        assert_eq!(field_names(Action::Update, fields.iter()), ["policyArns", "trust"]);
    }
}
