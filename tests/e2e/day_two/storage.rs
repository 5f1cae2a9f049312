//! Data is never replaced.

use fitout_sandbox::Cluster;
use serde_json::json;

use super::support::*;
use crate::harness::{World, stack};

#[test]
fn a_fixed_setting_that_differs_is_an_error_that_explains_itself() {
    let world = applied("fileSystems: {shared: {backup: true}}");
    for setting in ["performanceMode: maxIO", "kmsKey: 11111111-2222-3333-4444-555555555555"] {
        world.write(&stack(&format!("fileSystems: {{shared: {{{setting}}}}}")));
        world.run(APPLY).exits(1).says("never replaces");
    }
    world.write(&stack("fileSystems: {shared: {name: another-token}}"));
    apply(&world);
    assert!(world.writes().is_empty());
}

#[test]
fn a_vanished_file_system_is_reported_and_only_a_person_makes_a_new_one() {
    let world = applied(&format!("fileSystems: {{shared: {{storageClass: {{}}}}}}\n{DELETES_AT_ONCE}"));
    let id = file_systems(&world).remove(0);
    make_volume(&world, "efs.csi.aws.com", &id);
    for target in targets(&world, &id) {
        world.aws("efs", "DeleteMountTarget", json!({"MountTargetId": target}));
    }
    world.settle();
    world.aws("efs", "DeleteFileSystem", json!({"FileSystemId": id}));
    repair(&world, 2).says("HAS VANISHED, and 1 volume");
    world.run("status").exits(2).says("vanished");
    lose_record(&world);
    repair(&world, 2).says("HAS VANISHED");
    assert!(world.writes().is_empty());
    assert_no_deletes(&world);

    world.run("apply --yes --allow safe").exits(1);
    apply(&world);
    assert_eq!(get(&world, &format!("{CLASSES}/shared"))["parameters"]["fileSystemId"], file_systems(&world)[0]);
    world.assert_at_rest();
}

#[test]
fn the_throughput_cooldown_defers_that_change_and_the_rest_goes_on() {
    let world = applied("fileSystems: {shared: {backup: true}}");
    world.edit("backup: true", "throughputMode: provisioned, provisionedThroughput: 10");
    apply(&world);
    let wanted =
        "throughputMode: elastic, backup: false, lifecycle: {infrequentAccessAfterDays: 7, archiveAfterDays: 90}";
    world.write(&stack(&format!("fileSystems: {{shared: {{{wanted}}}}}")));
    world.clear_calls();
    assert_eq!(repair(&world, 2).says("24 hours").json()["unfinished"][0]["status"], "deferred");
    assert_eq!(
        Vec::from_iter(world.writes().iter().map(|call| &*call.action)),
        ["PutBackupPolicy", "UpdateFileSystem"]
    );
    world.end_cooldowns();
    assert_repaired(&world, &["FileSystem/shared"]);
}

#[test]
fn targets_go_by_zone_and_stay_when_a_node_group_leaves_it() {
    let world = World::new("");
    let network = world.network(&Cluster::demo());
    let (first, twin) = (&network.private_subnets[0], &network.twin_subnet);
    world.write(&stack(&format!("fileSystems: {{shared: {{subnets: [{first}, {twin}]}}}}")));
    world.run("plan").exits(1).says("takes one mount target");

    let nodes = NODES.replace("scaling", &format!("subnets: [{}], scaling", network.spare_subnet));
    world.write(&stack(&format!("fileSystems: {{shared: {{}}}}\n{nodes}")));
    apply(&world);
    let id = file_systems(&world).remove(0);
    let before = targets(&world, &id);
    assert_eq!(before.len(), 4);
    world.edit(&nodes, "");
    apply(&world);
    assert_eq!(targets(&world, &id), before);

    world.edit("shared: {}", &format!("shared: {{subnets: [{twin}]}}"));
    assert_eq!(repair(&world, 2).listed("held"), ["MountTargets/shared replace disruptive"]);
    apply(&world);
    assert_eq!(targets(&world, &id).iter().filter(|target| before.contains(target)).count(), 3);
    world.assert_at_rest();
}

#[test]
fn a_borrowed_file_system_keeps_its_own_targets_even_if_they_get_the_stacks_group() {
    let world = World::new("");
    let theirs = make_group(&world, "theirs");
    let (id, target) = make_file_system(&world, "legacy", &theirs);
    world.write(&stack(&format!("fileSystems: {{shared: {{id: {id}, storageClass: {{}}}}}}")));
    apply(&world).says("is borrowed");
    assert_eq!(targets(&world, &id).len(), 3);

    let ours = output(&world, "SecurityGroup/shared", "id");
    set_groups(&world, &target, &[&theirs, &ours]);
    world.assert_at_rest();
    world.run("destroy --yes --delete-data shared").exits(1).says("no file system that this stack owns");
    assert_eq!(
        addresses(&world.run("destroy --yes -o json").exits(0), "retained"),
        ["SecurityGroup/shared".into()].into()
    );
    assert_eq!(targets(&world, &id), [target]);
}

#[test]
fn a_class_is_pointed_at_another_file_system_only_by_a_person() {
    let world = applied("fileSystems: {a: {storageClass: {name: efs}}, b: {}}");
    world.write(&stack("fileSystems: {a: {}, b: {storageClass: {name: efs}}}\nunattended: {allow: [upgrade, delete]}"));
    assert_eq!(repair(&world, 2).listed("held"), ["StorageClass/efs replace disruptive"]);
}

#[test]
fn a_bound_volume_keeps_its_claim_and_its_access_point() {
    let point = "accessPoints: {app: {path: /app, volume: {claim: default/data}}}";
    let world = applied(&format!("fileSystems: {{shared: {{{point}}}}}"));
    bind(&world, "shared-app");
    world.assert_at_rest();

    world.edit("default/data", "default/other");
    apply(&world).says("stays with the claim");
    assert_eq!(get(&world, "/api/v1/persistentvolumes/shared-app")["spec"]["claimRef"]["name"], "data");
    world.edit("/app", "/elsewhere");
    world.run(APPLY).exits(1).says("cannot change an access point");
    world.write(&stack("fileSystems: {shared: {}}"));
    world.run(APPLY).exits(1).says("default/data");
    assert_no_deletes(&world);
}
