//! The record's key `record`, in format 1. Every release reads it, so nothing is ever added to it.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::VERSION;

pub(super) const FORMAT: u32 = 1;
/// How many superseded versions of the file are remembered.
const HISTORY: usize = 200;

/// Leads to a live thing that would be costly or impossible to find by its marks alone.
///
/// This list is closed, as 0.1.0 refuses a record with any other. What a new kind has to remember takes a key of its
/// own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Memo {
    /// By its name.
    Role(String),
    /// The entry's name and the id, which tells a vanished file system from a new entry.
    FileSystem(String, String),
    /// By its id.
    MountTarget(String),
    /// A file system that has access points of the stack's.
    AccessPointsOn(String),
    /// By its name.
    Addon(String),
    /// By its principal.
    AccessEntry(String),
    /// `namespace/name` of the service account.
    Association(String),
}

/// Written under the write lock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct State {
    /// A release refuses a format that is newer than its own.
    pub format: u32,
    /// The release of fitout that wrote last.
    pub version: String,
    /// The digest of the current file, last. Only version 0.1.0 leaves earlier files before it.
    pub current: Vec<String>,
    /// Digests of the files that another has since replaced, oldest first.
    pub superseded: Vec<String>,
    /// A person has run `destroy`, so unattended writers only report.
    pub destroyed: bool,
    /// An unattended writer began this record for a stack that already had resources, and no person has applied since.
    pub rebuilt: bool,
    /// The stack goes on under this name, and in that name's record.
    pub renamed_to: Option<String>,
    /// The default image tags in force, which only a person's apply moves.
    pub default_images: BTreeMap<String, String>,
    /// The release whose defaults are in force.
    pub defaults_from: String,
    /// The service accounts that adopted workloads came with, by the workload's address.
    pub kept_accounts: BTreeMap<String, String>,
    /// What surveys need to be told of.
    pub known: BTreeSet<Memo>,
    /// When each orphan was first seen, by address.
    pub orphans: BTreeMap<String, Timestamp>,
    /// Ignored resources whose creation has begun and not ended.
    pub unfinished: BTreeSet<String>,
}

impl State {
    /// Makes this the current file, and returns the digests that it has superseded.
    pub fn use_file(&mut self, digest: &str) -> Vec<String> {
        let mut earlier = std::mem::replace(&mut self.current, vec![digest.into()]);
        earlier.retain(|old| old != digest);
        self.superseded.retain(|old| old != digest);
        self.superseded.extend(earlier.clone());
        self.superseded.drain(..self.superseded.len().saturating_sub(HISTORY));
        earlier
    }

    /// Whether version 0.1.0 left this file in use beside a later one.
    pub fn has_overtaken(&self, digest: &str) -> bool {
        self.current.iter().rev().skip(1).any(|earlier| earlier == digest)
    }

    pub(super) fn text(&self) -> String {
        super::text(&Self { format: FORMAT, version: VERSION.into(), ..self.clone() })
    }
}
