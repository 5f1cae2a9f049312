//! A first apply on accounts as people have them: it works, or `doctor` and `plan` say why not before any write.

mod capacity;
mod degraded;
mod foreseen;
mod identity;
mod sceneries;
mod ssh;
mod subnets;

use serde_json::Value;

use crate::harness::{World, stack};

/// A group `main` of one node. `settings` go inside its braces, and may name other types.
fn group(settings: &str) -> String {
    let types = if settings.starts_with("instance") { "" } else { "instanceTypes: [m6i.large], " };
    format!("nodeGroups: {{main: {{{types}scaling: {{min: 1, max: 2}}, {settings}}}}}")
}

/// All three commands name the cause, and nothing is written.
#[track_caller]
fn assert_foreseen(world: &World, keys: &str, cause: &str) {
    world.write(&stack(keys));
    world.clear_calls();
    for command in ["doctor", "plan", "apply --yes"] {
        world.run(command).exits(1).says(cause);
    }
    world.assert_no_writes();
}

/// `doctor` passes, `apply` ends healthy, and at rest nothing is written or looked up.
#[track_caller]
fn assert_works(world: &World, keys: &str) {
    world.write(&stack(keys));
    world.run("doctor").exits(0);
    world.run("apply --yes").exits(0);
    world.assert_at_rest();
    let lookups = ["DescribeInstanceType", "DescribeImages", "DescribeKey", "DescribeVpc", "GetPolicy", "GetUser"];
    let calls = world.calls();
    assert!(calls.iter().all(|call| !lookups.iter().any(|it| call.action.starts_with(it))), "{calls:#?}");
}

fn texts(list: &Value) -> Vec<String> {
    let mut texts: Vec<String> = serde_json::from_value(list.clone()).unwrap();
    texts.sort();
    texts
}

fn sorted(mut ids: Vec<String>) -> Vec<String> {
    ids.sort();
    ids
}
