//! A field that EKS cannot change takes a successor, and the app stays up throughout.

use std::time::Duration;

use fitout_sandbox::{Cluster, Transition};
use serde_json::json;

use super::support::{ALLOW_ALL, Nodes, finish, main_group, name, serving, text};
use crate::harness::World;

#[test]
fn the_successor_starts_at_the_live_size_and_the_old_group_goes_last() {
    let world = serving("", "");
    let old = name(&world.group("main"));
    world.autoscale(&old, 3);
    world.set_pod_start(Duration::from_millis(300));
    world.change_instance_type();
    world.run("plan").exits(0).says("3 node(s) will be drained, and 3 pod(s) will move");
    world.assert_repair_idles(2, "nodeReplace");

    world.run("apply --yes --no-wait").exits(0);
    let mut actions = world.actions();
    actions[3..].sort();
    let rest = ["DeleteLaunchTemplate", "UpdateNodegroupConfig"];
    assert_eq!(actions, [&["CreateLaunchTemplate", "CreateNodegroup", "DeleteNodegroup"][..], &rest].concat());
    let sizes = |min| json!({ "minSize": min, "desiredSize": 3, "maxSize": 4 });
    assert_eq!(world.sent("CreateNodegroup")[0]["scalingConfig"], sizes(3));
    assert_eq!(world.evicted().len(), 3);
    world.assert_web_held();
    world.settle();
    let new = world.group("main");
    assert_eq!((&new["scalingConfig"], world.count_templates()), (&sizes(2), 1));
    assert_eq!(world.node_names("labelSelector=fitout/node-group%3Dmain"), world.nodes_of(&name(&new)));
    assert_ne!(name(&new), old);
    world.assert_at_rest();
}

#[test]
fn each_fixed_field_asks_for_a_replacement() {
    let world = World::applied(&main_group(""));
    let subnet = &world.network(&Cluster::demo()).private_subnets[0];
    let fields = ["capacityType: spot", "ami: {family: bottlerocket}", "role: {name: other}", "zones: [us-east-1a]"];
    for field in fields.into_iter().chain([&*format!("subnets: [{subnet}]")]) {
        world.write(&main_group(field));
        assert!(world.planned().contains(&"NodeGroup/main replace disruptive".into()), "{field}");
    }
    world.run("plan").says("EBS volumes cannot leave their zone");

    world.write(&main_group("role: {name: other}"));
    let old_role = text(&world.group("main")["nodeRole"]);
    world.run("apply --yes").exits(0);
    let actions = world.actions();
    let at = |action| actions.iter().position(|it| it == action).unwrap();
    assert!(at("DeleteNodegroup") < at("DetachRolePolicy"), "{actions:?}");
    assert!(world.try_aws("iam", "GetRole", json!({ "RoleName": old_role.rsplit('/').next() })).is_err());
    world.assert_at_rest();
}

#[test]
fn a_timer_replaces_only_inside_the_window_and_finishes_what_has_begun() {
    let tomorrow_but_one = jiff::Timestamp::now() + Duration::from_secs(48 * 3600);
    let window =
        format!("unattended: {{allow: [nodeReplace], window: {{days: [{}]}}}}", tomorrow_but_one.strftime("%a"));
    let world = serving("", &window);
    world.change_instance_type();
    world.assert_repair_idles(2, "unattended.window");
    world.kill_in_mid_drain();
    world.run("repair").exits(0);
    assert_eq!(world.group("main")["instanceTypes"], json!(["m7i.large"]));
    world.assert_web_held();
    world.assert_at_rest();
}

#[test]
fn while_a_replacement_is_held_the_old_group_is_repaired_but_never_shrunk() {
    let world = World::applied(&main_group("labels: {tier: web}"));
    let old = name(&world.group("main"));
    world.eks("UpdateNodegroupConfig", &old, json!({ "labels": { "removeLabels": ["tier"] } }));
    world.settle();
    world.change_instance_type();
    world.edit("min: 2, max: 4}", "min: 1, max: 1}, taints: [{key: t, effect: NoExecute}]");
    world.edit("nodeGroups:", "unattended: {allow: [nodeRoll]}\nnodeGroups:");
    assert_eq!(world.run("repair --output json").exits(2).listed("held"), ["NodeGroup/main replace disruptive"]);
    let group = world.group("main");
    assert_eq!((&group["labels"]["tier"], group.get("taints")), (&json!("web"), None));
    assert_eq!(world.nodes_of(&old).len(), 2);
    world.assert_repair_idles(2, "nodeReplace");
    world.run("plan").says("scaling.max is 1, below the 2 nodes that run now");
}

