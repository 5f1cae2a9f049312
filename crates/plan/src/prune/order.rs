//! Which of the stack's things have left the file, and the order in which they go.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{EBS_DRIVER, EFS_DRIVER, Keeping, Owned, Rank, Removal, Thing, driver_of, roles_in};
use crate::basis::Basis;
use crate::kinds::role::name_in;
use crate::plan::Entry;
use crate::record::Claim;
use crate::resource::{Edge, Resource};

/// What the file names by id or ARN is never deleted, even if the stack once made it.
fn is_borrowed(basis: &Basis, thing: &Thing) -> bool {
    match thing {
        Thing::Role(name) => roles_in(&basis.stack)
            .filter_map(|role| role.arn.as_deref())
            .any(|arn| arn.starts_with(&basis.site.iam_arn("role/")) && name_in(arn).eq_ignore_ascii_case(name)),
        Thing::FileSystem(id) => basis.stack.file_systems.values().any(|it| it.id.as_ref() == Some(id)),
        _ => false,
    }
}

/// The removals of what is owned and no entry claims, in order.
pub fn removals(basis: &Basis, entries: &[Entry], mut owned: Vec<Owned>) -> Vec<Arc<dyn Resource>> {
    let claims: BTreeSet<_> = entries.iter().flat_map(Entry::claims).cloned().collect();
    let stack = &basis.stack;
    let installed = [stack.workloads.ebs_csi().map(|_| EBS_DRIVER), stack.workloads.efs_csi().map(|_| EFS_DRIVER)];
    let drivers = installed.into_iter().chain(stack.addons.keys().map(|name| driver_of(name))).flatten();
    let drivers = drivers.filter(|_| basis.intent.destroy.is_none()).collect();
    let changing = entries.iter().filter(|it| !it.changes().is_empty()).map(|it| it.address.clone()).collect();
    let mut keeping = Keeping { drivers, claims, changing };
    // A renamed file system is claimed under its new name before its tag has changed.
    let renamed = |claim: &Claim| matches!(claim, Claim::FileSystem(_, id) if keeping.file_system(id));
    owned.retain(|it| !keeping.claims.contains(&it.claim) && !renamed(&it.claim) && !is_borrowed(basis, &it.thing));
    owned.sort_by_key(|it| it.rank);
    let going = owned.iter().filter(|it| basis.intent.destroy.is_some() || !basis.is_ignored(&it.address));
    keeping.changing.extend(going.map(|it| it.address.clone()));
    let keeping = Arc::new(keeping);

    let mut taken: BTreeSet<_> = entries.iter().map(|entry| entry.address.clone()).collect();
    let mut before: Vec<_> = entries.iter().map(|entry| Edge::exists(&*entry.resource)).collect();
    let mut removals = Vec::new();
    for peers in owned.chunk_by(|a, b| a.rank == b.rank) {
        let mut after = before.clone();
        // Pods need somewhere to go.
        if peers[0].rank == Rank::NodeGroups {
            after.extend(
                entries.iter().filter(|it| it.address.starts_with("NodeGroup/")).map(|it| Edge::ready(&*it.resource)),
            );
        }
        for it in peers {
            let address = if taken.insert(it.address.clone()) { &it.address } else { &it.unique_address }.clone();
            before.push(Edge { address: address.clone(), ready: false });
            removals.push(Arc::new(Removal {
                address,
                thing: it.thing.clone(),
                nameless: it.nameless,
                after: after.clone(),
                keeping: keeping.clone(),
            }) as _);
        }
    }
    removals
}
