//! Upgrades by `cluster.version`, the control plane's settings, and a fleet's stages.

mod checks;
mod doctor;
mod itinerary;
mod resuming;
mod settings;
mod stages;
mod unattended;

use fitout_sandbox::{Cluster, Sandbox};
use serde_json::{Value, json};

use crate::harness::World;
use crate::node_groups::support::{Nodes, text};

pub const GROUPS: &str = "nodeGroups:
  a: {instanceTypes: [m6i.large], scaling: {min: 2, max: 4}}
  b: {instanceTypes: [m6a.large], scaling: {min: 1, max: 4}}";
const ONE_GROUP: &str = "nodeGroups: {a: {instanceTypes: [m6i.large], scaling: {min: 1, max: 4}}}";

/// A stack whose `cluster` has these keys too.
pub fn with_cluster(cluster_keys: &str, keys: &str) -> String {
    format!("apiVersion: fitout/v1\ncluster: {{name: demo, region: us-east-1, {cluster_keys}}}\n{keys}\n")
}

/// Applied on 1.34, with the file then raised to `version`.
fn due(version: &str, keys: &str) -> World {
    let world = World::applied(&with_cluster("version: '1.34'", keys));
    world.edit("version: '1.34'}\n", &format!("version: '{version}'}}\n"));
    world
}

fn described(sandbox: &Sandbox, cluster: &Cluster) -> Value {
    sandbox.aws_in(cluster, "eks", "DescribeCluster", json!({ "name": cluster.name }))["cluster"].take()
}

fn version(sandbox: &Sandbox) -> String {
    text(&described(sandbox, &Cluster::demo())["version"])
}

/// Each accepted write that moves a version, as `NAME VERSION`. A group is named by its entry.
pub fn moves(sandbox: &Sandbox) -> Vec<String> {
    let each = sandbox.writes().into_iter().filter(|call| call.status == 200).filter_map(|call| {
        let field = |name: &str| call.params[name].as_str().unwrap_or("-");
        Some(match &*call.action {
            "UpdateClusterVersion" => format!("{} {}", field("name"), field("version")),
            "UpdateNodegroupVersion" => format!("{} {}", field("nodegroupName").split('-').next()?, field("version")),
            "UpdateAddon" => format!("{} {}", field("addonName"), field("addonVersion").split('-').next()?),
            _ => return None,
        })
    });
    each.collect()
}

/// `plan` and `doctor` name the obstacle, and `apply` fails on it with no version moved.
#[track_caller]
fn assert_refused(world: &World, reason: &str) {
    world.assert_apply_refuses(reason);
    assert_eq!(moves(world), [""; 0]);
}
