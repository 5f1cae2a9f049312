//! A group that EKS will not roll.

use std::process::Stdio;

use fitout_sandbox::{Cluster, wait_until};
use serde_json::json;

use super::group;
use crate::harness::{World, stack};
use crate::node_groups::support::{Nodes, name, serving};

#[test]
fn a_change_that_eks_would_not_roll_replaces_the_group() {
    let world = serving("", "");
    let old = name(&world.group("main"));
    world.degrade(&old, Some("Ec2SecurityGroupNotFound"));
    world.run("status").exits(2).says("have the group replaced");
    world.run("plan --detailed-exitcode").exits(0);

    world.edit("max: 4}, ", "max: 4}, disk: {size: 30}");
    world.run("plan").exits(0).says("replace (disruptive)").says("disk.size");
    world.hold_new_pods(true);
    let mut apply = world.fitout("apply --yes").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the successor", || world.group_names().len() == 2);
    apply.kill().and_then(|()| apply.wait()).unwrap();
    world.hold_new_pods(false);
    // The replacement goes on although the old group recovers.
    world.degrade(&old, None);
    world.run("apply --yes").exits(0);
    assert_ne!(name(&world.group("main")), old);
    assert_eq!(world.sent("UpdateNodegroupVersion").len(), 0);
    world.assert_web_held();
    world.assert_at_rest();
}

#[test]
fn a_group_that_is_short_of_capacity_is_rolled_and_blocks_no_add_on() {
    let world = World::applied(&stack(&group("")));
    world.degrade(&name(&world.group("main")), Some("AsgInstanceLaunchFailures"));
    world.write(&stack(&format!("{}\naddons: {{metrics-server: {{}}}}", group("disk: {size: 30}"))));
    let run = world.run("apply --yes -o json").exits(1).says("AsgInstanceLaunchFailures");
    assert_eq!(run.listed("changes"), ["NodeGroup/main roll disruptive", "Addon/metrics-server create safe"]);
}

#[test]
fn a_version_between_the_groups_and_the_clusters_is_refused() {
    let world = World::new(&stack(&group("version: '1.32'")));
    world.upgrade_cluster(&Cluster::demo(), "1.32");
    world.run("apply --yes").exits(0);
    world.upgrade_cluster(&Cluster::demo(), "1.34");
    world.edit("1.32", "1.33");
    world.clear_calls();
    world.run("apply --yes").exits(1).says("Set `version: 1.34`");
    assert_eq!(world.actions(), [""; 0]);
    assert_eq!(world.group("main")["version"], json!("1.32"));
}

/// Leaves a degraded group and its successor, which `edit` brought, in mid-replacement. Returns their names.
fn begin_replacement(world: &World, edit: (&str, &str)) -> (String, String) {
    let old = name(&world.group("main"));
    world.degrade(&old, Some("Ec2SecurityGroupNotFound"));
    world.edit(edit.0, edit.1);
    world.hold_new_pods(true);
    let mut apply = world.fitout("apply --yes").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the drain", || !world.cordoned().is_empty());
    apply.kill().and_then(|()| apply.wait()).unwrap();
    world.hold_new_pods(false);
    let successor = world.group_names().into_iter().find(|it| *it != old).unwrap();
    (old, successor)
}

#[test]
fn a_revert_in_mid_drain_rolls_the_successor_and_still_deletes_the_broken_group() {
    let world = serving("", "");
    let (_, successor) = begin_replacement(&world, ("max: 4}, ", "max: 4}, disk: {size: 30}"));
    world.edit("disk: {size: 30}", "");
    world.run("apply --yes --no-lock").exits(0);
    assert_eq!(world.group_names(), [successor]);
    assert_eq!(world.template(&world.group("main"))["BlockDeviceMappings"][0]["Ebs"]["VolumeSize"], 20);
    world.assert_at_rest();
}

#[test]
fn a_revert_of_the_types_in_mid_drain_moves_no_pod_back_to_the_broken_group() {
    let world = serving("", "");
    let (old, _) = begin_replacement(&world, ("m6i.large", "m7i.large"));
    world.edit("m7i.large", "m6i.large");
    world.run("apply --yes --no-lock").exits(0);
    let group = world.group("main");
    assert!(name(&group) != old && group["instanceTypes"] == json!(["m6i.large"]), "{group}");
    world.assert_at_rest();
}

#[test]
fn only_a_person_replaces_a_group_for_being_degraded_and_sees_all_that_changes() {
    let keys = group("name: ng, version: cluster");
    let world = World::new(&stack(&format!("{keys}\nunattended: {{allow: [nodeRoll, nodeReplace]}}")));
    world.upgrade_cluster(&Cluster::demo(), "1.33");
    world.make_group("ng", json!({ "diskSize": 200 }));
    world.run("apply --yes --adopt").exits(0);
    world.upgrade_cluster(&Cluster::demo(), "1.34");
    world.degrade("ng", Some("AccessDenied"));
    world.clear_calls();
    world.run("repair").exits(2).says("`fitout apply` replaces it");
    assert_eq!(world.actions(), [""; 0]);
    let plan = world.run("plan").exits(0).says("disk.size: 200 -> 20").says("role/ng\" -> ");
    assert_eq!(plan.stdout.matches("~ version:").count(), 1, "{}", plan.stdout);
}

#[test]
fn a_new_release_for_a_degraded_group_is_refused_with_the_way_out() {
    let keys = group("ami: {release: latest}");
    let world = World::applied(&stack(&keys));
    world.degrade(&name(&world.group("main")), Some("Ec2SecurityGroupNotFound"));
    world.publish_release();
    for command in ["doctor", "plan", "apply --yes"] {
        world.run(command).exits(1).says("EKS does not roll such a group");
    }
    assert_eq!(world.actions(), [""; 0]);
}
