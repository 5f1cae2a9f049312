//! What the record protects against, and what happens without it.

use fitout_sandbox::Cluster;
use serde_json::json;

use super::support::*;
use crate::harness::{World, stack};

const ONE: &str = "serviceAccounts: {default/a: {}}";
const TWO: &str = "serviceAccounts: {default/a: {}, default/b: {}}";

#[track_caller]
fn assert_only_reports(world: &World, reason: &str) {
    world.clear_calls();
    repair(world, 2).says(reason);
    world.assert_no_writes();
}

#[test]
fn a_timer_with_a_superseded_file_or_a_destroyed_stack_only_reports() {
    let old = format!("{ONE}\n{DELETES_AT_ONCE}");
    let world = applied(&old);
    world.edit(ONE, TWO);
    apply(&world);
    world.write(&stack(&format!("# A comment makes no new file.\n{old}")));
    assert_only_reports(&world, "superseded");

    apply(&world);
    world.kubectl(&["-n", "default", "delete", "serviceaccount", "a"]);
    assert_repaired(&world, &["ServiceAccount/default/a"]);

    world.run("destroy --yes").exits(0);
    assert_only_reports(&world, "destroyed");
    apply(&world);
    world.assert_at_rest();
}

#[test]
fn an_older_release_only_reports_after_a_newer_one_has_written() {
    let world = applied(ONE);
    world.kubectl(&["-n", "default", "delete", "serviceaccount", "a"]);
    edit_record(&world, |state| state["version"] = json!("99.0.0"));
    assert_only_reports(&world, "newer fitout 99.0.0");
    edit_record(&world, |state| state["format"] = json!(2));
    world.run(APPLY).exits(1).says("Upgrade fitout");
    edit_record(&world, |state| (state["format"], state["version"]) = (json!(1), json!("0.0.1")));
    assert_repaired(&world, &["ServiceAccount/default/a"]);
}

#[test]
fn a_new_releases_default_image_waits_for_a_person() {
    let pinned = "{version: 1.0.0}";
    let world = applied(&format!("workloads: {{nodeTerminationHandler: {pinned}}}\nunattended: {{allow: [upgrade]}}"));
    // As if an older release, whose default that was, had made it from a file without a version.
    world.edit(pinned, "{}");
    edit_record(&world, |state| {
        (state["version"], state["defaultsFrom"]) = (json!("0.0.1"), json!("0.0.1"));
        state["defaultImages"]["nodeTerminationHandler.handler"] = json!("v1.0.0");
    });
    assert!(repair(&world, 0).listed("changes").is_empty());

    let image = || {
        text(
            &get(&world, &format!("{APPS}/daemonsets/{HANDLER}"))["spec"]["template"]["spec"]["containers"][0]["image"],
        )
    };
    kubectl(&world, &format!("delete daemonset {HANDLER}"));
    repair(&world, 0);
    assert!(image().ends_with(":v1.0.0"));
    assert_eq!(apply(&world).listed("changes"), [format!("DaemonSet/kube-system/{HANDLER} update disruptive")]);
    assert!(!image().ends_with(":v1.0.0"));
}

#[test]
fn losing_the_record_changes_nothing_and_lets_no_old_file_delete() {
    let world = applied(&format!("{TWO}\n{NODES}\nfileSystems: {{shared: {{storageClass: {{}}}}}}\n{DELETES_AT_ONCE}"));
    lose_record(&world);
    world.run("plan --detailed-exitcode").exits(0);
    world.edit(TWO, ONE);
    for _ in 0..2 {
        repair(&world, 2).says("record was lost");
    }
    assert!(world.writes().is_empty());
    assert_no_deletes(&world);

    apply(&world);
    world.edit(ONE, "");
    repair(&world, 0).says("IamRole/default/a");
}

#[test]
fn a_recreated_cluster_waits_for_a_person_and_then_gets_its_data_back() {
    let world = applied(&format!("{ONE}\nfileSystems: {{shared: {{storageClass: {{}}}}}}"));
    let before = file_systems(&world);
    world.recreate_cluster(&Cluster::demo());
    assert_only_reports(&world, "recreated");
    apply(&world);
    assert_eq!(file_systems(&world), before);
    assert_eq!(get(&world, &format!("{CLASSES}/shared"))["parameters"]["fileSystemId"], before[0]);
    world.assert_at_rest();
    world.run("destroy --yes --delete-data shared").exits(0);
    assert_eq!(remains(&world), [""; 0]);
}
