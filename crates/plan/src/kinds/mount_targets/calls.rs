//! The reads and writes of mount targets.

use std::collections::BTreeSet;

use super::live::*;
use crate::core::{aws_reads, writes};
use crate::kinds::security_group;

aws_reads! {
    /// Those of a file system, but for any that EFS lists as `deleted`. Empty when the file system is gone.
    On mount_targets(file_system) -> Vec<MountTarget>;
}

writes! {
    /// Makes one in a subnet, with one security group.
    Create { file_system: String, subnet: String, group: String } touches [Topics::On.of(file_system)] together;
    /// Replaces its security groups.
    SetGroups { file_system: String, id: String, groups: BTreeSet<String> } touches [Topics::On.of(file_system)];
    /// Deletes one, with its network interface.
    Delete { file_system: String, id: String }
        touches [Topics::On.of(file_system), security_group::Topics::InterfacesIn.all()];
}
