//! The answers read so far, and the reading of more.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fitout_plan::{Answer, Fault, FaultKind, Inventory, Known, Op, Query, Receipt, Unknown, View};
use futures::future::join_all;
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::clock::Clock;
use crate::pace::next_retry;
use crate::provider::{AwsProvider, ChartProvider, KubeProvider};

/// The steps of the back-off that a read sits out when AWS throttles it: about 0.4 s and 0.8 s.
const THROTTLED_READS: [u32; 2] = [3, 4];

/// A point in a store's history. A read that began after it reflects all that was done before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tick(u64);

/// One pass's cache of reads, in front of the providers. Questions that are asked together share their reads.
pub struct Store {
    /// `None` in a pass that may make no AWS call, and works from the answers that it was given.
    aws: Option<Arc<dyn AwsProvider>>,
    /// `None` when the cluster is gone.
    kube: Option<Arc<dyn KubeProvider>>,
    /// `None` where charts are of no interest.
    charts: Option<Arc<dyn ChartProvider>>,
    inventory: Mutex<Inventory>,
    /// When the read of each answer began.
    read_at: Mutex<BTreeMap<Query, Tick>>,
    /// Holding a query's lock is the right to read it, so that no read is made twice.
    reads: Mutex<BTreeMap<Query, Arc<tokio::sync::Mutex<()>>>>,
    ticks: AtomicU64,
    clock: Clock,
}

fn out_of_reach(side: &str) -> Fault {
    Fault::new(FaultKind::OutOfReach, format!("this pass does not reach {side}"))
}

impl Store {
    /// `known` has answers from before. Those of AWS are read again unless the store cannot reach it.
    pub fn new(
        aws: Option<Arc<dyn AwsProvider>>,
        kube: Option<Arc<dyn KubeProvider>>,
        known: Inventory,
        clock: Clock,
    ) -> Self {
        let (read_at, reads) = Default::default();
        Self { aws, kube, charts: None, inventory: Mutex::new(known), read_at, reads, ticks: AtomicU64::new(1), clock }
    }

    /// Has it render charts with this.
    pub fn with_charts(self, charts: Option<Arc<dyn ChartProvider>>) -> Self {
        Self { charts, ..self }
    }

    /// Another with the same providers, which has read nothing yet.
    pub(crate) fn fresh(&self) -> Self {
        Self::new(self.aws.clone(), self.kube.clone(), Inventory::new(), self.clock.clone())
            .with_charts(self.charts.clone())
    }

    /// The time of day.
    pub fn now(&self) -> Timestamp {
        self.clock.now()
    }

    /// The present point in its history.
    pub fn tick(&self) -> Tick {
        Tick(self.ticks.fetch_add(1, Ordering::SeqCst))
    }

    /// What AWS has answered, for a later pass that is to make no AWS call.
    pub fn aws_answers(&self) -> Inventory {
        let from_aws = |(query, answer): &(&Query, &Result<_, _>)| matches!(query, Query::Aws(_)) && answer.is_ok();
        self.inventory.lock().iter().filter(from_aws).map(|(query, answer)| (query.clone(), answer.clone())).collect()
    }

    /// The same, less those that it was given.
    pub fn newly_read_aws_answers(&self) -> Inventory {
        self.aws_answers().into_iter().filter(|(query, _)| self.read_at.lock().contains_key(query)).collect()
    }

    /// Asks a pure question, reading whatever it wants until it has an answer.
    pub async fn ask<T>(&self, question: impl Fn(&View) -> Known<T>) -> Result<T, Fault> {
        self.trace(question).await.0
    }

    /// Like [`Self::ask`], and also gives the queries that the answer rests on.
    pub async fn trace<T>(&self, question: impl Fn(&View) -> Known<T>) -> (Result<T, Fault>, BTreeSet<Query>) {
        loop {
            let unread: Vec<_> = {
                let inventory = self.inventory.lock();
                let view = View::new(&inventory);
                let result = question(&view);
                let asked = view.into_asked();
                match result {
                    Ok(value) => return (Ok(value), asked),
                    Err(Unknown::Failed(fault)) => return (Err(fault), asked),
                    Err(Unknown::Unread) => asked.into_iter().filter(|query| !inventory.contains_key(query)).collect(),
                }
            };
            self.refresh(&unread, Tick::default()).await;
        }
    }

    /// Reads again each query that has not been read since `since`.
    pub async fn refresh<'q>(&self, queries: impl IntoIterator<Item = &'q Query>, since: Tick) {
        let reads: Vec<_> = queries.into_iter().map(|query| self.refresh_one(query, since)).collect();
        join_all(reads).await;
    }

    /// Reads again whatever these operations may have changed.
    pub async fn refresh_after(&self, ops: &[Op]) {
        let outdated: Vec<_> =
            self.reads.lock().keys().filter(|query| ops.iter().any(|op| op.outdates(query))).cloned().collect();
        self.refresh(&outdated, self.tick()).await;
    }

    /// Whether the answer in hand was read after `since`, or is one that this pass has to take as given.
    pub fn is_fresh(&self, query: &Query, since: Tick) -> bool {
        let given = matches!(query, Query::Aws(_)) && self.aws.is_none() && self.inventory.lock().contains_key(query);
        given || self.read_at.lock().get(query).is_some_and(|read| *read > since)
    }

    async fn refresh_one(&self, query: &Query, since: Tick) {
        let slot = self.reads.lock().entry(query.clone()).or_default().clone();
        let _reading = slot.lock().await;
        if self.is_fresh(query, since) {
            return;
        }
        let began = self.tick();
        let answer = self.read(query).await.map(Arc::new);
        self.inventory.lock().insert(query.clone(), answer);
        self.read_at.lock().insert(query.clone(), began);
    }

    /// Planning has no other retry, and a busy account throttles for longer than the SDK's own tries last.
    /// The cluster's provider retries by itself, page by page.
    async fn read(&self, query: &Query) -> Result<Answer, Fault> {
        for failures in THROTTLED_READS {
            match self.read_once(query).await {
                Err(fault) if fault.kind == FaultKind::Throttled && matches!(query, Query::Aws(_)) => {
                    tokio::time::sleep(next_retry(failures)).await
                }
                result => return result,
            }
        }
        self.read_once(query).await
    }

    async fn read_once(&self, query: &Query) -> Result<Answer, Fault> {
        tracing::trace!(?query, "read");
        match query {
            Query::Aws(query) => self.aws.as_ref().ok_or_else(|| out_of_reach("AWS"))?.read(query).await,
            Query::Kube(query) => {
                self.kube.as_ref().ok_or_else(|| out_of_reach("the cluster"))?.read(query).await.map(Answer::from)
            }
            Query::Render(request) => {
                // A pass over the cluster alone is a quick repair, which nothing slow may hold up.
                let may_wait = self.aws.is_some() || self.kube.is_none();
                self.charts
                    .as_ref()
                    .ok_or_else(|| out_of_reach("helm"))?
                    .render(request, may_wait)
                    .await
                    .map(Answer::Render)
            }
        }
    }

    /// Sends a write, with no lock or check. What it outdates is read again by [`Self::refresh_after`].
    pub async fn write(&self, op: &Op) -> Result<Receipt, Fault> {
        match op {
            Op::Aws(op) => self.aws.as_ref().ok_or_else(|| out_of_reach("AWS"))?.write(op).await,
            Op::Kube(op) => {
                self.kube.as_ref().ok_or_else(|| out_of_reach("the cluster"))?.write(op).await.map(|()| None)
            }
        }
    }
}
