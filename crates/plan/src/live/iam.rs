use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use super::Tags;

/// Who fitout is, according to STS.
#[derive(Clone, Debug)]
pub struct Caller {
    pub arn: String,
}

/// Policy documents are percent-decoded and parsed, and otherwise as IAM returned them.
#[derive(Clone, Debug, Default)]
pub struct Role {
    pub name: String,
    pub arn: String,
    pub created_at: Timestamp,
    pub trust: Value,
    pub boundary: Option<String>,
    pub tags: Tags,
    pub attached: BTreeSet<String>,
    pub inline: BTreeMap<String, Value>,
}

#[derive(Clone, Debug)]
pub struct RoleSummary {
    pub name: String,
    pub trust: Value,
}

#[derive(Clone, Debug)]
pub struct OidcProvider {
    pub arn: String,
    pub client_ids: BTreeSet<String>,
    pub tags: Tags,
}
