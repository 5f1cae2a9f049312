//! Probes that need the released binary.

use std::process::{Command, Stdio};

use fitout_sandbox::Cluster;

use super::*;
use crate::node_groups::support::{WEB, name};

fn released(world: &World, args: &str) -> Command {
    let mut command = world.command("/tmp/fitout-0.1.0");
    command.args(args.split_whitespace()).current_dir(world.dir()).stdin(Stdio::null());
    command
}

fn old(world: &World, args: &str) -> Run {
    released(world, args).output().unwrap().into()
}

fn upgrade(world: World) {
    old(&world, "apply --yes --timeout 90s").exits(0);
    world.take_permissions();
    world.clear_calls();
    world.run("plan --detailed-exitcode").exits(0);
    world.run("repair").exits(0);
    world.assert_no_writes();
    world.run("status").exits(0);
    world.run("apply --yes").exits(0);
    assert!(world.writes().is_empty());
    old(&world, "plan --detailed-exitcode").exits(0);
    world.take_permissions();
}

#[test]
fn minimal() {
    upgrade(World::new(include_str!("../../../config/minimal.yaml")));
}

#[test]
fn standard() {
    upgrade(World::new(include_str!("../../../config/standard.yaml")));
}

#[test]
fn platform() {
    let world = World::new(include_str!("../../../config/platform.yaml"));
    let _ = world.try_aws("iam", "CreateUser", json!({ "UserName": "developer" }));
    upgrade(world);
}

#[test]
fn fleet() {
    for (file, cluster) in [
        (include_str!("../../../config/fleet/staging.yaml"), Cluster::named("staging")),
        (include_str!("../../../config/fleet/production.yaml"), Cluster::named("production").region("eu-west-1")),
    ] {
        let world = World::new(&main_group(""));
        std::fs::write(world.dir().join("_base.yaml"), include_str!("../../../config/fleet/_base.yaml")).unwrap();
        world.write(file);
        world.add_cluster(&cluster);
        upgrade(world);
    }
}

fn killed_by_old(app: &str, replicas: usize) -> (World, String) {
    let world = World::new(&format!("{}{ALLOW_ALL}\n", main_group(IMPATIENT)));
    old(&world, "apply --yes --timeout 60s").exits(0);
    let group = name(&world.group("main"));
    world.deploy(app, replicas, spread(app));
    world.change_instance_type();
    world.hold_new_pods(true);
    world.clear_calls();
    let mut child = released(&world, "apply --yes --no-lock").stdout(Stdio::null()).spawn().unwrap();
    wait_until("a pod is evicted", || !world.evicted().is_empty());
    child.kill().unwrap();
    child.wait().unwrap();
    world.take_permissions();
    (world, group)
}

#[test]
fn a_killed_drain_is_finished_and_then_the_old_release_only_reports() {
    let (world, group) = killed_by_old("web", 2);
    world.run("repair").exits(1);
    world.run("apply --yes").exits(1);
    assert!(world.group_names().contains(&group));
    world.clear_calls();
    old(&world, "plan").exits(0);
    old(&world, "repair --timeout 20s").exits(2).says("newer fitout");
    world.assert_no_writes();
    world.take_permissions();
    world.hold_new_pods(false);
    wait_until("the app is whole", || world.ready_pods(WEB) == 2);
    world.run("apply --yes").exits(0);
    assert_eq!(world.fewest_ready(WEB), 1);
    world.assert_at_rest();
}

#[test]
fn a_killed_drain_with_a_single_replica_down_keeps_the_old_group() {
    let (world, group) = killed_by_old("solo", 1);
    let run = world.run("repair");
    assert!(world.group_names().contains(&group), "{}", told(&run));
    let run = world.run("apply --yes");
    assert!(world.group_names().contains(&group), "{}", told(&run));
}
