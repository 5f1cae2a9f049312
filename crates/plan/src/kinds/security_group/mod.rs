//! Security groups: one for each file system's mount targets, and one for each node group that opens SSH.

mod calls;
mod compare;
mod holdings;
mod import;
pub mod live;
mod removal;
mod resource;
mod ssh;

pub use calls::{Answer, Read, Topics, Write};
pub(crate) use holdings::rest_on;
pub(crate) use resource::SecurityGroup;
pub(crate) use ssh::{SshGroup, declare_for_ssh};

use crate::core::names::Names;
use crate::core::rights::{CREATE_MARKED, LIST, MARK_UNMARKED, MARKED, Sid, TAG_AT_CREATION};
use crate::core::{Kind, Rights};

const IN_VPC: Sid = Sid { position: 110, name: "InVpc" };

pub(super) const KIND: Kind = Kind {
    service: Some("ec2"),
    declare: resource::declare,
    survey: removal::survey,
    remove: removal::remove,
    rights,
    import: import::import,
    holdings: holdings::holdings,
};

fn rights(rights: &mut Rights) {
    let (scope, stack) = (rights.scope, rights.stack);
    let in_file = !stack.file_systems.is_empty() || stack.node_groups.values().any(|group| !group.ssh_from.is_empty());
    rights
        .at(LIST)
        .allow("ec2", "DescribeNetworkInterfaces DescribeSecurityGroupRules DescribeSecurityGroups")
        .shorten_to("ec2:DescribeSecurityGroup*");
    rights
        .at(MARKED)
        .allow("ec2", "DeleteSecurityGroup RevokeSecurityGroupEgress RevokeSecurityGroupIngress")
        .shorten_to("ec2:*SecurityGroup*");
    if in_file {
        rights.at(MARKED).allow("ec2", "AuthorizeSecurityGroupEgress AuthorizeSecurityGroupIngress");
        rights.at(CREATE_MARKED).allow("ec2", "CreateSecurityGroup");
        // The VPC is a resource of the call too, and is sent no tags.
        rights.at(IN_VPC).allow("ec2", "CreateSecurityGroup").on([scope.any_owner("ec2", "vpc/*")]);
        rights.at(TAG_AT_CREATION).allow("ec2", "CreateTags");
        rights.at(MARK_UNMARKED).allow("ec2", "CreateTags").on([scope.regional("ec2", "security-group/*")]);
    }
    // One that is retained has to follow the stack to its new name.
    if in_file || rights.stack.former_name.is_some() {
        rights.at(MARKED).allow("ec2", "CreateTags DeleteTags");
    }
}

/// Derived names are a stored format.
impl Names<'_> {
    /// Lower case, because EC2 ignores case in these names while its filters do not.
    pub fn security_group(self, file_system: &str) -> String {
        self.derive(&format!("fitout-{}-{}-efs-{file_system}", self.cluster, self.stack), file_system, 255)
            .to_lowercase()
    }
}
