//! `CREATE_FAILED` is final, and trying again takes a person.

use serde_json::json;

use super::support::{ALLOW_ALL, Nodes, main_group, name, serving};
use crate::harness::World;

#[test]
fn a_failed_group_is_explained_and_made_again_only_by_apply() {
    let world = World::new(&format!("{}{ALLOW_ALL}", main_group("")));
    world.fail_next_group("NodeCreationFailure");
    world.run("apply --yes").exits(1).says("NodeCreationFailure");
    world.run("status").exits(2).says("NodeCreationFailure");
    world.assert_repair_idles(2, "`fitout apply` makes it again");

    world.fail_next_group("IamThrottling");
    world.run("apply --yes").exits(1).says("IamThrottling");
    assert_eq!(world.sent("CreateNodegroup").len(), 1);
    world.run("apply --yes").exits(0);
    assert_eq!((&world.group("main")["status"], world.count_templates()), (&json!("ACTIVE"), 1));
    world.assert_at_rest();
}

#[test]
fn a_failed_successor_leaves_the_old_group_alone_and_goes_when_the_file_is_reverted() {
    let world = serving("", ALLOW_ALL);
    let old = name(&world.group("main"));
    world.fail_next_group("AsgInstanceLaunchFailures");
    world.change_instance_type();
    world.run("repair").exits(1).says("AsgInstanceLaunchFailures");
    world.assert_repair_idles(2, "AsgInstanceLaunchFailures");

    world.edit("m7i.large", "m6i.large");
    world.run("apply --yes --allow safe").exits(0);
    assert_eq!((name(&world.group("main")), world.fewest_ready("app=web")), (old, 3));
    world.assert_at_rest();
}

#[test]
fn a_failed_group_that_has_pods_is_drained_like_any_other() {
    let world = serving("", "");
    let failed = name(&world.group("main"));
    world.set_group_status(&failed, "CREATE_FAILED");
    world.assert_repair_idles(2, "`fitout apply` makes it again");
    world.run("apply --yes").exits(0);
    assert_eq!(world.evicted().len(), 3);

    // Nor is a group whose deletion failed cleared away as if it were empty.
    world.set_group_status(&name(&world.group("main")), "DELETE_FAILED");
    world.assert_repair_idles(2, "nodeReplace");
    world.run("apply --yes").exits(0);
    assert_eq!(world.evicted().len(), 3);
    world.assert_web_held();
    world.assert_at_rest();
}
