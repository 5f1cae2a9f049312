//! A resource's writes: what may be sent, what follows a failure, and when to give up.

use std::time::Duration;

use fitout_plan::{Change, Fault, FaultKind, KubeOp, Op};
use futures::future::join_all;
use jiff::Timestamp;
use tokio::time::Instant;

use super::{Converger, Flow};
use crate::execute::Patience;
use crate::outcome::Status;
use crate::pace::{next_poll, next_retry};
use crate::store::Tick;

/// How long IAM's lag, a server's errors or a write that does not show yet may last.
const LAG: Duration = Duration::from_secs(120);
/// How long something may stay in use, as a security group does while its interfaces go.
const BUSY: Duration = Duration::from_secs(600);
/// How often a pass that does not wait retries at once.
const QUICK_RETRIES: u32 = 3;
/// Failures that have lasted this long, in one attempt or several, are sat out without the lock.
const STUCK_AFTER: Duration = Duration::from_secs(5);
/// Kubernetes shows a write at once, so the same write being wanted again means that another writer undid it.
const KUBE_REPEATS: usize = 3;
/// An object's own controller may be quicker a few times, as it reports on a rollout.
const LOST_RACES: u32 = 8;

/// The failures since the last success.
#[derive(Default)]
pub struct Setbacks {
    count: u32,
    since: Option<Instant>,
    lost_races: u32,
}

fn fields(change: &Change) -> String {
    change.differences.iter().map(|difference| &*difference.field).collect::<Vec<_>>().join(", ")
}

fn contested(change: &Change) -> Status {
    Status::Contested(format!("contested: another writer keeps undoing the change to {}", fields(change)))
}

