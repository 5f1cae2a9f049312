//! Classes and volumes.

use fitout_workloads::Source;
use serde_json::json;

use crate::*;

#[test]
fn an_ebs_class_is_encrypted_gp3_unless_told_otherwise() {
    let key = "arn:aws:kms:us-east-1:111122223333:key/1234abcd-12ab-34cd-56ef-1234567890ab";
    let objects = render(&format!(
        "workloads: {{ebsCsi: {{storageClasses: {{plain: {{default: true}},
           fast: {{type: io2, iops: 9000, kmsKey: '{key}', fsType: xfs, reclaimPolicy: Retain, mountOptions: \
            [noatime]}}}}}}}}"
    ));
    let (plain, fast) = (objects.object("StorageClass/plain"), objects.object("StorageClass/fast"));
    assert_eq!(plain["parameters"], json!({"type": "gp3", "encrypted": "true"}));
    assert_eq!(plain["metadata"]["annotations"], json!({"storageclass.kubernetes.io/is-default-class": "true"}));
    assert_eq!(plain["volumeBindingMode"], "WaitForFirstConsumer");
    assert_eq!(
        fast["parameters"],
        json!({"type": "io2", "iops": "9000", "encrypted": "true", "kmsKeyId": key, "csi.storage.k8s.io/fstype": "xfs"})
    );
    assert_eq!((&fast["reclaimPolicy"], &fast["mountOptions"]), (&json!("Retain"), &json!(["noatime"])));
    assert_eq!(fast["metadata"].get("annotations"), None);
}

#[test]
fn the_resizer_comes_and_goes_with_its_rights_and_with_expansion() {
    for (setting, on) in [("", true), ("resizer: false,", false)] {
        let objects = render(&format!("workloads: {{ebsCsi: {{{setting} storageClasses: {{gp3: {{}}}}}}}}"));
        assert_eq!(objects.container(EBS_CONTROLLER, "csi-resizer").is_object(), on);
        assert_eq!(objects.find("ClusterRoleBinding/ebs-csi-resizer-binding").is_some(), on);
        assert_eq!(objects.object("StorageClass/gp3")["allowVolumeExpansion"], on);
    }
}

#[test]
fn the_snapshotter_follows_the_add_on_and_waits_for_its_crds() {
    let addon = "addons: {snapshot-controller: {}}";
    for (addons, setting, on) in
        [("", "", false), (addon, "", true), (addon, "snapshotter: false", false), ("", "snapshotter: true", true)]
    {
        let objects = render(&format!("{addons}\nworkloads: {{ebsCsi: {{{setting}}}}}"));
        assert_eq!(objects.container(EBS_CONTROLLER, "csi-snapshotter").is_object(), on);
        assert_eq!(objects.find("ClusterRole/ebs-external-snapshotter-role").is_some(), on);
        assert_eq!(objects.manifest(EBS_CONTROLLER).after.contains(&"VolumeSnapshotClass/ebs".to_owned()), on);
    }
    let objects = render(&format!(
        "{addon}\nworkloads: {{ebsCsi: {{snapshotClass: {{name: keep, default: true, deletionPolicy: Retain}}}}}}"
    ));
    let class = objects.object("VolumeSnapshotClass/keep");
    assert_eq!((&class["driver"], &class["deletionPolicy"]), (&json!("ebs.csi.aws.com"), &json!("Retain")));
    assert_eq!(class["metadata"]["annotations"]["snapshot.storage.kubernetes.io/is-default-class"], "true");
}

#[test]
fn a_file_system_gives_a_class_and_retained_volumes() {
    let objects = render(
        "workloads: {efsCsi: {}}
fileSystems:
  shared:
    storageClass: {name: efs-sc, directoryPerms: 750, parameters: {basePath: /claims}}
    accessPoints:
      media: {path: /media, uid: 1, gid: 1, volume: {capacity: 1024Gi, claim: shop/media}}
      logs: {path: /logs, uid: 1, gid: 1}",
    );
    let class = objects.manifest("StorageClass/efs-sc");
    assert_eq!(
        class.object["parameters"],
        json!({"provisioningMode": "efs-ap", "directoryPerms": "750", "basePath": "/claims"})
    );
    assert_eq!(class.bindings[0].source, Source::FileSystemId("shared".to_owned()));
    assert_eq!(class.after, ["CSIDriver/efs.csi.aws.com"]);

    let volume = objects.manifest("PersistentVolume/shared-media");
    let spec = &volume.object["spec"];
    assert_eq!(
        (&spec["persistentVolumeReclaimPolicy"], &spec["capacity"]["storage"]),
        (&json!("Retain"), &json!("1Ti"))
    );
    assert_eq!(spec["claimRef"], json!({"namespace": "shop", "name": "media"}));
    assert_eq!(
        volume.bindings[0].source,
        Source::VolumeHandle { file_system: "shared".into(), access_point: "media".into() }
    );
    assert_eq!(objects.find("PersistentVolume/shared-logs"), None);
}
