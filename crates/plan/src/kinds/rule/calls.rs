//! The reads and writes of rules. Each goes by an ARN, which tells the region too.

use serde_json::Value;

use super::live::*;
use crate::core::{TagEdit, Tags, aws_reads, writes};

aws_reads! {
    /// The one with this ARN, and its targets.
    Named rule(arn) -> Option<EventRule>;
    /// The names of those that have this target.
    Targeting rules_targeting(arn) -> Vec<String>;
}

writes! {
    /// Makes an enabled one with no target, unless the name has been taken meanwhile.
    Create { arn: String, pattern: Value, tags: Tags } touches [Topics::Named.of(arn)];
    /// Replaces all of a rule but its targets and tags.
    Put { arn: String, rule: EventRule } touches [Topics::Named.of(arn)];
    /// Switches it on.
    Enable { arn: String } touches [Topics::Named.of(arn)];
    /// Adds or replaces the target with this id, which gets whole events.
    PutTarget { arn: String, id: String, target: String } touches [Topics::Named.of(arn), Topics::Targeting.all()];
    /// Takes these targets off.
    RemoveTargets { arn: String, ids: Vec<String> } touches [Topics::Named.of(arn), Topics::Targeting.all()];
    /// Changes its tags.
    Retag { arn: String, edit: TagEdit } touches [Topics::Named.of(arn)];
    /// Deletes one that has no target.
    Delete { arn: String } touches [Topics::Named.of(arn)];
}
