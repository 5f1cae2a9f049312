//! StorageClasses, the VolumeSnapshotClass and static PersistentVolumes.

use fitout_spec::check::is_dns_subdomain;
use fitout_spec::{EbsCsi, EbsStorageClass, EfsStorageClass, Stack, Volume};
use serde_json::{Value, json};

use crate::manifest::Draft;
use crate::workload::Workload;
use crate::{Error, Owner, Source, ebs, efs};

/// The annotation that makes a StorageClass the default.
pub const DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";
const DEFAULT_SNAPSHOT_CLASS: &str = "snapshot.storage.kubernetes.io/is-default-class";

pub(crate) fn ebs_class(workload: &Workload, ebs: &EbsCsi, name: &str, class: &EbsStorageClass) -> Draft {
    let draft = workload.cluster_object("storage.k8s.io/v1", "StorageClass", name, ebs_body(class, ebs.has_resizer()));
    marked(draft, DEFAULT_CLASS, class.default).at(&["storageClasses", name]).after(driver(ebs::DRIVER))
}

/// The classes beside the EBS add-on, which always runs the resizer.
pub(crate) fn addon_classes(stack: &Stack) -> impl Iterator<Item = Draft> {
    let addon = EbsCsi::DRIVER.addon;
    stack.addons.get(addon).into_iter().flat_map(|it| &it.storage_classes).map(move |(name, class)| {
        let mut object = ebs_body(class, true);
        (object["apiVersion"], object["kind"]) = (json!("storage.k8s.io/v1"), json!("StorageClass"));
        object["metadata"] = json!({"name": name});
        marked(Draft::new(&Owner::Addon(addon), object), DEFAULT_CLASS, class.default).at(&["storageClasses", name])
    })
}

fn ebs_body(class: &EbsStorageClass, can_grow: bool) -> Value {
    let mut parameters = json!(class.parameters);
    parameters["type"] = json!(class.type_.as_deref().unwrap_or("gp3"));
    parameters["encrypted"] = json!(class.encrypted.unwrap_or(true));
    parameters["kmsKeyId"] = json!(class.kms_key);
    parameters["iops"] = json!(class.iops);
    parameters["throughput"] = json!(class.throughput);
    parameters["csi.storage.k8s.io/fstype"] = json!(class.fs_type);
    json!({
        "provisioner": ebs::DRIVER,
        "parameters": parameters,
        "reclaimPolicy": class.reclaim_policy.as_deref().unwrap_or("Delete"),
        "volumeBindingMode": class.volume_binding_mode.as_deref().unwrap_or("WaitForFirstConsumer"),
        "allowVolumeExpansion": class.allow_volume_expansion.unwrap_or(can_grow),
        "mountOptions": class.mount_options,
    })
}

pub(crate) fn snapshot_class(workload: &Workload, ebs: &EbsCsi) -> Draft {
    let class = &ebs.snapshot_class;
    let body = json!({"driver": ebs::DRIVER, "deletionPolicy": class.deletion_policy.as_deref().unwrap_or("Delete")});
    let name = class.name.as_deref().unwrap_or("ebs");
    let draft = workload.cluster_object("snapshot.storage.k8s.io/v1", "VolumeSnapshotClass", name, body);
    marked(draft, DEFAULT_SNAPSHOT_CLASS, class.default)
}

/// The classes and volumes of the stack's file systems, whoever installs the driver.
pub(crate) fn efs_objects(stack: &Stack) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for (name, file_system) in &stack.file_systems {
        drafts.extend(file_system.storage_class.iter().map(|class| efs_class(name, class)));
        for (access_point, settings) in &file_system.access_points {
            drafts.extend(settings.volume.iter().map(|volume| efs_volume(name, access_point, volume)));
        }
    }
    drafts
}

fn efs_class(file_system: &str, class: &EfsStorageClass) -> Draft {
    let mut parameters = json!(class.parameters);
    parameters["provisioningMode"] = json!("efs-ap");
    parameters["directoryPerms"] = json!(class.directory_perms);
    let object = json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": class.name.as_deref().unwrap_or(file_system)},
        "provisioner": efs::DRIVER,
        "parameters": parameters,
        "reclaimPolicy": class.reclaim_policy.as_deref().unwrap_or("Delete"),
        "volumeBindingMode": "Immediate",
        "allowVolumeExpansion": class.allow_volume_expansion.then_some(true),
        "mountOptions": class.mount_options,
    });
    marked(Draft::new(&Owner::FileSystem(file_system.to_owned()), object), DEFAULT_CLASS, class.default)
        .at(&["storageClass"])
        .bind("/parameters/fileSystemId", Source::FileSystemId(file_system.to_owned()))
        .after(driver(efs::DRIVER))
}

fn efs_volume(file_system: &str, access_point: &str, volume: &Volume) -> Draft {
    let claim = volume.claim.as_ref().and_then(|claim| claim.split_once('/'));
    let object = json!({
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": volume.name.clone().unwrap_or_else(|| format!("{file_system}-{access_point}"))},
        "spec": {
            "capacity": {"storage": volume.capacity.as_deref().unwrap_or("5Gi")},
            "accessModes": ["ReadWriteMany"],
            "volumeMode": "Filesystem",
            "persistentVolumeReclaimPolicy": "Retain",
            "claimRef": claim.map(|(namespace, name)| json!({"namespace": namespace, "name": name})),
            "csi": {"driver": efs::DRIVER},
        },
    });
    let handle = Source::VolumeHandle { file_system: file_system.to_owned(), access_point: access_point.to_owned() };
    Draft::new(&Owner::FileSystem(file_system.to_owned()), object)
        .at(&["accessPoints", access_point, "volume"])
        .bind("/spec/csi/volumeHandle", handle)
        .after(driver(efs::DRIVER))
}

fn driver(name: &str) -> [String; 1] {
    [format!("CSIDriver/{name}")]
}

fn marked(mut draft: Draft, annotation: &str, on: bool) -> Draft {
    if on {
        draft.manifest.object["metadata"]["annotations"][annotation] = json!("true");
    }
    draft
}

/// Finds a volume whose derived name Kubernetes would refuse.
pub(crate) fn check_volume_names(drafts: &[Draft]) -> impl Iterator<Item = Error> {
    drafts.iter().filter(|draft| draft.manifest.kind() == "PersistentVolume").filter_map(|draft| {
        let name = draft.manifest.object["metadata"]["name"].as_str().filter(|name| !is_dns_subdomain(name))?;
        let message = format!("`{name}` is not a valid Kubernetes name; set `name` in lower case");
        Some(Error { path: draft.origin.clone(), message })
    })
}
