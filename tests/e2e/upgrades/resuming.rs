//! An upgrade that is killed, cut off or failed.

use std::time::Duration;

use fitout_sandbox::{Fault, Transition, wait_until};

use super::*;
use crate::node_groups::support::finish;

#[test]
fn after_a_kill_at_each_write_it_goes_on_and_repeats_nothing() {
    let world = due("1.36", &format!("{ONE_GROUP}\naddons: {{kube-proxy: {{}}}}"));
    world.set_transition(Transition::ClusterStatus, Duration::from_secs(1));
    let mut kills = 0;
    while world.kill_after_write(0, &mut world.fitout("apply --yes --no-lock")).is_some() {
        kills += 1;
    }
    let writes = world.writes().into_iter().map(|call| call.action).collect::<Vec<_>>();
    assert_eq!(writes, ["UpdateClusterVersion", "UpdateNodegroupVersion", "UpdateAddon"].repeat(2));
    assert_eq!((kills, &*version(&world)), (6, "1.36"));
    world.assert_at_rest();
}

#[test]
fn it_outlasts_a_lost_reply_and_an_apiserver_that_drops_its_connections_and_leases() {
    let world = due("1.35", ONE_GROUP);
    world.set_upgrade_outage(Some(Duration::from_secs(3)));
    world.inject(Fault::drop_reply().on("eks", "UpdateClusterVersion").times(1));
    world.run("apply --yes").exits(0);
    assert_eq!(world.aws("eks", "ListUpdates", json!({ "name": "demo" }))["updateIds"].as_array().unwrap().len(), 1);
    assert_eq!(world.group("a")["version"], "1.35");
    world.assert_at_rest();
}

#[test]
fn the_lock_is_free_while_eks_works_and_a_second_run_only_follows() {
    let world = due("1.35", ONE_GROUP);
    world.hold_cluster_updates(&Cluster::demo(), true);
    world.run("apply --yes --timeout 2s").exits(1).says("EKS goes on with it");
    let apply = world.start("apply --yes");
    wait_until("it polls", || world.calls().iter().filter(|call| call.action == "DescribeUpdate").count() > 40);
    world.run("repair --lock-timeout 1s --dry-run").exits(2);
    let lease = world.kube_get("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/fitout-lock-default");
    assert_eq!(lease.and_then(|it| it["spec"]["holderIdentity"].as_str().map(String::from)).unwrap_or_default(), "");
    world.hold_cluster_updates(&Cluster::demo(), false);
    finish(apply).exits(0);
    assert_eq!(moves(&world), ["demo 1.35", "a 1.35"]);
}

#[test]
fn a_failed_update_is_told_and_tried_again_only_by_a_person() {
    let world = due("1.35", &format!("{GROUPS}\nunattended: {{allow: [clusterUpgrade]}}"));
    world.fail_next_cluster_update(&Cluster::demo(), "EniLimitReached");
    world.run("apply --yes").exits(1).says("ended as Failed: EniLimitReached");
    assert_eq!((moves(&world), version(&world)), (vec!["demo 1.35".into()], "1.34".into()));
    world.assert_repair_idles(2, "Only `fitout apply` upgrades it again");

    // A roll that fails keeps the next group from following it.
    world.hold_cluster_updates(&Cluster::demo(), true);
    let apply = world.start("apply --yes");
    wait_until("it is tried again", || !moves(&world).is_empty());
    world.fail_next_update("NodeCreationFailure");
    world.hold_cluster_updates(&Cluster::demo(), false);
    finish(apply).exits(1).says("NodeCreationFailure").says("NodeGroup/a failed");
    assert_eq!(moves(&world), ["demo 1.35", "a 1.35"]);
    world.assert_repair_idles(2, "it goes after NodeGroup/a");
    world.run("apply --yes").exits(0);
    assert_eq!(moves(&world), ["a 1.35", "b 1.35"]);
}

#[test]
fn a_pause_that_is_set_meanwhile_stops_a_persons_run_before_its_next_step() {
    let world = due("1.36", ONE_GROUP);
    world.hold_cluster_updates(&Cluster::demo(), true);
    let apply = world.start("apply --yes");
    wait_until("it has begun", || !moves(&world).is_empty());
    world.run("pause --reason errors").exits(0);
    world.hold_cluster_updates(&Cluster::demo(), false);
    finish(apply).exits(1).says("errors");
    assert_eq!(moves(&world), ["demo 1.35"]);
}

#[test]
fn a_destroy_between_two_steps_ends_the_run_and_stands() {
    let world = due("1.36", "serviceAccounts: {default/it: {}}");
    world.hold_cluster_updates(&Cluster::demo(), true);
    let apply = world.start("apply --yes");
    wait_until("it has begun", || !moves(&world).is_empty());
    world.run("destroy --yes").exits(0);
    world.hold_cluster_updates(&Cluster::demo(), false);
    finish(apply).exits(1).says("another writer has");
    assert_eq!(moves(&world), ["demo 1.35"]);
    world.assert_repair_idles(2, "destroyed");
}
