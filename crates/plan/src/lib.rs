//! The resource graph and the pure planner. Nothing in this crate can reach a network.
//!
//! A [`Resource`] asks a [`View`] for what it needs to know and answers with an [`Assessment`]. If something has not
//! been read yet, the caller reads it and asks again.
//!
//! `core` has what every kind is built from, and [`kinds`] the kinds. The other modules put those together without
//! knowing any one of them: `graph`, `prune`, `plan`, `import`, `holdings` and `policy`.

#![deny(missing_docs)]

mod core;
pub mod doctor;
mod graph;
mod holdings;
mod import;
mod inputs;
pub mod kinds;
mod kube;
mod leftovers;
mod plan;
mod policy;
mod prune;
mod rbac;
mod record;
mod references;

pub use graph::Graph;
pub use holdings::holdings;
pub use import::import;
pub use inputs::{PassInputs, PassProgress};
pub use kinds::bundle::{BundleInputs, ChartFacts, ChartSource, RenderRequest, Rendered};
pub use kinds::cluster_version::checks::Findings as UpgradeFindings;
pub use kinds::controller::with_controllers;
pub use kinds::{Answer, AwsOp, AwsQuery, KindId, live};
pub use kube::{KubeAnswer, KubeOp, KubeQuery, RecordData, selector_query, selects};
pub use leftovers::{Leftover, Leftovers, leaving_controllers, leftovers};
pub use plan::{Census, Consent, EarlierStages, Entry, EventName, Gap, Hold, Itinerary, ItineraryStep, Plan, Pruning};
pub use policy::{Policy, iam_policy, like, only_for_checks};
pub use prune::{Survey, removals, survey};
pub use rbac::rbac;
pub use record::{Memo, Objection, Pause, Record, Standing, State, Superseder, VERSION};
pub use references::UNKNOWN;

pub use self::core::*;
