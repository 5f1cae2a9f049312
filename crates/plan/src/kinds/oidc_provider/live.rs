//! An OIDC provider, as IAM has it.

use std::collections::BTreeSet;

use crate::core::Tags;

/// Makes IAM trust a cluster's service account tokens.
#[derive(Clone, Debug)]
pub struct OidcProvider {
    /// It ends in the issuer's URL.
    pub arn: String,
    /// The audiences that it accepts.
    pub client_ids: BTreeSet<String>,
    /// With the marks, if it is a stack's.
    pub tags: Tags,
}
