//! The reads of the cluster and the caller.

use super::live::*;
use crate::core::aws_reads;

aws_reads! {
    /// The stack's cluster.
    Cluster cluster() -> Option<Cluster>;
    /// Who fitout is.
    Caller caller() -> Caller;
}
