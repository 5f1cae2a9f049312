//! The stack file: its types, its schema, and a loader that reports every problem with its place.

#![deny(missing_docs)]

mod access;
mod arn;
mod capacity;
pub mod check;
mod cluster;
mod digest;
mod drift_events;
pub mod eksctl;
mod escape;
mod file_system;
mod free_form;
mod included;
mod instance;
mod load;
mod node_group;
mod node_repair;
mod objects;
pub mod partition;
mod platform;
mod problem;
mod references;
mod role;
mod rollout;
mod schema;
mod serde_util;
mod shape;
mod stack;
mod suggest;
mod tree;
mod unattended;
mod validate;
pub mod workloads;

pub use access::*;
pub use arn::Arn;
pub use capacity::{CapacityReservation, InstanceSelector, SubnetType};
pub use cluster::*;
pub use drift_events::DriftEvents;
pub use escape::*;
pub use file_system::*;
pub use instance::*;
pub use load::*;
pub use node_group::*;
pub use node_repair::{NodeRepairLimits, NodeRepairOverride};
pub use objects::{read_objects, top_level_text};
pub use platform::*;
pub use problem::*;
pub use references::{ClusterFacts, Origin, OutputReference, map_text};
pub use role::*;
pub use rollout::Rollout;
pub use schema::schema;
pub use stack::*;
pub use suggest::nearest;
pub use unattended::*;
pub use workloads::*;
