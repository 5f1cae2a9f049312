//! Runs a stack's passes when its loops ask for them. Each has the same plan and execution as `repair`, with nothing
//! waited for, and leaves its results in the schedule and the reporter.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::{Rc, Weak};
use std::time::Duration;

use fitout_engine::{Options, Patience, Progress, Report, Scope, Session, Status, Store, WriteError};
use fitout_plan::live::{ObjectKind, ObjectRef};
use fitout_plan::{Fault, Intent, Objection, PassProgress, Pause, Plan, Record, TargetCluster};
use futures::future::join_all;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::memory::Memory;
use crate::reporter::{self, Reporter};
use crate::resource_state::{PassId, SLOW_PASS, Stuck};
use crate::schedule::{Loop, Schedule};
use crate::stage_watch::StageWatch;
use crate::{Daemon, Wanted};

/// A pass over more resources than this waits its turn among the fleet's.
const SMALL_PASS: usize = 4;
/// A pass that takes longer gives up its place, so that a stuck stack holds up no other.
const LONGEST_TURN: Duration = Duration::from_secs(2);
const EVENT_TIMEOUT: Duration = Duration::from_secs(2);

/// A stack under one version of its file, while this replica leads it.
pub struct Reconciler<'a> {
    pub daemon: &'a Daemon,
    pub session: &'a Session,
    pub wanted: &'a Wanted,
    pub stop: CancellationToken,
    pub schedule: RefCell<Schedule>,
    /// Asks the AWS loop for a whole pass.
    pub look_at_all: Notify,
    /// When the first pause runs out.
    pub next_resume: Cell<Option<Instant>>,
    /// Fires once a whole pass has taken all that differs in hand.
    pub surveyed: CancellationToken,
    pub stuck_rescheduled: Notify,
    /// The kinds to watch. They grow as charts are rendered and CRDs come.
    pub kinds: watch::Sender<BTreeSet<ObjectKind>>,
    pub stage_watch: StageWatch,
    passes: Cell<PassId>,
    /// The control plane's, in the last pass that asked AWS.
    version: RefCell<Option<String>>,
    memory: &'a Memory,
    reporter: &'a Reporter,
    rescheduled: [Notify; 2],
    /// The AWS loop's store during a pass, whose answers are newer than those remembered.
    in_flight: RefCell<Weak<Store>>,
    /// What in the record held writers off when it was last read.
    restraints: RefCell<(Vec<Pause>, Option<Objection>)>,
    record_read: Cell<Option<Instant>>,
}

impl<'a> Reconciler<'a> {
    pub fn new(
        daemon: &'a Daemon,
        session: &'a Session,
        wanted: &'a Wanted,
        memory: &'a Memory,
        reporter: &'a Reporter,
        stop: CancellationToken,
    ) -> Self {
        Self {
            daemon,
            session,
            wanted,
            stop,
            memory,
            reporter,
            schedule: RefCell::new(Schedule::new(daemon.settings.interval)),
            surveyed: CancellationToken::new(),
            stuck_rescheduled: Notify::new(),
            kinds: watch::Sender::new(
                wanted.kinds.iter().copied().chain([Record::target(&wanted.stack.name).kind]).collect(),
            ),
            stage_watch: StageWatch::default(),
            passes: Cell::new(0),
            version: RefCell::default(),
            look_at_all: Notify::new(),
            next_resume: Cell::new(None),
            rescheduled: Default::default(),
            in_flight: RefCell::default(),
            restraints: RefCell::default(),
            record_read: Cell::new(None),
        }
    }

    /// Fires when what is due in this loop may have changed.
    pub fn rescheduled(&self, in_loop: Loop) -> &Notify {
        &self.rescheduled[in_loop as usize]
    }

