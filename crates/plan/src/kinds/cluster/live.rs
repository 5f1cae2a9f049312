//! The cluster, the caller, and what several parts of EKS share.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;

use crate::core::Tags;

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
}

/// A change to a node group or an add-on, which EKS makes in the background.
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
