//! Takes one resource from what it is to what it should be: assess, take one step, read again.

use std::collections::BTreeSet;
use std::time::Duration;

use fitout_plan::{
    Action, Assessment, Change, Entry, Fault, FaultKind, Impact, KubeOp, Moment, Op, Query, Step, View, Wait,
};
use futures::future::join_all;
use jiff::Timestamp;
use tokio::sync::MutexGuard;
use tokio::time::Instant;

use crate::execute::{Execution, Patience};
use crate::outcome::{Outcome, Status};
use crate::pace::{next_poll, next_retry};

/// How long IAM's lag, a server's errors or a write that does not show yet may last.
const LAG: Duration = Duration::from_secs(120);
/// How long something may stay in use, as a security group does while its interfaces go.
const BUSY: Duration = Duration::from_secs(600);
/// How often a pass that does not wait retries at once.
const QUICK_RETRIES: u32 = 3;
/// Kubernetes shows a write at once, so the same write being wanted again means that another writer undid it.
const KUBE_REPEATS: usize = 3;

/// Ends the resource's turn in this pass.
type Flow<T = ()> = Result<T, Status>;

pub struct Converger<'a> {
    run: &'a Execution<'a>,
    entry: &'a Entry,
    outcome: &'a mut Outcome,
    asked: BTreeSet<Query>,
    began: Option<Instant>,
    /// Since the last successful write.
    stalled_since: Instant,
    /// In a row, and since when.
    failures: u32,
    failing_since: Instant,
    deferred: Vec<(Op, String)>,
    turn: Option<MutexGuard<'a, ()>>,
}

impl<'a> Converger<'a> {
    pub fn new(run: &'a Execution<'a>, entry: &'a Entry, outcome: &'a mut Outcome) -> Self {
        let asked = entry.asked.clone();
        Self {
            run,
            entry,
            outcome,
            asked,
            began: None,
            stalled_since: Instant::now(),
            failures: 0,
            failing_since: Instant::now(),
            deferred: Vec::new(),
            turn: None,
        }
    }

    /// Since its inputs were ready.
    pub fn elapsed(&self) -> Duration {
        self.began.map_or(Duration::ZERO, |began| began.elapsed())
    }

    pub async fn converge(&mut self) -> Status {
        loop {
            let (change, found) = match self.next_change().await {
                Ok(next) => next,
                Err(status) => return status,
            };
            let Some(change) = change else { return self.rest(&found) };
            let stepped = if self.began.is_some() { self.step(&change).await } else { self.prepare(&change).await };
            if let Err(status) = stepped {
                if matches!(status, Status::Failed(_)) && !self.run.options.stop.is_cancelled() {
                    self.undo(&change).await;
                }
                return status;
            }
        }
    }

    fn rest(&mut self, found: &Assessment) -> Status {
        if !found.refusals.is_empty() {
            self.outcome.usable = !found.conflict && !self.entry.orphan;
            return Status::Failed(found.refusals.join("; "));
        }
        match (self.deferred.first(), &found.retained) {
            (Some((_, reason)), _) => Status::Deferred(reason.clone()),
            (None, Some(reason)) if self.entry.changes().iter().any(|change| change.action == Action::Delete) => {
                Status::Deferred(format!("it stays for now: {reason}"))
            }
            _ => Status::Settled,
        }
    }

    /// The first change that this run may make.
    async fn next_change(&mut self) -> Flow<(Option<Change>, Assessment)> {
        let (run, entry) = (self.run, self.entry);
        let (found, record) = loop {
            let done = &self.outcome.done;
            // Until its inputs are ready, what goes before it still counts as gone.
            let executing = self.began.is_some();
            let moment = || Moment { now: Timestamp::now(), done, executing };
            let basis = &run.plan.basis;
            let assess =
                |view: &View| Ok((basis.assess(&*entry.resource, view, moment())?, basis.current_record(view)?));
            let (result, asked) = run.store.trace(assess).await;
            self.asked = asked;
            match result {
                Ok(found) => break found,
                Err(fault) => {
                    self.back_off(fault).await?;
                    run.store.refresh(&self.asked, run.store.tick()).await;
                }
            }
        };
        self.outcome.held.clear();
        let mut next = None;
        for change in &found.changes {
            let all_deferred =
                matches!(&change.step, Step::Run(ops) if !ops.is_empty() && ops.iter().all(|op| self.is_deferred(op)));
            match run.plan.hold(entry, change, &record, Timestamp::now()) {
                Some(reason) => self.outcome.held.push((change.clone(), reason)),
                None if next.is_none() && !all_deferred => next = Some(change.clone()),
                None => {}
            }
        }
        Ok((next, found))
    }

    /// Waits for the inputs, then reads again what the plan rested on, which predates the lock.
    async fn prepare(&mut self, change: &Change) -> Flow {
        for edge in self.entry.resource.needs() {
            if let Err(status) = self.run.until_usable(&edge, &self.entry.address).await {
                if let Status::Deferred(reason) = status {
                    self.outcome.held.push((change.clone(), reason));
                    return Err(Status::Settled);
                }
                return Err(status);
            }
        }
        self.run.working(&self.entry.address, change.action.name());
        self.stalled_since = Instant::now();
        self.began = Some(self.stalled_since);
        // A delete may come long after the lock, so it looks once more at what could still need the thing.
        let since = if self.entry.orphan { self.run.store.tick() } else { self.run.locked_at };
        self.run.store.refresh(&self.asked, since).await;
        Ok(())
    }

