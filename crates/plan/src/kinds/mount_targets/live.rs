//! A mount target, as EFS has it.

use std::collections::BTreeSet;

/// A file system's address in one zone.
#[derive(Clone, Debug, Default)]
pub struct MountTarget {
    /// `fsmt-…`.
    pub id: String,
    /// The subnet's id.
    pub subnet: String,
    /// The VPC of that subnet. All of a file system's targets are in one.
    pub vpc_id: String,
    /// The zone's name. A file system has at most one target in each.
    pub zone: String,
    /// Such as `creating` or `available`.
    pub state: String,
    /// `None` while the target's network interface cannot be seen.
    pub groups: Option<BTreeSet<String>>,
}
