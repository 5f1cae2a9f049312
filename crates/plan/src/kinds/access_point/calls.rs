//! The reads and writes of access points.

use super::live::*;
use crate::core::{TagEdit, Tags, aws_reads, writes};

aws_reads! {
    /// Those of a file system, but for any that EFS lists as `deleted`. Empty when the file system is gone.
    On access_points(file_system) -> Vec<AccessPoint>;
}

writes! {
    /// Makes one. The token makes a second try harmless.
    Create { file_system: String, token: String, settings: AccessPointSettings, tags: Tags }
        touches [Topics::On.of(file_system)];
    /// Changes its tags.
    Retag { file_system: String, id: String, edit: TagEdit } touches [Topics::On.of(file_system)];
    /// Deletes one. Its directory and files stay.
    Delete { file_system: String, id: String } touches [Topics::On.of(file_system)];
}
