//! Carries out a plan. Each resource starts when its own inputs are ready, and a failure blocks only
//! what depends on it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use fitout_plan::{
    Action, Address, Change, Edge, Entry, Fault, Health, Hold, KubeQuery, PassProgress, Plan, Resource, Wait,
};
use futures::future::join_all;
use jiff::Timestamp;
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::converge::Converger;
use crate::lock::{Locker, WriteError};
use crate::observe;
use crate::outcome::{Outcome, Progress, Status};
use crate::pace::next_poll;
use crate::store::Store;
use crate::writer::Writer;

/// How much waiting a run does by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// Sees every change through.
    Full,
    /// Waits only for what a later write needs.
    Needed,
    /// Leaves whatever has to wait to a later pass.
    None,
}

/// How a plan is to be carried out.
#[derive(Clone)]
pub struct Options<'a> {
    /// Which waits it sits out.
    pub patience: Patience,
    /// When it gives up waiting. Each step of an upgrade has as long again.
    pub deadline: Instant,
    /// Once cancelled, the write in hand is finished and no other begun.
    pub stop: CancellationToken,
    /// How long to wait for another writer; `None` to write without the lock.
    pub lock_timeout: Option<Duration>,
    /// Hears what each resource is doing.
    pub progress: &'a dyn Fn(Progress),
}

/// What came of carrying out a plan.
pub struct Report {
    /// The plan as it stands afterwards: the same resources, assessed again.
    pub after: Plan,
    /// One for each entry.
    pub outcomes: Vec<Outcome>,
    /// The record could not be brought up to date at the end.
    pub record_fault: Option<Fault>,
    /// The lock was lost, so that it stopped early.
    pub lost_lock: bool,
    /// What the earlier legs of an upgrade made.
    pub made_earlier: Vec<(Entry, Change)>,
    /// Why an upgrade's next leg could not begin.
    pub interruption: Option<Fault>,
    /// When it ended. The daemon's status and the history know a repair by this time.
    pub ended: Timestamp,
    /// When the time of its last step would have run out.
    pub(crate) deadline: Option<Instant>,
}

impl Report {
    /// For a plan that has nothing that this run may do, or that is not to be carried out.
    pub fn unexecuted(plan: Plan, now: Timestamp) -> Self {
        let outcome = |entry: &Entry| {
            let hold = |change: &Change| Some((change.clone(), plan.hold(entry, change, &plan.inputs.record, now)?));
            let errors = entry.errors().join("; ");
            let status = if errors.is_empty() { Status::Settled } else { Status::Failed(errors) };
            Outcome { status, held: entry.changes().iter().filter_map(hold).collect(), ..Outcome::new(&entry.address) }
        };
        let outcomes = plan.entries.iter().map(outcome).collect();
        Self::new(plan, outcomes, now)
    }

    fn new(after: Plan, outcomes: Vec<Outcome>, ended: Timestamp) -> Self {
        let (record_fault, lost_lock, made_earlier, interruption, deadline) = Default::default();
        Self { after, outcomes, record_fault, lost_lock, made_earlier, interruption, ended, deadline }
    }

    /// Each change that the run wrote for, in all its legs.
    pub fn made(&self) -> impl Iterator<Item = (&Entry, &Change)> {
        let last = self.after.entries.iter().zip(&self.outcomes);
        let last = last.flat_map(|(entry, outcome)| outcome.made.iter().map(move |change| (entry, change)));
        self.made_earlier.iter().map(|(entry, change)| (entry, change)).chain(last)
    }

    /// Whether a resource, the survey or the record failed.
    pub fn failed(&self) -> bool {
        let incomplete = matches!(self.after.pruning, fitout_plan::Pruning::Incomplete(_));
        let has_fault = self.record_fault.is_some() || self.interruption.is_some();
        incomplete || has_fault || self.outcomes.iter().any(|outcome| outcome.status.is_failure())
    }
}

/// What a resource's outcome means for those that need it.
#[derive(Clone)]
pub(crate) enum Verdict {
    /// They may go on.
    Usable,
    /// Its creation is held, and so their changes are.
    Held(Hold),
    /// They end their turn with this status.
    Unusable(Status),
}

