//! A file system, as EFS has it.

use crate::core::Tags;

/// An EFS file system. Its policy, lifecycle and backup each take a read of their own.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FileSystem {
    /// `fs-…`.
    pub id: String,
    /// For policies.
    pub arn: String,
    /// What made its creation idempotent, which finds it again without its tags.
    pub creation_token: String,
    /// Such as `creating` or `available`.
    pub state: String,
    /// Fixed at creation.
    pub encrypted: bool,
    /// The key's ARN, fixed at creation.
    pub kms_key: Option<String>,
    /// `generalPurpose` or `maxIO`, fixed at creation.
    pub performance_mode: String,
    /// EFS limits how often it may change.
    pub throughput: Throughput,
    /// Set for a One Zone file system.
    pub zone: Option<String>,
    /// With the marks, if it is a stack's.
    pub tags: Tags,
}

/// How a file system's throughput is paid for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Throughput {
    /// `elastic`, `bursting` or `provisioned`.
    pub mode: String,
    /// MiB/s, in provisioned mode only.
    pub provisioned: Option<u32>,
}

/// When files move between storage classes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lifecycle {
    /// Days without access before Infrequent Access; `None` for never.
    pub infrequent_access_days: Option<u32>,
    /// The same for Archive.
    pub archive_days: Option<u32>,
    /// Whether a file moves back when it is read.
    pub return_on_access: bool,
}
