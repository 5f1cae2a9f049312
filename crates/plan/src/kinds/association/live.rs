//! A Pod Identity association, as EKS has it.

use jiff::Timestamp;

use crate::core::Tags;

/// What the listing gives, which has neither role nor tags.
#[derive(Clone, Debug)]
pub struct AssociationSummary {
    /// Finds the rest.
    pub id: String,
    /// Of the service account.
    pub namespace: String,
    /// Its name.
    pub service_account: String,
    /// The add-on that owns it, if one does.
    pub owner_arn: Option<String>,
}

/// Gives a service account's pods a role.
#[derive(Clone, Debug)]
pub struct Association {
    /// `a-…`.
    pub id: String,
    /// Tagging takes it.
    pub arn: String,
    /// The role that the pods get.
    pub role_arn: String,
    /// Pods that are older may still have another role's credentials.
    pub modified_at: Timestamp,
    /// With the marks, if it is a stack's.
    pub tags: Tags,
}
