//! What counts as a place, and what does not.

use serde_json::{Value, json};

use super::*;
use crate::harness::stack;
use crate::node_groups::support::name;

fn add_pool(world: &World, requirements: Value) {
    define(world, "karpenter.sh/v1", "NodePool", "Cluster", false);
    let (metadata, spec) =
        (json!({ "name": "p" }), json!({ "template": { "spec": { "requirements": requirements } } }));
    world.apply(
        &json!({ "apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": metadata, "spec": spec }).to_string(),
    );
}

#[test]
fn karpenter_adds_no_node_of_a_managed_group() {
    let world = impatient();
    add_pool(&world, json!([]));
    world.deploy("solo", 1, json!({ "nodeSelector": { "eks.amazonaws.com/nodegroup": name(&world.group("main")) } }));
    world.change_instance_type();
    assert_refused_beforehand(&world, &world.run("apply --yes"));
}

#[test]
fn pools_that_may_not_be_read_are_a_warning() {
    let world = impatient();
    add_pool(&world, json!([{ "key": TYPE, "operator": "In", "values": ["c7g.large"] }]));
    world.deploy("solo", 1, json!({ "nodeSelector": { TYPE: "m6i.large" } }));
    world.change_instance_type();
    world.run("doctor").exits(1).says("would have no place");
    run_with(&world, &first_rbac(), "plan").exits(0).says("Karpenter is trusted").says("grant this caller `list`");
}

#[test]
fn a_deployment_that_names_an_old_node_has_no_place() {
    let world = impatient();
    world.deploy("solo", 1, json!({ "nodeName": world.node_names("").pop_first() }));
    world.change_instance_type();
    assert_refused_beforehand(&world, &world.run("apply --yes"));
}

fn two_groups(a: &str, b: &str) -> String {
    let group = |settings| format!("{{instanceTypes: [m6i.large], scaling: {{min: 1, max: 2}}, {settings}}}");
    stack(&format!("nodeGroups:\n  a: {}\n  b: {}", group(a), group(b)))
}

#[test]
fn taints_on_two_groups_are_judged_together() {
    let world = World::applied(&two_groups("", ""));
    world.deploy("web", 2, spread("web"));
    assert_eq!(world.hosts().len(), 2);
    let taint = "taints: [{key: t, effect: NoExecute}]";
    world.write(&two_groups(taint, taint));
    let run = world.run("apply --yes");
    assert_eq!((world.sent("UpdateNodegroupConfig").len(), run.code), (0, Some(1)), "{}", told(&run));
}

#[test]
fn a_label_that_the_same_file_gives_to_a_group_that_stays_is_a_place() {
    let world = World::applied(&two_groups("labels: {team: x}", ""));
    world.deploy("web", 2, json!({ "nodeSelector": { "team": "x" } }));
    world.write(&stack("nodeGroups:\n  b: {instanceTypes: [m6i.large], scaling: {min: 1, max: 2}, labels: {team: x}}"));
    world.run("apply --yes").exits(0);
}
