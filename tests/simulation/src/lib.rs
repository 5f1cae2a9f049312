//! Runs the real engine on a paused clock, against an in-memory world and an adversary.