impl Verdict {
    fn of(outcome: &Outcome) -> Self {
        let address = &outcome.address;
        let is_uncreated = outcome.held.iter().any(|(change, _)| change.action == Action::Create);
        match &outcome.status {
            Status::Failed(_) | Status::Contested(_) if !outcome.usable => {
                Self::Unusable(Status::Blocked(format!("{address} failed")))
            }
            Status::Blocked(_) => Self::Unusable(outcome.status.clone()),
            Status::Pending(_) => Self::Unusable(Status::Pending(format!("it waits for {address}"))),
            Status::Stuck(_) | Status::Queued(_) => Self::Unusable(Status::Queued(format!("it waits for {address}"))),
            _ if is_uncreated => Self::Held(Hold::Needs(address.clone())),
            _ => Self::Usable,
        }
    }
}

pub(crate) struct Execution<'a> {
    pub store: &'a Store,
    pub plan: &'a Plan,
    pub options: &'a Options<'a>,
    pub writer: Writer<'a>,
    /// Held by the one resource that is moving pods.
    pub turn: Mutex<()>,
    verdicts: BTreeMap<&'a Address, watch::Sender<Option<Verdict>>>,
    began: Instant,
    deadline: Cell<Instant>,
}

/// Takes the lock, if there is a locker, for as long as it has something to write.
pub async fn execute(
    store: &Store,
    plan: &Plan,
    options: &Options<'_>,
    locker: Option<&Locker>,
) -> Result<Report, WriteError> {
    let run = Execution::new(store, plan, options, locker);
    let report = carry_out(&run).await;
    run.writer.let_go().await;
    report
}

async fn carry_out(run: &Execution<'_>) -> Result<Report, WriteError> {
    let (store, plan) = (run.store, run.plan);
    let can_begin = plan.permitted(store.now()).any(|(_, change)| change.waits_aside().is_none());
    if can_begin || !plan.record_ops(&plan.inputs.record, store.now()).is_empty() {
        run.writer.lock().await?;
    }

    let first: Vec<_> = plan.entries.iter().map(|entry| run.take_up(entry, Outcome::new(&entry.address))).collect();
    let outcomes = join_all(first).await;
    // A write can free an earlier resource, as when an account no longer needs its role's old trust.
    let second: Vec<_> =
        plan.entries.iter().zip(outcomes).map(|(entry, outcome)| run.look_again(entry, outcome)).collect();
    let outcomes = join_all(second).await;

    let entries: Vec<_> =
        plan.entries.iter().map(|it| observe::entry(store, &plan.inputs, it.resource.clone(), it.orphan)).collect();
    let after = plan.with_entries(join_all(entries).await);
    let record_fault = if run.check_stop().is_err() { None } else { run.writer.close_record(&after).await.err() };
    let (lost_lock, deadline) = (run.writer.has_lost_lock(), Some(run.deadline()));
    Ok(Report { record_fault, lost_lock, deadline, ..Report::new(after, outcomes, store.now()) })
}

/// Waits until every resource that did not fail is healthy. It writes nothing, and needs no lock.
pub async fn await_health(store: &Store, report: &mut Report, options: &Options<'_>) {
    let run = Execution::new(store, &report.after, options, None);
    run.deadline.set(report.deadline.unwrap_or(options.deadline));
    let waiting = report
        .after
        .entries
        .iter()
        .zip(&mut report.outcomes)
        .filter(|(entry, outcome)| !entry.orphan && outcome.status == Status::Settled);
    // Until the nodes are up, a workload cannot tell "no nodes yet" from "no nodes at all".
    let (groups, rest): (Vec<_>, Vec<_>) = waiting.partition(|(entry, _)| entry.resource.provides_nodes());
    for phase in [groups, rest] {
        // What was read while the groups were being made would still say that there are no nodes.
        if phase.iter().any(|(_, outcome)| outcome.written_at.is_some()) {
            store.refresh(&[KubeQuery::Nodes {}.into()], store.tick()).await;
        }
        let waits: Vec<_> = phase.into_iter().map(|(entry, outcome)| run.see_healthy(entry, outcome)).collect();
        join_all(waits).await;
    }
}

