//! `replaces` moves pods off another tool's group, and leaves the group to that tool.

use serde_json::json;

use super::support::{Nodes, main_group, name};
use crate::harness::{World, stack};

fn legacy_cluster() -> World {
    let world = World::new(&main_group("replaces: legacy"));
    world.make_group("legacy", json!({ "labels": { "pool": "old" } }));
    world.deploy_web(2);
    world
}

#[test]
fn a_managed_group_is_drained_and_never_written_to() {
    let world = legacy_cluster();
    let policy = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess";
    world.aws("iam", "AttachRolePolicy", json!({ "RoleName": "legacy", "PolicyArn": policy }));
    world.autoscale("legacy", 3);
    world.run("plan").exits(0).says("lacks the label pool=old").says(&format!("lacks the policy {policy}"));
    world.run("apply --yes").exits(0);
    assert!(world.writes().iter().all(|call| !call.resource.contains("legacy")));
    let new = world.nodes_of(&name(&world.group("main")));
    assert!(new.len() == 3 && world.hosts().is_subset(&new));
    world.assert_web_held();
    world.run("plan").says("legacy is drained; delete it with the tool that made it");
    world.assert_at_rest();

    world.edit("replaces: legacy", "");
    world.run("apply --yes").exits(0);
    assert_eq!(world.cordoned(), world.nodes_of("legacy"), "it waits for its owner");
}

#[test]
fn a_self_managed_group_is_found_by_its_label() {
    let world = legacy_cluster();
    let nodes = world.nodes_of("legacy");
    world.kubectl(&["label", "nodes", "--all", "eks.amazonaws.com/nodegroup-", "alpha.eksctl.io/nodegroup-name=own"]);
    world.edit("legacy", "own");
    world.run("apply --yes").exits(0);
    assert!(world.cordoned() == nodes && world.hosts().is_disjoint(&nodes));
    world.assert_web_held();
    world.assert_at_rest();
}

#[test]
fn dropping_replaces_halfway_lifts_the_cordons() {
    let world = legacy_cluster();
    world.kill_in_mid_drain();
    world.edit("replaces: legacy", "");
    world.run("apply --yes --allow safe").exits(0);
    assert_eq!(world.cordoned().len(), 0);
    world.assert_at_rest();
}

#[test]
fn dropping_the_successor_halfway_moves_the_pods_back() {
    let world = legacy_cluster();
    world.kill_in_mid_drain();
    world.write(&stack("tags: {a: b}"));
    world.run("apply --yes").exits(0);
    assert_eq!((world.group_names(), world.cordoned().len()), (vec!["legacy".into()], 0));
    world.assert_web_held();
}
