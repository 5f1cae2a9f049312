//! No eviction takes a workload below its floor, and the old group outlasts every doubt.

use std::time::Duration;

use fitout_sandbox::{Webhook, shipped_rbac, wait_until};
use serde_json::json;

use super::{IMPATIENT, deploy_stateful_set, first_rbac, pod_names, protect, refuse_new_pods, run_with, under_web};
use crate::daemon::running::Daemon;
use crate::day_two::support::lose_record;
use crate::harness::World;
use crate::node_groups::support::{ALLOW_ALL, Nodes, WEB, finish, main_group, name};

const GROUP: &str = "NodeGroup/main";

/// Ends each old node that has no pod of the app's left, as an autoscaler would.
fn remove_emptied_nodes(world: &World, old: &str) {
    for node in world.nodes_of(old).difference(&world.hosts()) {
        world.remove_node(node);
    }
}

/// The group `main` under a single replica, which has been evicted and does not come back.
fn with_a_single_replica_down() -> (World, String) {
    let world = World::applied(&format!("{}{ALLOW_ALL}", main_group(IMPATIENT)));
    let old = name(&world.group("main"));
    world.deploy("solo", 1, json!({}));
    world.change_instance_type();
    world.run("plan").exits(0).says("Deployment default/solo has a single replica");
    let mut apply = world.start_stalled_drain("apply --yes --no-lock");
    apply.kill().unwrap();
    apply.wait().unwrap();
    wait_until("the pod has left", || world.hosts().is_disjoint(&world.nodes_of(&old)));
    (world, old)
}

#[test]
fn pods_that_are_refused_are_no_scale_down() {
    let (world, old) = under_web(IMPATIENT);
    refuse_new_pods(&world);
    world.change_instance_type();
    world.run("apply --yes").exits(1).says("Deployment default/web has 1 of 2 pods Ready").says("PodSecurity");
    assert_eq!((world.evicted().len(), world.fewest_ready(WEB)), (1, 1));
    assert_eq!(world.described(&old)["status"], "ACTIVE");
}

#[test]
fn no_retry_takes_the_last_ready_replica() {
    let (world, old) = under_web(IMPATIENT);
    world.hold_new_pods(true);
    world.change_instance_type();
    for _ in 0..3 {
        world.run("apply --yes").exits(1).says("Deployment default/web has 1 of 2 pods Ready");
        assert_eq!((world.fewest_ready(WEB), world.cordoned().len()), (1, 0));
    }
    assert_eq!(world.described(&old)["status"], "ACTIVE");

    world.hold_new_pods(false);
    wait_until("the app is whole", || world.ready_pods(WEB) == 2);
    world.run("apply --yes").exits(0);
    assert_eq!(world.fewest_ready(WEB), 1);
    world.assert_at_rest();
}

#[test]
fn the_daemon_holds_although_an_autoscaler_removes_each_emptied_node() {
    let (world, old) = under_web("update: {drainTimeout: 6s}");
    world.hold_new_pods(true);
    world.change_instance_type();
    let daemon = Daemon::start(&world, "");
    wait_until("a pod is evicted", || !world.evicted().is_empty());
    wait_until("the drain is held", || {
        remove_emptied_nodes(&world, &old);
        daemon.resource(GROUP)["status"] == "held"
    });
    assert_eq!((world.fewest_ready(WEB), world.nodes_of(&old).len()), (1, 1));
}

#[test]
fn a_single_replica_is_awaited_even_when_all_the_old_nodes_are_gone() {
    let (world, old) = with_a_single_replica_down();
    remove_emptied_nodes(&world, &old);
    world.run("repair").exits(1).says("Deployment default/solo has 0 of 1 pods Ready");
    world.assert_repair_idles(2, "the drain was stopped");
    world.run("apply --yes").exits(1).says("Deployment default/solo has 0 of 1 pods Ready");

    world.hold_new_pods(false);
    world.run("apply --yes").exits(0);
    world.assert_at_rest();
}

#[test]
fn with_the_list_lost_a_short_workload_holds_the_delete_for_a_person() {
    let (world, old) = with_a_single_replica_down();
    remove_emptied_nodes(&world, &old);
    lose_record(&world);
    world.run("repair").exits(2).says("these are short of replicas: default/solo");
    world.assert_repair_idles(2, "default/solo");
    assert!(world.pod_lists().is_empty());
    world.run("apply --yes").exits(0).says("default/solo. This apply does not wait");
    world.assert_at_rest();
}

#[test]
fn a_real_scale_down_and_a_deleted_workload_are_not_waited_for() {
    let (world, _) = under_web("");
    world.deploy("other", 2, super::spread("other"));
    world.change_instance_type();
    let apply = world.start_stalled_drain("apply --yes");
    wait_until("both apps have lost a pod", || world.evicted().len() == 2);
    world.kubectl(&["delete", "deployment", "other"]);
    world.kubectl(&["scale", "deployment", "web", "--replicas=0"]);
    finish(apply).exits(0);
}

