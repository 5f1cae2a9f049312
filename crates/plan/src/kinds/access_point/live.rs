//! An access point, as EFS has it.

use std::collections::BTreeSet;

use crate::core::Tags;

/// A way into one directory of a file system.
#[derive(Clone, Debug)]
pub struct AccessPoint {
    /// `fsap-…`.
    pub id: String,
    /// For policies.
    pub arn: String,
    /// What made its creation idempotent, which finds it again without its tags.
    pub client_token: String,
    /// Such as `creating` or `available`.
    pub state: String,
    /// None of them can be changed.
    pub settings: AccessPointSettings,
    /// With the marks, if it is a stack's.
    pub tags: Tags,
}

impl AccessPoint {
    /// Whether the CSI driver made it for a claim.
    pub fn is_made_by_driver(&self) -> bool {
        self.tags.contains_key("efs.csi.aws.com/cluster")
    }
}

/// What CreateAccessPoint takes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AccessPointSettings {
    /// The directory that clients see as the root.
    pub path: String,
    /// The uid and gid that every request takes.
    pub user: Option<(i64, i64)>,
    /// The user's further groups.
    pub secondary_gids: BTreeSet<i64>,
    /// The uid, gid and mode with which EFS makes a missing directory.
    pub creation: Option<(i64, i64, String)>,
}
