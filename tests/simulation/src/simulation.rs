//! The state that all processes of a run share, and the clock that it runs on.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fitout_engine::Clock;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::link::Link;
use crate::process::{Command, Process, StackFile};
use crate::referee::Referee;
use crate::world::{Millis, Outage, World, timestamp};

/// Time passes only while every task sleeps, and all that is random follows from the seed.
pub fn on_paused_clock<T>(seed: u64, work: impl Future<Output = T>) -> T {
    // The engine draws its jitter from the thread's generator.
    fastrand::seed(seed);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    tokio::task::LocalSet::new().block_on(&runtime.expect("it needs nothing of the system"), Box::pin(work))
}

pub async fn sleep(span: Millis) {
    tokio::time::sleep(Duration::from_millis(span)).await;
}

pub struct State {
    pub world: World,
    pub referee: Referee,
    pub processes: Vec<Process>,
    /// Until then, some calls fail and some replies are lost.
    pub flaky_until: Millis,
    /// Until then, the apiserver answers nobody.
    pub stalled_until: Millis,
    /// Until then, it refuses connections.
    pub refused_until: Millis,
    /// The other stacks of this one's folder, each with a world and a stage of its own.
    pub neighbours: Vec<(Simulation, StackFile)>,
}

impl State {
    pub fn begin_outage(&mut self, outage: Outage) {
        let (until, span, what) = match outage {
            Outage::Stalls(span) => (&mut self.stalled_until, span, "stalls"),
            Outage::Refuses(span) => (&mut self.refused_until, span, "refuses connections"),
        };
        let now = self.world.now;
        *until = (now + span).max(*until);
        self.processes.iter_mut().for_each(|it| it.delays.push(now..now + span));
        self.world.log("apiserver", format_args!("{what} for {span} ms"));
    }
}

#[derive(Clone)]
pub struct Simulation {
    state: Arc<Mutex<State>>,
    began: Instant,
    /// Fires as each write of fitout's lands, so that the adversary can strike between two.
    pub(crate) written: Arc<Notify>,
}

impl Simulation {
    pub fn new(world: World) -> Self {
        let (referee, processes, flaky_until, stalled_until, refused_until, neighbours) = Default::default();
        let state = State { world, referee, processes, flaky_until, stalled_until, refused_until, neighbours };
        Self { state: Arc::new(Mutex::new(state)), began: Instant::now(), written: Arc::default() }
    }

    pub fn now(&self) -> Millis {
        self.began.elapsed().as_millis() as Millis
    }

    pub fn clock(&self) -> Clock {
        let simulation = self.clone();
        Clock::new(move || timestamp(simulation.now()))
    }

    /// The world has no task of its own. It catches up with the clock whenever someone looks.
    pub fn lock(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let now = self.now();
        while state.world.step_towards(now) {
            let State { world, referee, .. } = &mut *state;
            referee.observe(world);
            if let Some(outage) = world.control_plane.outage.take() {
                state.begin_outage(outage);
            }
        }
        state
    }

    /// The connections of a new process.
    pub fn start(&self, command: Command, user: &'static str, file: StackFile) -> Link {
        let mut state = self.lock();
        let (id, now) = (state.processes.len(), state.world.now);
        let trouble = now..state.flaky_until.max(state.stalled_until).max(state.refused_until);
        state.processes.push(Process {
            name: format!("{}#{id}", command.name()),
            command,
            user,
            files: vec![(now, file)],
            planned_at: now,
            delays: Vec::from_iter((!trouble.is_empty()).then_some(trouble)),
            reads: Default::default(),
            refused_renewals: Default::default(),
            writes_left: usize::MAX,
            aws_calls: Default::default(),
            other_calls: Default::default(),
        });
        Link::new(self.clone(), id)
    }
}
