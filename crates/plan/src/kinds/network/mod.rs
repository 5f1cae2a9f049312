//! The cluster's VPC, which fitout reads and never changes.

mod calls;
pub mod live;
pub(crate) mod subnets;

pub use calls::{Answer, Read, Topics};

use crate::core::Rights;
use crate::core::rights::LIST;

pub(super) fn rights(rights: &mut Rights) {
    rights.at(LIST).allow("ec2", "DescribeRouteTables DescribeSubnets");
}
