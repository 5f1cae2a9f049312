//! Searches by tag: for the stack's queues and rules, whose own listings show none, and for what controllers have made.

mod calls;
pub mod live;
mod lookup;

pub use calls::{Answer, Read, Topics};
pub(crate) use lookup::{Named, Naming, arn_patterns, is_in_file, locate, owned};

use crate::core::Rights;
use crate::core::rights::{LIST, READ};

pub(super) fn rights(rights: &mut Rights) {
    let (workloads, profiles) = (&rights.stack.workloads, rights.scope.iam("instance-profile/*"));
    let has_queues = is_in_file::<crate::live::Queue>(rights.stack);
    rights.at(LIST).allow_or_check(has_queues, "tag", "GetResources");
    // Also when it is switched off, as the run that removes it lists what it left.
    if workloads.karpenter.is_some() {
        rights.at(LIST).allow_checks("ec2", "DescribeInstances").allow_checks("iam", "ListInstanceProfiles");
        rights
            .at(READ)
            .allow_checks("iam", "ListInstanceProfileTags")
            .on([profiles])
            .shorten_to("iam:ListInstanceProfile*");
    }
}
