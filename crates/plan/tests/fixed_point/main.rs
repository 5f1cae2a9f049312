//! After any sequence of edits and drifts, applying the plan leaves an empty plan.
//!
//! The world itself fails a test that deletes a file system or writes to what is someone else's.

mod aws;
mod events;
mod objects;
mod pass;
mod world;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use self::events::{Event, File, event, namesake};
use self::pass::Pass;
use self::world::World;

fn bootstrapped() -> (World, File) {
    let (mut world, file) = (World::new(), File::new());
    assert_converges(&mut world, &file);
    (world, file)
}

fn happen(events: &[Event], world: &mut World, file: &mut File) {
    events.iter().for_each(|event| event.happen(world, file));
}

#[track_caller]
fn assert_converges(world: &mut World, file: &File) {
    let stack = file.load();
    Pass::new(world, usize::MAX).apply(&stack);
    assert_eq!(Pass::new(world, 0).outstanding(&stack), [""; 0], "after applying {}", stack.digest);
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
        let (mut world, mut file) = bootstrapped();
        for events in rounds {
            happen(&events, &mut world, &mut file);
            assert_converges(&mut world, &file);
        }
    }

    #[test]
    fn runs_that_stop_after_any_write_are_finished_by_the_next_whatever_happens_between(
        first in 0..40usize,
        rounds in vec((vec(event(), 0..8), 1..12usize), 1..4),
    ) {
        let (mut world, mut file) = (World::new(), File::new());
        Pass::new(&mut world, first).apply(&file.load());
        for (events, writes) in rounds {
            happen(&events, &mut world, &mut file);
            Pass::new(&mut world, writes).apply(&file.load());
        }
        assert_converges(&mut world, &file);
    }

    #[test]
    fn what_another_owner_has_under_a_wanted_name_is_a_conflict_and_is_never_written(
        events in vec(event(), 0..4),
        claim in namesake(),
    ) {
        let (mut world, mut file) = (World::new(), File::new());
        happen(&events, &mut world, &mut file);
        claim.happen(&mut world, &mut file);
        let plan = Pass::new(&mut world, usize::MAX).apply(&file.load());
        prop_assert!(plan.entries.iter().any(|entry| entry.is_conflict()));
    }
}
