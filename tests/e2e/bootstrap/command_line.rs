//! Flags, inputs, the lock and exit statuses.

use std::fs::File;

use super::ONE_ACCOUNT;
use super::live::{self, each};
use crate::harness::{Run, STANDARD, World, stack};

fn hold_lock(world: &World, stack: &str) {
    let now = jiff::Timestamp::now();
    world.apply(&format!(
        "apiVersion: coordination.k8s.io/v1\nkind: Lease
metadata: {{name: fitout-lock-{stack}, namespace: kube-system}}
spec: {{holderIdentity: ci@runner, leaseDurationSeconds: 3600, renewTime: '{now:.6}'}}"
    ));
}

#[test]
fn bad_usage_exits_with_one_and_the_offline_commands_reach_nothing() {
    let world = World::new(STANDARD);
    for args in ["", "deploy", "plan --force", "plan --timeout 5", "status -o markdown", "apply --yes --allow all"] {
        assert_eq!(world.run(args).exits(1).stdout, "", "{args}");
    }
    world.run("apply").exits(1).says("pass --yes");
    world.run("destroy").exits(1).says("pass --yes");
    for (args, part) in [
        ("--help", "Exit status"),
        ("--version", env!("CARGO_PKG_VERSION")),
        ("validate", "fitout.yaml is valid"),
        ("render", "(known after apply)"),
        ("schema", "nodeGroups"),
        ("graph", "flowchart"),
        ("completions bash", "--detailed-exitcode"),
        ("man", "FITOUT APPLY"),
    ] {
        let run = world.run(args).exits(0);
        assert!(run.stdout.contains(part) && run.stderr.is_empty(), "{args}:\n{}\n{}", run.stdout, run.stderr);
    }
    assert!(world.calls().is_empty() && world.kube_calls().is_empty());
    let rendered = world.run("render").stdout;
    world.kubectl_with_stdin(&["apply", "--server-side", "--dry-run=server", "--validate=false", "-f", "-"], &rendered);
}

#[test]
fn a_stack_may_come_from_standard_input() {
    let world = World::new(&stack(ONE_ACCOUNT));
    let piped = |args| Run::from(world.fitout(args).stdin(File::open(world.file()).unwrap()).output().unwrap());
    piped("apply --yes -f -").exits(0);
    world.assert_at_rest();
    world.write(&stack("nodeGrups: {}"));
    piped("validate -f -").exits(1).says("<stdin>:3:1");
}

#[test]
fn a_held_lock_is_status_three_and_stops_only_writers() {
    let world = World::new(&stack(ONE_ACCOUNT));
    hold_lock(&world, "default");
    world.run("apply --yes --lock-timeout 100ms").exits(3).says("ci@runner").says("--lock-timeout");
    world.run("plan").exits(0);
    world.assert_no_writes();
    world.run("apply --yes --no-lock").exits(0);
    world.run("apply --yes --lock-timeout 100ms").exits(0).says("No changes");
}

#[test]
fn allow_and_expect_stop_a_plan_that_was_not_reviewed() {
    let world = World::new(&stack(ONE_ACCOUNT));
    let digest = world.run("plan -o json").exits(0).json()["digest"].take();
    let expecting = format!("apply --yes --allow safe --expect {}", live::text(&digest));
    world.edit("AmazonS3ReadOnlyAccess", "AmazonS3FullAccess");
    world.run(&expecting).exits(1).says("Nothing was written");
    world.assert_no_writes();
    world.edit("AmazonS3FullAccess", "AmazonS3ReadOnlyAccess");
    world.run(&expecting).exits(0);

    world.write(&stack(""));
    world.clear_calls();
    world.run("apply --yes --allow safe,disruptive").exits(1).says("a delete change");
    world.assert_no_writes();
}

#[test]
fn over_a_folder_a_failure_outranks_a_lock_and_a_lock_outranks_a_difference() {
    let world = World::new(&stack(ONE_ACCOUNT));
    let add = |name: &str, text: &str| std::fs::write(world.dir().join(name), text).unwrap();
    add("_base.yaml", "not a stack");
    add("second.yaml", &stack("name: second\nfileSystems: {shared: }"));
    let stacks: serde_json::Value =
        serde_json::from_str(&world.run("plan -f . --detailed-exitcode -o json").exits(2).stdout).unwrap();
    assert_eq!(each(&stacks["stacks"], "stack"), ["us-east-1/demo/default", "us-east-1/demo/second"]);

    hold_lock(&world, "second");
    world.run("apply --yes -f . --lock-timeout 100ms").exits(3);
    assert_eq!((live::roles(&world).len(), live::file_systems(&world).len()), (1, 0));
    add("third.yaml", "apiVersion: fitout/v1\ncluster: {name: absent, region: us-east-1}");
    world.run("apply --yes -f . --lock-timeout 100ms").exits(1);
    world.run("plan -f . --cluster demo --detailed-exitcode").exits(2);
}
