//! A managed add-on, as EKS has it.

use std::collections::BTreeMap;

use crate::core::{Sensitive, Tags};
use crate::live::Issue;

/// Software that EKS installs and keeps in the cluster.
#[derive(Clone, Debug, Default)]
pub struct Addon {
    /// Tagging takes it.
    pub arn: String,
    /// Such as `ACTIVE`, `UPDATING` or `DEGRADED`.
    pub status: String,
    /// What EKS finds wrong with it.
    pub issues: Vec<Issue>,
    /// What it runs with.
    pub settings: AddonSettings,
    /// With the marks, if it is a stack's.
    pub tags: Tags,
}

/// What CreateAddon and UpdateAddon take.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AddonSettings {
    /// `None` leaves the choice to EKS at creation, and the version alone in an update.
    pub version: Option<String>,
    /// JSON or YAML text. In an update, `None` clears the values.
    pub configuration: Option<Sensitive>,
    /// The IRSA role. In an update, `None` clears it.
    pub role_arn: Option<String>,
    /// Role ARN by service account name. An update sends the whole set.
    pub pod_identities: BTreeMap<String, String>,
}

/// A build that EKS offers for one Kubernetes version.
#[derive(Clone, Debug)]
pub struct AddonVersion {
    /// Such as `v1.19.0-eksbuild.1`.
    pub version: String,
    /// The default for the Kubernetes version that was asked about.
    pub default: bool,
}
