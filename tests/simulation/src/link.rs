//! One process's way to the world: the providers that the engine calls, with latency and failures.

use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Poll;
use std::time::Duration;

use async_trait::async_trait;
use fitout_engine::{
    AwsProvider, CallCounts, ClusterApi, EventQueues, KubeProvider, Leases, Message, Session, Watched,
};
use fitout_plan::kinds::queue;
use fitout_plan::live::{Cluster, ObjectKind, ObjectRef};
use fitout_plan::{Answer, AwsOp, AwsQuery, Fault, FaultKind, KubeAnswer, KubeOp, KubeQuery, Op, Receipt, TagEdit};
use futures::StreamExt;
use futures::future::poll_fn;
use futures::stream::BoxStream;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::process::Process;
use crate::simulation::{Simulation, State, sleep};
use crate::world::{Millis, service_of};

/// As in the real client.
const LEASE_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, PartialEq)]
enum Server {
    Aws,
    Cluster,
}

impl Server {
    /// Each way.
    fn latency(self) -> Range<Millis> {
        if self == Self::Aws { 20..120 } else { 3..40 }
    }
}

#[derive(Clone)]
pub struct Link {
    pub(crate) simulation: Simulation,
    pub(crate) id: usize,
    /// SIGTERM.
    pub(crate) stop: CancellationToken,
    /// SIGKILL.
    pub(crate) kill: CancellationToken,
    frozen_until: Arc<AtomicU64>,
}

fn transient(message: &str) -> Fault {
    Fault::new(FaultKind::Transient, message)
}

impl Link {
    pub(crate) fn new(simulation: Simulation, id: usize) -> Self {
        let (stop, kill, frozen_until) = Default::default();
        Self { simulation, id, stop, kill, frozen_until }
    }

    pub(crate) fn process<T>(&self, look: impl FnOnce(&mut Process) -> T) -> T {
        look(&mut self.simulation.lock().processes[self.id])
    }

    pub(crate) fn name(&self) -> String {
        self.process(|it| it.name.clone())
    }

    pub(crate) fn log(&self, what: impl std::fmt::Display) {
        let name = self.name();
        self.simulation.lock().world.log(&name, what);
    }

    pub(crate) fn session(&self) -> Session {
        let link = Arc::new(self.clone());
        let mut session = Session::new(link.clone(), Some(link.clone()), self.simulation.clock(), self.name());
        session.queues = Some(link);
        session
    }

    /// A call that is not one of a pass's to AWS.
    fn count(&self, what: &'static str) {
        self.process(|it| *it.other_calls.entry(what).or_default() += 1);
    }

    /// The process dies when it wants one more write than this.
    pub fn kill_after(&self, writes: usize) {
        self.process(|it| it.writes_left = writes);
    }

    pub(crate) fn freeze(&self, span: Millis) {
        let now = self.simulation.now();
        self.frozen_until.fetch_max(now + span, Ordering::Relaxed);
        self.process(|it| it.delays.push(now..now + span));
    }

    fn frozen_for(&self) -> Millis {
        self.frozen_until.load(Ordering::Relaxed).saturating_sub(self.simulation.now())
    }

    async fn thaw(&self) {
        while self.frozen_for() > 0 {
            sleep(self.frozen_for()).await;
        }
    }

    /// Runs the process's work, which stands still during a freeze. `None` if it is killed.
    pub async fn run<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(self.kill.run_until_cancelled(Box::pin(work)));
        loop {
            self.thaw().await;
            let awake = poll_fn(|cx| match self.frozen_for() {
                0 => work.as_mut().poll(cx).map(Some),
                _ => Poll::Ready(None),
            });
            if let Some(ended) = awake.await {
                return ended;
            }
        }
    }

    /// A request travels, takes effect, and its reply travels back. Lease renewals run in a task of their own, so
    /// they are frozen here.
    async fn call<T>(&self, server: Server, effect: impl FnOnce(&mut State) -> Result<T, Fault>) -> Result<T, Fault> {
        self.thaw().await;
        let (there, back, luck) = {
            let State { world, flaky_until, stalled_until, .. } = &mut *self.simulation.lock();
            let stall = if server == Server::Cluster { stalled_until.saturating_sub(world.now) } else { 0 };
            let luck = (world.now < *flaky_until).then(|| world.rng.u8(..16));
            (stall + world.rng.u64(server.latency()), world.rng.u64(server.latency()), luck)
        };
        sleep(there).await;
        let reply = match luck {
            Some(0) => Err(transient("the server failed (HTTP 500)")),
            _ if server == Server::Cluster && self.simulation.now() < self.simulation.lock().refused_until => {
                Err(transient("the connection was refused"))
            }
            _ => effect(&mut self.simulation.lock()),
        };
        sleep(back).await;
        self.thaw().await;
        if luck == Some(1) { Err(transient("the connection broke")) } else { reply }
    }

    async fn send(&self, server: Server, op: Op) -> Result<Receipt, Fault> {
        if self.process(|it| it.writes_left.checked_sub(1).map(|left| it.writes_left = left)).is_none() {
            self.kill.cancel();
            return std::future::pending().await;
        }
        {
            let State { world, referee, processes, .. } = &mut *self.simulation.lock();
            referee.write_begins(world, &processes[self.id], &op);
        }
        let land = |State { world, referee, processes, .. }: &mut State| {
            self.simulation.written.notify_waiters();
            referee.write_lands(world, &processes[self.id], op)
        };
        self.call(server, land).await
    }

    async fn lease_call<T>(&self, effect: impl FnOnce(&mut State) -> Result<T, Fault>) -> Result<T, Fault> {
        self.thaw().await;
        self.count("Leases");
        let reply = tokio::time::timeout(LEASE_TIMEOUT, self.call(Server::Cluster, effect)).await;
        reply.unwrap_or_else(|_| Err(transient("the cluster did not reply")))
    }
}

