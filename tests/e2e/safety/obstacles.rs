//! What cannot work is named before anything is made.

use fitout_sandbox::{Webhook, wait_until};
use serde_json::{Value, json};

use super::{IMPATIENT, TYPE, assert_nothing_was_made, deploy_stateful_set, pod_names, protect, spread, under_web};
use crate::harness::World;
use crate::node_groups::support::{ALLOW_ALL, Nodes, WEB, finish, main_group, name};

fn under(pod: Value) -> World {
    let world = World::applied(&format!("{}{ALLOW_ALL}", main_group("")));
    world.deploy("web", 2, pod);
    world
}

#[track_caller]
fn assert_refused(world: &World, reason: &str) {
    world.assert_apply_refuses(reason);
    world.run("repair").exits(1).says(reason);
    assert_nothing_was_made(world);
}

#[test]
fn a_pod_that_selects_the_old_nodes_is_named_until_the_file_lets_it_go() {
    let world = under(json!({ "nodeSelector": { TYPE: "m6i.large" } }));
    world.change_instance_type();
    assert_refused(&world, &format!("would have no place: its nodeSelector asks for {TYPE}=m6i.large"));

    world.edit("max: 4},", "max: 4}, update: {drainAnyway: [default/web]},");
    world.run("doctor").exits(0);
    world.run("apply --yes").exits(0).says("default/web may go down");
    assert_eq!(world.group("main")["instanceTypes"], json!(["m7i.large"]));
}

#[test]
fn a_required_affinity_a_taint_and_a_volumes_zone_each_leave_no_place() {
    let term = json!({ "matchExpressions": [{ "key": "kubernetes.io/arch", "operator": "In", "values": ["amd64"] }] });
    let required = json!({ "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": [term] } });
    let world = under(json!({ "affinity": { "nodeAffinity": required } }));
    world.edit("m6i.large", "m7g.large");
    assert_refused(&world, "its required node affinity asks for kubernetes.io/arch");

    world.edit("m7g.large]", "m7i.large], taints: [{key: gpu, effect: NoSchedule}]");
    world.run("plan").says("it does not tolerate the taint gpu=:NoSchedule");

    world.add_volume("default", "data", "us-east-1a");
    deploy_stateful_set(
        &world,
        "db",
        1,
        json!({ "volumes": [{ "name": "data", "persistentVolumeClaim": { "claimName": "data" } }] }),
    );
    world.edit("taints: [{key: gpu, effect: NoSchedule}]", "zones: [us-east-1b]");
    assert_refused(&world, "pod default/db-0 would have no place: its volume is bound to");
}

#[test]
fn what_an_autoscaler_can_add_counts_as_a_place() {
    let world = under(json!({ "nodeSelector": { TYPE: "m6i.large" } }));
    world.edit("nodeGroups:", "nodeGroups:\n  spare: {instanceTypes: [m6i.large], scaling: {min: 0, max: 3}}");
    world.edit("main: {instanceTypes: [m6i", "main: {instanceTypes: [m7i");
    world.run("doctor").exits(1).says("would have no place");
    world.deploy("cluster-autoscaler", 1, json!({}));
    world.run("doctor").exits(0);
}

#[test]
fn the_healthy_replica_of_an_app_that_is_half_down_stays() {
    let (world, _) = under_web("");
    let crashing = pod_names(&world).remove(0);
    world.stall_pods(&crashing, Some("CrashLoopBackOff"));
    wait_until("one is down", || world.ready_pods(WEB) == 1);
    world.change_instance_type();
    assert_refused(
        &world,
        &format!("Deployment default/web has 1 of 2 pods Ready: pod default/{crashing} is not Ready"),
    );
}

#[test]
fn two_budgets_for_one_pod_are_both_named() {
    let (world, _) = under_web("");
    for name in ["one", "two"] {
        protect(&world, json!({ "name": name }), "web", json!({ "minAvailable": 1 }));
    }
    world.change_instance_type();
    assert_refused(&world, "the PodDisruptionBudget default/one and the PodDisruptionBudget default/two");
}

#[test]
fn a_refused_replacement_blocks_no_other_change() {
    let (world, _) = under_web("");
    protect(&world, json!({ "name": "web" }), "web", json!({ "minAvailable": 2 }));
    world.change_instance_type();
    assert_refused(&world, "the PodDisruptionBudget default/web allows no disruption");
    world.edit("nodeGroups:", "serviceAccounts: {default/app: {}}\nnodeGroups:");
    world.run("apply --yes").exits(1);
    assert!(world.kube_get("/api/v1/namespaces/default/serviceaccounts/app").is_some());
    assert_eq!(world.group_names().len(), 1);
}

#[test]
fn an_operators_budget_at_zero_is_tried_after_the_cordon_until_the_timeout() {
    let (world, old) = under_web(IMPATIENT);
    let operator = world.kube_get("/api/v1/namespaces/default/serviceaccounts/default").unwrap();
    let owner =
        json!({ "apiVersion": "v1", "kind": "ServiceAccount", "name": "default", "uid": operator["metadata"]["uid"] });
    let metadata = json!({ "name": "web", "ownerReferences": [owner] });
    protect(&world, metadata.clone(), "web", json!({ "maxUnavailable": 0 }));
    world.change_instance_type();
    world.run("doctor").exits(0);
    world.run("apply --yes").exits(1).says("disruption budget web");
    assert_eq!((world.fewest_ready(WEB), world.cordoned().len()), (2, 0));

    world.edit("3s", "1m");
    world.clear_calls();
    let apply = world.start("apply --yes");
    wait_until("an eviction is tried", || world.kube_writes().iter().any(|call| call.resource == "pods/eviction"));
    assert_eq!(world.cordoned(), world.nodes_of(&old));
    protect(&world, metadata, "web", json!({ "maxUnavailable": 1 }));
    finish(apply).exits(0);
    assert_ne!(name(&world.group("main")), old);
}

#[test]
fn a_roll_gets_the_same_checks_and_names_what_no_budget_protects() {
    let (world, _) = under_web("disk: {size: 30}");
    world.deploy("other", 2, spread("other"));
    protect(&world, json!({ "name": "web" }), "web", json!({ "minAvailable": 2 }));
    world.edit("size: 30", "size: 40");
    assert_refused(&world, "the PodDisruptionBudget default/web allows no disruption");
    let plan = world.run("plan").says("no PodDisruptionBudget protects Deployment default/other");
    assert!(!plan.stdout.contains("protects Deployment default/web"));

    world.edit("size: 40}", "size: 40}, update: {force: true}");
    world.run("doctor").exits(0);
}

#[test]
fn a_taint_that_would_end_every_replica_at_once_is_refused() {
    let (world, _) = under_web("");
    world.edit("max: 4},", "max: 4}, taints: [{key: t, effect: NoExecute}],");
    assert_refused(&world, "leave Deployment default/web with fewer than 1 Ready");
}

#[test]
fn destroy_does_not_drain() {
    let (world, _) = under_web("");
    world.add_webhook(Webhook::deny("pods/eviction", 403, "never"));
    world.run("destroy --yes").exits(0);
    assert!(world.group_names().is_empty() && world.kube_writes().iter().all(|call| call.resource != "pods/eviction"));
}
