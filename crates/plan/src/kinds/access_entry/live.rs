//! An access entry, as EKS has it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::core::Tags;

/// Lets one IAM principal into the cluster.
#[derive(Clone, Debug, Default)]
pub struct AccessEntry {
    /// An entry that is older than its role was made for an earlier role of that name.
    pub created_at: Timestamp,
    /// What it was made with.
    pub settings: AccessEntrySettings,
    /// The entry's own, which tagging takes.
    pub arn: String,
    /// With the marks, if it is a stack's.
    pub tags: Tags,
}

/// What CreateAccessEntry takes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AccessEntrySettings {
    /// The ARN of the role or user.
    pub principal: String,
    /// Such as `STANDARD`, or `EC2_LINUX` for nodes.
    pub entry_type: String,
    /// The name in Kubernetes; `None` leaves it to EKS.
    pub username: Option<String>,
    /// The Kubernetes groups that RBAC sees.
    pub groups: BTreeSet<String>,
}

/// Namespaces by access policy ARN; none means the whole cluster.
pub type AccessPolicies = BTreeMap<String, BTreeSet<String>>;