impl Converger<'_> {
    pub(super) fn is_deferred(&self, op: &Op) -> bool {
        self.deferred.iter().any(|(deferred, _)| deferred == op)
    }

    /// A write that AWS accepted is never made twice, although its effect may take a while to show.
    fn is_spent(&self, op: &Op) -> bool {
        let times = self.outcome.done.iter().filter(|(done, _)| op.repeats(done)).count();
        self.is_deferred(op) || times >= if matches!(op, Op::Kube(_)) { KUBE_REPEATS } else { 1 }
    }

    pub(super) async fn write(&mut self, change: &Change, ops: &[Op]) -> Flow {
        let run = self.run;
        if let Some(reason) = run.plan.beyond_consent(self.entry, change) {
            return Err(Status::Failed(reason));
        }
        let mut due: Vec<_> = ops.iter().filter(|op| !self.is_spent(op)).cloned().collect();
        if due.is_empty() {
            return self.await_effect(change, ops).await;
        }
        let cleared = async {
            let objection = run.writer.last_objection(self.entry, change, &due, self.idle_since).await?;
            Ok((objection, run.writer.record(Tick::default()).await?))
        };
        match cleared.await {
            // The record hears of a move before the group does.
            Ok((None, record)) => due = run.plan.move_op(self.entry, change, &record).map_or(due, |op| vec![op.into()]),
            Ok((Some(reason), _)) => {
                self.outcome.held.push((change.clone(), reason));
                return Err(Status::Settled);
            }
            Err(fault) => return self.back_off(fault, change.retry_until, Duration::ZERO).await,
        }
        let began = Instant::now();
        let sent = match self.send(change, &due).await? {
            Some((Op::Kube(KubeOp::Overwrite { .. }), Fault { kind: FaultKind::Conflict, .. })) => {
                self.setbacks.lost_races += 1;
                if self.setbacks.lost_races < LOST_RACES { Ok(()) } else { Err(contested(change)) }
            }
            Some((_, fault)) => self.back_off(fault, change.retry_until, began.elapsed()).await,
            None => Ok(()),
        };
        self.idle_since = run.store.tick();
        // Also after a fault, as the write may have gone through and only its reply been lost.
        run.store.refresh_after(&due).await;
        sent
    }

    /// Sends the operations in order, up to the first that fails.
    async fn send<'o>(&mut self, change: &Change, ops: &'o [Op]) -> Flow<Option<(&'o Op, Fault)>> {
        let (holding, mut failed) = (self.lock().await?, None);
        for batch in ops.chunk_by(Op::goes_with) {
            self.run.check_stop()?;
            let replies = join_all(batch.iter().map(|op| self.run.writer.write(&holding, op))).await;
            for (op, reply) in batch.iter().zip(replies) {
                match reply {
                    Ok(receipt) => {
                        if change.is_in_record || !matches!(op, Op::Kube(KubeOp::PatchRecord { .. })) {
                            self.outcome.note(change);
                        }
                        self.outcome.done.push((op.clone(), receipt));
                        (self.stalled_since, self.setbacks) = (Instant::now(), Setbacks::default());
                    }
                    Err(Fault { kind: FaultKind::Cooldown, message }) => self.deferred.push((op.clone(), message)),
                    Err(fault) => failed = failed.or(Some((op, fault))),
                }
            }
            if failed.is_some() {
                self.run.check_stop()?;
                break;
            }
        }
        Ok(failed)
    }

    async fn await_effect(&mut self, change: &Change, ops: &[Op]) -> Flow {
        match ops.first() {
            None => return Err(Status::Failed(format!("an input of {} is still unknown", fields(change)))),
            Some(Op::Kube(_)) => return Err(contested(change)),
            Some(Op::Aws(_)) => {}
        }
        let unseen = format!("AWS accepted the change to {} and does not show it", fields(change));
        self.back_off(Fault::new(FaultKind::Transient, unseen), change.retry_until, Duration::ZERO).await?;
        self.run.store.refresh_after(ops).await;
        Ok(())
    }

    /// Sleeps before another try, or gives up. `took` is how long the attempt that failed lasted.
    pub(super) async fn back_off(&mut self, fault: Fault, retry_until: Option<Timestamp>, took: Duration) -> Flow {
        if !fault.kind.is_retryable() {
            return Err(Status::Failed(fault.message));
        }
        let busy = fault.kind.takes_a_while();
        let failing_for = self.setbacks.since.get_or_insert_with(Instant::now).elapsed();
        self.setbacks.count += 1;
        let hung = took >= STUCK_AFTER;
        let persists = busy || hung || self.setbacks.count > QUICK_RETRIES;
        let overdue = match retry_until {
            Some(until) => self.run.store.now() > until,
            None => failing_for > if busy { BUSY } else { LAG },
        };
        if persists && overdue {
            return Err(Status::Failed(fault.message));
        }
        if persists && self.run.options.patience == Patience::None {
            let goes_on = busy || retry_until.is_some();
            return Err(if goes_on { Status::Pending(fault.message) } else { Status::Failed(fault.message) });
        }
        let mut delay =
            if busy { next_poll(self.stalled_since.elapsed()) * 2 } else { next_retry(self.setbacks.count - 1) };
        if hung || failing_for >= STUCK_AFTER {
            self.stand_aside().await;
            // Long enough for a writer that is waiting to notice.
            delay = delay.max(STUCK_AFTER / 2);
        }
        self.run.sleep(&self.entry.address, &fault.message, delay).await?;
        self.idle_since = self.run.store.tick();
        Ok(())
    }

    pub(super) async fn undo(&mut self, change: &Change) {
        if change.undo.is_empty() {
            return;
        }
        let (run, Ok(holding)) = (self.run, self.lock().await) else { return };
        // A run that may not go on with a change may not take it back either.
        let objection = run.writer.last_objection(self.entry, change, &change.undo, holding.since).await;
        if matches!(objection, Ok(Some(_))) || run.plan.beyond_consent(self.entry, change).is_some() {
            return;
        }
        for op in &change.undo {
            if let Err(fault) = run.writer.write(&holding, op).await {
                tracing::warn!(resource = self.entry.address.as_str(), "could not undo a step: {fault}");
            }
        }
        run.store.refresh_after(&change.undo).await;
    }
}
