//! Work on nodes outlasts any one pass, so the daemon has to carry it from pass to pass.

use fitout_sandbox::wait_until;
use serde_json::json;

use super::running::Daemon;
use crate::harness::World;
use crate::node_groups::support::{ALLOW_ALL, Nodes, WEB, main_group, serving};

const GROUP: &str = "NodeGroup/main";

#[test]
fn a_group_is_replaced_over_many_passes_within_its_budget() {
    let world = serving("", ALLOW_ALL);
    world.change_instance_type();
    let daemon = Daemon::start(&world, "");
    wait_until("the drain begins", || world.kube_writes().iter().any(|call| call.resource == "pods/eviction"));
    wait_until("the old group is deleted", || !world.sent("DeleteNodegroup").is_empty());
    daemon.until_resource(GROUP, "synced");

    assert_eq!(world.group("main")["instanceTypes"], json!(["m7i.large"]));
    assert_eq!((world.sent("CreateNodegroup").len(), world.sent("DeleteLaunchTemplate").len()), (1, 1));
    assert_eq!(world.fewest_ready(WEB), 2);
}

#[test]
fn a_roll_that_fails_after_its_pass_has_ended_is_held_and_not_tried_again() {
    let world = World::applied(&format!("{}{ALLOW_ALL}", main_group("")));
    world.write(&format!("{}{ALLOW_ALL}", main_group("disk: {size: 50}")));
    world.fail_next_update("PodEvictionFailure");
    let daemon = Daemon::start(&world, "--interval 1s");
    daemon.until_resource(GROUP, "held");
    daemon.until_polled(2);

    assert!(daemon.resource(GROUP)["reason"].to_string().contains("PodEvictionFailure"));
    assert_eq!(world.sent("UpdateNodegroupVersion").len(), 1);
}
