//! The first 300 seeds. `cargo simulate` plays more.

use fitout_simulation::{run, run_all};

const SEEDS: u64 = 300;

/// About half of what the seeds reach, so that a change which makes them tame does not go unnoticed.
const AT_LEAST: [(&str, usize); 27] = [
    ("evictions", 495),
    ("replacements finished", 150),
    ("groups removed", 22),
    ("rolls", 67),
    ("roles deleted", 45),
    ("accounts deleted", 15),
    ("kills", 60),
    ("freezes past the Lease", 60),
    ("records lost", 60),
    ("unattended reverts", 7),
    ("stale writers that only report", 45),
    ("writers that hold with a reason", 37),
    ("runs held by an app that cannot move", 7),
    ("runs that converge", 195),
    ("upgrades", 70),
    ("upgrades by unattended writers", 11),
    ("upgrades that fail", 7),
    ("upgrades with an outage", 20),
    ("upgrades that delete Leases", 10),
    ("upgrades after a failure or a rollback", 12),
    ("upgrades by hand", 12),
    ("rollbacks by hand", 10),
    ("insights turned red", 20),
    ("add-ons moved", 125),
    ("runs that converge after two minors or more", 22),
    ("edits by hand", 10),
    ("trails stopped", 3),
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

#[test]
fn a_version_that_showed_just_before_its_update_failed_is_not_built_on() {
    const SEED: u64 = 1992;
    if let Some(failure) = run_all(SEED..SEED + 1, 1, 1, |_| {}).failures.first() {
        panic!("\n{failure}");
    }
}
