//! What all of EFS's resources share.

mod access_points;
mod file_systems;
mod mount_targets;

use fitout_plan::FaultKind::*;
use fitout_plan::{Fault, TagEdit};

use crate::Aws;
use crate::errors::{Outcome, Refusal};
use crate::wire::{filled, tag_conversions};

const GONE: &[&str] = &["FileSystemNotFound"];

pub const REFUSALS: &[Refusal] = &[
    // The cooldown between changes of throughput.
    Refusal::new(&["TooManyRequests"], Cooldown),
    // A role or a security group that was made a moment ago.
    Refusal::new(&["InvalidPolicyException"], Transient).saying("invalid principal"),
    Refusal::new(&["SecurityGroupNotFound", "DependencyTimeout"], Transient),
    Refusal::new(&["FileSystemInUse", "IncorrectFileSystemLifeCycleState", "IncorrectMountTargetState"], Busy),
    Refusal::new(&["FileSystemAlreadyExists", "FileSystemNotFound"], Conflict),
    // Its other targets are in another VPC, which looking again does not change.
    Refusal::new(&["MountTargetConflict"], Invalid).saying("vpc"),
    Refusal::new(&["MountTargetConflict", "MountTargetNotFound"], Conflict),
    Refusal::new(&["AccessPointAlreadyExists", "AccessPointNotFound"], Conflict),
];

impl Aws {
    /// `gone` has the codes which say that there is nothing left to take tags off.
    async fn retag_in_efs(&self, id: &str, edit: &TagEdit, gone: &[&str]) -> Result<(), Fault> {
        match edit {
            TagEdit::Set(tags) => {
                let request = self.clients.efs().tag_resource().resource_id(id).set_tags(write_tags(tags)?);
                self.call("elasticfilesystem:TagResource", id, request.send()).await.done()
            }
            TagEdit::Remove(keys) => {
                let request =
                    self.clients.efs().untag_resource().resource_id(id).set_tag_keys(filled(keys.iter().cloned()));
                self.call("elasticfilesystem:UntagResource", id, request.send()).await.done_or(gone)
            }
        }
    }
}

tag_conversions!(aws_sdk_efs::types::Tag);