    /// Whether it ran to its end, although some resources may have failed.
    pub async fn pass(&self, in_loop: Loop, scope: &Scope) -> bool {
        if *scope == Scope::Whole {
            self.next_resume.set(self.next_resume.get().filter(|end| *end > Instant::now()));
        }
        let id = self.passes.replace(self.passes.get() + 1);
        if let (Loop::Kubernetes, Scope::Only(addresses)) = (in_loop, scope) {
            self.schedule.borrow_mut().reserve(id, addresses);
        }
        let mut turn = None;
        if !matches!(scope, Scope::Only(addresses) if addresses.len() <= SMALL_PASS) {
            turn = self.stop.run_until_cancelled(self.daemon.large_passes.acquire()).await;
        }
        let give_way = async {
            sleep(LONGEST_TURN).await;
            drop(turn);
            std::future::pending().await
        };
        let began = Instant::now();
        let result = tokio::select! {
            biased;
            result = self.attempt(in_loop, scope, id) => result,
            never = give_way => never,
        };
        self.schedule.borrow_mut().reserve(id, &BTreeSet::new());
        match &result {
            _ if self.stop.is_cancelled() => {}
            Err(WriteError::Locked { .. }) => self.reporter.locked_out(),
            _ => {
                self.daemon.board.time_pass(in_loop, began.elapsed());
                let result = result.clone().map_err(|error| error.to_string());
                self.reporter.passed(in_loop, scope, result.as_ref().copied().map_err(String::as_str));
            }
        }
        self.rescheduled.iter().chain([&self.stuck_rescheduled]).for_each(Notify::notify_one);
        result.is_ok()
    }

    /// Whether every resource that it covered is sound.
    async fn attempt(&self, in_loop: Loop, scope: &Scope, id: PassId) -> Result<bool, WriteError> {
        let began = Instant::now();
        let deadline = began + self.daemon.settings.pass_timeout;
        let (store, mut plan) =
            match self.stop.run_until_cancelled(timeout_at(deadline, self.plan(in_loop, scope))).await {
                Some(Ok(planned)) => planned?,
                _ => return Err(Fault::invalid("timed out while reading from AWS and the cluster").into()),
            };
        if self.doubts_cluster(&plan, in_loop) {
            self.schedule.borrow_mut().hand_over_to_aws_loop();
            self.look_at_all.notify_one();
            return Ok(true);
        }
        self.notice_recreation(&mut plan);
        self.notice_restraints(&plan, scope, began);
        let writers = fitout_engine::field_managers(&store, &plan).await;
        let drift = self.schedule.borrow_mut().note_drift(&plan, writers, in_loop);
        if plan.waits_for_earlier_stages(store.now()) {
            plan.earlier_stages = self.stage_watch.ask(&self.daemon.stages);
        }
        self.schedule.borrow().postpone(&mut plan, id, store.now());
        self.reporter.drifted(&drift);
        if in_loop == Loop::Aws {
            self.notice_version(&plan, scope);
            // Without its itinerary, an upgrade waits for the next pass.
            let _ = self
                .stop
                .run_until_cancelled(timeout_at(deadline, Box::pin(self.foresee(&store, &mut plan, scope))))
                .await;
        }

        let report = if self.daemon.settings.dry_run {
            Report::unexecuted(plan, store.now())
        } else {
            self.carry_out(&store, plan, scope, id, deadline).await?
        };
        self.schedule.borrow_mut().reserve(id, &BTreeSet::new());
        if let Ok(record) = store.ask(|view| report.after.inputs.current_record(view)).await {
            self.memory.notice_current_file(&record);
        }
        if in_loop == Loop::Aws {
            let mut answers = self.memory.aws_answers.borrow_mut();
            if *scope == Scope::Whole && !report.failed() {
                answers.clear();
            }
            answers.extend(store.aws_answers());
        }
        self.reporter.repaired(&report);
        let mut sound = true;
        if !self.stop.is_cancelled() {
            let mut schedule = self.schedule.borrow_mut();
            sound = schedule.enter(&report, in_loop, scope, began) && !report.failed();
            self.reporter.publish(&schedule, &report, scope);
        }
        let _ = timeout(EVENT_TIMEOUT, self.announce(&store, &report)).await;
        Ok(sound)
    }

