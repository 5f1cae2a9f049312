//! The EFS CSI driver's settings.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Pods;
use crate::serde_util::is_default;
use crate::{Identity, Role, Tags};

workload! {
    /// The Amazon EFS CSI driver. Its StorageClasses are set under `fileSystems`.
    EfsCsi {
        /// The controller's pods.
        pub controller: Pods,
        /// The controller's IAM role.
        pub role: Role,
        /// How the controller gets its role. The default is the stack's `identity`.
        pub identity: Option<Identity>,
        /// How much it logs, from 0 to 10. The default is 2.
        pub log_level: Option<u32>,
        /// Tags for the access points that it makes. The stack's `tags` are not added.
        pub tags: Tags,
        /// Whether deleting a volume also deletes the files in its directory.
        pub delete_access_point_root_dir: bool,
        /// The most volumes on one node. By default there is no limit.
        pub volume_attach_limit: Option<u32>,
    }
}

impl EfsCsi {
    /// Its key under `workloads`.
    pub const KEY: &'static str = "efsCsi";
    /// Its fixed facts as a CSI driver.
    pub const DRIVER: super::Driver = super::Driver {
        name: "efs.csi.aws.com",
        controller: "efs-csi-controller",
        account: "efs-csi-controller-sa",
        addon: "aws-efs-csi-driver",
        restart_stalls_volumes: true,
    };
    /// Its fixed facts as a workload.
    pub const DESCRIPTOR: super::Descriptor =
        super::Descriptor { key: Self::KEY, part: "efs-csi", daemon_set: "efs-csi-node", driver: Some(Self::DRIVER) };

    /// The file's name for it, or upstream's.
    pub fn controller_service_account(&self) -> &str {
        self.controller.service_account.as_deref().unwrap_or(Self::DRIVER.account)
    }

    /// The file's name for it, or upstream's.
    pub fn node_service_account(&self) -> &str {
        self.node.service_account.as_deref().unwrap_or("efs-csi-node-sa")
    }
}
