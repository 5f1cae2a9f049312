//! What unattended writers have done since a person last applied: the record's key `writers`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::core::{Address, Destination};

/// How many moves of one node group are remembered.
const MOVES: usize = 12;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Writers {
    /// The file that was current when this was written. Beside any other, none of it holds.
    pub current: String,
    /// A writer brought that file, and no person has applied it.
    pub brought: bool,
    /// The writer that superseded each file, and so may bring it back.
    pub superseded_by: BTreeMap<String, String>,
    /// Where each node group has been taken, by its address, oldest first.
    pub moves: BTreeMap<String, Vec<Destination>>,
}

impl Writers {
    /// Whether the group has been taken there before, and elsewhere since.
    pub fn goes_back(&self, address: &Address, to: &Destination) -> bool {
        !self.is_bound_for(address, to) && self.moves.get(address.as_str()).is_some_and(|moves| moves.contains(to))
    }

    /// Whether that is where the group was last taken.
    pub fn is_bound_for(&self, address: &Address, to: &Destination) -> bool {
        self.moves.get(address.as_str()).and_then(|moves| moves.iter().rfind(|it| it.aspect == to.aspect)) == Some(to)
    }

    pub fn note_move(&mut self, address: &Address, to: &Destination) {
        let moves = self.moves.entry(address.to_string()).or_default();
        moves.push(to.clone());
        moves.drain(..moves.len().saturating_sub(MOVES));
    }

    /// `None` when there is nothing to keep.
    pub(super) fn text(&self) -> Option<String> {
        (!self.current.is_empty()).then(|| super::text(self))
    }
}
