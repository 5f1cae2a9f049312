//! A replacement goes on, or back, from whatever a later run finds.

use std::time::Duration;

use fitout_sandbox::wait_until;
use serde_json::json;

use super::support::{ALLOW_ALL, Nodes, WEB, finish, main_group, name, serving};
use crate::harness::World;

#[track_caller]
fn assert_replaced(world: &World) {
    world.settle();
    assert_eq!(world.group("main")["instanceTypes"], json!(["m7i.large"]));
    assert_eq!((world.count_templates(), world.cordoned().len()), (1, 0));
    world.assert_web_held();
    world.assert_repaired();
}

#[test]
fn a_kill_after_every_aws_write_costs_no_pod_and_repeats_no_write() {
    let world = serving("", "");
    world.autoscale(&name(&world.group("main")), 3);
    world.change_instance_type();
    let mut killed_at = Vec::new();
    while let Some(write) = world.kill_after_write(0, &mut world.fitout("apply --yes --no-lock")) {
        assert!(!killed_at.contains(&write.action), "{} was made twice", write.action);
        killed_at.push(write.action);
    }
    assert_eq!(killed_at.len(), 5, "{killed_at:?}");
    assert_replaced(&world);
}

#[test]
fn a_timer_that_is_killed_all_through_the_drain_still_finishes_it() {
    let world = serving("", ALLOW_ALL);
    world.set_pod_start(Duration::from_millis(300));
    world.change_instance_type();
    let steps = || {
        let moves = |call: &&fitout_sandbox::KubeCall| ["nodes", "pods/eviction"].contains(&&*call.resource);
        world.kube_writes().iter().filter(moves).count()
    };
    let mut kills = 0;
    loop {
        let (before, mut repair) = (steps(), world.start("repair --no-lock --timeout 5m"));
        // An eviction that is cut off can keep its share of the budget for two minutes, so the wait is the run's own.
        while steps() == before && repair.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(20));
        }
        repair.kill().unwrap();
        let run = finish(repair);
        if run.code.is_some() {
            run.exits(0);
            break;
        }
        kills += 1;
    }
    assert!(kills > 0);
    assert_eq!(world.sent("CreateNodegroup").len(), 1);
    assert_replaced(&world);
}

#[test]
fn a_pause_stops_the_drain_before_its_next_eviction() {
    for command in ["repair", "apply --yes"] {
        let world = serving("", ALLOW_ALL);
        world.change_instance_type();
        let running = world.start_stalled_drain(command);
        world.run("pause NodeGroup/main --reason incident").exits(0);
        world.hold_new_pods(false);
        assert_ne!(finish(running).says("incident").code, Some(0));
        assert_eq!((world.evicted().len(), world.group_names().len()), (1, 2));
        world.assert_repair_idles(2, "incident");

        world.run("resume NodeGroup/main").exits(0);
        world.run("repair").exits(0);
        assert_replaced(&world);
    }
}

#[test]
fn reverting_the_file_halfway_goes_back_to_the_old_group() {
    let world = serving("", "");
    let old = name(&world.group("main"));
    let nodes = world.nodes_of(&old);
    world.change_instance_type();
    world.kill_in_mid_drain();
    world.write(&main_group(""));
    world.run("apply --yes").exits(0);
    assert_eq!((name(&world.group("main")), world.count_templates()), (old, 1));
    assert!(world.cordoned().is_empty() && world.hosts().is_subset(&nodes));
    world.assert_web_held();
    world.assert_at_rest();
}

#[test]
fn a_third_choice_halfway_takes_a_person_and_drains_both_earlier_groups() {
    let world = serving("", ALLOW_ALL);
    world.edit("m6i.large", "c6i.large");
    world.kill_in_mid_drain();
    world.edit("c6i.large", "m7i.large");
    world.assert_repair_idles(2, "does not fit the file either");
    world.run("apply --yes").exits(0);
    assert_replaced(&world);
}

#[test]
fn the_successor_can_be_rolled_halfway() {
    let world = serving("", "");
    world.change_instance_type();
    world.kill_in_mid_drain();
    wait_until("the app is whole", || world.ready_pods(WEB) == 3);
    world.edit("max: 4}", "max: 4}, disk: {size: 50}");
    world.run("apply --yes --timeout 60s").exits(0);
    assert_replaced(&world);
}
