//! No write starts without a live Lease, and the Lease outlasts a stall.

use std::time::Duration;

use fitout_sandbox::{Fault, wait_until};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::{LOCK, under_web};
use crate::harness::{World, stack};
use crate::node_groups::support::{Nodes, WEB, finish};

#[test]
fn a_writer_that_wakes_after_it_was_deposed_makes_no_write_not_even_a_retry() {
    let file = stack("serviceAccounts: {default/app: {role: {policyArns: [AmazonS3ReadOnlyAccess]}}}");
    let world = World::applied(&file);
    world.write(&stack("tags: {a: b}"));
    world.inject(Fault::hold().on("iam", "DetachRolePolicy"));
    let pruning = world.start("apply --yes");
    world.held(Duration::from_secs(60)).unwrap();
    let pid = Pid::from_raw(pruning.id().cast_signed());
    kill(pid, Signal::SIGSTOP).unwrap();
    // Its connection breaks, which the SDK would answer with a retry.
    world.clear_faults();
    world.write(&file);
    world.run("apply --yes --lock-timeout 1m").exits(0);

    world.clear_calls();
    kill(pid, Signal::SIGCONT).unwrap();
    finish(pruning).exits(1).says("lost the write lock");
    assert!(world.writes().is_empty() && world.kube_writes().iter().all(|call| call.resource == "leases"));
    world.assert_at_rest();
}

#[test]
fn a_drain_outlasts_a_stall_of_the_apiserver() {
    let (world, _) = under_web("");
    world.change_instance_type();
    let apply = world.start_stalled_drain("apply --yes");
    let taken = world.kube_get(LOCK).unwrap()["spec"]["acquireTime"].take();
    world.stall_apiserver(Duration::from_secs(10));
    let stalled = world.kube_get(LOCK).unwrap()["spec"]["renewTime"].take();
    wait_until("the lock is renewed", || world.kube_get(LOCK).unwrap()["spec"]["renewTime"] != stalled);
    assert_eq!(world.kube_get(LOCK).unwrap()["spec"]["acquireTime"], taken);
    world.hold_new_pods(false);
    finish(apply).exits(0);
    assert_eq!(world.fewest_ready(WEB), 1);
}

#[test]
fn a_writer_without_the_lock_cannot_erase_what_another_has_recorded() {
    let accounts = |names: &str| stack(&format!("serviceAccounts: {{{names}}}"));
    let world = World::applied(&accounts("default/a: {}, default/b: {}"));
    world.write(&accounts("default/a: {}"));
    world.inject(Fault::hang().on("iam", "DeleteRole").times(1));
    let slow = world.start("apply --yes --no-lock");
    wait_until("it is at its last write", || !world.sent("DeleteRole").is_empty());
    world.write(&accounts("default/a: {}, default/c: {}"));
    world.run("apply --yes").exits(0);
    let record =
        || world.kube_get("/api/v1/namespaces/kube-system/configmaps/fitout-stack-default").unwrap()["data"].take();
    let before = record();
    world.clear_faults();
    finish(slow).exits(1).says("another writer has changed the stack");
    assert_eq!(record(), before);
    assert_ne!(before, json!(null));
}
