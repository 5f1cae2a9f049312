//! Sorts a pass's descriptions of node groups by their owner, for a daemon that reads only some of them again.

use super::Answer;
use crate::core::{Inventory, Part, Query, TargetCluster, marks};
use crate::live::NodeGroup;

/// Whether nothing suggests that the group is the stack's.
fn is_anothers(target: &TargetCluster, group: &NodeGroup) -> bool {
    match group.settings.tags.get(marks::STACK) {
        Some(stack) => target.stack_names().all(|own| own != stack),
        None => !group.settings.tags.contains_key(marks::CLUSTER),
    }
}

fn descriptions(answers: &Inventory, is_wanted: impl Fn(&NodeGroup) -> bool) -> Inventory {
    let is_it = |answer: &crate::Answer| matches!(Answer::of(answer), Some(Answer::Named(Some(it))) if is_wanted(it));
    let found = answers.iter().filter(|(_, answer)| answer.as_deref().is_ok_and(is_it));
    found.map(|(query, answer)| (query.clone(), answer.clone())).collect()
}

/// Those among `answers` of others' groups that are neither coming nor going.
pub fn answers_about_others(target: &TargetCluster, answers: &Inventory) -> Inventory {
    descriptions(answers, |group| is_anothers(target, group) && !matches!(&*group.status, "CREATING" | "DELETING"))
}

/// The reads among `answers` that describe the stack's own groups.
pub fn reads_of_own_groups(target: &TargetCluster, answers: &Inventory) -> Vec<Query> {
    descriptions(answers, |group| !is_anothers(target, group)).into_keys().collect()
}
