//! EBS volumes, which fitout reads only to see that the driver may attach them.

mod calls;
pub mod live;

pub use calls::{Answer, Read, Topics};

use crate::core::Rights;
use crate::core::rights::LIST;
use crate::kinds::role;

pub(super) fn rights(rights: &mut Rights) {
    if role::attaches_only_tagged_volumes(rights.stack) {
        rights.at(LIST).allow_checks("ec2", "DescribeVolumes");
    }
}
