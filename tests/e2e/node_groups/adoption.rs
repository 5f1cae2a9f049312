//! An adopted group keeps what it came with, until the file asks for something else.

use serde_json::json;

use super::support::{ALLOW_ALL, Nodes, main_group, name};
use crate::harness::World;

#[test]
fn a_group_with_no_template_is_kept_until_a_setting_needs_one() {
    let world = World::new(&format!("{}{ALLOW_ALL}", main_group("disk: {size: 20}")));
    world.make_group("main", json!({ "amiType": "BOTTLEROCKET_x86_64" }));
    world.deploy_web(2);
    world.run("apply --yes").exits(1).says("--adopt");
    world.run("apply --yes --adopt --allow safe").exits(0);
    assert_eq!((name(&world.group("main")), world.count_templates()), ("main".into(), 0));
    world.assert_at_rest();

    world.edit("size: 20", "size: 50");
    world.run("plan").exits(0).says("BOTTLEROCKET_x86_64").says("AL2023_x86_64_STANDARD");
    world.run("apply --yes").exits(0);
    assert_ne!(name(&world.group("main")), "main");
    world.assert_web_held();
    world.aws("iam", "GetRole", json!({ "RoleName": "main" }));
    world.assert_at_rest();
}

#[test]
fn anothers_template_is_neither_changed_nor_deleted() {
    let world = World::new(&main_group("name: theirs, sshKey: ops"));
    world.make_key_pair("ops");
    world.make_key_pair("new");
    let id = world.make_template("by-eksctl", json!({ "KeyName": "ops" }));
    world.make_group("theirs", json!({ "launchTemplate": { "id": id } }));
    world.run("apply --yes --adopt --allow safe").exits(0);
    assert!(world.writes().iter().all(|call| call.service != "ec2"));
    world.assert_at_rest();

    world.edit("sshKey: ops", "sshKey: new");
    world.run("apply --yes").exits(0);
    assert!(world.writes().iter().all(|call| !call.params.to_string().contains(&id)));
    assert_eq!((world.group_names().len(), world.count_templates()), (1, 2));
    world.assert_at_rest();
}
