//! Plans the later legs of an upgrade before its first is made. It writes nothing.

use fitout_plan::{Change, Fault, Leg, PassInputs, Plan, UpgradeFindings, UpgradeStep};

use crate::observe::{self, Scope};
use crate::store::Store;
use crate::wellbeing;

/// Gives the plan its itinerary, if the control plane is to move and nothing holds that.
pub async fn foresee_upgrade(store: &Store, plan: &mut Plan) {
    let Some((entry, change)) = plan.control_plane_step() else { return };
    if plan.hold(entry, change, &plan.inputs.record, store.now()).is_some() {
        return;
    }
    add_itinerary(store, plan).await;
}

async fn add_itinerary(store: &Store, plan: &mut Plan) {
    let (mut later, began) = (Vec::new(), store.now());
    let checked = Box::pin(check(store, plan, &mut later)).await;
    plan.add_itinerary(&later, checked, began);
}

/// What stands in the upgrade's way as everything now is. The plan may be hours old, and its own changes may have
/// brought a workload that cannot be drained.
pub(crate) async fn obstacles_now(store: &Store, inputs: &PassInputs) -> Result<Vec<String>, Fault> {
    let (store, leg) = (store.fresh(), Leg { is_later: true, foreseen: None });
    let inputs = observe::establish_leg(&store, &inputs.written, &inputs.digest, &inputs.intent, &leg).await?;
    let mut plan = observe::plan(&store, inputs, &Scope::Whole).await;
    if plan.control_plane_step().is_some() {
        add_itinerary(&store, &mut plan).await;
    }
    let obstacles = plan.control_plane_step().map(|(_, change)| change.obstacles.clone());
    plan.passing_fault().cloned().map_or(Ok(obstacles.unwrap_or_default()), Err)
}

async fn check(store: &Store, plan: &Plan, later: &mut Vec<Plan>) -> Result<UpgradeFindings, Fault> {
    if let Some(lack) = store.ask(|view| plan.lack_of_goal(view, store.now())).await? {
        return Ok(UpgradeFindings { obstacles: vec![lack], ..UpgradeFindings::default() });
    }
    let inputs = &plan.inputs;
    let Some(course) = &inputs.target.course else { return Ok(UpgradeFindings::default()) };
    for version in course.versions_ahead() {
        let leg = Leg { foreseen: Some(version), ..course.leg.clone() };
        let foreseen = observe::establish_leg(store, &inputs.written, &inputs.digest, &inputs.intent, &leg).await?;
        later.push(observe::plan(store, foreseen, &Scope::Whole).await);
    }
    let last = later.last().unwrap_or(plan);
    let mut found = store.ask(|view| plan.check_upgrade(last, view, store.now())).await?;
    let is_left_as_it_is = |address: &_| !plan.changes().any(|(entry, _)| entry.address == *address);
    let ailment = wellbeing::worst_for_upgrade(store, inputs, is_left_as_it_is).await.0;
    found.warnings.extend(ailment.map(|it| {
        format!("each step waits for the stack to be healthy, and {it}. Mend it, or list it in cluster.upgradeAnyway")
    }));
    Ok(found)
}

/// Whether a writer that comes back every few seconds should foresee the upgrade now. That reads the pods of every
/// group, so it is left until nothing else would keep the next step waiting.
pub async fn is_upgrade_next(store: &Store, plan: &Plan) -> bool {
    let is_due = plan.control_plane_step().is_some_and(|(_, change)| change.waits_aside().is_none());
    let is_for_next_version = |change: &Change| {
        matches!(change.upgrade, Some(UpgradeStep::Prepare | UpgradeStep::ControlPlane)) && !change.under_way
    };
    let permitted: Vec<_> = plan.permitted(store.now()).map(|(_, change)| change).collect();
    let has_plans = |address: &_| plan.changes().any(|(entry, _)| entry.address == *address);
    is_due
        && !permitted.is_empty()
        && permitted.into_iter().all(is_for_next_version)
        && wellbeing::worst_for_upgrade(store, &plan.inputs, |address| !has_plans(address)).await.0.is_none()
}