    async fn step(&mut self, change: &Change) -> Flow {
        let accepted = self.entry.changes().iter().map(|planned| planned.cost.impact()).max().unwrap_or(Impact::Safe);
        if !self.run.plan.basis.intent.unattended && change.cost.impact() > accepted {
            let (impact, accepted) = (change.cost.impact().name(), accepted.name());
            return Err(Status::Failed(format!(
                "it now needs a {impact} change, and the plan showed {accepted} at most. Plan again"
            )));
        }
        if !change.moves_pods {
            self.turn = None;
        } else if self.turn.is_none() {
            self.turn = Some(self.run.turn.lock().await);
            if !change.under_way && Instant::now() >= self.run.options.deadline {
                return Err(Status::Failed("timed out before its pods could be moved".into()));
            }
            // Another group may have begun while this one was assessed.
            self.run.store.refresh(&self.asked, self.run.store.tick()).await;
            return Ok(());
        }
        match &change.step {
            Step::Run(ops) => self.write(change, ops).await,
            Step::Wait(wait) => self.wait(wait).await,
            Step::Fail(reason) => Err(Status::Failed(reason.clone())),
        }
    }

    async fn wait(&mut self, wait: &Wait) -> Flow {
        self.failures = 0;
        match self.run.options.patience {
            Patience::Needed | Patience::None if wait.last => Err(Status::Started(wait.reason.clone())),
            Patience::None => Err(Status::Pending(wait.reason.clone())),
            _ => self.run.poll(&self.entry.address, wait, self.stalled_since).await,
        }
    }

    fn is_deferred(&self, op: &Op) -> bool {
        self.deferred.iter().any(|(deferred, _)| deferred == op)
    }

    /// A write that AWS accepted is never made twice, although its effect may take a while to show.
    fn is_spent(&self, op: &Op) -> bool {
        let times = self.outcome.done.iter().filter(|(done, _)| done == op).count();
        self.is_deferred(op) || times >= if matches!(op, Op::Kube(_)) { KUBE_REPEATS } else { 1 }
    }

    async fn write(&mut self, change: &Change, ops: &[Op]) -> Flow {
        let due: Vec<_> = ops.iter().filter(|op| !self.is_spent(op)).cloned().collect();
        if due.is_empty() {
            return self.await_effect(change, ops).await;
        }
        match self.run.last_objection(self.entry, change, &due).await {
            Ok(None) => {}
            Ok(Some(reason)) => {
                self.outcome.held.push((change.clone(), reason));
                return Err(Status::Settled);
            }
            Err(fault) => return self.back_off(fault).await,
        }
        let mut fault = None;
        for batch in due.chunk_by(Op::goes_with) {
            self.run.check_stop()?;
            let replies = join_all(batch.iter().map(|op| self.run.store.write(op))).await;
            for (op, reply) in batch.iter().zip(replies) {
                match reply {
                    Ok(receipt) => {
                        self.outcome.note(change);
                        self.outcome.done.push((op.clone(), receipt));
                        (self.stalled_since, self.failures) = (Instant::now(), 0);
                    }
                    Err(Fault { kind: FaultKind::Deferred, message }) => self.deferred.push((op.clone(), message)),
                    Err(other) => fault = fault.or(Some(other)),
                }
            }
            if fault.is_some() {
                break;
            }
        }
        let backed_off = match fault {
            Some(fault) => self.back_off(fault).await,
            None => Ok(()),
        };
        // Also after a fault, as the write may have gone through and only its reply been lost.
        self.run.store.refresh_after(&due).await;
        backed_off
    }

    async fn await_effect(&mut self, change: &Change, ops: &[Op]) -> Flow {
        let fields: Vec<_> = change.differences.iter().map(|difference| &*difference.field).collect();
        let fields = fields.join(", ");
        match ops.first() {
            None => return Err(Status::Failed(format!("an input of {fields} is still unknown"))),
            Some(Op::Kube(_)) => {
                return Err(Status::Failed(format!("another writer keeps undoing the change to {fields}")));
            }
            Some(Op::Aws(_)) => {}
        }
        self.back_off(Fault::new(
            FaultKind::Transient,
            format!("AWS accepted the change to {fields} and does not show it"),
        ))
        .await?;
        self.run.store.refresh_after(ops).await;
        Ok(())
    }

    /// Sleeps before another try, or gives up.
    async fn back_off(&mut self, fault: Fault) -> Flow {
        if !fault.kind.passes() {
            return Err(Status::Failed(fault.message));
        }
        let busy = fault.kind == FaultKind::Busy;
        let bound = if busy { BUSY } else { LAG };
        if self.failures == 0 {
            self.failing_since = Instant::now();
        }
        self.failures += 1;
        let impatient = self.run.options.patience == Patience::None;
        if impatient && busy {
            return Err(Status::Pending(fault.message));
        }
        if (impatient && self.failures > QUICK_RETRIES) || self.failing_since.elapsed() > bound {
            return Err(Status::Failed(fault.message));
        }
        let delay = if busy { next_poll(self.stalled_since.elapsed()) * 2 } else { next_retry(self.failures - 1) };
        self.run.sleep(&self.entry.address, &fault.message, delay).await
    }

    async fn undo(&mut self, change: &Change) {
        for op in &change.undo {
            if let Err(fault) = self.run.store.write(op).await {
                tracing::warn!(resource = self.entry.address, "could not undo a step: {fault}");
            }
        }
        self.run.store.refresh_after(&change.undo).await;
    }
}

pub fn evicts(ops: &[Op]) -> bool {
    ops.iter().any(|op| matches!(op, Op::Kube(KubeOp::Evict { .. })))
}
