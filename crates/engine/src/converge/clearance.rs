//! What a step of an upgrade, or a change that goes last, waits for beyond its own inputs.

use std::time::Duration;

use fitout_plan::{Action, Address, Change, Cost, Edge, Entry, UpgradeStep};
use tokio::time::Instant;

use super::{BRIEFLY, Converger, Flow};
use crate::execute::Patience;
use crate::foresee::obstacles_now;
use crate::outcome::Status;
use crate::wellbeing::{self, Ailment, Gravity};

impl<'a> Converger<'a> {
    /// The entries whose turns end before this change is made. None of them waits for this one.
    fn predecessors(&self, change: &Change) -> Vec<&'a Entry> {
        let (plan, own) = (self.run.plan, &self.entry.address);
        let position = |address: &Address| plan.entries.iter().position(|entry| entry.address == *address);
        let is_later = |other: &Entry| position(&other.address) >= position(own);
        // Other groups may be waiting for the drain that follows this roll.
        let drains_too = self.entry.changes().iter().any(|it| it.action == Action::Replace);
        let comes_first = |other: &Entry| {
            let is_rolled = other.resource.provides_nodes() && other.takes_part_in_upgrade();
            match (change.goes_last, self.entry.resource.provides_nodes()) {
                (true, _) => !(other.resource.may_go_last() && is_later(other)),
                (false, true) => is_rolled && !is_later(other) && !drains_too,
                // Nodes go before add-ons and controllers, but not before what Karpenter needs to launch its own.
                (false, false) => is_rolled && change.cost != Cost::ROLL,
            }
        };
        let dependents = plan.dependents(own);
        plan.entries.iter().filter(|other| comes_first(other) && !dependents.contains(&other.address)).collect()
    }

    /// Waits until the change may begin, and reads again all that it rests on.
    pub(super) async fn clear(&mut self, change: &Change) -> Flow {
        let (run, entry) = (self.run, self.entry);
        // Those may get stuck, and this one must keep neither the lock nor the turn from them.
        (self.holding, self.turn) = (None, None);
        for other in self.predecessors(change) {
            self.until_usable(&Edge::exists(other.address.clone()), change).await?;
        }
        self.idle_since = run.store.tick();
        // An object's health may rest on the other objects of its chart.
        if change.upgrade.is_some() && entry.address.object().is_none() && entry.resource.part_of().is_none() {
            self.until_stack_is_healthy().await?;
            run.renew_deadline();
        }
        if run.plan.itinerary.is_none()
            && matches!(change.upgrade, Some(UpgradeStep::Prepare | UpgradeStep::ControlPlane))
        {
            return Err(Status::Pending("the upgrade is checked first".into()));
        }
        if change.upgrade == Some(UpgradeStep::ControlPlane) && run.plan.needs_new_checks(run.store.now()) {
            self.check_upgrade_again().await?;
        }
        (self.is_cleared, self.stalled_since, self.idle_since) = (true, Instant::now(), run.store.tick());
        run.store.refresh(&self.asked, self.idle_since).await;
        Ok(())
    }

    async fn check_upgrade_again(&mut self) -> Flow {
        let run = self.run;
        run.working(&self.entry.address, "checking the upgrade once more");
        loop {
            let checked = Box::pin(obstacles_now(run.store, &run.plan.inputs));
            match run.options.stop.run_until_cancelled(checked).await {
                None => return run.check_stop(),
                Some(Ok(obstacles)) if obstacles.is_empty() => return Ok(()),
                Some(Ok(obstacles)) => return Err(Status::Failed(obstacles.join("; "))),
                Some(Err(fault)) => self.back_off(fault, None, Duration::ZERO).await?,
            }
        }
    }

    /// Judges by fresh reads, as earlier steps have moved pods. What is yet to have its turn does not count.
    async fn until_stack_is_healthy(&mut self) -> Flow {
        let (run, own, began) = (self.run, &self.entry.address, Instant::now());
        let is_unfinished = |entry: &&Entry| !entry.changes().is_empty() && !run.is_usable(&entry.address);
        loop {
            let unfinished: Vec<_> = run.plan.entries.iter().filter(is_unfinished).collect();
            let steps = unfinished.iter().filter(|it| it.takes_part_in_upgrade() && !it.resource.may_go_last());
            if let Some(failed) =
                steps.filter(|it| it.obstacles().next().is_none()).find(|it| run.has_failed(&it.address))
            {
                return Err(Status::Blocked(format!("{} failed", failed.address)));
            }
            let counts = |address: &Address| address != own && unfinished.iter().all(|it| it.address != *address);
            let look = || wellbeing::worst_for_upgrade(run.store, &run.plan.inputs, counts);
            run.store.refresh(&look().await.1, self.idle_since).await;
            let Some(ailment @ Ailment { gravity, .. }) = look().await.0 else { return Ok(()) };
            let reason = format!("the upgrade waits, as {ailment}");
            match (gravity, run.options.patience) {
                (Gravity::Failed, _) => {
                    return Err(Status::Failed(format!("{reason}. Mend it, or list it in cluster.upgradeAnyway")));
                }
                (_, Patience::None) => return Err(Status::Pending(reason)),
                _ if began.elapsed() > BRIEFLY => self.stand_aside().await,
                _ => {}
            }
            // A whole stack is read each time, so never at the quickest pace.
            run.sleep(own, &reason, crate::pace::next_poll(began.elapsed()) * 4).await?;
            self.idle_since = run.store.tick();
        }
    }
}
