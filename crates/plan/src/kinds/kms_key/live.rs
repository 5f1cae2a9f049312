//! A key, as KMS has it.

/// What decides whether EBS and EFS can encrypt with a key.
#[derive(Clone, Debug)]
pub struct KmsKey {
    /// Also when it was asked for by an alias.
    pub arn: String,
    /// Such as `Enabled` or `PendingDeletion`.
    pub state: String,
    /// Storage takes no other.
    pub symmetric: bool,
    /// AWS writes its policy.
    pub managed_by_aws: bool,
}
