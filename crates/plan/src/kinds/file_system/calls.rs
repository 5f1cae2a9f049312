//! The reads and writes of file systems.

use serde_json::Value;

use super::live::*;
use crate::core::{TagEdit, Tags, aws_reads, writes};

aws_reads! {
    /// All in the region, but for those that EFS lists as `deleted`.
    All file_systems() -> Vec<FileSystem>;
    /// When its files move to cheaper storage.
    Lifecycle lifecycle(file_system) -> Lifecycle;
    /// Whether backups are enabled, or being enabled.
    Backup backup(file_system) -> bool;
    /// Its resource policy.
    Policy file_system_policy(file_system) -> Option<Value>;
}

writes! {
    /// Makes one. The token makes a second try harmless.
    Create {
        token: String,
        encrypted: bool,
        kms_key: Option<String>,
        performance_mode: String,
        throughput: Throughput,
        backup: bool,
        tags: Tags,
    } touches [Topics::All.all()];
    /// Changes its throughput, which EFS allows about once a day.
    SetThroughput { file_system: String, throughput: Throughput } touches [Topics::All.all()];
    /// Replaces its lifecycle.
    SetLifecycle { file_system: String, lifecycle: Lifecycle } touches [Topics::Lifecycle.of(file_system)];
    /// Turns backups on or off.
    SetBackup { file_system: String, enabled: bool } touches [Topics::Backup.of(file_system)];
    /// Replaces or removes its resource policy.
    SetPolicy { file_system: String, policy: Option<Value> } touches [Topics::Policy.of(file_system)];
    /// Changes its tags.
    Retag { id: String, edit: TagEdit } touches [Topics::All.all()];
    /// Deletes one, with its data.
    Delete { id: String } touches [Topics::All.all()];
}
