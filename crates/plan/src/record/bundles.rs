//! The record's keys `chart.NAME` and `manifests.NAME`: what was last applied whole, and which hooks have run.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::core::Address;

pub(super) const PREFIXES: [&str; 2] = ["chart.", "manifests."];

/// The key of the note of `Chart/NAME` or `Manifests/NAME`.
pub fn note_key(whole: &Address) -> String {
    format!("{}.{}", whole.kind_name().to_lowercase(), whole.name())
}

/// What is remembered of one chart or set of manifests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct BundleNote {
    /// A hash of all that went into its objects; `None` until they have all been written once.
    pub inputs: Option<String>,
    /// A chart's name and version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// How long the chain of bundles that it depends on is, for the order of removal.
    pub depth: u32,
    /// An upgrade was begun and not finished, so some objects may be of another version.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub mixed: bool,
    /// How many changes of inputs have been finished. It tells one run of hooks from an earlier one like it.
    pub changes: u32,
    /// Another tool installed it, and the adoption is not over.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub adopting: bool,
    /// The hooks of a change that is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hooks: Option<HookRun>,
}

/// One install or upgrade.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HookRun {
    /// Those that it leads to.
    pub inputs: String,
    /// The steps that are over.
    pub done: BTreeSet<String>,
}

/// The notes between which a pass takes one bundle.
#[derive(Clone, Debug)]
pub struct NoteUpdate {
    /// Written before any of its objects, if the record has none.
    pub begun: BundleNote,
    /// Written once all of them are in line.
    pub finished: BundleNote,
}

impl BundleNote {
    /// Whether objects of another version than this one are known to run.
    pub fn has_other_version(&self, version: &Option<String>) -> bool {
        self.mixed || (self.version.is_some() && self.version != *version)
    }
}