#[test]
fn nodes_that_an_autoscaler_adds_meanwhile_are_drained_too() {
    let world = serving("", "");
    let old = name(&world.group("main"));
    world.change_instance_type();
    let apply = world.start_stalled_drain("apply --yes");
    world.autoscale(&old, 3);
    let nodes = world.nodes_of(&old);
    fitout_sandbox::wait_until("the new node is cordoned", || world.cordoned() == nodes);
    world.hold_new_pods(false);
    finish(apply).exits(0);
    world.assert_web_held();
    assert_eq!(world.group("main")["scalingConfig"]["desiredSize"], 3);
    world.assert_at_rest();
}

#[test]
fn the_drain_waits_for_a_roll_of_the_old_group() {
    let world = serving("", "");
    let old = name(&world.group("main"));
    world.change_instance_type();
    world.set_transition(Transition::Update, Duration::from_secs(3));
    world.eks("UpdateNodegroupVersion", &old, json!({}));
    let apply = world.start("apply --yes");
    fitout_sandbox::wait_until("the roll has ended", || {
        let began = world.kube_writes().iter().any(|call| call.resource == "nodes");
        let rolling = world.described(&old)["status"] == "UPDATING";
        assert!(!(began && rolling));
        !rolling
    });
    world.set_transition(Transition::Update, Duration::ZERO);
    finish(apply).exits(0);
    world.assert_web_held();
}

#[test]
fn two_groups_are_replaced_at_once_and_an_empty_one_stays_empty() {
    let others =
        "  other: {instanceTypes: [m6i.large]}\n  idle: {instanceTypes: [m6i.large], scaling: {min: 0, max: 1}}";
    let world = serving("", &format!("{others}\n{ALLOW_ALL}"));
    world.change_instance_type();
    world.run("repair").exits(0);
    world.assert_web_held();
    assert_eq!(world.group("idle")["scalingConfig"]["desiredSize"], 0);
    assert_eq!((world.group_names().len(), world.count_templates()), (3, 3));
    world.assert_repaired();
}

#[test]
fn an_app_without_a_budget_keeps_a_replica_and_fitouts_own_pod_moves_last() {
    let world = World::applied(&main_group(""));
    let nodes: Vec<_> = world.nodes_of(&name(&world.group("main"))).into_iter().collect();
    let deploy_on = |app: &str, replicas, node: &String| {
        let term = json!({ "matchFields": [{ "key": "metadata.name", "operator": "In", "values": [node] }] });
        let preferred =
            json!({ "preferredDuringSchedulingIgnoredDuringExecution": [{ "weight": 100, "preference": term }] });
        world.deploy(app, replicas, json!({ "affinity": { "nodeAffinity": preferred } }));
    };
    deploy_on("fitout", 1, &nodes[0]);
    deploy_on("neighbour", 1, &nodes[0]);
    world.kubectl(&["cordon", &nodes[0]]);
    world.deploy("web", 2, json!({}));
    world.kubectl(&["uncordon", &nodes[0]]);
    world.set_pod_start(Duration::from_millis(500));
    world.change_instance_type();
    world.run("apply --yes").exits(0);
    let apps: Vec<_> = world.evicted().iter().map(|pod| pod.split('-').next().unwrap().to_owned()).collect();
    assert_eq!(apps, ["web", "web", "neighbour", "fitout"]);
    assert_eq!(world.fewest_ready("app=web"), 1);
}

#[test]
fn a_deleted_template_takes_a_successor_and_a_deleted_role_comes_back() {
    let world = serving("", "");
    let group = world.group("main");
    let arn = text(&group["nodeRole"]);
    let role = arn.rsplit('/').next();
    let attached = world.aws("iam", "ListAttachedRolePolicies", json!({ "RoleName": role }));
    for policy in attached["AttachedPolicies"].as_array().unwrap() {
        world.aws("iam", "DetachRolePolicy", json!({ "RoleName": role, "PolicyArn": policy["PolicyArn"] }));
    }
    world.aws("iam", "DeleteRole", json!({ "RoleName": role }));
    // IAM dates a role to the second, and only in the sandbox is a group made within one.
    std::thread::sleep(std::time::Duration::from_secs(1));
    world.run("repair").exits(0);
    assert_eq!(world.aws("iam", "GetRole", json!({ "RoleName": role }))["Role"]["Arn"], arn);
    assert_eq!(name(&world.group("main")), name(&group));

    // The successor's nodes join only if the role's access entry was renewed.
    world.aws("ec2", "DeleteLaunchTemplate", json!({ "LaunchTemplateId": group["launchTemplate"]["id"] }));
    world.assert_repair_idles(2, "nodeReplace");
    world.run("apply --yes").exits(0);
    world.assert_web_held();
    world.assert_at_rest();
}

#[test]
fn a_group_deleted_by_hand_is_made_again_on_its_template() {
    let world = World::applied(&main_group(""));
    world.eks("DeleteNodegroup", &name(&world.group("main")), json!({}));
    world.settle();
    world.run("repair").exits(0);
    assert_eq!(world.actions(), ["CreateNodegroup"]);
    world.settle();
    world.assert_at_rest();
}