    /// Has the resources that it is to write in hand until each is done, so that a slow one holds up no other.
    async fn carry_out(
        &self,
        store: &Store,
        plan: Plan,
        scope: &Scope,
        id: PassId,
        deadline: Instant,
    ) -> Result<Report, WriteError> {
        let in_hand = plan.permitted(store.now()).map(|(entry, _)| entry.address.clone()).collect();
        self.schedule.borrow_mut().reserve(id, &in_hand);
        let working = CancellationToken::new();
        let progress = |progress: Progress| match progress {
            Progress::Working { .. } => working.cancel(),
            Progress::Rested(outcome) if outcome.status == Status::Settled => {
                self.schedule.borrow_mut().release(id, &outcome.address);
                self.rescheduled(Loop::Kubernetes).notify_one();
            }
            Progress::Rested(_) => {}
        };
        let when_slow = async {
            working.cancelled().await;
            sleep(SLOW_PASS).await;
            self.reporter.publish_meanwhile(&self.schedule.borrow());
            if *scope == Scope::Whole {
                self.surveyed.cancel();
            }
            std::future::pending().await
        };
        let (stop, lock_timeout) = (self.stop.clone(), self.daemon.settings.lock_timeout);
        let options = Options { patience: Patience::None, deadline, stop, lock_timeout, progress: &progress };
        let mut report = tokio::select! {
            biased;
            report = self.session.carry_out(store, plan, &options) => report?,
            never = when_slow => never,
        };
        if report.after.is_outdated() {
            self.look_at_all.notify_one();
        }
        if *scope == Scope::Whole {
            Box::pin(self.session.note_standing(store, &mut report, &options)).await;
        }
        Ok(report)
    }

    /// The control plane moves only in a whole pass, as no other can tell that the rest of the stack is ready.
    async fn foresee(&self, store: &Store, plan: &mut Plan, scope: &Scope) {
        if self.daemon.settings.dry_run || !fitout_engine::is_upgrade_next(store, plan).await {
            return;
        }
        match scope {
            Scope::Whole => fitout_engine::foresee_upgrade(store, plan).await,
            Scope::Only(_) => self.look_at_all.notify_one(),
        }
    }

    /// When the control plane has moved, everything is looked at again.
    fn notice_version(&self, plan: &Plan, scope: &Scope) {
        let version = plan.inputs.target.live.as_ref().map(|cluster| cluster.version.clone());
        if self.version.replace(version.clone()) != version && *scope != Scope::Whole {
            self.look_at_all.notify_one();
        }
    }

    /// A store that reaches only the cluster, and has AWS's latest answers.
    fn cluster_store(&self) -> Store {
        let mut answers = self.memory.aws_answers.borrow().clone();
        answers.extend(self.in_flight.borrow().upgrade().iter().flat_map(|store| store.aws_answers()));
        self.session.store(false, answers)
    }

    /// Hands each resource that is no longer stuck to the AWS loop.
    pub async fn look_at_stuck(&self) {
        let (stuck, store) = (self.schedule.borrow_mut().take_stuck(), self.cluster_store());
        for (address, Stuck { inputs, resource, .. }) in stuck {
            let progress = || PassProgress { now: store.now(), done: &[], executing: true };
            let found = store.ask(|view| inputs.assess(&*resource, view, progress())).await;
            if !found.is_ok_and(|found| found.changes.iter().any(|change| change.stuck_on().is_some())) {
                self.schedule.borrow_mut().unstick(&address);
                self.rescheduled(Loop::Aws).notify_one();
            }
        }
    }

