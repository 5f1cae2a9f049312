//! Whether a stack as a whole is healthy, as the daemon, an upgrade's steps and a fleet's later stages ask.

use std::collections::BTreeSet;
use std::fmt;

use fitout_plan::{Address, FaultKind, Health, PassInputs, PassProgress, Query};
use futures::future::join_all;

use crate::store::{Store, Tick};
use crate::summary::{Condition, ResourceStatus};

/// How sure it is that a resource does not work, from the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gravity {
    /// A read has failed, and may work in a moment.
    Unknown,
    /// It is on its way.
    Pending,
    /// It will not get better by itself.
    Failed,
}

/// A resource that is not healthy.
pub struct Ailment {
    pub address: Address,
    pub gravity: Gravity,
    pub reason: String,
}

impl fmt::Display for Ailment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is not healthy: {}", self.address, self.reason)
    }
}

/// For each resource that `count`s: what ails it, and the reads that its health rests on.
async fn examine(
    store: &Store,
    inputs: &PassInputs,
    count: impl Fn(&Address) -> bool,
) -> Vec<(Option<Ailment>, BTreeSet<Query>)> {
    let resources = &inputs.graph.resources;
    // A chart's objects speak for it.
    let wholes: BTreeSet<_> = resources.iter().filter_map(|resource| resource.part_of()).collect();
    let counts = |address: &Address| !inputs.is_ignored(address) && count(address);
    let each = resources.iter().filter(|it| {
        let address = it.address();
        !wholes.contains(&address) && counts(&address) && it.part_of().is_none_or(|whole| !inputs.is_ignored(&whole))
    });
    let each = each.map(async |resource| {
        let (health, asked) =
            store.trace(|view| inputs.health(&**resource, view, PassProgress::planning(store.now()))).await;
        let found = match health {
            Ok(Health::Ready | Health::Idle(_) | Health::Unchecked(_)) => None,
            Ok(Health::Pending(wait)) => (!wait.routine).then_some((Gravity::Pending, wait.reason)),
            Ok(Health::Degraded(reason) | Health::Failed(reason)) => Some((Gravity::Failed, reason)),
            Ok(Health::Missing) => Some((Gravity::Failed, "it does not exist".into())),
            Err(fault) if fault.kind.is_retryable() || fault.kind == FaultKind::Unauthenticated => {
                Some((Gravity::Unknown, fault.message))
            }
            Err(fault) => Some((Gravity::Failed, fault.message)),
        };
        (found.map(|(gravity, reason)| Ailment { address: resource.address(), gravity, reason }), asked)
    });
    join_all(each).await
}

/// Each resource that is not healthy. The store may have been given old answers from AWS, so those are read again for
/// a resource that is not `known` to be unhealthy.
pub async fn unhealthy(store: &Store, inputs: &PassInputs, known: &BTreeSet<Address>) -> Vec<ResourceStatus> {
    let mut found = examine(store, inputs, |_| true).await;
    let is_news = |ailment: &Ailment| !known.contains(&ailment.address);
    let doubted = found.iter().filter(|(ailment, _)| ailment.as_ref().is_some_and(is_news)).flat_map(|it| &it.1);
    let is_old = |query: &&Query| matches!(query, Query::Aws(_)) && !store.is_fresh(query, Tick::default());
    let old: Vec<_> = doubted.filter(is_old).collect();
    if !old.is_empty() {
        store.refresh(old, Tick::default()).await;
        found = examine(store, inputs, |_| true).await;
    }
    let status = |Ailment { address, gravity, reason }| {
        let status = match gravity {
            Gravity::Unknown => Condition::Unknown,
            Gravity::Pending => Condition::Pending,
            Gravity::Failed => Condition::Failed,
        };
        ResourceStatus { address, status, reason: Some(reason) }
    };
    found.into_iter().filter_map(|(ailment, _)| ailment).map(status).collect()
}

/// The gravest ailment among the resources that `count`, and the reads that their health rests on.
pub async fn worst(
    store: &Store,
    inputs: &PassInputs,
    count: impl Fn(&Address) -> bool,
) -> (Option<Ailment>, BTreeSet<Query>) {
    let (ailments, asked): (Vec<_>, Vec<_>) = examine(store, inputs, count).await.into_iter().unzip();
    let reads = asked.into_iter().flatten().filter(|query| !matches!(query, Query::Render(_))).collect();
    (ailments.into_iter().flatten().rev().max_by_key(|ailment| ailment.gravity), reads)
}

/// The same, less what `cluster.upgradeAnyway` names, by its own address or its chart's.
pub async fn worst_for_upgrade(
    store: &Store,
    inputs: &PassInputs,
    count: impl Fn(&Address) -> bool,
) -> (Option<Ailment>, BTreeSet<Query>) {
    let is_listed = |address: &Address| inputs.stack.cluster.overrides(address.as_str());
    let parts = inputs.graph.resources.iter().filter(|it| it.part_of().is_some_and(|whole| is_listed(&whole)));
    let parts: BTreeSet<_> = parts.map(|it| it.address()).collect();
    worst(store, inputs, |address| count(address) && !is_listed(address) && !parts.contains(address)).await
}
