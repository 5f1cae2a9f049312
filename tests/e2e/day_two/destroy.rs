//! `destroy` removes what the stack owns, and data only by name.

use std::process::Stdio;

use fitout_sandbox::{Cluster, Fault, wait_until};
use serde_json::json;

use super::support::*;
use crate::harness::{Run, World};

const WITH_DATA: &str = "destroy --yes --delete-data shared";

fn everything() -> World {
    applied(&format!(
        "{NODES}\nworkloads: {{efsCsi: {{}}}}\n\
         fileSystems: {{shared: {{storageClass: {{}}, accessPoints: {{app: {{path: /app, volume: {{}}}}}}}}}}"
    ))
}

#[track_caller]
fn assert_nothing_remains(world: &World) {
    assert_eq!(remains(world), [""; 0]);
    assert_eq!(world.aws("eks", "ListNodegroups", json!({"clusterName": "demo"}))["nodegroups"], json!([]));
    assert_eq!(kubectl(world, "get deploy,ds,sa,sc,pv,pdb,csidriver,clusterrole -l fitout/stack -o name"), "");
}

#[test]
fn data_stays_until_it_is_named_and_no_volume_uses_it() {
    let world = everything();
    let id = file_systems(&world).remove(0);
    world.run("destroy").exits(1).says("--yes");
    world.run("destroy --yes --delete-data shard").exits(1).says("It owns: shared");
    world.assert_no_writes();

    world.run("destroy --yes").exits(0).says("keeps its data");
    assert_eq!(remains(&world), ["SecurityGroups", "FileSystems", "AccessPoints"]);
    assert_eq!(targets(&world, &id).len(), 3);
    world.clear_calls();
    world.run("destroy --yes").exits(0);
    world.assert_no_writes();

    make_volume(&world, "efs.csi.aws.com", &format!("{id}::fsap-1"));
    world.run(WITH_DATA).exits(1).says("is used by volume app");
    world.assert_no_writes();
    kubectl(&world, "delete persistentvolume app");
    world.run(WITH_DATA).exits(0).says("dataLoss");
    assert_nothing_remains(&world);
    world.clear_calls();
    world.run(WITH_DATA).exits(0);
    world.assert_no_writes();
}

#[test]
fn the_aws_side_is_finished_when_the_cluster_is_gone() {
    let world = everything();
    world.delete_cluster(&Cluster::demo());
    world.run("plan").exits(1).says("no EKS cluster");
    world.run("destroy --yes").exits(0);
    assert_eq!(remains(&world), ["SecurityGroups", "FileSystems", "AccessPoints"]);
    world.run(WITH_DATA).exits(0);
    assert_eq!(remains(&world), [""; 0]);
}

#[test]
fn a_destroy_that_is_killed_after_each_write_is_finished_by_the_next() {
    let world = everything();
    let mut kills = 0;
    while world.kill_after_write(0, &mut world.fitout(&format!("{WITH_DATA} --no-lock"))).is_some() {
        kills += 1;
        assert!(kills < 40, "it makes no progress");
    }
    assert!(kills >= 10, "only {kills} writes");
    assert_nothing_remains(&world);
}

#[test]
fn a_destroy_whose_replies_are_dropped_still_ends_with_nothing_left() {
    let world = everything();
    for (service, action) in [
        ("eks", "DeleteNodegroup"),
        ("eks", "DeleteAccessEntry"),
        ("ec2", "DeleteLaunchTemplate"),
        ("ec2", "DeleteSecurityGroup"),
        ("efs", "DeleteAccessPoint"),
        ("efs", "DeleteMountTarget"),
        ("efs", "DeleteFileSystem"),
        ("iam", "DetachRolePolicy"),
        ("iam", "DeleteRole"),
        ("iam", "DeleteOpenIDConnectProvider"),
    ] {
        world.inject(Fault::drop_reply().on(service, action).times(1));
    }
    world.run(WITH_DATA).exits(0);
    assert_nothing_remains(&world);
}

#[test]
fn a_group_that_others_use_stays_and_its_users_are_listed() {
    let world = applied("fileSystems: {shared: {}}");
    let (theirs, target) = make_file_system(&world, "legacy", &output(&world, "SecurityGroup/shared", "id"));
    world.run(WITH_DATA).exits(0).says("is in use by").says(&target);
    assert_eq!(file_systems(&world), [&*theirs]);
    assert_eq!(targets(&world, &theirs), [target]);
}

#[test]
fn data_that_others_have_a_mount_target_for_is_not_deleted() {
    let world = applied("fileSystems: {shared: {}}");
    let target =
        json!({"FileSystemId": file_systems(&world)[0], "SubnetId": world.network(&Cluster::demo()).spare_subnet});
    world.aws("efs", "CreateMountTarget", target);
    world.run(WITH_DATA).exits(1).says("mount targets that others made");
    world.assert_no_writes();
}

#[test]
fn a_volume_that_appears_during_a_destroy_saves_its_file_system() {
    let world = applied("fileSystems: {shared: {accessPoints: {app: {path: /app}}}}");
    let id = file_systems(&world).remove(0);
    world.inject(Fault::throttle().on("efs", "DeleteAccessPoint"));
    let destroy = world.fitout(WITH_DATA).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the destroy has begun", || !world.writes().is_empty());
    make_volume(&world, "efs.csi.aws.com", &id);
    world.clear_faults();
    Run::from(destroy.wait_with_output().unwrap()).exits(1).says("is used by volume app");
    assert_eq!(targets(&world, &id).len(), 3);
}
