//! The answers that describe other people's node groups, which a daemon need not ask for in every pass.

use super::Answer;
use crate::core::{Inventory, Part, TargetCluster, marks};
use crate::live::NodeGroup;

/// Those among `answers` of groups that are neither coming nor going, and that nothing suggests are the stack's.
pub fn answers_about_others(target: &TargetCluster, answers: &Inventory) -> Inventory {
    let is_anothers = |group: &NodeGroup| match group.settings.tags.get(marks::STACK) {
        Some(stack) => target.stack_names().all(|own| own != stack),
        None => !group.settings.tags.contains_key(marks::CLUSTER),
    };
    let is_lasting = |answer: &crate::Answer| match Answer::of(answer) {
        Some(Answer::Named(Some(group))) => is_anothers(group) && !matches!(&*group.status, "CREATING" | "DELETING"),
        _ => false,
    };
    let lasting = answers.iter().filter(|(_, answer)| answer.as_deref().is_ok_and(is_lasting));
    lasting.map(|(query, answer)| (query.clone(), answer.clone())).collect()
}
