//! What EC2 offers to launch instances with. fitout reads it before it makes or rolls a node group.

mod calls;
pub mod live;

pub use calls::{Answer, Read, Topics};

use crate::core::Rights;
use crate::core::rights::LIST;

pub(super) fn rights(rights: &mut Rights) {
    let groups = || rights.stack.node_groups.values();
    let has_any = groups().next().is_some();
    let needs = [
        (has_any, "DescribeInstanceTypeOfferings DescribeInstanceTypes DescribeKeyPairs GetEbsDefaultKmsKeyId"),
        (groups().any(|it| it.ami.id.is_some() || it.launch_template.is_some()), "DescribeImages"),
        (groups().any(|it| it.placement_group.is_some()), "DescribePlacementGroups"),
        (groups().any(|it| it.capacity_reservation.is_some()), "DescribeCapacityReservations"),
    ];
    for (_, actions) in needs.into_iter().filter(|(is_needed, _)| *is_needed) {
        rights.at(LIST).allow_checks("ec2", actions).shorten_to("ec2:DescribeInstanceType*");
    }
    if groups().any(|it| it.instance_selector.is_some()) {
        rights.at(LIST).allow("ec2", "DescribeInstanceTypeOfferings DescribeInstanceTypes");
    }
}
