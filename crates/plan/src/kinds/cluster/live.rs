//! The cluster, the caller, and what several parts of EKS share.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use fitout_spec::{AuthenticationMode, SupportType};
use jiff::Timestamp;

use crate::core::{Tags, minor};

/// An EKS control plane.
#[derive(Clone, Debug, Default)]
pub struct Cluster {
    /// Unique in its account and region.
    pub name: String,
    /// Also tells the partition and the account.
    pub arn: String,
    /// Such as `ACTIVE` or `UPDATING`.
    pub status: String,
    /// The Kubernetes minor, such as `1.34`.
    pub version: String,
    /// Tells it from an earlier cluster of its name.
    pub created_at: Timestamp,
    /// The apiserver's URL.
    pub endpoint: String,
    /// Whether that can be reached from outside the VPC.
    pub public_endpoint: bool,
    /// The ranges from which it can, if so.
    pub public_ranges: Vec<String>,
    /// Whether it has an address inside the VPC.
    pub private_endpoint: bool,
    /// Base64 of the PEM bundle, as EKS gives it.
    pub certificate_authority: String,
    /// The URL of its OIDC issuer.
    pub issuer: String,
    /// The VPC that it is in.
    pub vpc_id: String,
    /// The ids of those that the control plane was given.
    pub subnets: BTreeSet<String>,
    /// The id of the group that EKS made, which managed nodes are in.
    pub security_group: String,
    /// The IPv4 or IPv6 range, whichever the cluster uses.
    pub service_cidr: String,
    /// Whether pods and services get IPv6 addresses.
    pub ipv6: bool,
    /// Whether EKS Auto Mode runs nodes in it.
    pub auto_mode: bool,
    /// As whoever made the cluster set them.
    pub tags: Tags,
    /// `CONFIG_MAP`, `API_AND_CONFIG_MAP` or `API`.
    pub authentication_mode: String,
    /// The types of log that are on, such as `audit`.
    pub logging: BTreeSet<String>,
    /// Whether EKS refuses to delete it.
    pub deletion_protection: bool,
    /// `STANDARD` or `EXTENDED`.
    pub support_type: String,
}

impl Cluster {
    /// The 34 of `1.34`, as workloads and charts take it.
    pub(crate) fn minor(&self) -> Option<u32> {
        u32::try_from(minor(&self.version)).ok().filter(|minor| *minor > 0)
    }

    /// Whether its authentication mode allows for them.
    pub(crate) fn has_access_entries(&self) -> bool {
        self.authentication_mode.starts_with("API")
    }
}

/// One UpdateClusterConfig.
#[derive(Clone, Debug, PartialEq)]
pub enum ClusterSetting {
    /// Only the types that change.
    Logging {
        /// Those to turn on.
        on: BTreeSet<String>,
        /// Those to turn off.
        off: BTreeSet<String>,
    },
    /// The mode that follows the live one.
    AuthenticationMode(AuthenticationMode),
    /// On or off.
    DeletionProtection(bool),
    /// The upgrade policy.
    SupportType(SupportType),
}

/// A change to the control plane, a node group or an add-on, which EKS makes in the background.
#[derive(Clone, Debug, Default)]
pub struct Update {
    /// The receipt of the write that began it.
    pub id: String,
    /// `VersionUpdate`, `ConfigUpdate` and so on.
    pub kind: String,
    /// `InProgress`, `Successful`, `Failed` or `Cancelled`.
    pub status: String,
    /// When it began.
    pub created_at: Timestamp,
    /// By parameter type, such as `Version`, `ReleaseVersion` and `LaunchTemplateVersion`.
    pub params: BTreeMap<String, String>,
    /// Why it failed.
    pub errors: Vec<Issue>,
}

impl Update {
    /// Whether it has ended without success.
    pub(crate) fn has_failed(&self) -> bool {
        matches!(&*self.status, "Failed" | "Cancelled")
    }

    /// How it ended, with EKS's reasons. `subject` is what it was to change.
    pub fn explain(&self, subject: &str) -> String {
        let ended = format!("update {} of {subject} ended as {}", self.id, self.status);
        [ended].into_iter().chain(self.errors.iter().map(Issue::to_string)).collect::<Vec<_>>().join(": ")
    }
}

/// Who fitout is, according to STS.
#[derive(Clone, Debug)]
pub struct Caller {
    /// Of the user, or of the role's session.
    pub arn: String,
}

/// A health issue of a part of the cluster.
#[derive(Clone, Debug, Default)]
pub struct Issue {
    /// One of EKS's fixed codes, such as `AccessDenied`.
    pub code: String,
    /// In EKS's words, with secrets blanked.
    pub message: String,
}

impl Issue {
    /// Several on one line.
    pub fn list(issues: &[Self]) -> String {
        issues.iter().map(Self::to_string).collect::<Vec<_>>().join("; ")
    }
}

impl fmt::Display for Issue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}
