//! EFS file systems, with their network access and Kubernetes storage.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Tags;
use crate::serde_util::{cidr, cidrs, is_default, is_true, schemas};

/// An EFS file system that fitout makes, or with `id` one that it borrows.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct FileSystem {
    /// The entry's previous name. The file system is kept and marked with the new one.
    #[serde(skip_serializing_if = "is_default")]
    pub former_name: Option<String>,
    /// An existing file system to use. fitout never changes its settings or deletes it.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<String>,
    /// The `Name` tag or creation token of a file system to adopt.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// Whether data is encrypted at rest. The default is `true`. It cannot change.
    #[serde(skip_serializing_if = "is_true")]
    pub encrypted: bool,
    /// The KMS key's id, alias or ARN. It cannot change.
    #[serde(skip_serializing_if = "is_default")]
    pub kms_key: Option<String>,
    /// The performance mode. It cannot change.
    #[serde(skip_serializing_if = "is_default")]
    pub performance_mode: Option<PerformanceMode>,
    /// The throughput mode, `bursting` by default. EFS limits how often it can change.
    #[serde(skip_serializing_if = "is_default")]
    pub throughput_mode: Option<ThroughputMode>,
    /// Throughput in MiB/s, with `throughputMode: provisioned`.
    #[serde(skip_serializing_if = "is_default")]
    pub provisioned_throughput: Option<u32>,
    /// When files move between storage classes.
    #[serde(skip_serializing_if = "is_default")]
    pub lifecycle: Lifecycle,
    /// Whether AWS Backup makes automatic backups. The default is `true`.
    #[serde(skip_serializing_if = "is_true")]
    pub backup: bool,
    /// Whether the file system policy refuses clients that do not use TLS.
    #[serde(skip_serializing_if = "is_default")]
    pub require_tls: bool,
    /// A file system policy, as YAML or a string of JSON.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(schema_with = "schemas::policy")]
    pub policy: Option<Value>,
    /// Subnets for the mount targets, one in each zone. The default covers the zones of the cluster and its
    /// node groups.
    #[serde(skip_serializing_if = "is_default")]
    pub subnets: BTreeSet<String>,
    /// Address ranges that may mount it, beside the cluster.
    #[serde(skip_serializing_if = "is_default", deserialize_with = "cidrs")]
    pub allow_cidrs: BTreeSet<String>,
    /// Security groups whose members may mount it, beside the cluster's.
    #[serde(skip_serializing_if = "is_default")]
    pub allow_security_groups: BTreeSet<String>,
    /// The security group of the mount targets.
    #[serde(skip_serializing_if = "is_default")]
    pub security_group: SecurityGroup,
    /// Tags, added to the stack's.
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Tags,
    /// A StorageClass that gives each claim a directory of this file system.
    #[serde(skip_serializing_if = "is_default")]
    pub storage_class: Option<EfsStorageClass>,
    /// Access points, by name.
    #[serde(skip_serializing_if = "is_default")]
    pub access_points: BTreeMap<String, AccessPoint>,
}

impl Default for FileSystem {
    fn default() -> Self {
        Self {
            former_name: None,
            id: None,
            name: None,
            encrypted: true,
            kms_key: None,
            performance_mode: None,
            throughput_mode: None,
            provisioned_throughput: None,
            lifecycle: Lifecycle::default(),
            backup: true,
            require_tls: false,
            policy: None,
            subnets: BTreeSet::new(),
            allow_cidrs: BTreeSet::new(),
            allow_security_groups: BTreeSet::new(),
            security_group: SecurityGroup::default(),
            tags: Tags::new(),
            storage_class: None,
            access_points: BTreeMap::new(),
        }
    }
}

/// An EFS performance mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum PerformanceMode {
    /// The lowest latency, and what AWS recommends.
    #[default]
    GeneralPurpose,
    /// More operations in all, each of them slower.
    #[serde(rename = "maxIO")]
    MaxIo,
}

impl PerformanceMode {
    /// As EFS spells it.
    pub fn as_aws(self) -> &'static str {
        match self {
            Self::GeneralPurpose => "generalPurpose",
            Self::MaxIo => "maxIO",
        }
    }
}

/// An EFS throughput mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ThroughputMode {
    /// Follows the load, and is paid by use.
    Elastic,
    /// Grows with the amount stored.
    Bursting,
    /// A fixed rate.
    Provisioned,
}

