//! The reads and writes of security groups.

use std::collections::BTreeSet;

use super::live::*;
use crate::core::{TagEdit, Tags, aws_reads, writes};

aws_reads! {
    /// Those whose `fitout:cluster` tag is this ARN.
    Marked marked_security_groups(cluster_arn) -> Vec<SecurityGroup>;
    /// The one of this name in the VPC.
    Named security_group_named(name, vpc) -> Option<SecurityGroup>;
    /// The one with this id.
    ById security_group(id) -> Option<SecurityGroup>;
    /// The network interfaces that are in the group.
    InterfacesIn interfaces_in(group) -> Vec<NetworkInterface>;
}

writes! {
    /// Makes one. EC2 gives it a rule that lets everything out.
    Create { vpc: String, name: String, description: String, tags: Tags }
        touches [Topics::Named.of(name), Topics::Marked.all()];
    /// Adds rules.
    Authorize { group: String, rules: BTreeSet<Rule> } touches [Topics::Marked.all()];
    /// Removes rules by their ids, looked up then: revoking by value can miss without saying so.
    Revoke { group: String, rules: BTreeSet<Rule> } touches [Topics::Marked.all()];
    /// Changes its tags.
    Retag { id: String, edit: TagEdit } touches [Topics::Marked.all(), Topics::Named.all()];
    /// Deletes one. EC2 refuses while an interface is in it.
    Delete { id: String } touches [Topics::Marked.all(), Topics::Named.all()];
}
