//! A drain costs what its own pods cost, however many others there are.

use serde_json::json;

use super::under_web;
use crate::node_groups::support::Nodes;

const OTHERS: usize = 5000;

#[test]
fn a_drain_reads_only_the_pods_that_it_needs_and_a_held_one_reads_none() {
    let (world, _) = under_web("");
    world.deploy("api", 15, json!({}));
    world.add_others_pods(OTHERS);
    world.change_instance_type();
    world.edit("nodeRoll, nodeReplace, ", "");
    world.assert_repair_idles(2, "nodeReplace");
    assert!(world.pod_lists().is_empty());

    world.run("apply --yes").exits(0);
    assert_eq!(world.evicted().len(), 17);
    let lists = world.pod_lists();
    assert!(lists.iter().all(|list| list.uri.contains("Selector=") && list.pods <= 2 * 17), "{lists:#?}");
    let (pods, bytes) = lists.iter().fold((0, 0), |(pods, bytes), list| (pods + list.pods, bytes + list.bytes));
    println!("{} lists returned {pods} pods in {bytes} bytes", lists.len());
    assert!(pods < OTHERS, "{pods}");
}
