//! Bounds, labels, taints and tags change without touching a node.

use std::time::Duration;

use fitout_sandbox::{Fault, Transition};
use serde_json::json;

use super::support::{Nodes, main_group, name};
use crate::harness::World;

#[test]
fn the_autoscalers_size_is_only_ever_clamped_into_new_bounds() {
    let world = World::applied(&main_group("labels: {a: b}"));
    let sizes = |min, desired, max| json!({ "minSize": min, "desiredSize": desired, "maxSize": max });
    world.edit("min: 2", "min: 3");
    world.run("repair").exits(0);
    assert_eq!(world.sent("UpdateNodegroupConfig")[0]["scalingConfig"], sizes(3, 3, 4));

    world.autoscale(&name(&world.group("main")), 4);
    world.assert_repaired();
    world.edit("min: 3, max: 4}, labels: {a: b}", "min: 1, desired: 1, max: 5}, labels: {a: c}");
    world.run("repair").exits(0);
    let sent = world.sent("UpdateNodegroupConfig");
    assert_eq!((sent.len(), &sent[0]["scalingConfig"]), (1, &json!({ "minSize": 1, "maxSize": 5 })));
    assert_eq!(world.group("main")["scalingConfig"], sizes(1, 4, 5));

    world.edit("max: 5", "max: 2");
    world.assert_repair_idles(2, "nodeRoll");
    world.run("apply --yes").exits(0);
    assert_eq!(world.group("main")["scalingConfig"], sizes(1, 2, 2));
    world.assert_repaired();
}

#[test]
fn labels_and_taints_are_added_changed_and_removed_and_others_labels_stay() {
    let before = "labels: {a: x, b: y}, taints: [{key: t, value: x, effect: NoSchedule}, {key: u, effect: NoSchedule}]";
    let world = World::applied(&main_group(&format!("{before}, nodeRepair: true, update: {{maxUnavailable: 2}}")));
    let group = name(&world.group("main"));
    let nodes = world.nodes_of(&group);
    world.eks("UpdateNodegroupConfig", &group, json!({ "labels": { "addOrUpdateLabels": { "theirs": "1" } } }));
    world.settle();

    let taints = "{key: t, value: z, effect: NoSchedule}, {key: v, effect: NoExecute}";
    world.write(&main_group(&format!("labels: {{a: z, c: w}}, taints: [{taints}]")));
    let run = world.run("repair --output json").exits(2);
    assert_eq!(run.listed("held"), ["NodeGroup/main update disruptive"]);
    let live = world.group("main");
    assert_eq!(live["labels"], json!({ "a": "z", "c": "w", "theirs": "1", "fitout/node-group": "main" }));
    assert_eq!(live["taints"], json!([{ "key": "t", "value": "z", "effect": "NO_SCHEDULE" }]));
    assert_eq!(live["updateConfig"]["maxUnavailable"], 1);
    assert_eq!(live["nodeRepairConfig"]["enabled"], false);

    world.run("apply --yes").exits(0);
    assert_eq!(world.group("main")["taints"][1]["effect"], "NO_EXECUTE");
    world.write(&main_group(""));
    world.run("apply --yes --allow safe").exits(0);
    assert_eq!(world.group("main")["taints"], json!([]));
    assert_eq!(world.nodes_of(&group), nodes);
    world.assert_at_rest();
}

#[test]
fn tags_change_in_place_and_reach_instances_only_by_a_roll() {
    let world = World::applied(&main_group("tags: {a: x, b: y}"));
    world.edit("{a: x, b: y}", "{a: z}");
    world.run("repair").exits(0).says("at the next roll");
    let tags = &world.group("main")["tags"];
    assert_eq!((&tags["a"], tags.get("b")), (&json!("z"), None));
    world.run("plan --detailed-exitcode").exits(0);

    world.edit("{a: z}", "{a: z}, disk: {size: 50}");
    world.run("plan").exits(0).says(r#"instanceTags.a: "x" -> "z""#);
    world.edit("disk: {size: 50}", "update: {rollForTags: true}");
    assert_eq!(world.run("repair --output json").exits(2).listed("held"), ["NodeGroup/main roll disruptive"]);
    world.run("apply --yes").exits(0);
    world.assert_at_rest();
}

#[test]
fn updates_go_one_at_a_time_and_a_busy_group_is_waited_for() {
    let world = World::applied(&main_group(""));
    world.set_transition(Transition::Update, Duration::from_secs(1));
    let group = name(&world.group("main"));
    world.eks("UpdateNodegroupConfig", &group, json!({ "labels": { "addOrUpdateLabels": { "theirs": "1" } } }));
    let busy = Fault::error(409, "ResourceInUseException", "Nodegroup cannot be updated as it is not in Active State");
    world.inject(busy.on("eks", "UpdateNodegroupVersion").times(1));
    world.write(&main_group("labels: {a: b}, disk: {size: 50}"));
    world.run("apply --yes").exits(0);

    let updates = world.writes().into_iter().filter(|call| call.action.starts_with("UpdateNodegroup"));
    let updates: Vec<_> = updates.map(|call| format!("{} {}", call.action, call.status)).collect();
    assert_eq!(updates, ["UpdateNodegroupConfig 200", "UpdateNodegroupVersion 409", "UpdateNodegroupVersion 200"]);
    assert!(world.calls().iter().any(|call| call.action == "DescribeUpdate"));
    world.assert_at_rest();
}

#[test]
fn a_failed_update_and_a_degraded_group_show_the_reason_of_eks() {
    let world = World::applied(&main_group(""));
    world.fail_next_update("KubernetesLabelInvalid");
    world.write(&main_group("labels: {a: b}"));
    world.run("apply --yes").exits(1).says("KubernetesLabelInvalid");
    assert_eq!(world.sent("UpdateNodegroupConfig").len(), 1);
    world.run("apply --yes").exits(0);

    world.degrade(&name(&world.group("main")), Some("AsgInstanceLaunchFailures"));
    world.run("status").exits(2).says("AsgInstanceLaunchFailures");
    world.run("plan --detailed-exitcode").exits(0);
}
