//! A managed node group, as EKS has it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use fitout_spec::NodeRepairLimits;
use jiff::Timestamp;

use crate::core::Tags;
use crate::live::Issue;

/// One generation of an entry under `nodeGroups`, or somebody else's group.
#[derive(Clone, Debug, Default)]
pub struct NodeGroup {
    /// Tagging takes it.
    pub arn: String,
    /// Such as `ACTIVE`, `UPDATING` or `DEGRADED`.
    pub status: String,
    /// Orders the generations of an entry.
    pub created_at: Timestamp,
    /// What EKS finds wrong with it.
    pub issues: Vec<Issue>,
    /// Only for a group without a launch template.
    pub disk_size: Option<i32>,
    /// What it runs with.
    pub settings: NodeGroupSettings,
}

/// What CreateNodegroup takes and DescribeNodegroup gives back. What is empty or `None` is not sent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeGroupSettings {
    /// Unique in the cluster.
    pub name: String,
    /// The nodes' role, fixed at creation.
    pub role_arn: String,
    /// Their ids, fixed at creation.
    pub subnets: BTreeSet<String>,
    /// Fixed at creation. On demand, the first is preferred.
    pub instance_types: Vec<String>,
    /// `ON_DEMAND` or `SPOT`, fixed at creation.
    pub capacity_type: String,
    /// Such as `AL2023_x86_64_STANDARD`, fixed at creation.
    pub ami_type: Option<String>,
    /// The Kubernetes minor. A change is a roll.
    pub version: Option<String>,
    /// The AMI release. A change is a roll.
    pub release: Option<String>,
    /// The template is fixed at creation, and another version of it is a roll.
    pub template: Option<TemplateRef>,
    /// How many nodes.
    pub scaling: Scaling,
    /// Put on each node.
    pub labels: BTreeMap<String, String>,
    /// Put on each node.
    pub taints: BTreeSet<Taint>,
    /// How quickly EKS rolls it.
    pub update_config: Option<UpdateConfig>,
    /// Whether EKS replaces unhealthy nodes.
    pub node_repair: Option<bool>,
    /// Within which it does.
    pub node_repair_limits: NodeRepairLimits,
    /// With the marks, if it is a stack's.
    pub tags: Tags,
}

/// One version of a launch template.
#[derive(Clone, Debug, PartialEq)]
pub struct TemplateRef {
    /// `lt-…`.
    pub id: String,
    /// Always a number, never `$Latest`.
    pub version: i64,
}

/// A group's size, in nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scaling {
    /// The least that an autoscaler may leave.
    pub min: i32,
    /// The most that it may ask for.
    pub max: i32,
    /// Always read; left out of an update so as not to undo an autoscaler.
    pub desired: Option<i32>,
}

/// A taint as EKS spells it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Taint {
    /// With the effect, it tells one taint from another.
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

/// The pace of a roll.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct UpdateConfig {
    /// Nodes at a time.
    pub max_unavailable: Option<i32>,
    /// The same as a share of the group. EKS takes only one of the two.
    pub max_unavailable_percentage: Option<i32>,
    /// `DEFAULT` adds nodes first, and `MINIMAL` removes first.
    pub strategy: Option<String>,
}

/// One UpdateNodegroupConfig. What is empty or `None` is not sent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeGroupConfig {
    /// The new bounds.
    pub scaling: Option<Scaling>,
    /// Added or overwritten.
    pub set_labels: BTreeMap<String, String>,
    /// By key.
    pub remove_labels: BTreeSet<String>,
    /// Added or overwritten.
    pub set_taints: BTreeSet<Taint>,
    /// As they are live.
    pub remove_taints: BTreeSet<Taint>,
    /// The new pace of rolls.
    pub update_config: Option<UpdateConfig>,
    /// Switches the replacing of unhealthy nodes.
    pub node_repair: Option<bool>,
    /// Sent along with that.
    pub node_repair_limits: NodeRepairLimits,
}

/// One UpdateNodegroupVersion. What is `None` is not sent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RollTarget {
    /// The Kubernetes minor.
    pub version: Option<String>,
    /// The AMI release.
    pub release: Option<String>,
    /// Another version of the group's own template.
    pub template: Option<TemplateRef>,
}