impl ThroughputMode {
    /// As EFS spells it.
    pub fn as_aws(self) -> &'static str {
        match self {
            Self::Elastic => "elastic",
            Self::Bursting => "bursting",
            Self::Provisioned => "provisioned",
        }
    }
}

/// When files move between EFS storage classes. Days are 1, 7, 14, 30, 60, 90, 180, 270 or 365.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Lifecycle {
    /// Days without access before a file moves to Infrequent Access.
    #[serde(skip_serializing_if = "is_default")]
    pub infrequent_access_after_days: Option<u32>,
    /// Days without access before a file moves to Archive. It needs `throughputMode: elastic`.
    #[serde(skip_serializing_if = "is_default")]
    pub archive_after_days: Option<u32>,
    /// Whether a file returns to Standard when it is read.
    #[serde(skip_serializing_if = "is_default")]
    pub return_on_access: bool,
}

/// The security group of a file system's mount targets.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct SecurityGroup {
    /// The group's name in EC2, to adopt one that exists. The default is derived.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// Rules beside those for NFS.
    #[serde(skip_serializing_if = "is_default")]
    pub extra_rules: Vec<Rule>,
}

/// A security group rule.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    /// The default is `ingress`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub direction: Direction,
    /// `tcp`, `udp`, `icmp`, `icmpv6`, a protocol number, or `all`.
    pub protocol: String,
    /// The first port, or the ICMP type.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from_port: Option<i32>,
    /// The last port, which defaults to the first, or the ICMP code.
    #[serde(default, skip_serializing_if = "is_default")]
    pub to_port: Option<i32>,
    /// The other end: an address range, a security group id or a prefix list id.
    #[serde(deserialize_with = "cidr")]
    pub peer: String,
}

/// Which way a rule lets traffic through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Direction {
    /// Traffic in.
    #[default]
    Ingress,
    /// Traffic out.
    Egress,
}

/// A StorageClass for an EFS file system.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct EfsStorageClass {
    /// The class's name. The default is the entry's name.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// Whether it is the cluster's default class.
    #[serde(skip_serializing_if = "is_default")]
    pub default: bool,
    /// The octal mode of each claim's directory. The default is `700`.
    #[serde(skip_serializing_if = "is_default_perms")]
    pub directory_perms: String,
    /// `Delete` or `Retain`.
    #[serde(skip_serializing_if = "is_default")]
    pub reclaim_policy: Option<String>,
    /// Whether the class says that claims may grow. EFS has no sizes, so only charts that ask for it care.
    #[serde(skip_serializing_if = "is_default")]
    pub allow_volume_expansion: bool,
    /// Mount options, such as `tls`.
    #[serde(skip_serializing_if = "is_default")]
    pub mount_options: Vec<String>,
    /// More parameters for the driver, such as `basePath`.
    #[serde(skip_serializing_if = "is_default")]
    pub parameters: BTreeMap<String, String>,
}

const DIRECTORY_PERMS: &str = "700";

fn is_default_perms(mode: &str) -> bool {
    mode == DIRECTORY_PERMS
}

impl Default for EfsStorageClass {
    fn default() -> Self {
        Self {
            name: None,
            default: false,
            directory_perms: DIRECTORY_PERMS.to_owned(),
            reclaim_policy: None,
            allow_volume_expansion: false,
            mount_options: Vec::new(),
            parameters: BTreeMap::new(),
        }
    }
}

/// An EFS access point. EFS cannot change one after it is made.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AccessPoint {
    /// The entry's previous name. The access point is kept and marked with the new one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub former_name: Option<String>,
    /// The directory that clients see as the root: up to four levels and 100 characters.
    pub path: String,
    /// The user id of every request, and the owner of a directory that EFS creates.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uid: Option<u32>,
    /// The group id, likewise. The default is `uid`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gid: Option<u32>,
    /// Up to 16 more group ids.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secondary_gids: BTreeSet<u32>,
    /// The octal mode with which EFS creates a missing directory. The default is `755`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub permissions: Option<String>,
    /// A static PersistentVolume for the access point.
    #[serde(default, skip_serializing_if = "is_default")]
    pub volume: Option<Volume>,
}

/// A static PersistentVolume.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Volume {
    /// The volume's name. The default is derived from the entry's.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// The capacity that it declares, such as `5Gi`. EFS does not enforce it.
    #[serde(skip_serializing_if = "is_default")]
    pub capacity: Option<String>,
    /// The only claim that may bind it, as `namespace/name`.
    #[serde(skip_serializing_if = "is_default")]
    pub claim: Option<String>,
}
