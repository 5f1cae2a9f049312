//! Repair, pauses, pruning, destroy and adoption.
