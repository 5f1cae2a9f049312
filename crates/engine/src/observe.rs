//! From a stack to a plan. Every resource reads what it needs at its own pace, with no waves.

use std::collections::BTreeSet;
use std::sync::Arc;

use fitout_plan::{
    Address, Entry, Fault, Gap, Health, Intent, Leg, PassInputs, PassProgress, Plan, Pruning, Resource, Survey, View,
    removals, survey,
};
use fitout_spec::Stack;
use futures::future::{OptionFuture, join, join_all};

use crate::store::Store;

/// How much of the stack a pass covers.
#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    /// Everything, and what has left the file.
    Whole,
    /// These addresses.
    Only(BTreeSet<Address>),
}

impl Scope {
    /// What either covers.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Only(some), Self::Only(others)) => Self::Only(some.into_iter().chain(others).collect()),
            _ => Self::Whole,
        }
    }
}

/// Reads what a pass takes as given: the cluster, the record, and whatever shapes the graph.
pub async fn establish(
    store: &Store,
    stack: &Arc<Stack>,
    digest: &str,
    intent: &Intent,
) -> Result<Arc<PassInputs>, Fault> {
    establish_leg(store, stack, digest, intent, &Leg::default()).await
}

/// The same for one leg of an upgrade.
pub(crate) async fn establish_leg(
    store: &Store,
    stack: &Arc<Stack>,
    digest: &str,
    intent: &Intent,
    leg: &Leg,
) -> Result<Arc<PassInputs>, Fault> {
    store.ask(|view| PassInputs::establish(stack, digest, intent, leg, view, store.now())).await.map(Arc::new)
}

/// [`establish`], then [`plan`]. Charts have to be rendered before the graph is known, which takes reads of its own.
/// Those of the resources in AWS are sent meanwhile, but never before the record is read: another writer could finish
/// in between, and its record would vouch for answers from before its work.
pub async fn establish_and_plan(
    store: &Store,
    stack: &Arc<Stack>,
    digest: &str,
    intent: &Intent,
    scope: &Scope,
) -> Result<Plan, Fault> {
    let read_ahead = async {
        let early = |view: &View| PassInputs::preliminary(stack, digest, intent, view, store.now());
        if *scope == Scope::Whole
            && let Ok(Some(inputs)) = store.ask(early).await
        {
            let in_aws = inputs.graph.resources.iter().filter(|it| it.address().kind().service().is_some());
            // A node group has the longest chain of reads.
            let (groups, others): (Vec<_>, Vec<_>) = in_aws.partition(|it| it.provides_nodes());
            let entries: Vec<_> =
                groups.into_iter().chain(others).map(|it| entry(store, &inputs, it.clone(), false)).collect();
            let survey = store.ask(|view| survey(&inputs, &inputs.context(view, PassProgress::planning(store.now()))));
            let _ = join(join_all(entries), survey).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        plan = async { Ok(plan(store, establish(store, stack, digest, intent).await?, scope).await) } => plan,
        never = read_ahead => never,
    }
}

pub(crate) async fn entry(store: &Store, inputs: &PassInputs, resource: Arc<dyn Resource>, orphan: bool) -> Entry {
    let (result, asked) =
        store.trace(|view| inputs.assess(&*resource, view, PassProgress::planning(store.now()))).await;
    Entry { address: resource.address(), resource, orphan, result, asked }
}

/// Assesses each resource in the scope and, for the whole stack, each that has left the file. It writes nothing.
pub async fn plan(store: &Store, inputs: Arc<PassInputs>, scope: &Scope) -> Plan {
    let covered = |resource: &&Arc<dyn Resource>| match scope {
        Scope::Whole => true,
        Scope::Only(addresses) => addresses.contains(&resource.address()),
    };
    let wanted: Vec<_> =
        inputs.graph.resources.iter().filter(covered).map(|it| entry(store, &inputs, it.clone(), false)).collect();
    // Without a record, only the marks in AWS tell that the cluster was recreated, so any writer looks.
    let surveys = *scope == Scope::Whole || inputs.record.state.is_none();
    let survey =
        surveys.then(|| store.ask(|view| survey(&inputs, &inputs.context(view, PassProgress::planning(store.now())))));
    let (mut entries, survey) = join(join_all(wanted), OptionFuture::from(survey)).await;

    // A survey that failed cannot rule it out.
    let shows_earlier_cluster = |survey: &Survey| survey.owned.iter().any(|it| it.from_earlier_cluster);
    let cluster_may_be_new = survey.as_ref().is_some_and(|survey| survey.as_ref().map_or(true, shows_earlier_cluster));
    let pruning = match survey {
        Some(Err(fault)) => Pruning::Incomplete(Gap::Survey(fault)),
        Some(Ok(survey)) if *scope == Scope::Whole => add_orphans(store, &inputs, survey, &mut entries).await,
        _ => Pruning::OutOfScope,
    };
    Plan::new(inputs, entries, pruning, cluster_may_be_new)
}

/// Adds an entry for each thing that has left the file, provided that all the others have said what they claim.
async fn add_orphans(store: &Store, inputs: &PassInputs, survey: Survey, entries: &mut Vec<Entry>) -> Pruning {
    if let Some(unsettled) = entries.iter().find(|entry| entry.result.is_err() || entry.is_conflict()) {
        return Pruning::Incomplete(Gap::Claims(unsettled.address.clone()));
    }
    let (removals, census) = removals(inputs, entries, survey);
    let orphans: Vec<_> = removals.into_iter().map(|it| entry(store, inputs, it, true)).collect();
    entries.extend(join_all(orphans).await);
    Pruning::Complete(census)
}

/// The health of each resource in the file, in the graph's order.
pub async fn health(store: &Store, inputs: &PassInputs) -> Vec<Result<Health, Fault>> {
    let each: Vec<_> = inputs
        .graph
        .resources
        .iter()
        .map(|it| store.ask(move |view| inputs.health(&**it, view, PassProgress::planning(store.now()))))
        .collect();
    join_all(each).await
}
