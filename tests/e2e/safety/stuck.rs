//! One stuck object is named, delays no other, keeps no lock and costs no AWS calls.

use std::time::Duration;

use fitout_sandbox::{Webhook, wait_until};
use serde_json::{Value, json};

use super::LOCK;
use crate::daemon::running::Daemon;
use crate::day_two::support::{CLASSES, DELETES_AT_ONCE, kubectl};
use crate::harness::{World, stack};
use crate::node_groups::support::{Nodes, finish};

const ACCOUNT: &str = "/api/v1/namespaces/default/serviceaccounts/app";
const CONTROLLER: &str = "Deployment/kube-system/ebs-csi-controller";

fn set_finalizers(world: &World, object: &str, finalizers: Value) {
    world.kubectl(&[
        "patch",
        object,
        "--type=merge",
        "-p",
        &json!({ "metadata": { "finalizers": finalizers } }).to_string(),
    ]);
}

/// Waits until the daemon has looked at a stuck resource a few more times.
fn until_looked_at(world: &World, resource: &str) {
    let looks = || world.kube_calls().iter().filter(|call| call.resource == resource && call.verb == "list").count();
    let before = looks();
    wait_until("it has been looked at again", || looks() >= before + 3);
}

#[test]
fn a_timer_waits_for_a_finalizer_without_the_lock_and_names_it() {
    let world = World::applied(&stack("tags: {a: b}\nserviceAccounts: {default/app: {}}"));
    set_finalizers(&world, "serviceaccount/app", json!(["example.com/keep"]));
    world.kubectl(&["delete", "serviceaccount", "app", "--wait=false"]);
    world.run("repair --timeout 2s").exits(1).says("it waits for the finalizer example.com/keep");
    world.assert_no_writes();

    world.edit("a: b", "a: c");
    let mut repair = world.start("repair");
    wait_until("the rest is repaired", || !world.sent("TagRole").is_empty());
    wait_until("the lock is let go", || world.kube_get(LOCK).is_none());
    assert!(repair.try_wait().unwrap().is_none());
    set_finalizers(&world, "serviceaccount/app", json!([]));
    finish(repair).exits(0);
    assert!(world.kube_get(ACCOUNT).unwrap()["metadata"]["deletionTimestamp"].is_null());
}

#[test]
fn a_namespace_that_stays_terminating_costs_the_daemon_no_aws_call() {
    let handler = "workloads: {nodeTerminationHandler: {namespace: handler, createNamespace: true}}";
    let keys = format!("serviceAccounts: {{default/a: {{}}, default/b: {{}}, default/c: {{}}}}\n{DELETES_AT_ONCE}");
    for stays_in_file in [true, false] {
        let world = World::applied(&stack(&format!("{handler}\n{keys}")));
        set_finalizers(&world, "namespace/handler", json!(["example.com/keep"]));
        if stays_in_file {
            world.kubectl(&["delete", "namespace", "handler", "--wait=false"]);
            wait_until("it is empty", || {
                world.kube_get("/api/v1/namespaces/handler/serviceaccounts/default").is_none()
            });
        } else {
            world.write(&stack(&keys));
        }
        let daemon = Daemon::start(&world, "");
        wait_until("the cause is named", || {
            daemon.resource("Namespace/handler")["reason"].to_string().contains("example.com/keep")
        });
        until_looked_at(&world, "namespaces");
        world.clear_calls();
        until_looked_at(&world, "namespaces");
        assert_eq!(world.calls().len(), 0, "{:#?}", world.calls());

        set_finalizers(&world, "namespace/handler", json!([]));
        wait_until("all is in sync", || {
            daemon.stack()["resources"].as_array().unwrap().iter().all(|it| it["status"] == "synced")
        });
        assert_eq!(world.kube_get("/api/v1/namespaces/handler").is_some(), stays_in_file);
    }
}

