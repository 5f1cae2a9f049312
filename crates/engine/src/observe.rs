//! From a stack to a plan. Every resource reads what it needs at its own pace, with no waves.

use std::collections::BTreeSet;
use std::sync::Arc;

use fitout_plan::{Basis, Entry, Fault, Health, Intent, Moment, Plan, Pruning, Resource, removals, survey};
use fitout_spec::Stack;
use futures::future::{OptionFuture, join, join_all};

use crate::store::Store;

/// How much of the stack a pass covers.
#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    /// Everything, and what has left the file.
    Whole,
    /// These addresses.
    Only(BTreeSet<String>),
}

pub async fn establish(store: &Store, stack: &Arc<Stack>, digest: &str, intent: &Intent) -> Result<Arc<Basis>, Fault> {
    store.ask(|view| Basis::establish(stack, digest, intent, view, store.now())).await.map(Arc::new)
}

pub(crate) async fn entry(store: &Store, basis: &Basis, resource: Arc<dyn Resource>, orphan: bool) -> Entry {
    let (result, asked) = store.trace(|view| basis.assess(&*resource, view, Moment::planning(store.now()))).await;
    Entry { address: resource.address(), resource, orphan, result, asked }
}

pub async fn plan(store: &Store, basis: Arc<Basis>, scope: &Scope) -> Plan {
    let covered = |resource: &&Arc<dyn Resource>| match scope {
        Scope::Whole => true,
        Scope::Only(addresses) => addresses.contains(&resource.address()),
    };
    let wanted: Vec<_> =
        basis.graph.resources.iter().filter(covered).map(|it| entry(store, &basis, it.clone(), false)).collect();
    // Without a record, only the marks in AWS tell that the cluster was recreated, so any writer looks.
    let surveys = *scope == Scope::Whole || basis.record.state.is_none();
    let owned = surveys.then(|| store.ask(|view| survey(&basis.context(view, Moment::planning(store.now())))));
    let (mut entries, owned) = join(join_all(wanted), OptionFuture::from(owned)).await;

    // A survey that failed cannot rule it out.
    let cluster_recreated =
        matches!(owned, Some(Err(_))) || owned.iter().flatten().flatten().any(|it| it.from_earlier_cluster);
    let unsettled = entries.iter().find(|entry| entry.result.is_err() || entry.is_conflict());
    let pruning = match (owned, unsettled) {
        (Some(Err(fault)), _) => Pruning::Incomplete(fault.message),
        (Some(Ok(_)), Some(entry)) if *scope == Scope::Whole => {
            Pruning::Incomplete(format!("{} has an error", entry.address))
        }
        (Some(Ok(owned)), None) if *scope == Scope::Whole => {
            let count = owned.len();
            let orphans: Vec<_> =
                removals(&basis, &entries, owned).into_iter().map(|it| entry(store, &basis, it, true)).collect();
            entries.extend(join_all(orphans).await);
            Pruning::Complete(count)
        }
        _ => Pruning::OutOfScope,
    };
    Plan { basis, entries, pruning, cluster_recreated }
}

/// The health of each resource in the file, in the graph's order.
pub async fn health(store: &Store, basis: &Basis) -> Vec<Result<Health, Fault>> {
    let each: Vec<_> = basis
        .graph
        .resources
        .iter()
        .map(|it| store.ask(move |view| basis.health(&**it, view, Moment::planning(store.now()))))
        .collect();
    join_all(each).await
}