impl<'a> Execution<'a> {
    fn new(store: &'a Store, plan: &'a Plan, options: &'a Options<'a>, locker: Option<&'a Locker>) -> Self {
        let verdicts = plan.entries.iter().map(|entry| (&entry.address, watch::Sender::new(None))).collect();
        let (writer, deadline) = (Writer::new(store, plan, options, locker), Cell::new(options.deadline));
        Self { store, plan, options, writer, turn: Mutex::new(()), verdicts, began: Instant::now(), deadline }
    }

    pub fn deadline(&self) -> Instant {
        self.deadline.get()
    }

    /// Gives the run as much time again as it had at its start.
    pub fn renew_deadline(&self) {
        self.deadline.set(self.options.deadline + self.began.elapsed());
    }

    /// Whether the resource's turn has ended, and those that need it may go on.
    pub fn is_usable(&self, address: &Address) -> bool {
        self.verdicts.get(address).is_some_and(|it| matches!(*it.borrow(), Some(Verdict::Usable)))
    }

    /// Whether its turn has ended in a failure, or behind one.
    pub fn has_failed(&self, address: &Address) -> bool {
        self.verdicts.get(address).is_some_and(|it| matches!(*it.borrow(), Some(Verdict::Unusable(Status::Blocked(_)))))
    }

    async fn take_up(&self, entry: &Entry, mut outcome: Outcome) -> Outcome {
        let now = self.store.now();
        let hold =
            |change: &Change| Some((change.clone(), self.plan.hold(entry, change, &self.plan.inputs.record, now)?));
        outcome.held = entry.changes().iter().filter_map(hold).collect();
        let errors = entry.errors().join("; ");
        if outcome.held.len() < entry.changes().len() && !entry.is_conflict() {
            self.converge(entry, &mut outcome).await;
        } else if !errors.is_empty() {
            outcome.usable = entry.result.is_ok() && !entry.is_conflict() && !entry.orphan;
            outcome.status = Status::Failed(errors);
        }
        self.verdicts[&entry.address].send_replace(Some(Verdict::of(&outcome)));
        outcome
    }

    async fn look_again(&self, entry: &Entry, mut outcome: Outcome) -> Outcome {
        if !entry.orphan && outcome.status == Status::Settled && outcome.held.is_empty() {
            let again = observe::entry(self.store, &self.plan.inputs, entry.resource.clone(), false).await;
            if !again.changes().is_empty() {
                self.converge(entry, &mut outcome).await;
            }
        }
        outcome
    }

    async fn converge(&self, entry: &Entry, outcome: &mut Outcome) {
        let mut converger = Converger::new(self, entry, outcome);
        let status = converger.converge().await;
        let elapsed = converger.elapsed();
        drop(converger);
        outcome.status = status;
        outcome.elapsed += elapsed;
        match self.health_to_await(entry, outcome).await {
            Some(reason) => {
                outcome.written_at = Some(Instant::now());
                self.working(&entry.address, &reason);
            }
            None => {
                outcome.written_at = None;
                (self.options.progress)(Progress::Rested(outcome));
            }
        }
    }

    /// Why a written resource is not done yet, in a run that goes on to [`await_health`].
    async fn health_to_await(&self, entry: &Entry, outcome: &Outcome) -> Option<String> {
        let awaited = self.options.patience == Patience::Full && !self.plan.inputs.intent.is_unattended();
        if !awaited || entry.orphan || outcome.status != Status::Settled {
            return None;
        }
        match self.health(&*entry.resource, outcome).await {
            Ok(Health::Ready) => None,
            Ok(Health::Pending(wait)) => Some(wait.reason),
            _ => Some("waiting to become healthy".into()),
        }
    }

