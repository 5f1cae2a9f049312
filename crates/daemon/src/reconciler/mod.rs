//! Runs a stack's passes when its loops ask for them. Each has the same plan and execution as `repair`, with nothing
//! waited for, and leaves its results in the schedule and the reporter.

mod looks;
mod noticing;
mod planning;
mod trace;

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Weak;
use std::time::Duration;

use fitout_engine::{Options, Patience, Progress, Report, Scope, Session, Status, Store, WriteError};
use fitout_plan::live::ObjectKind;
use fitout_plan::{Entry, Fault, Objection, Pause, Plan, Record};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::events::Listener;
use crate::flapping::Detection;
use crate::health_watch::HealthWatch;
use crate::memory::Memory;
use crate::others_groups::OthersGroups;
use crate::pace::{Circumstances, LastPass, Pace};
use crate::reporter::Reporter;
use crate::resource_state::{PassId, SLOW_PASS};
use crate::schedule::{Loop, Schedule};
use crate::stage_watch::StageWatch;
use crate::{Daemon, Wanted};

/// A pass over more resources than this waits its turn among the fleet's.
const SMALL_PASS: usize = 4;
/// A pass that takes longer gives up its place, so that a stuck stack holds up no other.
const LONGEST_TURN: Duration = Duration::from_secs(2);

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
    pub listener: Listener,
    pub health: HealthWatch,
    pace: RefCell<Pace>,
    others_groups: OthersGroups,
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
            schedule: RefCell::default(),
            surveyed: CancellationToken::new(),
            stuck_rescheduled: Notify::new(),
            kinds: watch::Sender::new(
                wanted.kinds.iter().copied().chain([Record::target(&wanted.stack.name).kind]).collect(),
            ),
            stage_watch: StageWatch::default(),
            listener: Listener::new(&wanted.stack, memory.recent_events.clone()),
            health: HealthWatch::default(),
            pace: RefCell::new(Pace::new(daemon.settings.interval)),
            others_groups: OthersGroups::default(),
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

    /// When the next whole pass is due as things stand, which it also shows.
    pub fn next_poll(&self) -> Instant {
        // While this file is objected to, another fitout is the writer, and its calls start no pass.
        let is_undisturbed = self.restraints.borrow().1.is_none() && !self.reporter.has_error();
        let is_at_rest = is_undisturbed && self.schedule.borrow().is_at_rest() && self.health.is_healthy();
        let (mut pace, attentive_since) = (self.pace.borrow_mut(), self.listener.attentive_since());
        let due = pace.next(Circumstances { attentive_since, is_at_rest }, &self.daemon.budget);
        let flow = if self.daemon.settings.dry_run { Default::default() } else { self.listener.flow() };
        self.reporter.paced(flow, pace.interval());
        due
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
        let (began, calls_before) = (Instant::now(), self.session.aws_calls());
        let (deadline, time_of_day) = (began + self.daemon.settings.pass_timeout, self.session.clock.now());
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
        let managers = fitout_engine::field_managers(&store, &plan).await;
        let editor_of = |entry: &Entry| {
            managers
                .get(&entry.address)
                .cloned()
                .or_else(|| self.listener.editor(&entry.address, entry.changes(), began))
        };
        let drift = self.schedule.borrow_mut().note_drift(&plan, editor_of, in_loop, began);
        if *scope == Scope::Whole && self.pace.borrow().counts_on_events() {
            self.listener.expected_events_for(&drift);
        }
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

        let mut report = if self.daemon.settings.dry_run {
            Report::unexecuted(plan, store.now())
        } else {
            self.carry_out(&store, plan, scope, id, deadline).await?
        };
        self.schedule.borrow_mut().reserve(id, &BTreeSet::new());
        if let Ok(record) = store.ask(|view| report.after.inputs.current_record(view)).await {
            self.memory.notice_current_file(&record);
        }
        if in_loop == Loop::Aws {
            self.remember(&store, &report, scope, time_of_day);
        }
        self.schedule.borrow_mut().strike_repeats(&mut report, began);
        let editors = self.schedule.borrow().editors(&report);
        self.reporter.repaired(&report, &editors);
        let mut sound = true;
        if !self.stop.is_cancelled() {
            let mut schedule = self.schedule.borrow_mut();
            sound = schedule.enter(&report, in_loop, scope, began, self.detection_in_aws()) && !report.failed();
            self.reporter.publish(&schedule, &report, scope);
        }
        Box::pin(self.leave_trace(&store, &report, &editors)).await;
        if *scope == Scope::Whole {
            let inputs = &report.after.inputs;
            self.take_health(deadline, async { Ok(self.health.look(&store, inputs).await) }).await;
            let calls = self.session.aws_calls().into_iter();
            let calls = calls.map(|(service, count)| (service, count - calls_before.get(service).unwrap_or(&0)));
            let account = inputs.target.account.clone();
            self.pace.borrow_mut().passed(LastPass { began, account, calls: calls.collect() });
            if !self.daemon.settings.dry_run {
                // For the history, and asked now so that no repair of an object calls AWS.
                self.stop.run_until_cancelled(self.session.identity()).await;
            }
        }
        Ok(sound)
    }

    fn detection_in_aws(&self) -> Detection {
        match self.listener.attentive_since() {
            Some(_) => Detection::ByEvent,
            None => Detection::ByPolling(self.daemon.settings.polling_interval()),
        }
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
}
