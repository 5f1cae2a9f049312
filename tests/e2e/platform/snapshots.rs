//! EBS snapshots, as far as a cluster with no running containers shows them.

use fitout_sandbox::Fault;
use serde_json::json;

use super::support::*;
use crate::harness::{World, stack};

const CLASS: &str = "/apis/snapshot.storage.k8s.io/v1/volumesnapshotclasses/ebs";
const SNAPSHOTS: &str = "addons: {snapshot-controller: {}}\nworkloads: {ebsCsi: {}}";

#[test]
fn snapshots_get_their_crds_sidecar_and_class_and_the_class_has_a_whole_life() {
    let world = World::new(&stack(SNAPSHOTS));
    assert_lists(&world.run("plan -o json").exits(0), "changes", &["VolumeSnapshotClass/ebs create safe"]);
    world.inject(Fault::server_error().on("eks", "CreateAddon").times(1));
    assert!(world.kill_after_write(0, &mut world.fitout("apply --yes --no-lock")).is_some());
    apply(&world);
    world.assert_at_rest();
    assert_eq!(world.kube_get(CLASS).unwrap()["driver"], "ebs.csi.aws.com");
    let controller = || world.kube_get("/apis/apps/v1/namespaces/kube-system/deployments/ebs-csi-controller").unwrap();
    let has_sidecar = || controller()["spec"]["template"]["spec"].to_string().contains("csi-snapshotter");
    assert!(has_sidecar());
    let account = "--as=system:serviceaccount:kube-system:ebs-csi-controller-sa";
    world.kubectl(&["auth", "can-i", account, "patch", "volumesnapshotcontents", "--subresource=status"]);

    world.kubectl(&["patch", "volumesnapshotclass", "ebs", "--type=merge", "-p", r#"{"deletionPolicy":"Retain"}"#]);
    world.run("repair").exits(0);
    assert_eq!(world.kube_get(CLASS).unwrap()["deletionPolicy"], "Delete");

    world.kubectl(&["delete", "volumesnapshotclass", "ebs"]);
    let theirs = json!({
        "apiVersion": "snapshot.storage.k8s.io/v1", "kind": "VolumeSnapshotClass", "metadata": { "name": "ebs" },
        "driver": "ebs.csi.aws.com", "deletionPolicy": "Delete",
    });
    world.apply(&theirs.to_string());
    world.run("plan").exits(1).says("--adopt");
    world.run("apply --yes --adopt").exits(0);

    for loses_record in [false, true] {
        if loses_record {
            lose_record(&world);
        }
        world.edit("ebsCsi: {}", "ebsCsi: {snapshotter: false}");
        assert_lists(&apply(&world), "changes", &["VolumeSnapshotClass/ebs delete delete"]);
        assert!(world.kube_get(CLASS).is_none() && !has_sidecar());
        world.write(&stack(SNAPSHOTS));
        apply(&world);
    }

    world.run("destroy --yes").exits(0).says("VolumeSnapshot would go");
    assert!(world.kube_get(CLASS).is_none());
    let crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    assert!(world.kube_get(&format!("{crds}/volumesnapshots.snapshot.storage.k8s.io")).is_some());
}

#[test]
fn a_snapshotter_without_the_crds_is_refused_with_the_fix() {
    World::new(&stack("workloads: {ebsCsi: {snapshotter: true}}")).run("plan").exits(1).says("Add snapshot-controller");
}
