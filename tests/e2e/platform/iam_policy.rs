//! `iam-policy`, and the audit that holds every other test's calls against it.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fitout_sandbox::{Identity, Permission};
use serde_json::{Value, json};

use super::audit::{Audit, allows};
use super::support::*;
use crate::harness::{FITOUT, STANDARD, World, stack};

const EVERYTHING: &str = include_str!("../../../config/platform.yaml");

fn printed(world: &World, flags: &str) -> Value {
    serde_json::from_str(&world.run(&format!("iam-policy {flags}")).exits(0).stdout).unwrap()
}

fn denied(policy: &Value, needed: &[Permission]) -> Vec<String> {
    needed.iter().filter(|it| !allows(policy, it)).map(|it| it.action.clone()).collect()
}

fn panic_of(run: impl FnOnce()) -> String {
    *catch_unwind(AssertUnwindSafe(run)).expect_err("the audit let it pass").downcast().unwrap()
}

#[test]
fn the_printed_policy_allows_a_bootstrap_and_fails_it_without_a_statement_or_for_another_stack() {
    let world = World::applied(STANDARD);
    world.run("destroy --yes --delete-data shared").exits(0);
    let (policy, needed) = (printed(&world, ""), world.take_permissions());
    assert_eq!(policy, fitout_plan::iam_policy(&fitout_spec::load(&world.file()).unwrap().stack, false).document);
    assert_eq!(denied(&policy, &needed), [""; 0]);
    for (index, statement) in items(&policy["Statement"]).iter().enumerate() {
        let mut without = policy.clone();
        without["Statement"].as_array_mut().unwrap().remove(index);
        // The sandbox never sees the calls of the first. The second matters once a user removes `MarkUnmarked`.
        let unseen = statement["Sid"] == "ForEksAndEfs" || statement["Sid"] == "TagAtCreation";
        assert_eq!(denied(&without, &needed).is_empty(), unseen, "{statement}");
    }

    world.edit("cluster:", "name: other\ncluster:");
    let for_another_stack = denied(&printed(&world, ""), &needed);
    for action in ["iam:CreateRole", "iam:PassRole", "eks:DeleteNodegroup", "elasticfilesystem:CreateFileSystem"] {
        assert!(for_another_stack.iter().any(|it| it == action), "{action}: {for_another_stack:?}");
    }
}

#[test]
fn a_test_fails_by_itself_when_a_call_is_not_allowed_although_its_log_was_cleared() {
    let message = panic_of(|| {
        let world = World::new(&stack(""));
        // From a file that the audit never sees.
        let unseen = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&unseen, stack("addons: {vpc-cni: {}}")).unwrap();
        assert!(
            world.command(FITOUT).args(["apply", "--yes", "-f"]).arg(unseen.path()).output().unwrap().status.success()
        );
        world.clear_calls();
    });
    assert!(message.contains("eks:CreateAddon"), "{message}");
}

#[test]
fn reading_commands_are_held_to_the_read_only_policy() {
    let world = World::new(EVERYTHING);
    let plan = world.command_as(Identity::ReadOnly, FITOUT).arg("plan").current_dir(world.dir()).output().unwrap();
    assert!(plan.status.success(), "{plan:?}");
    world.run("status").exits(2);
    let mut needed = world.take_permissions();
    assert!(needed.iter().any(|it| it.command == "status"), "{needed:#?}");
    assert_eq!(denied(&printed(&world, "--read-only"), &needed), [""; 0]);

    let audit = Audit::default();
    audit.look(world.dir(), "");
    needed.retain(|it| it.command == "status" && it.action == "eks:DescribeCluster");
    needed[0].action = "eks:CreateAddon".into();
    assert!(panic_of(|| audit.check(&needed)).contains("eks:CreateAddon"));
    needed[0].command = "apply".into();
    audit.check(&needed);
}

#[test]
fn the_policy_of_an_emptied_file_is_enough_to_prune_what_it_held() {
    let world = World::applied(&EVERYTHING.replace("name: demo", "name: demo\n  accountId: '123456789012'"));
    let size = printed(&world, "").to_string().len();
    assert!(size <= 6144, "{size}");
    assert_eq!(denied(&printed(&world, ""), &world.take_permissions()), [""; 0]);
    world.write(&stack(""));
    apply(&world);
    assert!(roles(&world).is_empty());
    assert_eq!(eks(&world, "ListAddons", json!({}))["addons"], json!([]));
    // An add-on's associations carry no marks, so only a file with add-ons gets the right to delete them.
    let (of_associations, rest): (Vec<_>, Vec<_>) =
        world.take_permissions().into_iter().partition(|it| it.resource.contains(":podidentityassociation/"));
    assert_eq!(denied(&printed(&world, ""), &rest), [""; 0]);
    world.write(&stack("addons: {coredns: {}}"));
    assert_eq!(denied(&printed(&world, ""), &of_associations), [""; 0]);
}
