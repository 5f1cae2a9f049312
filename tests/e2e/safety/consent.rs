//! A run does what its plan showed, and no more.

use serde_json::json;

use crate::bootstrap::terminal::{PROMPT, Terminal};
use crate::day_two::support::{lose_record, role_name};
use crate::harness::{World, stack};
use crate::node_groups::support::{Nodes, main_group};

/// Shows the plan, lets `meanwhile` happen, and then says yes.
fn agree_after(world: &World, meanwhile: impl FnOnce()) -> Terminal {
    let mut terminal = Terminal::run(world, "apply");
    terminal.shows(PROMPT);
    meanwhile();
    world.clear_calls();
    terminal.answer("yes\n");
    terminal
}

#[test]
fn yes_to_a_roll_is_no_yes_to_replacing_what_another_apply_made_meanwhile() {
    for keeps_record in [true, false] {
        let world = World::applied(&main_group(""));
        std::fs::write(world.dir().join("other.yaml"), main_group("").replace("m6i", "m7i")).unwrap();
        world.write(&main_group("disk: {size: 50}"));
        let mut terminal = agree_after(&world, || {
            world.run("apply --yes -f other.yaml").exits(0);
            if !keeps_record {
                lose_record(&world);
            }
        });
        terminal.exits(1);
        terminal.shows("Plan again");
        assert_eq!(world.actions(), [""; 0]);
    }
}

#[test]
fn yes_to_an_update_is_no_yes_to_a_creation() {
    let world = World::applied(&stack("tags: {a: b}\nserviceAccounts: {default/app: {}}"));
    let role = role_name(&world, "default/app");
    world.edit("a: b", "a: c");
    let mut terminal = agree_after(&world, || _ = world.aws("iam", "DeleteRole", json!({ "RoleName": role })));
    terminal.exits(1);
    terminal.shows("it now needs the action create (safe), which the plan did not show");
    assert!(world.sent("CreateRole").is_empty());
}

#[test]
fn an_orphan_that_someone_makes_anew_after_the_plan_is_not_deleted() {
    let world = World::applied(&stack("serviceAccounts: {default/app: {}}"));
    world.write(&stack("tags: {a: b}"));
    let labels = json!({ "fitout/stack": "default", "app.kubernetes.io/managed-by": "fitout" });
    let mut terminal = agree_after(&world, || {
        world.kubectl(&["delete", "serviceaccount", "app"]);
        let metadata = json!({ "name": "app", "labels": labels });
        world.apply(&json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata }).to_string());
    });
    terminal.exits(0);
    assert!(world.kube_get("/api/v1/namespaces/default/serviceaccounts/app").is_some());
}

#[test]
fn expect_and_allow_are_checked_for_all_stacks_before_any_is_written() {
    let world = World::applied(&stack("name: c\nserviceAccounts: {default/c: {}}"));
    let folder = world.dir().join("stacks");
    std::fs::create_dir(&folder).unwrap();
    for (name, account) in [("a", "a"), ("b", "b"), ("c", "d")] {
        let file = stack(&format!("name: {name}\nserviceAccounts: {{default/{account}: {{}}}}"));
        std::fs::write(folder.join(format!("{name}.yaml")), file).unwrap();
    }
    let plans: serde_json::Value = world.run("plan -f stacks -o json").exits(0).stdout.parse().unwrap();
    let digests: Vec<_> = plans["stacks"].as_array().unwrap().iter().map(|it| it["digest"].as_str().unwrap()).collect();
    for flag in [format!("--expect {}", digests[0]), "--allow safe".into()] {
        world.run(&format!("apply --yes -f stacks {flag}")).exits(1).says("did not pass its checks");
        world.assert_no_writes();
    }
    world.run(&format!("apply --yes -f stacks --expect {}", digests.join(","))).exits(0);
    world.run("plan -f stacks --detailed-exitcode").exits(0);
}
