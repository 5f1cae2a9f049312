//! The reads and writes of launch templates.

use super::live::*;
use crate::core::{TagEdit, Tags, aws_reads, writes};

aws_reads! {
    /// Those whose `fitout:cluster` tag is this ARN, but for the copies that EKS keeps, whose loss ends a group.
    Marked marked_templates(cluster_arn) -> Vec<LaunchTemplate>;
    /// The one of this name.
    Named template_named(name) -> Option<LaunchTemplate>;
    /// Empty when the template is gone.
    Versions template_versions(id) -> Vec<TemplateVersion>;
}

writes! {
    /// Makes one, with its first version.
    Create { name: String, description: String, data: TemplateData, tags: Tags }
        touches [Topics::Named.of(name), Topics::Marked.all()];
    /// Adds a version.
    CreateVersion { id: String, description: String, data: TemplateData } touches [Topics::Versions.of(id)];
    /// Changes its tags.
    Retag { id: String, edit: TagEdit } touches [Topics::Marked.all()];
    /// Deletes one, with all its versions.
    Delete { id: String } touches [Topics::Marked.all(), Topics::Named.all()];
}
