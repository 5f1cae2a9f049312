use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::Timestamp;

use super::{Sensitive, Tags};

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub name: String,
    pub arn: String,
    pub status: String,
    pub version: String,
    pub created_at: Timestamp,
    pub endpoint: String,
    pub public_endpoint: bool,
    /// Base64 of the PEM bundle, as EKS gives it.
    pub certificate_authority: String,
    pub issuer: String,
    pub vpc_id: String,
    pub subnets: BTreeSet<String>,
    pub security_group: String,
    /// The IPv4 or IPv6 range, whichever the cluster uses.
    pub service_cidr: String,
    pub authentication_mode: String,
}

#[derive(Clone, Debug, Default)]
pub struct NodeGroup {
    pub arn: String,
    pub status: String,
    pub created_at: Timestamp,
    /// Health issues, each as `Code: message`.
    pub issues: Vec<String>,
    /// Only for a group without a launch template.
    pub disk_size: Option<i32>,
    pub settings: NodeGroupSettings,
}

/// What CreateNodegroup takes and DescribeNodegroup gives back. What is empty or `None` is not sent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeGroupSettings {
    pub name: String,
    pub role_arn: String,
    pub subnets: BTreeSet<String>,
    pub instance_types: Vec<String>,
    pub capacity_type: String,
    pub ami_type: Option<String>,
    pub version: Option<String>,
    pub release: Option<String>,
    pub template: Option<TemplateRef>,
    pub scaling: Scaling,
    pub labels: BTreeMap<String, String>,
    pub taints: BTreeSet<Taint>,
    pub update_config: Option<UpdateConfig>,
    pub node_repair: Option<bool>,
    pub tags: Tags,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TemplateRef {
    pub id: String,
    pub version: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scaling {
    pub min: i32,
    pub max: i32,
    /// Always read; left out of an update so as not to undo an autoscaler.
    pub desired: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Taint {
    pub key: String,
    /// Empty for none.
    pub value: String,
    /// `NO_SCHEDULE`, `NO_EXECUTE` or `PREFER_NO_SCHEDULE`.
    pub effect: String,
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}:{}", self.key, self.value, self.effect)
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct UpdateConfig {
    pub max_unavailable: Option<i32>,
    pub max_unavailable_percentage: Option<i32>,
    pub strategy: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Update {
    pub id: String,
    /// `VersionUpdate`, `ConfigUpdate` and so on.
    pub kind: String,
    /// `InProgress`, `Successful`, `Failed` or `Cancelled`.
    pub status: String,
    pub created_at: Timestamp,
    /// By parameter type, such as `Version`, `ReleaseVersion` and `LaunchTemplateVersion`.
    pub params: BTreeMap<String, String>,
    /// Each as `Code: message`.
    pub errors: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Addon {
    pub arn: String,
    pub status: String,
    pub issues: Vec<String>,
    pub settings: AddonSettings,
    pub tags: Tags,
}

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

#[derive(Clone, Debug)]
pub struct AddonVersion {
    pub version: String,
    /// The default for the Kubernetes version that was asked about.
    pub default: bool,
}

#[derive(Clone, Debug, Default)]
pub struct AccessEntry {
    pub created_at: Timestamp,
    pub settings: AccessEntrySettings,
    pub arn: String,
    pub tags: Tags,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct AccessEntrySettings {
    pub principal: String,
    pub entry_type: String,
    pub username: Option<String>,
    pub groups: BTreeSet<String>,
}

/// Namespaces by access policy ARN; none means the whole cluster.
pub type AccessPolicies = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone, Debug)]
pub struct AssociationSummary {
    pub id: String,
    pub namespace: String,
    pub service_account: String,
    /// The add-on that owns it, if one does.
    pub owner_arn: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Association {
    pub id: String,
    pub arn: String,
    pub role_arn: String,
    pub modified_at: Timestamp,
    pub tags: Tags,
}
