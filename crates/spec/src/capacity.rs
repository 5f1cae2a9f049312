//! Where a node group's instances come from.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Architecture;
use crate::serde_util::is_default;

/// The size of instance that a group wants.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct InstanceSelector {
    /// The exact number of vCPUs.
    #[serde(skip_serializing_if = "is_default")]
    pub vcpus: Option<u32>,
    /// The exact memory, in GiB.
    #[serde(skip_serializing_if = "is_default")]
    pub memory: Option<u32>,
    /// The exact number of NVIDIA GPUs. The default is none.
    #[serde(skip_serializing_if = "is_default")]
    pub gpus: u32,
    /// The processor. The default is `x86_64`.
    #[serde(skip_serializing_if = "is_default")]
    pub cpu_architecture: Architecture,
}

/// Which of the cluster's subnets a group uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SubnetType {
    /// Those whose default route does not lead to an internet gateway.
    #[default]
    Private,
    /// Those where it does. The nodes get public addresses.
    Public,
}

impl SubnetType {
    /// As the file spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Private => "private",
            Self::Public => "public",
        }
    }
}

/// Reserved capacity. Give one of the three keys.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct CapacityReservation {
    /// `open` uses any reservation that matches, `none` uses none, and `capacity-reservations-only` nothing else.
    #[serde(skip_serializing_if = "is_default")]
    pub preference: Option<String>,
    /// One reservation's id.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<String>,
    /// The ARN of a resource group of reservations.
    #[serde(skip_serializing_if = "is_default")]
    pub resource_group_arn: Option<String>,
}
