//! The reads of KMS keys.

use std::collections::BTreeSet;

use serde_json::Value;

use super::live::*;
use crate::core::aws_reads;

aws_reads! {
    /// By its id, ARN or alias.
    Key kms_key(key) -> Option<KmsKey>;
    /// The key's own policy.
    Policy key_policy(arn) -> Value;
    /// The principals that have a grant on it.
    Grantees key_grantees(arn) -> BTreeSet<String>;
}
