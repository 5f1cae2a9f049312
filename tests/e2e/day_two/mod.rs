//! Drift, pruning, destroy and adoption: what happens after the first apply.

mod adoption;
mod destroy;
mod drift_aws;
mod drift_kubernetes;
mod history;
mod holds;
mod marks;
mod outages;
mod prune;
mod record;
mod rename;
mod sequences;
mod sharing;
mod storage;
pub mod support;
mod survey;
