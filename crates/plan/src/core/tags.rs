//! Tags, which every kind in AWS keeps in the same way.

use std::collections::{BTreeMap, BTreeSet};

use super::{Action, Assessment, Cost, Op, Shown, marks};

/// AWS tags, by key.
pub type Tags = BTreeMap<String, String>;

/// A change of some tags, which leaves the rest.
#[derive(Clone, Debug, PartialEq)]
pub enum TagEdit {
    /// Adds or overwrites these.
    Set(Tags),
    /// Removes those with these keys.
    Remove(BTreeSet<String>),
}

/// Restores the wanted tags, and removes those that fitout set and the file no longer has.
/// `retag` makes the write of the resource's kind.
pub(crate) fn assess_tags<W: Into<Op>>(retag: impl Fn(TagEdit) -> W, have: &Tags, want: &Tags, out: &mut Assessment) {
    let field = |key: &str| format!("tags.{key}");
    let mut keys = BTreeSet::new();
    for (key, value) in have {
        let left = !want.contains_key(key) && marks::lists(have, marks::TAG_KEYS, key);
        if left && out.differ(Cost::Safe, &field(key), Shown::of(value), Shown::Absent).is_some() {
            keys.insert(key.clone());
        }
    }
    let mut tags = Tags::new();
    for (key, value) in want.iter().filter(|(key, value)| have.get(*key) != Some(value)) {
        // The lists of keys are bookkeeping that would only clutter the plan.
        let bookkeeping = [marks::TAG_KEYS, marks::LABEL_KEYS].contains(&key.as_str());
        if bookkeeping || out.differ(Cost::Safe, &field(key), Shown::of(have.get(key)), Shown::of(value)).is_some() {
            tags.insert(key.clone(), value.clone());
        }
    }
    // Removal goes first: the list of keys must outlive the tags that it names.
    if !keys.is_empty() {
        out.change(Action::Update, Cost::Safe).run(retag(TagEdit::Remove(keys)));
    }
    if !tags.is_empty() {
        let change = out.change(Action::Update, Cost::Safe);
        if change.differences.is_empty() {
            for (key, value) in &tags {
                change.show(field(key), Shown::of(have.get(key)), Shown::of(value));
            }
        }
        change.run(retag(TagEdit::Set(tags)));
    }
}

/// The stack's tags, overridden by an entry's own.
pub(crate) fn merged(stack: &Tags, own: &Tags) -> Tags {
    stack.iter().chain(own).map(|(key, value)| (key.clone(), value.clone())).collect()
}
