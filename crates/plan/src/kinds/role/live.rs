//! A role, as IAM has it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use crate::core::Tags;

/// Policy documents are percent-decoded and parsed, and otherwise as IAM returned them.
#[derive(Clone, Debug, Default)]
pub struct Role {
    /// Unique in the account, whatever the path.
    pub name: String,
    /// With the path.
    pub arn: String,
    /// To the second. Other services may not see a young role yet.
    pub created_at: Timestamp,
    /// Who may assume it.
    pub trust: Value,
    /// The ARN of its permissions boundary.
    pub boundary: Option<String>,
    /// With the marks, if it is a stack's.
    pub tags: Tags,
    /// The ARNs of its managed policies.
    pub attached: BTreeSet<String>,
    /// Its inline policies, by name.
    pub inline: BTreeMap<String, Value>,
}

/// What ListRoles gives, which has no tags.
#[derive(Clone, Debug)]
pub struct RoleSummary {
    /// Finds the rest.
    pub name: String,
    /// Who may assume it.
    pub trust: Value,
}
