//! One stack's connections, and the one way in which a plan is carried out.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use fitout_plan::{Fault, Inventory, Plan, TargetCluster};
use fitout_spec::Stack;

use crate::clock::Clock;
use crate::execute::{Options, Report, execute};
use crate::identity::Identity;
use crate::lease::Candidate;
use crate::lock::{Locker, WriteError};
use crate::provider::{AwsProvider, CallCounts, ChartProvider, ClusterApi, EventQueues};
use crate::store::Store;

/// The providers, lock and clock of one stack. A command has one for a run, and the daemon for as long as it has the
/// stack.
pub struct Session {
    aws: Arc<dyn AwsProvider>,
    /// `None` when the cluster is gone, as is the locker.
    pub cluster: Option<Arc<dyn ClusterApi>>,
    /// `None` until one is given.
    pub charts: Option<Arc<dyn ChartProvider>>,
    /// `None` until one is given.
    pub queues: Option<Arc<dyn EventQueues>>,
    /// Takes the write lock for this process.
    pub locker: Option<Locker>,
    /// What every pass of the session goes by.
    pub clock: Clock,
    pub(crate) identity: tokio::sync::Mutex<Identity>,
    /// The last write of the history failed, which has been logged.
    pub(crate) history_fails: AtomicBool,
}

impl Session {
    /// `holder` names this process in its Leases.
    pub fn new(aws: Arc<dyn AwsProvider>, cluster: Option<Arc<dyn ClusterApi>>, clock: Clock, holder: String) -> Self {
        let locker = cluster.clone().map(|api| Locker::new(Candidate { api, clock: clock.clone(), holder }));
        let (identity, history_fails) = Default::default();
        Self { aws, cluster, charts: None, queues: None, locker, clock, identity, history_fails }
    }

    /// Checks account and cluster, which comes before any call to Kubernetes. Also returns what that has read.
    pub async fn locate(
        aws: Arc<dyn AwsProvider>,
        stack: &Stack,
        may_be_gone: bool,
    ) -> Result<(TargetCluster, Inventory), Fault> {
        let store = Store::new(Some(aws), None, Inventory::new(), Clock::system());
        let target = store.ask(|view| TargetCluster::find(stack, view, may_be_gone)).await?;
        Ok((target, store.aws_answers()))
    }

    /// Reads the cluster again, and follows it to a new endpoint or CA. Returns what that has read.
    pub async fn relocate(&self, stack: &Stack) -> Result<Inventory, Fault> {
        let (target, known) = Self::locate(self.aws.clone(), stack, false).await?;
        if let Some((api, cluster)) = self.cluster.as_ref().zip(target.live.as_ref()) {
            api.retarget(cluster)?;
        }
        Ok(known)
    }

    /// Those that the session has made to AWS so far.
    pub fn aws_calls(&self) -> CallCounts {
        self.aws.calls()
    }

    /// Without `reaches_aws`, a pass works from the AWS answers in `known`.
    pub fn store(&self, reaches_aws: bool, known: Inventory) -> Store {
        let aws = reaches_aws.then(|| self.aws.clone());
        Store::new(aws, self.cluster.clone().map(|api| api as _), known, self.clock.clone())
            .with_charts(self.charts.clone())
    }

    /// Takes the lock only if there is something to write.
    pub async fn carry_out(&self, store: &Store, plan: Plan, options: &Options<'_>) -> Result<Report, WriteError> {
        let now = store.now();
        if plan.permitted(now).next().is_none() && plan.record_ops(&plan.inputs.record, now).is_empty() {
            return Ok(Report::unexecuted(plan, now));
        }
        execute(store, &plan, options, self.locker.as_ref()).await
    }
}
