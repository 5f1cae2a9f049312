//! A command's run from its plan to its end: one pass or, in an upgrade, a pass for each leg.

use std::sync::Arc;
use std::time::Duration;

use fitout_plan::{Consent, Fault, Leg, PassInputs, Plan};
use tokio::time::Instant;

use crate::execute::{Options, Patience, Report, await_health};
use crate::foresee::foresee_upgrade;
use crate::lock::WriteError;
use crate::observe::{self, Scope};
use crate::pace::next_retry;
use crate::session::Session;
use crate::stages::Stages;
use crate::store::Store;

/// How long the apiserver may stay away between two legs.
const OUTAGE: Duration = Duration::from_secs(300);
/// How often one leg begins again, after a lost lock or a failed call for it.
const TRIES: u32 = 5;

/// Completes a plan with what lies beyond its pass: a fleet's earlier stages, and an upgrade's later legs.
pub async fn look_beyond(store: &Store, plan: &mut Plan, stages: &Stages) {
    if plan.waits_for_earlier_stages(store.now()) {
        plan.earlier_stages = stages.before(plan.inputs.stack.stage()).await;
    }
    foresee_upgrade(store, plan).await;
}

/// Whether nothing that the run tried has failed, so that another pass would try nothing twice.
fn is_sound(report: &Report) -> bool {
    report.outcomes.iter().all(|outcome| !outcome.status.is_failure() || outcome.usable)
}

/// Whether the pass ended early for a reason that another may not meet.
fn was_cut_off(report: &Report) -> bool {
    report.lost_lock || report.record_fault.as_ref().is_some_and(|fault| fault.kind.is_retryable())
}

impl Session {
    /// Carries out a plan and every leg that follows from it. A person's run then waits for the stack's health. Also
    /// returns the last leg's reads.
    pub async fn see_through(
        &self,
        (mut store, mut plan): (Store, Plan),
        options: &Options<'_>,
        stages: &Stages,
    ) -> Result<(Store, Report), WriteError> {
        let is_upgrade = plan.entries.iter().any(|entry| entry.takes_part_in_upgrade());
        let (inputs, consent) = (plan.inputs.clone(), Arc::new(plan.to_consent()));
        let (span, mut options) = (options.deadline.saturating_duration_since(Instant::now()), options.clone());
        let may_retry = |tries| is_upgrade && tries < TRIES;
        // A run that writes adds to the history, which names the caller.
        let writes = plan.permitted(store.now()).next().is_some();
        let first = Box::pin(self.carry_out(&store, plan, &options));
        let mut report = if writes { self.learn_identity_during(first).await } else { first.await }?;
        // How often the leg that comes next has been begun.
        let mut tries = if report.after.is_outdated() { 0 } else { 1 };
        while report.interruption.is_none()
            && is_sound(&report)
            && (report.after.is_outdated() || (was_cut_off(&report) && may_retry(tries)))
        {
            let next = options.stop.run_until_cancelled(self.plan_next_leg(&inputs, &consent, stages)).await;
            (store, plan) = match next.unwrap_or_else(|| Err(Fault::invalid("fitout was stopped"))) {
                Ok(next) => next,
                Err(fault) => {
                    report = interrupted(report, &fault.message);
                    break;
                }
            };
            (options.deadline, tries) = (Instant::now() + span, tries + 1);
            match self.carry_out(&store, plan, &options).await {
                Ok(next) => {
                    let made_earlier = report.made().map(|(entry, change)| (entry.clone(), change.clone())).collect();
                    report = Report { made_earlier, ..next };
                    tries = if report.after.is_outdated() { 0 } else { tries };
                }
                Err(WriteError::Fault(fault)) if may_retry(tries) && fault.kind.is_retryable() => {}
                Err(error) => report = interrupted(report, &error.to_string()),
            }
        }
        if report.after.is_outdated() && report.interruption.is_none() {
            report = interrupted(report, "a resource has failed");
        }
        if options.patience == Patience::Full && report.interruption.is_none() {
            await_health(&store, &mut report, &options).await;
        }
        self.note_standing(&store, &mut report, &options).await;
        report.ended = store.now();
        Ok((store, report))
    }

    /// From fresh reads. The apiserver may still be settling, so a fault that may pass is sat out.
    async fn plan_next_leg(
        &self,
        first: &PassInputs,
        consent: &Arc<Consent>,
        stages: &Stages,
    ) -> Result<(Store, Plan), Fault> {
        let (began, leg) = (Instant::now(), Leg { is_later: true, foreseen: None });
        let attempt = async || {
            let store = self.store(true, self.relocate(&first.written).await?);
            let inputs = observe::establish_leg(&store, &first.written, &first.digest, &first.intent, &leg).await?;
            let mut plan =
                Plan { consent: Some(consent.clone()), ..observe::plan(&store, inputs, &Scope::Whole).await };
            // This run has made its file the current one, and must not take the stack back from another.
            if plan.inputs.record.current_file().is_some_and(|current| *current != first.digest) {
                return Err(Fault::invalid("another writer has brought another file"));
            }
            // Nor from a destroy, which has the same file.
            if plan.inputs.record.state.as_ref().is_some_and(|state| state.destroyed) {
                return Err(Fault::invalid("another writer has destroyed the stack"));
            }
            look_beyond(&store, &mut plan, stages).await;
            plan.passing_fault().cloned().map_or(Ok((store, plan)), Err)
        };
        let mut failures = 0;
        loop {
            match Box::pin(attempt()).await {
                Err(fault) if fault.kind.is_retryable() && began.elapsed() < OUTAGE => {
                    tokio::time::sleep(next_retry(failures)).await
                }
                planned => return planned,
            }
            failures += 1;
        }
    }
}

fn interrupted(report: Report, reason: &str) -> Report {
    let fault =
        Fault::invalid(format!("the run has stopped between two steps, and the next one goes on from there: {reason}"));
    Report { interruption: Some(fault), ..report }
}
