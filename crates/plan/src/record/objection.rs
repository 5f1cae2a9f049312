//! Why an unattended writer may only report.

use super::{Record, VERSION};
use crate::core::numbers;

/// A reason for an unattended writer to write nothing at all.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Objection {
    /// The stack is to stay away.
    #[error("a person destroyed this stack; `fitout apply` brings it back")]
    Destroyed,
    /// It goes on under this name.
    #[error("this stack was renamed to {0}; give this writer the current file")]
    Renamed(String),
    /// The writer's file is not the current one.
    #[error("this file is superseded: {0} another. Use that one, or apply this one")]
    Superseded(Superseder),
    /// This release may not understand all that that one made.
    #[error("the newer fitout {0} has written to this stack; upgrade this one from {VERSION}")]
    NewerRelease(String),
    /// There is no record, and signs that this is not the cluster that the stack was set up in.
    #[error(
        "the cluster {} recreated under the same name; `fitout apply` sets up the new one",
        if *certain { "was" } else { "may have been" }
    )]
    NewCluster {
        /// False if a failed read leaves it open.
        certain: bool,
    },
}

/// Who made another file the current one.
#[derive(Clone, Debug, PartialEq, strum::Display)]
pub enum Superseder {
    /// By its command and AWS identity.
    #[strum(to_string = "{0} has since brought")]
    Writer(String),
    /// With `apply`.
    #[strum(to_string = "a person has since applied")]
    Person,
    /// The record does not say.
    #[strum(to_string = "the stack has since been given")]
    Unknown,
}

impl Record {
    /// Why an unattended writer that holds the file with this digest may only report.
    /// With `may_restore`, a superseded file is no reason.
    pub fn objection(&self, digest: &str, may_restore: bool) -> Option<Objection> {
        let state = self.state.as_ref()?;
        if state.destroyed {
            Some(Objection::Destroyed)
        } else if let Some(name) = &state.renamed_to {
            Some(Objection::Renamed(name.clone()))
        } else if !may_restore && state.superseded.iter().any(|old| old == digest) {
            Some(Objection::Superseded(match self.writers.superseded_by.get(digest) {
                Some(writer) => Superseder::Writer(writer.clone()),
                None if !self.writers.brought => Superseder::Person,
                None => Superseder::Unknown,
            }))
        } else {
            (numbers(&state.version) > numbers(VERSION)).then(|| Objection::NewerRelease(state.version.clone()))
        }
    }
}
