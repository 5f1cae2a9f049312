//! EFS access points. Only their tags can change, and those that the CSI driver makes carry no marks.

mod calls;
mod holdings;
mod import;
pub mod live;
mod removal;
mod resource;

pub use calls::{Answer, Read, Topics, Write};

use crate::core::rights::{MARK_UNMARKED, MARKED, READ};
use crate::core::{Kind, Rights};
use crate::kinds::file_system;
use crate::kinds::file_system::EFS;

pub(super) const KIND: Kind = Kind {
    service: Some("elasticfilesystem"),
    declare: resource::declare,
    survey: removal::survey,
    remove: removal::remove,
    rights,
    import: import::import,
    holdings: holdings::holdings,
};

fn rights(rights: &mut Rights) {
    let (stack, everything_in_efs) = (rights.stack, rights.scope.regional(EFS, "*"));
    let in_file = stack.file_systems.values().any(|spec| !spec.access_points.is_empty());
    rights.at(READ).allow(EFS, "DescribeAccessPoints");
    rights.at(MARKED).allow(EFS, "DeleteAccessPoint").shorten_to("elasticfilesystem:*AccessPoint");
    if in_file {
        rights.at(MARKED).allow(EFS, "CreateAccessPoint");
        rights.at(file_system::BORROWED).allow(EFS, "CreateAccessPoint");
        rights.at(MARK_UNMARKED).allow(EFS, "TagResource").on([everything_in_efs]);
    }
    // One that is retained has to follow the stack to its new name.
    if in_file || stack.former_name.is_some() {
        rights.at(MARKED).allow(EFS, "TagResource UntagResource");
    }
}
