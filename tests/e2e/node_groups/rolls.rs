//! Rolls happen once, one group at a time, and only when asked for.

use std::time::Duration;

use fitout_sandbox::{Cluster, Transition};
use serde_json::json;

use super::support::{ALLOW_ALL, Nodes, main_group, name, serving};
use crate::harness::{World, stack};

const ROLL: &str = "UpdateNodegroupVersion";

#[test]
fn a_template_change_is_held_and_then_rolls_once_on_the_same_release() {
    let world = serving("disk: {size: 30}", "");
    let before = world.group("main");
    world.publish_release();
    world.edit("size: 30", "size: 40");
    world.run("plan").exits(0).says("2 node(s) will be drained, and 3 pod(s) will move");
    world.assert_repair_idles(2, "nodeRoll");

    world.run("apply --yes").exits(0);
    assert_eq!(world.actions(), ["CreateLaunchTemplateVersion", ROLL]);
    let sent = &world.sent(ROLL)[0];
    assert_eq!(sent["launchTemplate"], json!({ "id": before["launchTemplate"]["id"], "version": "2" }));
    assert_eq!((&sent["version"], &sent["releaseVersion"]), (&before["version"], &before["releaseVersion"]));
    assert_ne!(sent["force"], true);
    world.assert_web_held();
    world.assert_at_rest();

    world.edit("size: 40", "size: 30");
    world.run("apply --yes").exits(0);
    assert_eq!(world.actions(), [ROLL], "the first version is used again");
}

#[test]
fn groups_roll_one_at_a_time_also_across_runs() {
    let group = "{instanceTypes: [m6i.large], disk: {size: 30}}";
    let world = World::applied(&stack(&format!("nodeGroups: {{a: {group}, b: {group}, c: {group}}}\n{ALLOW_ALL}")));
    world.set_transition(Transition::Update, Duration::from_secs(1));
    world.edit("size: 30", "size: 40");
    let count_rolling = || {
        // Listed first, so that a roll which starts between two looks is not counted.
        let started = world.sent(ROLL);
        started.iter().filter(|sent| world.described(&name(sent))["status"] == "UPDATING").count()
    };
    // The first run dies as its roll is accepted.
    world.kill_after_write(3, &mut world.fitout("repair --no-lock"));
    let mut repair = world.start("repair");
    while repair.try_wait().unwrap().is_none() {
        assert!(count_rolling() <= 1);
    }
    assert!(repair.wait().unwrap().success() && count_rolling() <= 1);
    world.run("repair").exits(0);
    world.settle();
    assert_eq!(world.sent(ROLL).len(), 3);
    world.assert_repaired();
}

#[test]
fn a_failed_roll_is_not_tried_again_until_the_file_changes_or_a_person_applies() {
    let world = World::applied(&format!("{}{ALLOW_ALL}", main_group("disk: {size: 30}")));
    for size in ["size: 40", "size: 50"] {
        world.write(&format!("{}{ALLOW_ALL}", main_group(&format!("disk: {{{size}}}"))));
        world.fail_next_update("NodeCreationFailure");
        world.run("repair");
        world.settle();
        assert_eq!(world.sent(ROLL).len(), 1);
        // A later update of another kind does not hide the failure.
        let labels = json!({ "labels": { "addOrUpdateLabels": { "theirs": "1" } } });
        world.eks("UpdateNodegroupConfig", &name(&world.group("main")), labels);
        world.settle();
        world.assert_repair_idles(2, "NodeCreationFailure");
    }
    world.run("apply --yes").exits(0);
    assert_eq!(world.actions(), [ROLL]);
    world.assert_at_rest();
}

#[test]
fn a_blocking_budget_is_named_beforehand_and_forced_only_on_request() {
    let world = serving("disk: {size: 30}", "");
    world.protect_web(3);
    world.set_drain_timeout(Duration::from_millis(300));
    world.edit("size: 30", "size: 40");
    world.run("plan").exits(0).says("the PodDisruptionBudget default/web allows no disruption");
    world.run("apply --yes").exits(1).says("the PodDisruptionBudget default/web allows no disruption");
    assert_eq!(world.actions(), [""; 0]);

    world.edit("{size: 40}", "{size: 40}, update: {drainAnyway: [default/web]}");
    world.run("apply --yes").exits(1).says("PodEvictionFailure");
    assert_eq!((world.sent(ROLL).len(), world.fewest_ready("app=web")), (1, 3));

    world.edit("drainAnyway: [default/web]", "force: true");
    world.run("apply --yes").exits(0);
    assert_eq!(world.sent(ROLL)[1]["force"], true);
}

#[test]
fn a_template_version_made_by_hand_rolls_nothing() {
    let world = World::applied(&format!("{}{ALLOW_ALL}", main_group("")));
    let group = world.group("main");
    let id = &group["launchTemplate"]["id"];
    let version = json!({ "LaunchTemplateId": id, "SourceVersion": "1", "LaunchTemplateData": { "KeyName": "mine" } });
    world.aws("ec2", "CreateLaunchTemplateVersion", version);
    world.aws("ec2", "ModifyLaunchTemplate", json!({ "LaunchTemplateId": id, "DefaultVersion": "2" }));
    world.assert_at_rest();

    // Rolling the group to it is drift.
    world.eks(ROLL, &name(&group), json!({ "launchTemplate": { "id": id, "version": "2" } }));
    world.settle();
    world.run("repair").exits(0);
    world.settle();
    assert_eq!(world.group("main")["launchTemplate"]["version"], "1");
    world.assert_at_rest();
}