    /// Waits until what `waiter` needs is written, and healthy if the edge asks for that.
    pub async fn until_usable(&self, edge: &Edge, waiter: &Address) -> Verdict {
        // What lies outside the pass's scope is taken as it is.
        if let Some(sender) = self.verdicts.get(&edge.address) {
            let verdict = sender.subscribe().wait_for(Option::is_some).await.ok().and_then(|verdict| verdict.clone());
            if let Some(verdict @ (Verdict::Held(_) | Verdict::Unusable(_))) = verdict {
                return verdict;
            }
        }
        let Some(resource) = self.plan.inputs.graph.get(edge.address.as_str()).filter(|_| edge.ready) else {
            return Verdict::Usable;
        };
        let waiter = Outcome::new(waiter);
        let is_degraded = async || matches!(self.health(&**resource, &waiter).await, Ok(Health::Degraded(_)));
        match self.until_healthy(&**resource, &waiter, Instant::now()).await {
            Status::Settled | Status::Idle(_) => Verdict::Usable,
            Status::Failed(_) if edge.accepts_degraded && is_degraded().await => Verdict::Usable,
            Status::Failed(reason) => {
                Verdict::Unusable(Status::Blocked(format!("{} is not ready: {reason}", edge.address)))
            }
            other => Verdict::Unusable(other),
        }
    }

    async fn see_healthy(&self, entry: &Entry, outcome: &mut Outcome) {
        let written_at = outcome.written_at.take();
        let began = written_at.unwrap_or_else(Instant::now);
        if written_at.is_some() || self.health(&*entry.resource, outcome).await != Ok(Health::Ready) {
            outcome.status = self.until_healthy(&*entry.resource, outcome, began).await;
            outcome.elapsed += began.elapsed();
            (self.options.progress)(Progress::Rested(outcome));
        }
    }

    async fn health(&self, resource: &dyn Resource, waiter: &Outcome) -> Result<Health, Fault> {
        let progress = || PassProgress { now: self.store.now(), done: &waiter.done, executing: true };
        let (result, asked) = self.store.trace(|view| self.plan.inputs.health(resource, view, progress())).await;
        match result {
            Err(fault) if fault.kind.is_retryable() => Ok(Health::Pending(Wait::new(fault.message, asked))),
            other => other,
        }
    }

    async fn until_healthy(&self, resource: &dyn Resource, waiter: &Outcome, began: Instant) -> Status {
        loop {
            let wait = match self.health(resource, waiter).await {
                Ok(Health::Ready | Health::Unchecked(_)) => return Status::Settled,
                Ok(Health::Idle(reason)) => return Status::Idle(reason),
                Ok(Health::Missing) => return Status::Failed("it does not exist".into()),
                Ok(Health::Degraded(reason) | Health::Failed(reason)) | Err(Fault { message: reason, .. }) => {
                    return Status::Failed(reason);
                }
                Ok(Health::Pending(wait)) if self.options.patience == Patience::None => {
                    return Status::Pending(wait.reason);
                }
                Ok(Health::Pending(wait)) => wait,
            };
            if let Err(status) = self.poll(&waiter.address, &wait, began).await {
                return status;
            }
        }
    }

    pub fn working(&self, address: &Address, activity: &str) {
        (self.options.progress)(Progress::Working { address, activity });
    }

    pub fn check_stop(&self) -> Result<(), Status> {
        match () {
            () if self.writer.has_lost_lock() => Err(Status::Pending("fitout lost the write lock, and stopped".into())),
            () if self.options.stop.is_cancelled() => Err(Status::Pending("fitout was stopped".into())),
            () => Ok(()),
        }
    }

    /// A pass that waits for nothing is only one of many, so the end of its time ends no change.
    pub fn timed_out(&self, reason: &str) -> Status {
        let status = if self.options.patience == Patience::None { Status::Pending } else { Status::Failed };
        status(format!("timed out: {reason}"))
    }

    pub async fn sleep(&self, address: &Address, reason: &str, delay: Duration) -> Result<(), Status> {
        let left = self.deadline().saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Err(self.timed_out(reason));
        }
        self.working(address, reason);
        self.options.stop.run_until_cancelled(tokio::time::sleep(delay.min(left))).await;
        self.check_stop()
    }

    /// Sleeps, then reads again. Resources that wait on one listing share its reads.
    pub async fn poll(&self, address: &Address, wait: &Wait, began: Instant) -> Result<(), Status> {
        let since = self.store.tick();
        self.sleep(address, &wait.reason, next_poll(began.elapsed())).await?;
        self.store.refresh(&wait.poll, since).await;
        Ok(())
    }
}