#[test]
fn a_webhook_that_hangs_on_one_object_delays_no_other() {
    for hangs_at_the_start in [false, true] {
        let world = World::applied(&stack("workloads: {ebsCsi: {storageClasses: {gp3: {}}}}"));
        let upset = || {
            world.add_webhook(
                Webhook::hang("deployments", Duration::from_secs(30))
                    .named("ebs-csi-controller")
                    .operations(&["CREATE"]),
            );
            kubectl(&world, "delete deployment ebs-csi-controller");
        };
        hangs_at_the_start.then(upset);
        let daemon = Daemon::spawn(Daemon::command(&world, ""));
        if !hangs_at_the_start {
            daemon.until_ready();
            upset();
        }
        daemon.until_resource(CONTROLLER, "pending");
        world.kubectl(&["delete", "storageclass", "gp3"]);
        wait_until("the class is back", || world.kube_get(&format!("{CLASSES}/gp3")).is_some());
        assert_eq!(daemon.resource(CONTROLLER)["status"], "pending", "the first attempt has not even ended");

        world.clear_webhooks();
        daemon.until_resource(CONTROLLER, "synced");
    }
}

#[test]
fn an_object_that_a_webhook_refuses_is_named_and_retried_without_aws() {
    let world = World::applied(&stack("workloads: {ebsCsi: {}}"));
    world.add_webhook(Webhook::deny("deployments", 403, "not on a Friday").operations(&["CREATE"]));
    kubectl(&world, "delete deployment ebs-csi-controller");
    let daemon = Daemon::start(&world, "");
    wait_until("the cause is named", || daemon.resource(CONTROLLER)["reason"].to_string().contains("not on a Friday"));
    world.clear_calls();
    wait_until("it is tried again", || world.kube_writes().iter().any(|call| call.resource == "deployments"));
    world.clear_webhooks();
    daemon.until_resource(CONTROLLER, "synced");
    assert_eq!(world.calls().len(), 0);
}

#[test]
fn a_field_that_is_always_back_before_the_next_read_is_contested() {
    let world = World::applied(&stack("workloads: {ebsCsi: {}}"));
    kubectl(&world, r#"patch deployment ebs-csi-controller -p {"spec":{"minReadySeconds":5}}"#);
    // The webhook plays the other writer, and signs for the field as it would.
    let signature = json!({
        "manager": "kubectl-patch", "operation": "Update", "apiVersion": "apps/v1", "fieldsType": "FieldsV1",
        "fieldsV1": { "f:spec": { "f:minReadySeconds": {} } },
    });
    let add = |path, value| json!({ "op": "add", "path": path, "value": value });
    let undoing = json!([add("/spec/minReadySeconds", json!(5)), add("/metadata/managedFields/-", signature)]);
    world.add_webhook(Webhook::patch("deployments", undoing).operations(&["UPDATE"]));
    world.run("repair").exits(1).says("contested: another writer keeps undoing");
    assert!(world.kube_writes().iter().filter(|call| call.resource == "deployments" && call.status < 300).count() <= 6);
    Daemon::start(&world, "").until_resource(CONTROLLER, "contested");
}

#[test]
fn a_signal_stops_a_daemon_that_waits_for_standard_input() {
    let world = World::new(&stack("tags: {a: b}"));
    let mut daemon = world.fitout("run -f - --listen 127.0.0.1:0").stdin(std::process::Stdio::piped()).spawn().unwrap();
    let status = format!("/proc/{}/status", daemon.id());
    wait_until("it handles SIGTERM", || {
        let status = std::fs::read_to_string(&status).unwrap();
        let caught = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        u64::from_str_radix(caught.trim(), 16).unwrap() & (1 << (nix::libc::SIGTERM - 1)) != 0
    });
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(daemon.id().cast_signed()), nix::sys::signal::SIGTERM).unwrap();
    wait_until("it has ended", || daemon.try_wait().unwrap().is_some());
    assert_eq!(daemon.wait().unwrap().code(), Some(0));
}
