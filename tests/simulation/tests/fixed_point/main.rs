//! After any sequence of edits and drifts, applying the plan leaves an empty plan.
//!
//! The referee fails a test that deletes a file system or writes to what is someone else's.

mod events;

use fitout_plan::Plan;
use fitout_simulation::world::{RESTS_AFTER, World};
use fitout_simulation::{Command, Link, Simulation, commands, on_paused_clock};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use self::events::{Event, File, event, name_clash};

struct TargetCluster {
    simulation: Simulation,
    file: File,
}

fn in_new_site<T>(test: impl AsyncFnOnce(TargetCluster) -> T) -> T {
    on_paused_clock(0, async {
        test(TargetCluster { simulation: Simulation::new(World::new(0)), file: File::new() }).await
    })
}

impl TargetCluster {
    /// Each event has time to take its full effect.
    async fn happen(&mut self, events: &[Event]) {
        for event in events {
            event.happen(&mut self.simulation.lock().world, &mut self.file);
            tokio::time::sleep(std::time::Duration::from_millis(RESTS_AFTER)).await;
        }
    }

    fn person(&self) -> Link {
        self.simulation.start(Command::Apply, "admin", self.file.load())
    }

    /// Kills the run when it wants more than so many writes. Gives the plan as it stands after a run that ended.
    async fn apply(&self, writes: usize) -> Option<Plan> {
        let (link, file) = (self.person(), self.file.load());
        link.kill_after(writes);
        let report = link.run(commands::once(&link, commands::TIMEOUT)).await.map(Result::unwrap);
        let state = self.simulation.lock();
        let trace = state.world.trace.join("\n");
        assert_eq!(state.referee.violation, None, "\n{trace}");
        assert_eq!(state.referee.tally.get("refused writes"), 0, "\n{trace}");
        let report = report?;
        // A step that fails, costs more than the plan showed or does not come to rest ends as a failure.
        let is_refused = report.after.has_errors();
        let failures: Vec<_> = report.outcomes.iter().filter(|it| it.status.is_failure()).collect();
        assert!(is_refused || !report.failed(), "applying {}: {failures:?}\n{trace}", file.label);
        Some(report.after)
    }

    async fn assert_converges(&self) {
        self.apply(usize::MAX).await;
        let outstanding = commands::outstanding(&self.person()).await;
        let trace = self.simulation.lock().world.trace.join("\n");
        assert_eq!(outstanding, [""; 0], "after applying {}\n{trace}", self.file.load().label);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 24,
        max_shrink_iters: 100,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn applying_the_plan_leaves_an_empty_plan(rounds in vec(vec(event(), 1..10), 1..4)) {
        in_new_site(async |mut target| {
            target.assert_converges().await;
            for events in rounds {
                target.happen(&events).await;
                target.assert_converges().await;
            }
        });
    }

    #[test]
    fn runs_that_stop_after_any_write_are_finished_by_the_next_whatever_happens_between(
        first in 0..40usize,
        rounds in vec((vec(event(), 0..8), 1..12usize), 1..4),
    ) {
        in_new_site(async |mut target| {
            target.apply(first).await;
            for (events, writes) in rounds {
                target.happen(&events).await;
                target.apply(writes).await;
            }
            target.assert_converges().await;
        });
    }

    #[test]
    fn what_another_owner_has_under_a_wanted_name_is_a_conflict_and_is_never_written(
        events in vec(event(), 0..4),
        claim in name_clash(),
    ) {
        let plan = in_new_site(async |mut target| {
            target.happen(&events).await;
            target.happen(&[claim]).await;
            target.apply(usize::MAX).await.unwrap()
        });
        prop_assert!(plan.entries.iter().any(|entry| entry.is_conflict()));
    }
}
