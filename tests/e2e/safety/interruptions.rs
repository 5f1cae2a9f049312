//! The lock, renames and reverts while a drain is under way.

use std::process::Child;
use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::*;
use crate::node_groups::support::{WEB, finish, name};

fn kill(mut child: Child) -> Run {
    child.kill().unwrap();
    finish(child)
}

/// A killed replacement, whose single replica is down. Returns the old group.
fn with_a_single_replica_down(world: &World) -> String {
    let old = name(&world.group("main"));
    world.deploy("solo", 1, json!({}));
    world.change_instance_type();
    kill(world.start_stalled_drain("apply --yes --no-lock"));
    old
}

#[test]
fn renames_in_mid_drain_keep_the_list() {
    let world = impatient();
    let old = with_a_single_replica_down(&world);
    world.edit("main: {", "first: {formerName: main, ");
    world.edit("nodeGroups:", "name: other\nformerName: default\nnodeGroups:");
    world.run("apply --yes").exits(1).says("default/solo has 0 of 1");
    assert!(world.group_names().contains(&old));
    world.hold_new_pods(false);
    world.run("apply --yes").exits(0);
    world.assert_at_rest();
}

#[test]
fn a_third_type_and_then_a_new_key_in_mid_drain_keep_the_list() {
    let world = impatient();
    let old = with_a_single_replica_down(&world);
    world.edit("m7i.large", "c6i.large");
    world.run("apply --yes").exits(1).says("default/solo has 0 of 1");
    world.edit("main: {", "other: {");
    world.run("apply --yes --timeout 12s").exits(1);
    assert!(world.group_names().contains(&old));
    world.hold_new_pods(false);
    world.run("apply --yes --timeout 3m").exits(0);
    world.assert_at_rest();
}

#[test]
fn a_revert_in_mid_drain_keeps_the_floor_and_lifts_the_cordons() {
    let world = impatient();
    let old = name(&world.group("main"));
    world.deploy("web", 2, spread("web"));
    world.change_instance_type();
    kill(world.start_stalled_drain("apply --yes --no-lock"));
    world.edit("m7i.large", "m6i.large");
    let run = world.run("apply --yes");
    assert!(world.cordoned().is_disjoint(&world.nodes_of(&old)), "{}", told(&run));
    world.hold_new_pods(false);
    wait_until("the app is whole", || world.ready_pods(WEB) == 2);
    world.run("apply --yes").exits(0);
    assert_eq!((world.fewest_ready(WEB), name(&world.group("main"))), (1, old));
}

#[test]
fn a_takeover_awaits_what_it_moved_across_a_kill() {
    let world = World::new(&main_group(&format!("replaces: theirs, {IMPATIENT}")));
    world.make_group("theirs", json!({}));
    world.deploy("web", 2, spread("web"));
    kill(world.start_stalled_drain("apply --yes --no-lock"));
    for _ in 0..2 {
        world.run("apply --yes").exits(1).says("default/web has 1 of 2");
    }
    world.hold_new_pods(false);
    wait_until("the app is whole", || world.ready_pods(WEB) == 2);
    world.run("apply --yes").exits(0);
    assert_eq!(world.fewest_ready(WEB), 1);
    world.assert_at_rest();
}

#[test]
fn a_timer_that_waits_for_a_paused_drain_lets_a_person_finish_it() {
    let world = World::applied(&format!("{}{ALLOW_ALL}\n", main_group("")));
    world.deploy("web", 2, spread("web"));
    world.edit("nodeGroups:", "nodeGroups:\n  other: {instanceTypes: [c6i.large], disk: {size: 30}}");
    world.run("apply --yes").exits(0);
    world.change_instance_type();
    world.kill_in_mid_drain();
    world.run("pause NodeGroup/main").exits(0);
    world.edit("size: 30", "size: 40");
    let timer = world.start("repair");
    sleep(Duration::from_secs(4));
    let run = world.run("apply --yes --lock-timeout 3m");
    let timer = kill(timer);
    assert_eq!(run.code, Some(0), "{}\n{}", told(&run), told(&timer));
}

#[test]
fn a_timer_that_waits_for_nodes_that_never_get_ready_lets_a_person_revert() {
    let world = World::applied(&format!("{}{ALLOW_ALL}\n", main_group("")));
    std::fs::copy(world.file(), world.dir().join("old.yaml")).unwrap();
    world.deploy("web", 2, spread("web"));
    world.set_new_nodes_ready(false);
    world.change_instance_type();
    let timer = world.start("repair");
    wait_until("the successor is made", || !world.sent("CreateNodegroup").is_empty());
    let run = world.run("apply --yes -f old.yaml --lock-timeout 3m");
    let timer = kill(timer);
    assert_eq!(run.code, Some(0), "{}\n{}", told(&run), told(&timer));
}
