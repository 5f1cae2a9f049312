//! A group that leaves the file is drained first.

use super::support::{Nodes, serving};
use crate::harness::stack;

#[test]
fn a_group_that_leaves_the_file_is_drained_onto_the_others() {
    let world = serving("", "");
    world.write(&stack("nodeGroups: {other: {instanceTypes: [m7i.large]}}"));
    world.run("plan").exits(0).says("2 node(s) will be drained, and 3 pod(s) will move");
    world.run("apply --yes --no-wait").exits(0);
    assert_eq!((world.evicted().len(), world.group_names().len(), world.count_templates()), (3, 1, 1));
    world.assert_web_held();
    world.assert_at_rest();
}

#[test]
fn the_last_group_stays_while_its_pods_have_nowhere_to_go() {
    let world = serving("", "");
    world.write(&stack("nodeGroups: {other: {instanceTypes: [m7i.large], scaling: {min: 0, max: 1}}}"));
    world.run("apply --yes").exits(1).says("no other node is Ready to take pod default/web-");
    assert_eq!((world.fewest_ready("app=web"), world.cordoned().len(), world.count_templates()), (3, 0, 2));
}
