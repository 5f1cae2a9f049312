//! A replacement that cannot work stops, keeps the old group and lifts fitout's own cordons.

use std::collections::BTreeSet;

use fitout_sandbox::{Fault, wait_until};
use serde_json::json;

use super::support::{ALLOW_ALL, Nodes, WEB, finish, main_group, name, serving};
use crate::harness::World;

const IMPATIENT: &str = "update: {drainTimeout: 3s}";

#[track_caller]
fn assert_old_group_serves(world: &World, old: &str) {
    assert_eq!(world.described(old)["status"], "ACTIVE");
    assert_eq!(world.cordoned(), BTreeSet::new());
    world.assert_web_held();
}

#[test]
fn an_unsatisfiable_budget_stops_it_before_any_cordon() {
    let world = serving("", ALLOW_ALL);
    let old = name(&world.group("main"));
    world.protect_web(3);
    world.change_instance_type();
    world.run("plan").exits(0).says("the PodDisruptionBudget default/web allows no disruption");
    world.run("apply --yes --no-wait").exits(1).says("pod default/web-").says("PodDisruptionBudget default/web");
    assert_old_group_serves(&world, &old);
    world.assert_repair_idles(1, "PodDisruptionBudget default/web");
    assert_eq!(world.fewest_ready(WEB), 3);

    world.protect_web(2);
    world.run("repair").exits(0);
    assert_ne!(name(&world.group("main")), old);
}

#[test]
fn a_successor_whose_nodes_never_get_ready_takes_no_pod() {
    let world = serving(IMPATIENT, ALLOW_ALL);
    let old = name(&world.group("main"));
    world.set_new_nodes_ready(false);
    world.change_instance_type();
    world.run("apply --yes --no-wait").exits(1).says("has 0 of 2 nodes Ready");
    assert_eq!(world.evicted().len(), 0);
    assert_old_group_serves(&world, &old);
    world.assert_repair_idles(1, "has 0 of 2 nodes Ready");
}

#[test]
fn pods_that_find_no_place_stop_it_and_a_persons_cordon_stays() {
    let world = World::applied(&format!("{}{ALLOW_ALL}", main_group(IMPATIENT)));
    let old = name(&world.group("main"));
    let theirs = world.nodes_of(&old).pop_last().unwrap();
    world.kubectl(&["cordon", &theirs]);
    // The plan takes it that an agent will put this label on the new nodes too.
    world.kubectl(&["label", "nodes", "--all", "nvidia.com/gpu.present=true"]);
    world.deploy("web", 3, json!({ "nodeSelector": { "nvidia.com/gpu.present": "true" } }));
    world.protect_web(2);
    world.change_instance_type();
    world.run("repair").exits(1).says("would have no place: its nodeSelector asks for nvidia.com/gpu.present");
    assert_eq!((world.evicted().len(), world.cordoned()), (0, BTreeSet::from([theirs])));
    world.assert_web_held();
    world.assert_repair_idles(2, "the drain was stopped");

    world.kubectl(&["delete", "deployment", "web"]);
    wait_until("the pods are gone", || world.hosts().is_empty());
    world.run("apply --yes").exits(0);
    world.assert_at_rest();
}

#[test]
fn a_budget_that_comes_to_block_is_named_with_its_pod() {
    let world = serving("update: {drainTimeout: 6s}", "");
    let old = name(&world.group("main"));
    world.change_instance_type();
    world.kill_in_mid_drain();
    world.protect_web(3);
    world.run("apply --yes").exits(1).says("cannot be evicted: the PodDisruptionBudget default/web");
    assert_old_group_serves(&world, &old);
}

#[test]
fn a_timeout_lifts_the_cordons_and_starts_no_other_group() {
    let world = serving("", "");
    let old = name(&world.group("main"));
    world.edit("nodeGroups:", "nodeGroups:\n  other: {instanceTypes: [c6i.large], disk: {size: 30}}");
    world.run("apply --yes").exits(0);
    world.change_instance_type();
    world.kill_in_mid_drain();
    world.assert_web_held();
    world.hold_new_pods(true);
    world.edit("size: 30", "size: 40");
    world.run("apply --yes --timeout 4s").exits(1).says("timed out");
    world.hold_new_pods(false);
    assert_eq!(world.sent("UpdateNodegroupVersion").len(), 0);
    assert_old_group_serves(&world, &old);
}

#[test]
fn a_successor_that_fails_in_mid_drain_stops_it() {
    let world = serving("update: {drainTimeout: 6s}", "");
    let old = name(&world.group("main"));
    world.change_instance_type();
    let apply = world.start_stalled_drain("apply --yes");
    let new = world.group_names().into_iter().find(|group| *group != old).unwrap();
    world.set_nodes_ready(&new, false);
    finish(apply).exits(1).says("nodes Ready");
    assert_eq!((world.evicted().len(), world.cordoned().len(), world.fewest_ready(WEB)), (1, 0, 2));
}

#[test]
fn a_pod_that_tolerates_the_cordon_is_evicted_once_and_its_budget_keeps_the_old_group() {
    let world = World::applied(&main_group(""));
    let old = name(&world.group("main"));
    let term =
        json!({ "matchExpressions": [{ "key": "eks.amazonaws.com/nodegroup", "operator": "In", "values": [old] }] });
    let preferred =
        json!({ "preferredDuringSchedulingIgnoredDuringExecution": [{ "weight": 100, "preference": term }] });
    // A wide spread takes the place of the scheduler's own, which would outweigh the preference.
    let spread = json!([{ "maxSkew": 9, "topologyKey": "kubernetes.io/os", "whenUnsatisfiable": "ScheduleAnyway" }]);
    world.deploy("web", 3, json!({ "affinity": { "nodeAffinity": preferred }, "topologySpreadConstraints": spread, "tolerations": [{ "operator": "Exists" }] }));
    world.protect_web(2);
    world.change_instance_type();
    world.run("apply --yes").exits(1).says("tolerates the cordon");
    // The scheduler may put a first replacement on another old node, which the drain has yet to reach.
    let evicted = world.evicted();
    assert!((3..=6).contains(&evicted.len()), "{evicted:?}");
    assert_eq!(std::collections::BTreeSet::from_iter(&evicted).len(), evicted.len());
    assert_old_group_serves(&world, &old);
}

#[test]
fn a_denied_read_is_never_taken_for_a_missing_group_or_template() {
    let world = World::applied(&format!("{}{ALLOW_ALL}", main_group("")));
    for (service, action) in [("eks", "DescribeNodegroup"), ("ec2", "DescribeLaunchTemplateVersions")] {
        world.inject(Fault::deny().on(service, action));
        world.assert_repair_idles(1, action);
        world.clear_faults();
    }
}
