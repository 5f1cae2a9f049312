//! The reads and writes of OIDC providers.

use super::live::*;
use crate::core::{TagEdit, Tags, aws_reads, writes};

aws_reads! {
    /// Of every one in the account.
    Arns oidc_provider_arns() -> Vec<String>;
    /// The one with this ARN.
    ByArn oidc_provider(arn) -> Option<OidcProvider>;
}

writes! {
    /// Makes one for the issuer at this URL.
    Create { url: String, client_id: String, tags: Tags } touches [Topics::ByArn.all()];
    /// Accepts one more audience.
    AddClientId { arn: String, client_id: String } touches [Topics::ByArn.all()];
    /// Accepts one less.
    RemoveClientId { arn: String, client_id: String } touches [Topics::ByArn.all()];
    /// Changes its tags.
    Retag { arn: String, edit: TagEdit } touches [Topics::ByArn.all()];
    /// Deletes one.
    Delete { arn: String } touches [Topics::ByArn.all()];
}
