//! The limits within which EKS replaces unhealthy nodes. The keys are EKS's own.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::serde_util::is_default;

/// When and how fast EKS repairs nodes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct NodeRepairLimits {
    /// Repairs stop while more nodes than this are unhealthy.
    #[serde(skip_serializing_if = "is_default")]
    pub max_unhealthy_node_threshold_count: Option<i32>,
    /// The same as a share of the group, from 1 to 100.
    #[serde(skip_serializing_if = "is_default")]
    pub max_unhealthy_node_threshold_percentage: Option<i32>,
    /// How many nodes are repaired at once.
    #[serde(skip_serializing_if = "is_default")]
    pub max_parallel_nodes_repaired_count: Option<i32>,
    /// The same as a share of the unhealthy ones, from 1 to 100.
    #[serde(skip_serializing_if = "is_default")]
    pub max_parallel_nodes_repaired_percentage: Option<i32>,
    /// Exceptions to EKS's own responses.
    #[serde(skip_serializing_if = "is_default")]
    pub overrides: Vec<NodeRepairOverride>,
}

/// What EKS does about one kind of trouble.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NodeRepairOverride {
    /// The node's condition, such as `AcceleratedHardwareReady`.
    pub node_monitoring_condition: String,
    /// The reason that the condition gives.
    pub node_unhealthy_reason: String,
    /// How many minutes it has to last.
    pub min_repair_wait_time_mins: i32,
    /// `Replace`, `Reboot` or `NoAction`.
    pub repair_action: String,
}
