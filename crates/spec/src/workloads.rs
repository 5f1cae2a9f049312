//! The workloads that fitout installs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The CSI drivers and the node termination handler.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct Workloads {}
