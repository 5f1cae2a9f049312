//! The cluster's VPC, which fitout reads and never changes.

mod calls;
pub mod live;
pub(crate) mod subnets;

pub use calls::{Answer, Read, Topics};

use crate::core::Rights;
use crate::core::rights::LIST;

pub(super) fn rights(rights: &mut Rights) {
    rights.at(LIST).allow("ec2", "DescribeRouteTables DescribeSubnets");
    if !rights.stack.node_groups.is_empty() {
        // fitout never calls DescribeVpcs, but EKS may ask it of whoever makes a group.
        rights
            .at(LIST)
            .allow_checks("ec2", "DescribeVpcAttribute DescribeVpcEndpoints DescribeVpcs")
            .shorten_to("ec2:DescribeVpc*");
    }
}
