//! The reads and writes of access entries.

use std::collections::BTreeSet;

use super::live::*;
use crate::core::{TagEdit, Tags, aws_reads, writes};

aws_reads! {
    /// The principal of every entry in the cluster.
    Principals access_entry_principals() -> Vec<String>;
    /// The entry for this principal.
    For access_entry(principal) -> Option<AccessEntry>;
    /// Empty when the entry is gone.
    Policies access_policies(principal) -> AccessPolicies;
    /// The names of all the access policies that EKS has.
    PolicyNames access_policy_names() -> BTreeSet<String>;
    /// The ARN of the IAM user of this name, with its path.
    User user_arn(name) -> Option<String>;
}

writes! {
    /// Makes one, without policies.
    Create { settings: AccessEntrySettings, tags: Tags }
        touches [Topics::For.of(&settings.principal), Topics::Policies.of(&settings.principal)];
    /// Sets its groups and user name.
    Update { settings: AccessEntrySettings }
        touches [Topics::For.of(&settings.principal), Topics::Policies.of(&settings.principal)];
    /// Adds a policy, or changes its scope. No namespaces means the whole cluster.
    AssociatePolicy { principal: String, arn: String, namespaces: BTreeSet<String> }
        touches [Topics::For.of(principal), Topics::Policies.of(principal)];
    /// Removes a policy.
    DisassociatePolicy { principal: String, arn: String }
        touches [Topics::For.of(principal), Topics::Policies.of(principal)];
    /// Changes its tags.
    Retag { principal: String, arn: String, edit: TagEdit } touches [Topics::For.of(principal)];
    /// Deletes one, with its policies.
    Delete { principal: String } touches [Topics::For.of(principal), Topics::Policies.of(principal)];
}