    async fn plan(&self, in_loop: Loop, scope: &Scope) -> Result<(Rc<Store>, Plan), Fault> {
        let Wanted { stack, digest, .. } = self.wanted;
        let store = Rc::new(match in_loop {
            Loop::Aws => self.session.store(true, self.session.relocate(stack).await?),
            Loop::Kubernetes => self.cluster_store(),
        });
        if in_loop == Loop::Aws {
            self.in_flight.replace(Rc::downgrade(&store));
        }
        let changed_from = self.memory.changed_from.borrow().clone();
        let intent = Intent::Unattended { command: "run", changed_from };
        let inputs = fitout_engine::establish(&store, stack, digest, &intent).await?;
        self.kinds
            .send_if_modified(|kinds| inputs.kinds_to_watch().into_iter().filter(|it| kinds.insert(*it)).count() > 0);
        let plan = fitout_engine::plan(&store, inputs, scope).await;
        Ok((store, plan))
    }

    /// Without a record this may be a new cluster under the old name. Only an answer that AWS gives after the
    /// record was missed can tell.
    fn doubts_cluster(&self, plan: &Plan, in_loop: Loop) -> bool {
        let has_record = plan.inputs.record.state.is_some();
        (in_loop == Loop::Kubernetes || self.memory.had_record.replace(has_record)) && !has_record
    }

    /// A stack with nothing in AWS has no marks to tell that its cluster was replaced. A person's apply ends it.
    fn notice_recreation(&self, plan: &mut Plan) {
        let (known, created) = (&self.memory.cluster_created, plan.inputs.target.live.as_ref().map(|it| it.created_at));
        if known.get().is_none() || plan.inputs.record.state.is_some() {
            known.set(created);
        }
        // The flag counts only while there is no record, so it also stops a pass whose record goes before a write.
        plan.cluster_may_be_new |= known.get() != created || plan.inputs.record.state.is_some();
    }

    /// When a pause or an objection comes or goes, everything is looked at again.
    fn notice_restraints(&self, plan: &Plan, scope: &Scope, began: Instant) {
        // A quicker pass has read the record since.
        if self.record_read.get() > Some(began) {
            return;
        }
        self.record_read.set(Some(began));
        let (record, now) = (&plan.inputs.record, self.session.clock.now());
        let pauses: Vec<_> = record.active_pauses(now).cloned().collect();
        let first_end = pauses.iter().filter_map(|pause| pause.until).min();
        self.next_resume.set(first_end.map(|end| Instant::now() + end.duration_since(now).unsigned_abs()));
        let restraints = (pauses, plan.objection(record));
        self.reporter.restrained(&restraints.0, restraints.1.as_ref());
        if self.restraints.replace(restraints.clone()) != restraints && *scope != Scope::Whole {
            self.look_at_all.notify_one();
        }
    }

    /// An Event for each repair: on the object, or on the stack's record for what is in AWS.
    async fn announce(&self, store: &Store, report: &Report) {
        let (Some(kube), target) = (&self.session.cluster, &report.after.inputs.target) else { return };
        let made = report.outcomes.iter().flat_map(|it| it.made.iter().map(move |change| (&it.address, change)));
        let events = made.map(async |(address, change)| {
            let about = address.object().cloned().unwrap_or_else(|| Record::target(&target.stack));
            let live = live(store, target, &about).await;
            let uid = live.as_ref().and_then(|it| it["uid"].as_str());
            if let Err(fault) = kube.event(&about, uid, "Repaired", &reporter::describe(address, change)).await {
                tracing::debug!(stack = self.wanted.id, "{fault}");
            }
        });
        join_all(events).await;
    }
}

/// An object's metadata, from the reads that the pass has made anyway.
async fn live(store: &Store, target: &TargetCluster, wanted: &ObjectRef) -> Option<serde_json::Value> {
    let found = store.ask(|view| {
        let object = if *wanted == Record::target(&target.stack) {
            view.object(wanted.clone())?.as_ref()
        } else {
            view.objects(wanted.kind, target.selector())?.iter().find(|it| ObjectRef::of(wanted.kind, it) == *wanted)
        };
        Ok(object.map(|it| it["metadata"].clone()))
    });
    found.await.ok().flatten()
}
