//! The resource graph and the pure planner. Nothing in this crate can reach a network.

mod fault;
pub mod live;
pub mod names;
mod op;
mod query;
mod view;

pub use fault::{Fault, FaultKind};
pub use op::{AwsOp, KubeOp, NodeGroupConfig, Op, Receipt, RollTarget, Taggable};
pub use query::{Answer, AwsQuery, KubeQuery, Query};
pub use view::{Inventory, Known, Unknown, View, all, refuse};
