//! The Kubernetes API as the planner sees it. Kinds share these reads and writes, and `fitout-cluster` makes them.

pub(crate) mod apis;
mod objects;
mod pods;
mod reads;
mod selector;
mod writes;

pub use live::*;
pub use reads::{KubeAnswer, KubeQuery};
pub(crate) use selector::has_labels;
pub use selector::{selector_query, selects};
pub use writes::{KubeOp, RecordData};

/// What the cluster holds.
pub mod live {
    pub use super::apis::{Api, ApiKind, Apis};
    pub use super::objects::*;
    pub use super::pods::*;
}
