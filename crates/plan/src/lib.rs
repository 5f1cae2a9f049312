//! The resource graph and the pure planner. Nothing in this crate can reach a network.
//!
//! A [`Resource`] asks a [`View`] for what it needs to know and answers with an [`Assessment`]. If
//! something has not been read yet, the caller reads it and asks again.

mod basis;
mod change;
pub mod doctor;
pub mod document;
mod fault;
mod graph;
pub mod import;
mod kinds;
pub mod live;
pub mod marks;
pub mod names;
mod op;
mod outdates;
pub mod partition;
mod plan;
mod prune;
mod query;
mod record;
mod resource;
mod selector;
mod site;
mod view;

pub use basis::{Basis, Moment};
pub use change::{Action, Assessment, Change, Cost, Destination, Difference, Health, Impact, Shown, Step, Wait};
pub use fault::{Fault, FaultKind};
pub use graph::{Circumstances, Graph, Mistake};
pub use op::{AwsOp, KubeOp, NodeGroupConfig, Op, Receipt, RecordData, RollTarget, Taggable};
pub use plan::{Entry, Plan, Pruning};
pub use prune::{Owned, removals, survey};
pub use query::{Answer, AwsQuery, KubeQuery, Query};
pub use record::{Claim, Pause, Record, State, VERSION};
pub use resource::{Context, Edge, Intent, Resource};
pub use selector::{selector_query, selects};
pub use site::Site;
pub use view::{Inventory, Known, Unknown, View, all, refuse};
