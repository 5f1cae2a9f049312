use std::collections::BTreeSet;

use super::Tags;

#[derive(Clone, Debug, Default)]
pub struct FileSystem {
    pub id: String,
    pub arn: String,
    pub creation_token: String,
    pub state: String,
    pub encrypted: bool,
    pub kms_key: Option<String>,
    pub performance_mode: String,
    pub throughput: Throughput,
    /// Set for a One Zone file system.
    pub zone: Option<String>,
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Throughput {
    pub mode: String,
    /// MiB/s, in provisioned mode only.
    pub provisioned: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lifecycle {
    pub infrequent_access_days: Option<u32>,
    pub archive_days: Option<u32>,
    pub return_on_access: bool,
}

#[derive(Clone, Debug, Default)]
pub struct MountTarget {
    pub id: String,
    pub subnet: String,
    pub zone: String,
    pub state: String,
    /// `None` while the target's network interface cannot be seen.
    pub groups: Option<BTreeSet<String>>,
}

#[derive(Clone, Debug)]
pub struct AccessPoint {
    pub id: String,
    pub arn: String,
    pub client_token: String,
    pub state: String,
    pub settings: AccessPointSettings,
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AccessPointSettings {
    pub path: String,
    /// The uid and gid that every request takes.
    pub user: Option<(i64, i64)>,
    pub secondary_gids: BTreeSet<i64>,
    /// The uid, gid and mode with which EFS makes a missing directory.
    pub creation: Option<(i64, i64, String)>,
}
