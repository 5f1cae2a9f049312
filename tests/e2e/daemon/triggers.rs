//! What makes the daemon act, and what must not.

use std::time::Duration;

use fitout_sandbox::{Fault, Transition, wait_until};
use nix::sys::signal::Signal;
use serde_json::json;

use super::running::Daemon;
use super::{DAEMON_SET, DAEMON_SET_PATH, daemon_set_uid, delete_daemon_set, role, set_team, small, team};
use crate::harness::{STANDARD, World};

const NAME: &str = "aws-node-termination-handler";

fn patch(world: &World, patch: &str, flag: &str) {
    world.kubectl(&["-n", "kube-system", "patch", "daemonset", NAME, "--type=merge", "-p", patch, flag]);
}

#[test]
fn the_daemon_builds_the_standard_stack_and_repairs_each_of_its_objects_without_calling_aws() {
    let world = World::new(STANDARD);
    let mut daemon = Daemon::start(&world, "");
    let all_synced = || daemon.stack()["resources"].as_array().unwrap().iter().all(|it| it["status"] == "synced");
    wait_until("everything is built", all_synced);
    world.run("plan --detailed-exitcode").exits(0);

    let kinds = "daemonsets,deployments,storageclasses,csidrivers,serviceaccounts,clusterroles,clusterrolebindings,pdb";
    let owned = |verb: &str, flag: &str| world.kubectl(&[verb, kinds, "-A", "-l", "fitout/stack=default", flag]);
    let before = owned("get", "-oname");
    world.clear_calls();
    owned("delete", "--wait=false");
    wait_until("every object is back", || owned("get", "-oname") == before && all_synced());
    assert!(world.calls().is_empty(), "{:#?}", world.calls());
    daemon.stop();
    world.assert_at_rest();
}

#[test]
fn a_repair_leaves_an_event_and_a_status_update_causes_no_pass() {
    let world = World::applied(&small());
    let daemon = Daemon::start(&world, "");
    daemon.assert_repairs(&world);
    let selector = format!("reason=Repaired,involvedObject.uid={}", daemon_set_uid(&world).unwrap().as_str().unwrap());
    let events = || world.kube_get(&format!("/api/v1/events?fieldSelector={selector}")).unwrap()["items"].take();
    wait_until("there is an event", || !events()[0].is_null());
    assert_eq!(events()[0]["message"], format!("create {DAEMON_SET}"));
    assert_eq!(daemon.metric("fitout_drift_total", "kind=\"DaemonSet\""), 1.0);

    let before = daemon.passes("kubernetes");
    for count in 1..=10 {
        patch(&world, &json!({"status": {"collisionCount": count}}).to_string(), "--subresource=status");
    }
    // A watch keeps its order, so this repair comes after those updates were seen.
    daemon.assert_repairs(&world);
    // Each repair is a pass, and the daemon's own write another.
    assert!(daemon.passes("kubernetes") <= before + 3.0);
}

#[test]
fn the_poll_repairs_aws_and_at_rest_only_the_lease_is_written_and_nothing_is_logged() {
    let world = World::applied(&small());
    let (daemon, role) = (Daemon::start(&world, "--interval 1s"), role(&world));
    set_team(&world, &role, "other");
    wait_until("the tag is back", || team(&world, &role) == "one");
    let events = "/api/v1/namespaces/kube-system/events?fieldSelector=reason=Repaired";
    wait_until("there is an event", || world.kube_get(events).unwrap().to_string().contains("(tags.Team)"));
    daemon.until_polled(2);

    world.clear_calls();
    let log = daemon.log();
    daemon.until_polled(3);
    wait_until("the lease is renewed", || !world.kube_writes().is_empty());
    assert!(world.writes().is_empty());
    assert!(world.kube_writes().iter().all(|it| it.name == "fitout-leader-default"), "{:#?}", world.kube_writes());
    assert_eq!(daemon.log(), log);
}