#[test]
fn an_ignored_template_field_keeps_its_value_when_another_rolls() {
    let ignore = "ignore: [{resource: NodeGroup/main, fields: [disk.size, sshKey]}]";
    let world = World::new(&format!("{}{ignore}", main_group("disk: {size: 30}, sshKey: old")));
    world.make_key_pair("old");
    world.run("apply --yes").exits(0);
    world.clear_calls();
    world.edit("{size: 30}, sshKey: old", "{size: 99}");
    assert_eq!(world.planned(), [""; 0]);
    world.edit("{size: 99}", "{size: 99, iops: 4000}");
    world.run("apply --yes").exits(0);
    let template = world.template(&world.group("main"));
    let disk = &template["BlockDeviceMappings"][0]["Ebs"];
    assert_eq!(json!([disk["VolumeSize"], disk["Iops"], template["KeyName"]]), json!([30, 4000, "old"]));
    world.assert_at_rest();
}

#[test]
fn a_release_moves_when_it_is_pinned_anew_or_latest_is_newer() {
    let world = World::applied(&format!("{}{ALLOW_ALL}", main_group("ami: {release: 1.34.1-20260101}")));
    world.publish_release();
    world.assert_repaired();
    world.edit("1.34.1-20260101", "latest");
    for release in ["1.34.3-20261202", "1.34.3-20261203"] {
        world.run("repair").exits(0);
        world.settle();
        assert_eq!(world.group("main")["releaseVersion"], release);
        world.assert_repaired();
        world.publish_release();
    }
    world.edit("latest", "1.34.1-20260101");
    world.assert_repair_idles(2, "older than the one that runs");
    world.edit("1.34.1", "1.33.1");
    world.run("plan").exits(1).says("is not for Kubernetes 1.34");
}

#[test]
fn a_version_never_passes_the_control_plane_and_never_goes_back() {
    let world = World::applied(&main_group("version: 1.34"));
    world.edit("1.34", "1.35");
    world.run("apply --yes").exits(1).says("newer than the control plane's 1.34");
    world.edit("1.35", "cluster");
    world.upgrade_cluster(&Cluster::demo(), "1.35");
    world.assert_repair_idles(2, "nodeRoll");
    world.run("apply --yes").exits(0);
    assert_eq!(world.group("main")["version"], "1.35");
    world.assert_at_rest();

    world.edit("version: cluster", "version: 1.34");
    world.run("apply --yes").exits(1).says("does not downgrade");
    world.change_instance_type();
    world.run("apply --yes").exits(1).says("only on the control plane's 1.35");
    assert_eq!(world.actions(), [""; 0]);
}

#[test]
fn a_custom_ami_rolls_once_and_is_sent_no_version_or_release() {
    let world = World::new(&format!("{}{ALLOW_ALL}", main_group("ami: {id: ami-0123456789abcdef0}")));
    world.run("apply --yes").exits(0);
    world.edit("abcdef0", "abcdef1");
    for _ in 0..3 {
        world.run("repair").exits(0);
        world.settle();
    }
    let sent = [world.sent("CreateNodegroup"), world.sent(ROLL)].concat();
    assert_eq!(sent.len(), 2);
    assert!(sent.iter().all(|it| ["amiType", "version", "releaseVersion"].iter().all(|key| it.get(key).is_none())));
    assert_eq!(world.group("main")["releaseVersion"], "ami-0123456789abcdef1");
    world.edit("ami: {id: ami-0123456789abcdef1}", "");
    assert_eq!(world.planned(), ["NodeGroup/main replace disruptive"]);
}

#[test]
fn the_users_template_is_sent_by_id_and_never_written() {
    let world = World::new(&main_group("launchTemplate: {name: mine, version: 1}"));
    world.make_key_pair("one");
    world.make_key_pair("two");
    let id = world.make_template("mine", json!({ "KeyName": "one" }));
    for data in [json!({ "KeyName": "two" }), json!({ "ImageId": "ami-0123456789abcdef0" })] {
        world.aws("ec2", "CreateLaunchTemplateVersion", json!({ "LaunchTemplateId": id, "LaunchTemplateData": data }));
    }
    world.run("apply --yes").exits(0);
    world.edit("version: 1", "version: 2");
    world.run("apply --yes").exits(0);
    assert_eq!(world.sent(ROLL)[0]["launchTemplate"], json!({ "id": id, "version": "2" }));

    // Only a new group can move to a custom AMI, and one is enough.
    world.edit("version: 2}", "version: 3}, ami: {family: al2023}");
    world.run("apply --yes").exits(0);
    assert_eq!((world.sent("CreateNodegroup").len(), &world.group("main")["amiType"]), (2, &json!("CUSTOM")));
    assert!(world.writes().iter().all(|call| call.service != "ec2"));
    world.assert_at_rest();
    world.edit("version: 3", "version: 9");
    world.run("plan").exits(1).says("there is no version 9");
}
