//! A file system's mount targets: one for each zone.
//!
//! Targets carry no tags. One is the stack's if it has the stack's security group (on a borrowed file
//! system, no other), or had it when the record was last written. Any other is borrowed.

mod calls;
mod holdings;
mod import;
pub mod live;
mod placement;
mod removal;
mod resource;

pub use calls::{Answer, Read, Topics, Write};
pub(crate) use holdings::rest_on;
pub(crate) use placement::Placement;
pub(crate) use removal::ours_and_others;

use crate::KindId;
use crate::core::rights::{LIST, MARKED, ON_BEHALF, READ};
use crate::core::{Address, Kind, Rights};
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

/// The address of the targets of this entry of `fileSystems`.
pub(crate) fn address(entry: &str) -> Address {
    Address::new(KindId::MountTargets, entry)
}

fn rights(rights: &mut Rights) {
    let in_file = !rights.stack.file_systems.is_empty();
    rights.at(LIST).allow("ec2", "DescribeNetworkInterfaces");
    rights.at(READ).allow(EFS, "DescribeMountTargets");
    for sid in [MARKED, file_system::BORROWED] {
        rights.at(sid).allow(EFS, "DeleteMountTarget").shorten_to("elasticfilesystem:*MountTarget*");
        if in_file {
            rights.at(sid).allow(EFS, "CreateMountTarget ModifyMountTargetSecurityGroups");
        }
    }
    if in_file {
        rights
            .at(ON_BEHALF)
            .allow("ec2", "CreateNetworkInterface DeleteNetworkInterface ModifyNetworkInterfaceAttribute");
        rights.allow_service_linked_role(EFS);
    }
}
