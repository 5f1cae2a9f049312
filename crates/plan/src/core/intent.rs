//! What a run is for, which decides what it may do.

use std::collections::BTreeSet;

/// One of the three kinds of run. Commands that only read plan as `apply` would.
#[derive(Clone, Debug)]
pub enum Intent {
    /// A person brings the stack in line with the file.
    Apply {
        /// Take over what others made under the file's names.
        adopt: bool,
        /// If the Kubernetes API is broken, go on with what can be done in AWS alone.
        cluster_optional: bool,
    },
    /// A person removes the stack.
    Destroy {
        /// The entries whose data is to go as well.
        delete_data: Vec<String>,
    },
    /// No person is watching: `repair` and `run`.
    Unattended {
        /// With the AWS identity, it tells one writer from another.
        command: &'static str,
        /// The digests of the files that a running leader has just had, and changed from.
        changed_from: BTreeSet<String>,
    },
}

impl Default for Intent {
    fn default() -> Self {
        Self::Apply { adopt: false, cluster_optional: false }
    }
}

impl Intent {
    /// One pass of this command, with no person there.
    pub fn unattended(command: &'static str) -> Self {
        Self::Unattended { command, changed_from: BTreeSet::new() }
    }

    /// Whether no person is watching.
    pub fn is_unattended(&self) -> bool {
        matches!(self, Self::Unattended { .. })
    }

    /// Whether the whole stack is to go.
    pub fn is_destroy(&self) -> bool {
        matches!(self, Self::Destroy { .. })
    }

    /// Whether what others made may be taken over.
    pub fn adopts(&self) -> bool {
        matches!(self, Self::Apply { adopt: true, .. })
    }

    /// Whether this entry's data is to go.
    pub fn deletes_data_of(&self, entry: &str) -> bool {
        matches!(self, Self::Destroy { delete_data } if delete_data.iter().any(|named| named == entry))
    }
}