#[test]
fn an_app_with_nothing_ready_blocks_nothing_even_under_a_budget() {
    let (world, _) = under_web("");
    world.deploy("broken", 2, json!({}));
    world.stall_pods("broken", Some("CrashLoopBackOff"));
    wait_until("it is down", || world.ready_pods("app=broken") == 0);
    protect(&world, json!({ "name": "broken" }), "broken", json!({ "minAvailable": 1 }));
    world.change_instance_type();
    world.run("apply --yes").exits(0).says("Deployment default/broken has no Ready pod");
    assert_eq!(world.fewest_ready(WEB), 1);
}

#[test]
fn a_stateful_set_keeps_its_floor_with_and_without_the_right_to_read_it() {
    for (rbac, names_right) in [(shipped_rbac(), false), (first_rbac(), true)] {
        let world = World::applied(&main_group(IMPATIENT));
        deploy_stateful_set(&world, "db", 2, super::spread("db"));
        refuse_new_pods(&world);
        world.change_instance_type();
        let run = run_with(&world, &rbac, "apply --yes").exits(1).says("StatefulSet default/db has 1 of 2 pods Ready");
        assert_eq!(run.says("PodSecurity").stdout.contains("`get` on `statefulsets/scale`"), names_right);
        run_with(&world, &rbac, "apply --yes").exits(1);
        assert_eq!((world.fewest_ready("app=db"), pod_names(&world).len()), (1, 1));

        world.kubectl(&["label", "namespace", "default", "pod-security.kubernetes.io/enforce-"]);
        world.kubectl(&["annotate", "statefulset", "db", "try=again"]);
        wait_until("the set is whole", || world.ready_pods("app=db") == 2);
        run_with(&world, &rbac, "apply --yes").exits(0);
        assert_eq!(world.fewest_ready("app=db"), 1);
    }
}

#[test]
fn a_denied_read_of_pods_or_budgets_permits_nothing() {
    let (world, _) = under_web("");
    world.change_instance_type();
    for (granted, rest) in [(", pods]", "]"), ("[poddisruptionbudgets]", "[nothing]")] {
        run_with(&world, &shipped_rbac().replace(granted, rest), "apply --yes").exits(1).says("grant this caller");
        super::assert_nothing_was_made(&world);
    }
}

#[test]
fn the_daemon_goes_on_after_a_few_errors_from_the_eviction_api() {
    let (world, _) = under_web("");
    world.add_webhook(Webhook::deny("pods/eviction", 500, "try later").times(7));
    world.change_instance_type();
    let daemon = Daemon::start(&world, "");
    wait_until("the old group is deleted", || !world.sent("DeleteNodegroup").is_empty());
    daemon.until_resource(GROUP, "synced");
    assert_eq!(world.fewest_ready(WEB), 1);
}

#[test]
fn pods_that_their_budgets_allow_go_together() {
    let world = World::applied(&main_group("").replace("min: 2", "min: 1"));
    world.deploy("web", 6, json!({}));
    protect(&world, json!({ "name": "web" }), "web", json!({ "maxUnavailable": 3 }));
    world.change_instance_type();
    let apply = world.start_stalled_drain("apply --yes");
    wait_until("three have gone with none back", || world.evicted().len() == 3);
    world.set_pod_start(Duration::from_millis(200));
    world.hold_new_pods(false);
    finish(apply).exits(0);
    assert_eq!(world.fewest_ready(WEB), 3);
}

#[test]
fn a_second_group_waits_however_long_ago_the_first_one_last_moved_a_pod() {
    let (world, old) = under_web("update: {drainTimeout: 1h}");
    world.edit("nodeGroups:", "nodeGroups:\n  other: {instanceTypes: [c6i.large], disk: {size: 30}}");
    world.run("apply --yes").exits(0);
    world.change_instance_type();
    world.kill_in_mid_drain();
    let path = "/api/v1/namespaces/kube-system/configmaps/fitout-stack-default";
    let key = format!("drain.{old}");
    let mut note: serde_json::Value = world.kube_get(path).unwrap()["data"][&key].as_str().unwrap().parse().unwrap();
    note["since"] = json!(jiff::Timestamp::now() - Duration::from_secs(30 * 60));
    crate::day_two::support::patch(
        &world,
        "configmap/fitout-stack-default",
        json!({ "data": { key: note.to_string() } }),
    );

    world.run("pause NodeGroup/main").exits(0);
    world.edit("size: 30", "size: 40");
    world.run("repair --timeout 3s").exits(1).says(&format!("node group {old} is being drained"));
    assert!(world.sent("UpdateNodegroupVersion").is_empty());
}
