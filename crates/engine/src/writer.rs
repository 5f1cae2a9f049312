//! One run's right to write: the lock, taken when it is needed and let go while the run is stuck, and the record.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use fitout_plan::{Change, Entry, Fault, FaultKind, Hold, KubeOp, KubeQuery, Op, Plan, Query, Receipt, Record};
use tokio::sync::Mutex;

use crate::execute::Options;
use crate::lock::{Fence, Locker, WriteError};
use crate::pace::next_retry;
use crate::store::{Store, Tick};

/// How often the record is read and written again after a conflict or a lost reply.
const RECORD_TRIES: u32 = 5;

/// One holding of the lock. Each resource that is at work keeps a reference to it.
pub struct Holding {
    fence: Arc<Fence>,
    /// What was read before this may have been changed by another writer.
    pub since: Tick,
}

pub struct Writer<'a> {
    store: &'a Store,
    plan: &'a Plan,
    options: &'a Options<'a>,
    locker: Option<&'a Locker>,
    holding: Mutex<Option<Rc<Holding>>>,
    /// The record as this run left it when it first had the lock.
    opened: RefCell<Option<Record>>,
    lost: Cell<bool>,
}

impl<'a> Writer<'a> {
    pub fn new(store: &'a Store, plan: &'a Plan, options: &'a Options<'a>, locker: Option<&'a Locker>) -> Self {
        let (holding, opened, lost) = Default::default();
        Self { store, plan, options, locker, holding, opened, lost }
    }

    pub async fn lock(&self) -> Result<Rc<Holding>, WriteError> {
        let mut slot = self.holding.lock().await;
        if let Some(holding) = &*slot {
            return Ok(holding.clone());
        }
        let fence = match self.locker.zip(self.options.lock_timeout) {
            Some((locker, patience)) => {
                let taken =
                    self.options.stop.run_until_cancelled(locker.take(&self.plan.inputs.target, patience)).await;
                taken.ok_or_else(|| Fault::invalid("stopped while waiting for the lock"))??
            }
            None => Arc::default(),
        };
        let holding = Rc::new(Holding { fence, since: self.store.tick() });
        match self.open_record(&holding).await {
            Ok(()) => Ok(slot.insert(holding).clone()),
            Err(fault) => {
                self.give_back(holding).await;
                Err(fault.into())
            }
        }
    }

    /// Releases the lock, unless a resource is still at work.
    pub async fn let_go(&self) {
        let mut slot = self.holding.lock().await;
        if let Some(holding) = slot.take_if(|holding| Rc::strong_count(holding) == 1) {
            self.give_back(holding).await;
        }
    }

    async fn give_back(&self, holding: Rc<Holding>) {
        if let Some((locker, Holding { fence, .. })) = self.locker.zip(Rc::into_inner(holding)) {
            self.lost.set(self.lost.get() || fence.is_lost());
            locker.give_back(fence).await;
        }
    }

    pub fn has_lost_lock(&self) -> bool {
        self.lost.get() || self.holding.try_lock().is_ok_and(|slot| slot.as_ref().is_some_and(|it| it.fence.is_lost()))
    }

    /// Every write of a run goes through here.
    pub async fn write(&self, holding: &Holding, op: &Op) -> Result<Receipt, Fault> {
        holding.fence.guard(self.store.write(op)).await.unwrap_or_else(|| {
            self.lost.set(true);
            Err(Fault::invalid("fitout lost the write lock, and stopped"))
        })
    }

    /// Checks that the plan still stands. The first time, it also makes the file the current one, so that a timer with
    /// the old file stands back even if this run is killed.
    async fn open_record(&self, holding: &Holding) -> Result<(), Fault> {
        let (record, opened) = (self.record(holding.since).await?, self.opened.borrow().clone());
        let overtaken = self.plan.overtaken(opened.as_ref().unwrap_or(&self.plan.inputs.record), &record);
        if let Some(reason) = overtaken.or_else(|| self.plan.displaced(opened.as_ref()?, &record)) {
            return Err(Fault::invalid(reason));
        }
        if opened.is_none() {
            self.opened.replace(Some(self.write_record(holding, self.plan).await?));
        }
        Ok(())
    }

    /// Brings the record in line with the plan as it stands at the end.
    pub async fn close_record(&self, after: &Plan) -> Result<(), Fault> {
        if after.record_ops(&self.record(Tick::default()).await?, self.store.now()).is_empty() {
            return Ok(());
        }
        let holding = self.lock().await.map_err(|error| Fault::invalid(error.to_string()))?;
        self.write_record(&holding, after).await.map(drop)
    }

    /// Returns the record as it then is.
    async fn write_record(&self, holding: &Holding, plan: &Plan) -> Result<Record, Fault> {
        let mut record = self.record(holding.since).await?;
        for tries in 1.. {
            let ops: Vec<Op> = plan.record_ops(&record, self.store.now()).into_iter().map(Op::from).collect();
            if ops.is_empty() {
                break;
            }
            let mut result = Ok(None);
            for op in &ops {
                if result.is_ok() {
                    result = self.write(holding, op).await;
                }
            }
            match result {
                Ok(_) => return self.record(self.store.tick()).await,
                Err(fault) if !fault.kind.is_retryable() || tries == RECORD_TRIES => return Err(fault),
                Err(fault) if fault.kind != FaultKind::Conflict => tokio::time::sleep(next_retry(tries)).await,
                Err(_) => {}
            }
            let earlier = std::mem::replace(&mut record, self.record(self.store.tick()).await?);
            if let Some(reason) = plan.overtaken(&earlier, &record) {
                return Err(Fault::invalid(reason));
            }
        }
        Ok(record)
    }

    /// The record, as read after `since`.
    pub async fn record(&self, since: Tick) -> Result<Record, Fault> {
        let inputs = &self.plan.inputs;
        let stacks = inputs.target.stack_names().filter(|_| inputs.has_record());
        let queries: Vec<Query> =
            stacks.map(|stack| KubeQuery::Object { target: Record::target(stack) }.into()).collect();
        self.store.refresh(&queries, since).await;
        self.store.ask(|view| inputs.current_record(view)).await
    }

    /// Looks for a pause just before a write. A person's run heeds only one that was set after it began, and only
    /// before an eviction or a step of an upgrade.
    pub async fn last_objection(
        &self,
        entry: &Entry,
        change: &Change,
        ops: &[Op],
        since: Tick,
    ) -> Result<Option<Hold>, Fault> {
        let unattended = self.plan.inputs.intent.is_unattended();
        let evicts = ops.iter().any(|op| matches!(op, Op::Kube(KubeOp::Evict { .. })));
        if !unattended && !evicts && change.upgrade.is_none() {
            return Ok(None);
        }
        let (mut record, now) = (self.record(since).await?, self.store.now());
        if unattended {
            return Ok(self.plan.hold(entry, change, &record, now));
        }
        record.pauses.retain(|pause| !self.plan.known_pauses().contains(pause));
        Ok(entry.pause(&record, now))
    }
}
