//! Floors of workloads that are no plain Deployment, and budgets that never give way.

use fitout_sandbox::wait_until;
use serde_json::{Value, json};

use super::*;
use crate::node_groups::support::{WEB, deployment, name};

/// Applies a budget, and waits until its controller has judged it.
fn budget(world: &World, name: &str, spec: Value) {
    let metadata = json!({ "name": name });
    world.apply(
        &json!({ "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec })
            .to_string(),
    );
    let path = format!("/apis/policy/v1/namespaces/default/poddisruptionbudgets/{name}");
    wait_until("the budget is judged", || world.kube_get(&path).unwrap()["status"]["conditions"].is_array());
}

/// Makes the custom object `db`, and returns a reference to it.
fn owner(world: &World, kind: &str, scales: bool, spec: Value) -> Value {
    let version = if kind == "Rollout" { "argoproj.io/v1alpha1" } else { "example.com/v1" };
    define(world, version, kind, "Namespaced", scales);
    let object = json!({ "apiVersion": version, "kind": kind, "metadata": { "name": "db" }, "spec": spec });
    world.apply(&object.to_string());
    let path = format!("/apis/{version}/namespaces/default/{}s/db", kind.to_lowercase());
    let uid = world.kube_get(&path).unwrap()["metadata"]["uid"].take();
    json!([{ "apiVersion": version, "kind": kind, "name": "db", "uid": uid, "controller": true }])
}

/// Two pods on one node, which nothing makes again.
fn pods_of(world: &World, owners: &Value, restart_policy: &str) {
    let node = world.node_names("").pop_first().unwrap();
    for name in ["db-a", "db-b"] {
        let metadata = json!({ "name": name, "labels": { "app": "db" }, "ownerReferences": owners });
        let containers = json!([{ "name": "app", "image": "db" }]);
        let spec = json!({ "nodeName": node, "restartPolicy": restart_policy, "containers": containers });
        world.apply(&json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec }).to_string());
    }
    until_two_are_ready(world);
}

fn until_two_are_ready(world: &World) {
    wait_until("both are Ready", || world.ready_pods("app=db") == 2);
    world.track_ready("app=db");
}

#[track_caller]
fn assert_one_stays(world: &World) {
    world.change_instance_type();
    for _ in 0..2 {
        let run = world.run("apply --yes");
        assert_eq!((world.fewest_ready("app=db"), run.code), (1, Some(1)), "{}", told(&run));
    }
}

#[test]
fn a_custom_owner_with_a_scale_keeps_its_floor() {
    let world = impatient();
    pods_of(&world, &owner(&world, "Scaled", true, json!({ "replicas": 2 })), "Always");
    assert_one_stays(&world);
}

#[test]
fn a_custom_owner_without_a_scale_keeps_its_floor() {
    let world = impatient();
    pods_of(&world, &owner(&world, "Unscaled", false, json!({})), "Always");
    assert_one_stays(&world);
}

#[test]
fn an_owner_that_wants_replicas_keeps_its_floor_whatever_their_restart_policy() {
    let world = impatient();
    pods_of(&world, &owner(&world, "Scaled", true, json!({ "replicas": 2 })), "Never");
    assert_one_stays(&world);
}

#[test]
fn an_owner_that_leaves_its_replicas_unset_is_judged_by_its_pods() {
    let world = impatient();
    pods_of(&world, &owner(&world, "Scaled", true, json!({})), "Always");
    world.change_instance_type();
    world.edit("drainTimeout: 3s", "drainTimeout: 3s, drainAnyway: [default/db]");
    world.run("apply --yes --timeout 3m").exits(0);
}

#[test]
fn the_replica_sets_of_an_argo_rollout_count_together() {
    let world = impatient();
    let owners = owner(&world, "Rollout", true, json!({ "replicas": 2 }));
    let nodes = world.node_names("");
    world.kubectl(&["cordon", nodes.first().unwrap()]);
    for hash in ["stable", "canary"] {
        let labels = json!({ "app": "db", "rollouts-pod-template-hash": hash });
        let pod =
            json!({ "metadata": { "labels": labels }, "spec": { "containers": [{ "name": "a", "image": "a" }] } });
        let spec = json!({ "replicas": 1, "selector": { "matchLabels": labels }, "template": pod });
        let metadata = json!({ "name": format!("db-{hash}"), "ownerReferences": owners });
        world.apply(
            &json!({ "apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec }).to_string(),
        );
    }
    until_two_are_ready(&world);
    world.hold_new_pods(true);
    assert_one_stays(&world);
}

#[test]
fn a_denied_read_does_not_make_the_last_replica_of_a_set_a_single_one() {
    let world = impatient();
    world.apply(&deployment("db", 2, spread("db")).replace("Deployment", "StatefulSet"));
    until_two_are_ready(&world);
    refuse_new_pods(&world);
    world.kubectl(&["delete", "pod", "db-1"]);
    wait_until("the refusal is told", || world.kubectl(&["get", "events"]).contains("FailedCreate"));
    world.change_instance_type();
    let run = run_with(&world, &first_rbac(), "apply --yes");
    assert_eq!(world.fewest_ready("app=db"), 1, "{}", told(&run));
}

#[test]
fn a_budget_that_cannot_count_its_pods_is_named_beforehand() {
    let world = impatient();
    let container = json!({ "name": "a", "image": "a", "command": ["sleep", "3000"] });
    let pod = json!({ "restartPolicy": "Never", "containers": [container] });
    let spec = json!({ "template": { "metadata": { "labels": { "app": "job" } }, "spec": pod } });
    world.apply(
        &json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": { "name": "job" }, "spec": spec }).to_string(),
    );
    wait_until("it runs", || world.ready_pods("app=job") == 1);
    budget(&world, "job", json!({ "maxUnavailable": 0, "selector": { "matchLabels": { "app": "job" } } }));
    world.change_instance_type();
    assert_refused_beforehand(&world, &world.run("apply --yes"));
}

#[test]
fn a_shared_budget_that_is_spent_is_named_beforehand() {
    let world = impatient();
    world.deploy("web", 2, spread("web"));
    world.deploy("broken", 2, json!({}));
    world.stall_pods("broken", Some("CrashLoopBackOff"));
    wait_until("it is down", || world.ready_pods("app=broken") == 0);
    budget(&world, "all", json!({ "maxUnavailable": 1, "selector": {} }));
    world.change_instance_type();
    assert_refused_beforehand(&world, &world.run("apply --yes"));
}

#[test]
fn a_group_whose_nodes_are_all_down_is_replaced() {
    let world = impatient();
    world.deploy_web(2);
    world.set_nodes_ready(&name(&world.group("main")), false);
    world.change_instance_type();
    world.edit("3s", "20s");
    world.run("apply --yes").exits(0);
}

#[test]
fn a_deployment_whose_rollout_is_stuck_keeps_its_floor() {
    let world = impatient();
    world.deploy("web", 2, spread("web"));
    world.hold_new_pods(true);
    world.kubectl(&["set", "image", "deployment/web", "app=other"]);
    world.change_instance_type();
    for _ in 0..2 {
        world.run("apply --yes").exits(1);
    }
    assert_eq!(world.fewest_ready(WEB), 1);
}
