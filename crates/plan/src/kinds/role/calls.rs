//! The reads and writes of roles.

use serde_json::Value;

use super::live::*;
use crate::core::{TagEdit, Tags, aws_reads, writes};

aws_reads! {
    /// Those under this IAM path.
    Under roles_under(path) -> Vec<RoleSummary>;
    /// The one of this name, with its policies.
    Named role(name) -> Option<Role>;
    /// The names of the instance profiles that hold the role.
    InstanceProfiles instance_profiles(role) -> Vec<String>;
    /// Whether there is a managed policy of this ARN.
    Policy has_policy(arn) -> bool;
}

writes! {
    /// Makes one, without policies.
    Create { name: String, path: String, trust: Value, boundary: Option<String>, tags: Tags }
        touches [Topics::Named.of(name)];
    /// Replaces its trust policy.
    SetTrust { role: String, trust: Value } touches [Topics::Named.of(role)];
    /// Sets or removes its permissions boundary.
    SetBoundary { role: String, boundary: Option<String> } touches [Topics::Named.of(role)];
    /// Attaches a managed policy.
    AttachPolicy { role: String, arn: String } touches [Topics::Named.of(role)] together;
    /// Detaches one.
    DetachPolicy { role: String, arn: String } touches [Topics::Named.of(role)];
    /// Adds or replaces an inline policy.
    PutInlinePolicy { role: String, name: String, document: Value } touches [Topics::Named.of(role)];
    /// Removes one.
    DeleteInlinePolicy { role: String, name: String } touches [Topics::Named.of(role)];
    /// Changes its tags.
    Retag { name: String, edit: TagEdit } touches [Topics::Named.of(name)];
    /// Deletes a role whose policies are gone. Takes it out of any instance profile first.
    Delete { name: String } touches [Topics::Named.of(name), Topics::Under.all()];
}
