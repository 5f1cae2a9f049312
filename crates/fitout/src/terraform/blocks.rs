//! Writes the HCL that makes Terraform forget some instances and no others.
//!
//! A `removed` block takes no instance key, and Terraform refuses it while the block that it names is still written
//! anywhere, even with a count of 0. What cannot meet that is first moved to an address that nothing declares.

use std::collections::{BTreeMap, BTreeSet};

use fitout_plan::Relation;
use fitout_spec::Escaped;

use super::address::Address;
use crate::handover::Thing;

const HEADER: &str = "\
# These make Terraform 1.7 or later forget what a fitout stack owns or rests on, and destroy none of it.
# What the stack only rests on may stay in Terraform instead: then keep its configuration, and drop its blocks here.
# Apply only a plan that has 0 to add, 0 to change and 0 to destroy.";

/// An instance of the state, and whether Terraform is to forget it.
pub struct Fate<'a> {
    /// The instance.
    pub address: &'a Address,
    /// The stack's thing that it stands for; `None` if it stays.
    pub leaves_for: Option<&'a Thing>,
}

/// Empty if everything stays.
pub fn write(fates: &[Fate]) -> String {
    let staying = fates.iter().filter(|fate| fate.leaves_for.is_none());
    let kept_modules: BTreeSet<_> = staying.filter_map(|fate| fate.address.outer_module()).collect();
    // Only a call in the root is sure to be the user's to delete, so no deeper module goes as a whole.
    let mut units: BTreeMap<String, Vec<&Fate>> = BTreeMap::new();
    for fate in fates {
        let module = fate.address.outer_module().filter(|module| !kept_modules.contains(module));
        units.entry(module.unwrap_or_else(|| fate.address.block())).or_default().push(fate);
    }
    let mut names = BTreeSet::new();
    let mut parts = Vec::new();
    for (unit, members) in &units {
        let (leaving, staying): (Vec<&Fate>, Vec<&Fate>) = members.iter().partition(|it| it.leaves_for.is_some());
        let Some(first) = leaving.first().map(|fate| fate.address) else { continue };
        let in_kept_module = first.outer_module().is_some_and(|module| kept_modules.contains(&module));
        // A module from a registry cannot be edited. Its inputs can only empty a `count` or a `for_each`.
        let may_be_switched_off = in_kept_module && first.steps().iter().any(|step| step.key.is_some());
        let how = if staying.is_empty() && !may_be_switched_off {
            format!("# Delete the block {unit}.\n{}", removed(unit))
        } else if leaving.iter().any(|gone| staying.iter().any(|kept| gone.address.is_counted_before(kept.address))) {
            by_hand(&leaving)
        } else {
            moved_away(&leaving, &unused_address(first, fates, &mut names))
        };
        parts.push(format!("{}{how}", reasons(&leaving)));
    }
    if parts.is_empty() { String::new() } else { format!("{HEADER}\n\n{}", parts.join("\n\n")) }
}

fn reasons(leaving: &[&Fate]) -> String {
    let line = |thing: &Thing| {
        let relation = if thing.relation == Relation::Owns { "owns" } else { "rests on" };
        format!("# The stack {relation} {} {}\n", thing.type_, Escaped(&thing.id))
    };
    leaving.iter().filter_map(|fate| fate.leaves_for).map(line).collect::<BTreeSet<_>>().into_iter().collect()
}

fn removed(from: &str) -> String {
    format!("removed {{\n  from = {from}\n  lifecycle {{\n    destroy = false\n  }}\n}}")
}

fn moved_away(leaving: &[&Fate], to: &str) -> String {
    let moves = leaving.iter().enumerate();
    let moves = moves.map(|(at, fate)| format!("moved {{\n  from = {}\n  to   = {to}[{at}]\n}}\n", fate.address));
    format!(
        "# Stop declaring these instances: change the count or for_each, or the module's inputs.\n{}{}",
        moves.collect::<String>(),
        removed(to)
    )
}

/// Terraform refuses to move an instance away from an index that another is to take.
fn by_hand(leaving: &[&Fate]) -> String {
    let command =
        |fate: &&Fate| format!("\n#   terraform state rm '{}'", fate.address.to_string().replace('\'', r"'\''"));
    format!(
        "# BY HAND: no block can take an instance out of the middle of a count. Lower the count, run this, and\n\
         # give the instances that stay their new indexes with `terraform state mv`. Renumber the references to them\n\
         # too, as Terraform does not warn of one that has come to mean another instance.{}",
        leaving.iter().map(command).collect::<String>()
    )
}

/// A resource of the same type in the root module, which neither the state nor an earlier block has.
fn unused_address(like: &Address, fates: &[Fate], taken: &mut BTreeSet<String>) -> String {
    let names: Vec<_> = like.steps().iter().map(|step| &*step.name).collect();
    let mut address = format!("{}.fitout_{}", like.resource_type(), names.join("_"));
    while fates.iter().any(|fate| fate.address.block() == address) || !taken.insert(address.clone()) {
        address.push('_');
    }
    address
}
