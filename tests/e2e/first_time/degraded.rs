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
