//! The executor against fake providers, for orders of events that the sandbox cannot stage.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use fitout_engine::{AwsProvider, Clock, KubeProvider, Options, Outcome, Patience, Status, Store, establish, execute};
use fitout_plan::kinds::{cluster, file_system};
use fitout_plan::live::Cluster;
use fitout_plan::*;
use jiff::Timestamp;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

/// A file system whose backup is off until it has been switched on and then read `lag` more times.
#[derive(Default)]
struct Cloud {
    lag: usize,
    /// Each write fails with this, having taken effect.
    reply: Option<FaultKind>,
    state: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    writes: usize,
    reads_since: usize,
}

#[async_trait]
impl AwsProvider for Cloud {
    fn calls(&self) -> fitout_engine::CallCounts {
        Default::default()
    }

    async fn read(&self, query: &AwsQuery) -> Result<Answer, Fault> {
        if *query == (cluster::Read::Cluster {}).into() {
            let arn = "arn:aws:eks:us-east-1:123456789012:cluster/demo".into();
            return Ok(
                cluster::Answer::Cluster(Some(Cluster { arn, status: "ACTIVE".into(), ..Cluster::default() })).into()
            );
        }
        let mut state = self.state.lock().unwrap();
        state.reads_since += usize::from(state.writes > 0);
        Ok(file_system::Answer::Backup(state.reads_since > self.lag).into())
    }

    async fn write(&self, _: &AwsOp) -> Result<Receipt, Fault> {
        self.state.lock().unwrap().writes += 1;
        self.reply.map_or(Ok(None), |kind| Err(Fault::new(kind, "no reply")))
    }
}

struct EmptyCluster;

#[async_trait]
impl KubeProvider for EmptyCluster {
    async fn read(&self, _: &KubeQuery) -> Result<KubeAnswer, Fault> {
        Ok(KubeAnswer::Object(None))
    }

    async fn write(&self, _: &KubeOp) -> Result<(), Fault> {
        Ok(())
    }
}

/// Wants the backup on. That is safe in the plan, and costs `later` by the time that it is carried out.
struct Backup {
    later: Cost,
    moves_pods: bool,
}

const PLAIN: Backup = Backup { later: Cost::Safe, moves_pods: false };

impl Resource for Backup {
    fn address(&self) -> Address {
        Address::new(KindId::FileSystem, "data")
    }

    fn needs(&self) -> Vec<Edge> {
        Vec::new()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        if !*cx.view.backup("fs")? {
            out.changes.push(Change {
                cost: if cx.executing { self.later } else { Cost::Safe },
                differences: vec![Difference { field: "backup".into(), from: Shown::of(false), to: Shown::of(true) }],
                step: Step::run(file_system::Write::SetBackup { file_system: "fs".into(), enabled: true }),
                moves_pods: self.moves_pods,
                ..Change::new(Action::Update, Cost::Safe)
            });
        }
        Ok(())
    }

    fn health(&self, _: &Context) -> Known<Health> {
        Ok(Health::Ready)
    }
}

fn options(patience: Patience) -> Options<'static> {
    let deadline = Instant::now() + Duration::from_secs(600);
    Options { patience, deadline, stop: CancellationToken::new(), lock_timeout: None, progress: &|_| {} }
}

/// The resource's status, and how many writes AWS saw.
async fn carry_out(cloud: Cloud, resource: Backup, options: Options<'_>) -> (Status, usize) {
    let cloud = Arc::new(cloud);
    let store = Store::new(Some(cloud.clone()), Some(Arc::new(EmptyCluster)), Inventory::new(), Clock::system());
    let file = fitout_spec::load_str("-", "apiVersion: fitout/v1\ncluster: {name: demo, region: us-east-1}").unwrap();
    let inputs = establish(&store, &Arc::new(file.stack), &file.digest, &Intent::default()).await.unwrap();
    let (result, asked) =
        store.trace(|view| inputs.assess(&resource, view, PassProgress::planning(Timestamp::now()))).await;
    let entry = Entry { address: resource.address(), resource: Arc::new(resource), orphan: false, result, asked };
    let plan = Plan::new(inputs, vec![entry], Pruning::OutOfScope, false);
    let Outcome { status, .. } = execute(&store, &plan, &options, None).await.unwrap().outcomes.remove(0);
    (status, cloud.state.lock().unwrap().writes)
}

#[tokio::test]
async fn an_accepted_write_that_is_slow_to_show_is_never_repeated() {
    let cloud = Cloud { lag: 3, ..Cloud::default() };
    assert_eq!(carry_out(cloud, PLAIN, options(Patience::Full)).await, (Status::Settled, 1));
}

#[tokio::test]
async fn an_accepted_write_that_never_shows_fails_without_a_second() {
    let cloud = Cloud { lag: usize::MAX, ..Cloud::default() };
    let failed = Status::Failed("AWS accepted the change to backup and does not show it".into());
    assert_eq!(carry_out(cloud, PLAIN, options(Patience::None)).await, (failed, 1));
}

#[tokio::test]
async fn after_a_lost_reply_it_reads_before_it_writes_again() {
    let cloud = Cloud { reply: Some(FaultKind::Transient), ..Cloud::default() };
    assert_eq!(carry_out(cloud, PLAIN, options(Patience::Full)).await, (Status::Settled, 1));
}

#[tokio::test]
async fn a_change_beyond_the_accepted_impact_stops() {
    let failed =
        Status::Failed("it now needs a disruptive change, and the plan showed safe at most. Plan again".into());
    let resource = Backup { later: Cost::ROLL, ..PLAIN };
    assert_eq!(carry_out(Cloud::default(), resource, options(Patience::Full)).await, (failed, 0));
}

#[tokio::test]
async fn no_pods_begin_to_move_after_the_deadline() {
    let late = Options { deadline: Instant::now(), ..options(Patience::Full) };
    let failed = Status::Failed("timed out before its pods could be moved".into());
    assert_eq!(carry_out(Cloud::default(), Backup { moves_pods: true, ..PLAIN }, late).await, (failed, 0));
}

#[tokio::test]
async fn no_write_begins_after_a_stop() {
    let options = options(Patience::Full);
    options.stop.cancel();
    assert_eq!(carry_out(Cloud::default(), PLAIN, options).await, (Status::Pending("fitout was stopped".into()), 0));
}
