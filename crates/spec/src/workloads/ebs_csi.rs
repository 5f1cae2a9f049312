//! The EBS CSI driver's settings.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Pods;
use crate::serde_util::is_default;
use crate::{Identity, Role, Stack, Tags};

workload! {
    /// The Amazon EBS CSI driver.
    EbsCsi {
        /// The controller's pods.
        pub controller: Pods,
        /// The controller's IAM role.
        pub role: Role,
        /// How the controller gets its role. The default is the stack's `identity`.
        pub identity: Option<Identity>,
        /// How much it logs, from 0 to 10. The default is 2.
        pub log_level: Option<u32>,
        /// StorageClasses, by name.
        pub storage_classes: BTreeMap<String, EbsStorageClass>,
        /// The file system of a volume whose class names none. The default is `ext4`.
        pub default_fs_type: Option<String>,
        /// Tags for the volumes and snapshots that it makes. The stack's `tags` are not added.
        pub volume_tags: Tags,
        /// A cluster name with which to tag those volumes, as `kubernetes.io/cluster/NAME`.
        pub cluster_id: Option<String>,
        /// Whether volumes are tagged with their claim's name and namespace. The default is `true`.
        pub extra_create_metadata: Option<bool>,
        /// The most volumes on one node. By default the driver derives it from the instance type.
        pub volume_attach_limit: Option<u32>,
        /// Attachments on each node to keep free for other uses, instead of `volumeAttachLimit`.
        pub reserved_volume_attachments: Option<u32>,
        /// Whether volumes can grow. The default is `true`.
        pub resizer: Option<bool>,
        /// Whether volumes can be snapshotted. The default is `true` when `addons` has `snapshot-controller`.
        pub snapshotter: Option<bool>,
        /// The VolumeSnapshotClass that comes with the snapshotter.
        pub snapshot_class: SnapshotClass,
    }
}

impl EbsCsi {
    /// Its key under `workloads`.
    pub const KEY: &'static str = "ebsCsi";
    /// Its fixed facts as a CSI driver.
    pub const DRIVER: super::Driver = super::Driver {
        name: "ebs.csi.aws.com",
        controller: "ebs-csi-controller",
        account: "ebs-csi-controller-sa",
        addon: "aws-ebs-csi-driver",
        restart_stalls_volumes: false,
    };
    /// Its fixed facts as a workload.
    pub const DESCRIPTOR: super::Descriptor =
        super::Descriptor { key: Self::KEY, part: "ebs-csi", daemon_set: "ebs-csi-node", driver: Some(Self::DRIVER) };

    /// The file's name for it, or upstream's.
    pub fn controller_service_account(&self) -> &str {
        self.controller.service_account.as_deref().unwrap_or(Self::DRIVER.account)
    }

    /// The file's name for it, or upstream's.
    pub fn node_service_account(&self) -> &str {
        self.node.service_account.as_deref().unwrap_or("ebs-csi-node-sa")
    }

    /// The ports of the node pod's two health checks. On the host, the EFS node pod has upstream's second.
    pub fn node_health_ports(&self) -> [u32; 2] {
        [9808, if self.node.host_network { 9807 } else { 9809 }]
    }

    /// Where the node pod serves metrics, if they are on.
    pub fn node_metrics_port(&self) -> Option<u32> {
        self.node.metrics.then(|| self.node.metrics_port.unwrap_or(3302))
    }

    /// The ARNs of the KMS keys that the controller's role must be able to use.
    pub fn kms_keys(&self) -> BTreeSet<&str> {
        self.storage_classes.values().filter_map(|class| class.kms_key.as_deref()).collect()
    }

    /// Whether the controller runs the sidecar that grows volumes.
    pub fn has_resizer(&self) -> bool {
        self.resizer.unwrap_or(true)
    }

    /// Whether the controller runs the sidecar that takes snapshots.
    pub fn has_snapshotter(&self, stack: &Stack) -> bool {
        self.snapshotter.unwrap_or_else(|| stack.addons.contains_key("snapshot-controller"))
    }
}

impl Stack {
    /// The EBS StorageClasses by name, whether the workload or the add-on has them.
    pub fn ebs_classes(&self) -> impl Iterator<Item = (&String, &EbsStorageClass)> {
        let of_workload = self.workloads.ebs_csi().map(|ebs| &ebs.storage_classes);
        let of_addon = self.addons.get(EbsCsi::DRIVER.addon).map(|addon| &addon.storage_classes);
        of_workload.into_iter().chain(of_addon).flatten()
    }
}

/// A StorageClass for EBS volumes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct EbsStorageClass {
    /// Whether it is the cluster's default class.
    #[serde(skip_serializing_if = "is_default")]
    pub default: bool,
    /// Classes of others, such as `gp2`, that are to stop being the default. It needs `default: true`.
    #[serde(skip_serializing_if = "is_default")]
    pub take_default_from: BTreeSet<String>,
    /// The EBS volume type. The default is `gp3`.
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    pub type_: Option<String>,
    /// Whether volumes are encrypted. The default is `true`.
    #[serde(skip_serializing_if = "is_default")]
    pub encrypted: Option<bool>,
    /// The ARN of a KMS key, which the controller's role is then allowed to use.
    #[serde(skip_serializing_if = "is_default")]
    pub kms_key: Option<String>,
    /// IOPS of each volume, for `gp3`, `io1` and `io2`.
    #[serde(skip_serializing_if = "is_default")]
    pub iops: Option<u32>,
    /// Throughput of each volume in MiB/s, for `gp3`.
    #[serde(skip_serializing_if = "is_default")]
    pub throughput: Option<u32>,
    /// The file system. The default is the driver's `defaultFsType`.
    #[serde(skip_serializing_if = "is_default")]
    pub fs_type: Option<String>,
    /// `Delete` (the default) or `Retain`.
    #[serde(skip_serializing_if = "is_default")]
    pub reclaim_policy: Option<String>,
    /// `WaitForFirstConsumer` (the default) or `Immediate`.
    #[serde(skip_serializing_if = "is_default")]
    pub volume_binding_mode: Option<String>,
    /// Whether a claim may grow. The default is `true`, unless `resizer` is off.
    #[serde(skip_serializing_if = "is_default")]
    pub allow_volume_expansion: Option<bool>,
    /// Mount options, such as `noatime`.
    #[serde(skip_serializing_if = "is_default")]
    pub mount_options: Vec<String>,
    /// More parameters for the driver, such as `iopsPerGB`.
    #[serde(skip_serializing_if = "is_default")]
    pub parameters: BTreeMap<String, String>,
}

/// A VolumeSnapshotClass for EBS snapshots.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct SnapshotClass {
    /// The class's name. The default is `ebs`.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// Whether it is the driver's default class.
    #[serde(skip_serializing_if = "is_default")]
    pub default: bool,
    /// `Delete` (the default) or `Retain`.
    #[serde(skip_serializing_if = "is_default")]
    pub deletion_policy: Option<String>,
}