#[async_trait]
impl AwsProvider for Link {
    async fn read(&self, query: &AwsQuery) -> Result<Answer, Fault> {
        let answer = |State { world, processes, .. }: &mut State| {
            let process = &mut processes[self.id];
            world.calls_for(query).into_iter().for_each(|service| *process.aws_calls.entry(service).or_default() += 1);
            world.read_aws(query, process.user)
        };
        self.call(Server::Aws, answer).await
    }

    async fn write(&self, op: &AwsOp) -> Result<Receipt, Fault> {
        self.process(|it| *it.aws_calls.entry(service_of(op)).or_default() += 1);
        self.send(Server::Aws, Op::Aws(op.clone())).await
    }

    fn calls(&self) -> CallCounts {
        self.process(|it| it.aws_calls.clone())
    }
}

#[async_trait]
impl EventQueues for Link {
    async fn receive(&self, url: &str) -> Result<Vec<Message>, Fault> {
        self.count("queues and probes");
        let trail = self.call(Server::Aws, |state| Ok(state.world.trail.clone())).await?;
        trail.receive(url).await
    }

    async fn acknowledge(&self, url: &str, messages: &[Message]) -> Result<(), Fault> {
        self.count("queues and probes");
        self.call(Server::Aws, |state| state.world.trail.lock().acknowledge(url, messages)).await
    }

    /// It changes nothing, so the referee has nothing to judge.
    async fn probe(&self, url: &str, token: &str) -> Result<(), Fault> {
        self.count("queues and probes");
        let op = AwsOp::Queue(queue::Write::Retag { url: url.into(), edit: TagEdit::Remove([token.into()].into()) });
        self.call(Server::Aws, |state| state.world.write_as_fitout(state.processes[self.id].user, op)).await.map(drop)
    }
}

#[async_trait]
impl KubeProvider for Link {
    async fn read(&self, query: &KubeQuery) -> Result<KubeAnswer, Fault> {
        self.count("Kubernetes");
        let answer = |state: &mut State| {
            state.processes[self.id].reads.insert(query.clone(), state.world.now);
            state.world.read_kube(query)
        };
        self.call(Server::Cluster, answer).await
    }

    async fn write(&self, op: &KubeOp) -> Result<(), Fault> {
        self.count("Kubernetes");
        self.send(Server::Cluster, op.clone().into()).await.map(drop)
    }
}

#[async_trait]
impl Leases for Link {
    async fn get_lease(&self, name: &str) -> Result<Option<Value>, Fault> {
        self.lease_call(|state| Ok(state.world.leases.get(name).cloned())).await
    }

    async fn put_lease(&self, lease: &Value) -> Result<Value, Fault> {
        let reply = self.lease_call(|state| state.world.put_lease(lease)).await;
        if reply.as_ref().is_err_and(|fault| fault.kind == FaultKind::Conflict) {
            let (sent, now) = (lease["metadata"]["resourceVersion"].to_string(), self.simulation.now());
            self.process(|it| _ = it.refused_renewals.entry(sent).or_insert(now));
        }
        reply
    }

    async fn delete_lease(&self, lease: &Value) -> Result<(), Fault> {
        self.lease_call(|state| state.world.delete_lease(lease)).await
    }
}

#[async_trait]
impl ClusterApi for Link {
    /// The simulated cluster never moves.
    fn retarget(&self, _: &Cluster) -> Result<(), Fault> {
        Ok(())
    }

    /// Only the stack's own objects ever change, so the selector has nothing to filter.
    fn watch(&self, kinds: &[ObjectKind], _: &str) -> BoxStream<'static, Watched> {
        let (sender, changes) = futures::channel::mpsc::unbounded();
        self.simulation.lock().world.watchers.push((kinds.into(), sender));
        let listed: Vec<_> = kinds.iter().copied().map(Watched::Resync).collect();
        futures::stream::iter(listed).chain(changes).boxed()
    }

    async fn event(&self, _: &ObjectRef, _: Option<&str>, _: &str, _: &str) -> Result<(), Fault> {
        self.call(Server::Cluster, |_| Ok(())).await
    }
}
