//! `formerName` moves marks, and nothing else.

use serde_json::json;

use super::support::*;
use crate::harness::{World, stack};

fn keys(group: &str, file_system: &str, point: &str) -> String {
    format!(
        "nodeGroups: {{{group} instanceTypes: [m6i.large], scaling: {{min: 1, max: 3}}}}}}\n\
         fileSystems: {{{file_system} storageClass: {{name: efs}}, \
         accessPoints: {{{point} path: /app, volume: {{name: app}}}}}}}}}}\n\
         workloads: {{efsCsi: {{}}}}"
    )
}

fn original() -> String {
    keys("main: {", "shared: {", "app: {")
}

/// Since the logs were cleared, nothing was made, deleted, rolled or restarted.
#[track_caller]
fn assert_in_place(world: &World) {
    let actions = world.writes().into_iter().map(|call| call.action);
    let others: Vec<_> = actions.filter(|it| !it.contains("Tag") && it != "UpdateNodegroupConfig").collect();
    assert_eq!(others, [""; 0]);
    assert_no_deletes(world);
    let sets = get(world, &format!("{APPS}/replicasets?labelSelector=app%3Defs-csi-controller"));
    assert_eq!(items(&sets["items"]).len(), 1);
    let revisions = get(world, &format!("{APPS}/controllerrevisions?labelSelector=app%3Defs-csi-node"));
    assert_eq!(items(&revisions["items"]).len(), 1);
}

#[test]
fn a_stack_is_renamed_in_place_with_its_pauses_and_what_it_retains() {
    let world = applied(&original().replace("fileSystems: {", "fileSystems: {old: {}, "));
    world.write(&stack(&original()));
    apply(&world);
    world.run("pause NodeGroup/main --reason incident-7").exits(0);

    world.write(&stack(&format!("name: shop\nformerName: default\n{}", original())));
    world.clear_calls();
    apply(&world);
    assert_in_place(&world);
    world.assert_at_rest();
    assert_eq!(kubectl(&world, "get deploy,ds,sa,sc,pv,clusterrole -l fitout/stack=default -o name"), "");

    world.write(&stack(&original()));
    world.run("repair").says("renamed to shop");
    world.assert_no_writes();

    world.write(&stack(&format!("name: shop\n{}", original())));
    assert!(apply(&world).says("incident-7").listed("changes").is_empty());
    lose_record(&world);
    world.run("plan --detailed-exitcode").exits(0);
    world.run("destroy --yes --delete-data shared --delete-data old").exits(0);
    assert_eq!(remains(&world), [""; 0]);
}

#[test]
fn entries_are_renamed_in_place() {
    let world = applied(&original());
    world.write(&stack(&keys("web: {formerName: main,", "data: {formerName: shared,", "site: {formerName: app,")));
    apply(&world);
    assert_in_place(&world);
    assert_eq!(get(&world, &format!("{CLASSES}/efs"))["metadata"]["labels"]["fitout/part"], "fs-data");

    world.write(&stack(&keys("web: {", "data: {", "site: {")));
    assert!(apply(&world).listed("changes").is_empty());
    assert_in_place(&world);

    // Its token and its `Name` tag still say "shared".
    let id = output(&world, "FileSystem/data", "id");
    world.aws("efs", "UntagResource", json!({"ResourceId": id, "TagKeys": ["fitout:name"]}));
    assert_repaired(&world, &["FileSystem/data"]);

    world.edit("fileSystems: {", "fileSystems: {shared: {}, ");
    apply(&world);
    assert_eq!(file_systems(&world).len(), 2);
    assert_eq!(output(&world, "FileSystem/data", "id"), id);
    assert_ne!(output(&world, "SecurityGroup/data", "id"), output(&world, "SecurityGroup/shared", "id"));
    world.assert_at_rest();
}
