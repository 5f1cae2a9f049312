//! Hearing of hand edits in AWS as they are made.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// It has no settings: the key alone switches it on.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
// That makes it a section, and so one that a bare key switches on.
#[schemars(extend("properties" = {}))]
pub struct DriftEvents {}
