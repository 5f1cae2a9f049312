//! The EBS driver's rights, under upstream's names.

use crate::workload::{Grant, Rule, Scope};

const READ: &str = "get list watch";
const STORAGE: &str = "storage.k8s.io";
const SNAPSHOT: &str = "snapshot.storage.k8s.io";
const GROUP_SNAPSHOT: &str = "groupsnapshot.storage.k8s.io";
const EVENTS: Rule = ("", "events", "list watch create update patch");

pub(crate) const PROVISIONER: Grant = Grant {
    role: "ebs-external-provisioner-role",
    binding: "ebs-csi-provisioner-binding",
    scope: Scope::Cluster,
    rules: &[
        ("", "persistentvolumes", "get list watch create patch delete"),
        ("", "persistentvolumeclaims", "get list watch update"),
        ("", "nodes", READ),
        EVENTS,
        (STORAGE, "storageclasses csinodes volumeattachments", READ),
        (STORAGE, "volumeattributesclasses", "get"),
        (SNAPSHOT, "volumesnapshots", "get list watch update"),
        (SNAPSHOT, "volumesnapshotcontents", "get list"),
    ],
};

pub(crate) const ATTACHER: Grant = Grant {
    role: "ebs-external-attacher-role",
    binding: "ebs-csi-attacher-binding",
    scope: Scope::Cluster,
    rules: &[
        ("", "persistentvolumes", "get list watch patch"),
        (STORAGE, "csinodes", READ),
        (STORAGE, "volumeattachments", "get list watch patch"),
        (STORAGE, "volumeattachments/status", "patch"),
    ],
};

pub(crate) const RESIZER: Grant = Grant {
    role: "ebs-external-resizer-role",
    binding: "ebs-csi-resizer-binding",
    scope: Scope::Cluster,
    rules: &[
        ("", "persistentvolumes", "get list watch patch"),
        ("", "persistentvolumeclaims pods", READ),
        ("", "persistentvolumeclaims/status", "patch"),
        EVENTS,
        (STORAGE, "volumeattributesclasses", READ),
    ],
};

pub(crate) const SNAPSHOTTER: Grant = Grant {
    role: "ebs-external-snapshotter-role",
    binding: "ebs-csi-snapshotter-binding",
    scope: Scope::Cluster,
    rules: &[
        EVENTS,
        (SNAPSHOT, "volumesnapshotclasses", READ),
        (SNAPSHOT, "volumesnapshotcontents", "get list watch update patch"),
        (SNAPSHOT, "volumesnapshotcontents/status", "update patch"),
        (GROUP_SNAPSHOT, "volumegroupsnapshotclasses", READ),
        (GROUP_SNAPSHOT, "volumegroupsnapshotcontents", "get list watch update patch"),
        (GROUP_SNAPSHOT, "volumegroupsnapshotcontents/status", "update patch"),
    ],
};

pub(crate) const LEASES: Grant = Grant {
    role: "ebs-csi-leases-role",
    binding: "ebs-csi-leases-rolebinding",
    scope: Scope::Namespace,
    rules: &[("coordination.k8s.io", "leases", "get list watch create update delete")],
};

pub(crate) const NODE: Grant = Grant {
    role: "ebs-csi-node-role",
    binding: "ebs-csi-node-getter-binding",
    scope: Scope::Cluster,
    rules: &[("", "nodes", "get list watch patch"), (STORAGE, "volumeattachments", READ), (STORAGE, "csinodes", "get")],
};