#[test]
fn sighups_cause_a_pass_and_merge_while_one_is_running() {
    let world = World::applied(&small());
    let (daemon, role) = (Daemon::start(&world, ""), role(&world));
    world.set_latency(Duration::from_millis(200));
    set_team(&world, &role, "other");
    world.clear_calls();
    for _ in 0..20 {
        daemon.signal(Signal::SIGHUP);
    }
    wait_until("the tag is back", || team(&world, &role) == "one");
    assert_eq!(world.writes().len(), 1);
    assert!(daemon.passes("aws") <= 4.0);
}

#[test]
fn slow_and_hanging_aws_work_delays_no_other_repair() {
    let world = World::applied(&small());
    let (daemon, role) = (Daemon::start(&world, "--interval 2s"), role(&world));
    world.set_transition(Transition::NodeGroup, Duration::from_secs(600));
    world
        .write(&format!("{}nodeGroups:\n  main: {{instanceTypes: [m6i.large], scaling: {{min: 1, max: 1}}}}", small()));
    wait_until("the group is begun", || world.writes().iter().any(|it| it.action == "CreateNodegroup"));
    set_team(&world, &role, "other");
    wait_until("the tag is back", || team(&world, &role) == "one");
    daemon.assert_repairs(&world);

    world.clear_calls();
    world.inject(Fault::hang());
    wait_until("a pass hangs", || world.calls().iter().any(|it| it.status == 0));
    daemon.assert_repairs(&world);
}

#[test]
fn a_failing_resource_backs_off_alone_and_is_retried_until_it_works() {
    let world = World::applied(&small());
    let (daemon, role) = (Daemon::start(&world, "--interval 1s"), role(&world));
    world.inject(Fault::deny().on("iam", "TagRole"));
    set_team(&world, &role, "other");
    wait_until("the third try", || world.writes().len() >= 3);
    let tries = world.writes();
    // Lower bounds hold on any machine. The interval alone would give a try each second.
    assert!(tries[1].start - tries[0].start > 1.7 && tries[2].start - tries[1].start > 3.5, "{tries:#?}");
    assert_eq!(daemon.metric("fitout_failing_resources", ""), 1.0);
    assert_eq!(daemon.log().matches("failed: ").count(), 1);
    assert_eq!(daemon.stack()["held"], json!([]));
    daemon.assert_repairs(&world);

    world.clear_faults();
    wait_until("the failure ends", || daemon.metric("fitout_failing_resources", "") == 0.0);
    assert_eq!(team(&world, &role), "one");
}

#[test]
fn a_writer_that_keeps_undoing_a_repair_is_named_and_given_way_to() {
    let world = World::applied(&small());
    let daemon = Daemon::start(&world, "");
    let priority = || world.kube_get(DAEMON_SET_PATH).unwrap()["spec"]["template"]["spec"]["priorityClassName"].take();
    let (wanted, edit) = (priority(), json!({"spec": {"template": {"spec": {"priorityClassName": "theirs"}}}}));
    wait_until("the daemon gives way", || {
        patch(&world, &edit.to_string(), "--field-manager=rival-operator");
        daemon.log().contains("another writer, rival-operator")
    });
    let contested = daemon.resource(DAEMON_SET);
    assert_eq!(contested["status"], "contested");
    assert!(contested["reason"].as_str().unwrap().contains("spec.template.spec.priorityClassName"), "{contested}");
    assert_eq!(daemon.metric("fitout_contested_resources", ""), 1.0);
    wait_until("it is repaired all the same", || priority() == wanted);
}

#[test]
fn a_pause_holds_a_repair_until_it_is_lifted_or_runs_out() {
    let world = World::applied(&small());
    let daemon = Daemon::start(&world, "");
    world.run("pause --reason \u{1b}[31mincident").exits(0);
    wait_until("the pause is seen", || daemon.metric("fitout_paused", "") == 1.0);
    delete_daemon_set(&world);
    daemon.until_resource(DAEMON_SET, "held");
    assert_eq!(daemon_set_uid(&world), None);
    assert!(daemon.log().contains("incident") && !daemon.log().contains('\u{1b}'));
    world.run("resume").exits(0);
    daemon.until_resource(DAEMON_SET, "synced");

    world.run(&format!("pause {DAEMON_SET} --for 3s")).exits(0);
    daemon.assert_repairs(&world);
    wait_until("the pause is over", || daemon.metric("fitout_paused", "") == 0.0);
}
