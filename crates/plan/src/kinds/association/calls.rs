//! The reads and writes of Pod Identity associations.

use super::live::*;
use crate::core::{TagEdit, Tags, aws_reads, writes};

aws_reads! {
    /// Every one in the cluster.
    All associations() -> Vec<AssociationSummary>;
    /// The one with this id.
    ById association(id) -> Option<Association>;
}

writes! {
    /// Gives a service account a role.
    Create { namespace: String, service_account: String, role_arn: String, tags: Tags } touches [Topics::All.all()];
    /// Gives it another.
    Update { id: String, role_arn: String } touches [Topics::ById.of(id)];
    /// Changes its tags.
    Retag { id: String, arn: String, edit: TagEdit } touches [Topics::ById.of(id)];
    /// Deletes one.
    Delete { id: String } touches [Topics::ById.of(id), Topics::All.all()];
}
