//! From a Terraform state and a stack's holdings to the blocks that make Terraform forget them.
//!
//! A state holds secrets. Of all that is in it, only the addresses of resources are ever printed.

mod address;
mod blocks;
mod identify;
mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use fitout_plan::{TargetCluster, ThingType};

use self::blocks::Fate;
pub use self::state::State;
use crate::handover::Thing;

/// Notes with each thing which instances stand for it, and returns the blocks for all of those.
pub fn release(state: &State, target: &TargetCluster, things: &mut [Thing], warnings: &mut Vec<String>) -> String {
    let mut by_key: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (at, thing) in things.iter().enumerate() {
        by_key.entry(identify::key(thing.type_, &thing.id)).or_default().push(at);
    }
    let mut found = Vec::new();
    for instance in &state.instances {
        let matches = instance.identity.keys_in(target).filter_map(|key| by_key.get(key)).flatten();
        let matches: Vec<_> = matches.copied().collect();
        matches.iter().for_each(|at| things[*at].terraform_addresses.push(instance.address.to_string()));
        found.push(matches.into_iter().min_by_key(|at| things[*at].relation));
    }
    things.iter_mut().for_each(|thing| thing.terraform_addresses.dedup());

    // A state does not say which cluster an object is in.
    let in_cluster = things.iter().filter(|it| matches!(it.type_, ThingType::Object | ThingType::HelmRelease));
    warnings.extend(in_cluster.filter(|it| it.terraform_addresses.len() > 1).map(|it| {
        let addresses = it.terraform_addresses.join(" and ");
        format!("{addresses} each stand for {}. If one is in another cluster, leave it in Terraform", it.id)
    }));
    if found.iter().all(Option::is_none) {
        warnings.push("the Terraform state has nothing of this stack. Check the folder and the workspace".into());
    }
    let fates = state
        .instances
        .iter()
        .zip(found)
        .map(|(it, at)| Fate { address: &it.address, leaves_for: at.map(|at| &things[at]) });
    blocks::write(&fates.collect::<Vec<_>>())
}
