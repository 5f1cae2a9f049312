//! The first 200 seeds. `cargo simulate` plays more.

use fitout_simulation::{run, run_all};

const SEEDS: u64 = 200;

/// About half of what the seeds reach, so that a change which makes them tame does not go unnoticed.
const AT_LEAST: [(&str, usize); 14] = [
    ("evictions", 330),
    ("replacements finished", 100),
    ("groups removed", 15),
    ("rolls", 45),
    ("roles deleted", 30),
    ("accounts deleted", 10),
    ("kills", 40),
    ("freezes past the Lease", 40),
    ("records lost", 40),
    ("unattended reverts", 5),
    ("stale writers that only report", 30),
    ("writers that hold with a reason", 25),
    ("runs held by an app that cannot move", 5),
    ("runs that converge", 130),
];

#[test]
fn no_seed_breaks_a_rule_and_together_they_reach_the_states_that_matter() {
    let campaign = run_all(0..SEEDS, std::thread::available_parallelism().map_or(1, usize::from), 1, |_| {});
    if let Some(failure) = campaign.failures.first() {
        panic!("\n{failure}");
    }
    for (what, least) in AT_LEAST {
        assert!(campaign.tally.get(what) >= least, "fewer than {least} {what}:\n{}", campaign.tally);
    }
}

#[test]
fn a_seed_gives_the_same_run_each_time() {
    for seed in SEEDS..SEEDS + 6 {
        assert!(run(seed) == run(seed), "seed {seed} gave two different runs");
    }
}
