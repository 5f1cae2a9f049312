//! One seed from start to end, and many seeds side by side.

use std::fmt;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Mutex;

use fastrand::Rng;
use futures::FutureExt;

use crate::adversary::Adversary;
use crate::ending;
use crate::referee::Violation;
use crate::scenario::{self, Version};
use crate::simulation::{Simulation, on_paused_clock};
use crate::stage::{Stage, panic_message};
use crate::tally::Tally;
use crate::world::{App, SECOND};

/// How many lines of its trace a failure shows.
const TRACE_TAIL: usize = 80;
/// One seed in so many has `cluster.version` in its file.
const UPGRADES_EVERY: u64 = 4;
/// One in so many has `driftEvents` instead, after the first seeds, which are kept for drains and rolls.
const EVENTS_EVERY: u64 = 4;
const EVENTS_FROM: u64 = 200;

#[derive(Debug, PartialEq)]
pub struct Run {
    pub seed: u64,
    pub violation: Option<Violation>,
    /// Up to the violation, if there is one.
    pub trace: Vec<String>,
    pub tally: Tally,
}

impl Run {
    pub fn headline(&self) -> String {
        match &self.violation {
            Some(Violation { rule, detail }) => format!("seed {} breaks \"{rule}\": {detail}", self.seed),
            None => format!("seed {} breaks no rule", self.seed),
        }
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.trace[self.trace.len().saturating_sub(TRACE_TAIL)..].join("\n"))?;
        write!(f, "{}\nFor the whole trace: cargo simulate --replay {}", self.headline(), self.seed)
    }
}

async fn play(stage: &mut Stage, mut rng: Rng, seed: u64) {
    let mut first = Version::first(&mut rng);
    first.has_events = seed >= EVENTS_FROM && seed % EVENTS_EVERY == 1;
    if seed.is_multiple_of(UPGRADES_EVERY) {
        first = first.versioned(&mut rng);
        stage.simulation.lock().world.control_plane.fates = (0..8).map(|_| scenario::fate(&mut rng)).collect();
    }
    let undone = stage.apply(first.file()).await;
    if !undone.is_empty() {
        return stage.fail("converges", format!("the first apply says {undone:?}"));
    }
    {
        let world = &mut stage.simulation.lock().world;
        world.log("setup", format!("autoscaler: {}, released RBAC: {}", world.has_autoscaler, world.released_rbac));
        for app in scenario::apps(&mut rng) {
            let App { name, owner, wanted, selector, tolerates, budgets, .. } = &app;
            let what = format!("{owner:?} {name} wants {wanted}, selects {selector:?}, tolerates {tolerates:?}");
            let budgets: Vec<_> = budgets.iter().map(|it| (it.limit, it.lag)).collect();
            world.log("setup", format_args!("{what}, has budgets and lags {budgets:?}"));
            world.apps.push(app);
        }
        world.stir();
    }
    stage.wait(20 * SECOND).await;
    let last = Adversary::new(stage, rng, first).play().await;
    stage.simulation.lock().world.log("adversary", "stops");
    ending::come_to_rest(stage).await;
    if !stage.has_failed() {
        ending::check_reasons(stage).await;
        ending::finish_by_hand(stage, last.file()).await;
    }
}

/// The same seed gives the same run.
pub fn run(seed: u64) -> Run {
    on_paused_clock(seed, async {
        let mut rng = Rng::with_seed(seed).fork();
        let mut stage = Stage::new(Simulation::new(scenario::world(&mut rng)));
        if let Err(panic) = AssertUnwindSafe(play(&mut stage, rng, seed)).catch_unwind().await {
            stage.fail("panic", panic_message(panic));
        }
        let mut state = stage.simulation.lock();
        let mut trace = std::mem::take(&mut state.world.trace);
        trace.truncate(trace.iter().position(|line| line.contains("REFEREE")).map_or(usize::MAX, |at| at + 1));
        Run { seed, violation: state.referee.violation.clone(), trace, tally: state.referee.tally.clone() }
    })
}

#[derive(Default)]
pub struct Campaign {
    pub seeds: usize,
    pub tally: Tally,
    /// By seed.
    pub failures: Vec<Run>,
}

/// Plays the seeds in order, and begins no more once so many have failed. `progress` sees each run as it ends.
pub fn run_all(seeds: Range<u64>, threads: usize, most_failures: usize, progress: impl Fn(&Run) + Sync) -> Campaign {
    let shared = Mutex::new((seeds, Campaign::default()));
    let lock = || shared.lock().expect("a run catches its panics");
    let next = || {
        let (seeds, campaign) = &mut *lock();
        seeds.next().filter(|_| campaign.failures.len() < most_failures)
    };
    let work = || {
        while let Some(seed) = next() {
            let ended = run(seed);
            progress(&ended);
            let (_, campaign) = &mut *lock();
            campaign.seeds += 1;
            campaign.tally.add(&ended.tally);
            campaign.failures.extend(ended.violation.is_some().then_some(ended));
        }
    };
    std::thread::scope(|scope| (0..threads).for_each(|_| _ = scope.spawn(work)));
    let mut campaign = std::mem::take(&mut lock().1);
    campaign.failures.sort_by_key(|run| run.seed);
    campaign
}
