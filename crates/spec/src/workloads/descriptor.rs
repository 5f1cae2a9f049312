//! What the planner needs to know of each workload, as data, so that it need name none.

use super::{EbsCsi, EfsCsi, NodeTerminationHandler};

/// The fixed facts of one workload.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Descriptor {
    /// Its key under `workloads`.
    pub key: &'static str,
    /// Its name in the label `fitout/part` and in its role's address. It is a stored format.
    pub part: &'static str,
    /// The name of the DaemonSet that runs it on each node.
    pub daemon_set: &'static str,
    /// Set if it is a CSI driver.
    pub driver: Option<Driver>,
}

/// The fixed facts of a CSI driver.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Driver {
    /// The name by which volumes ask for it.
    pub name: &'static str,
    /// The name of its controller's Deployment.
    pub controller: &'static str,
    /// The controller's service account, unless the file names another.
    pub account: &'static str,
    /// The EKS add-on that runs the same driver.
    pub addon: &'static str,
    /// Whether mounted volumes stall while its node pod restarts.
    pub restart_stalls_volumes: bool,
}

impl Descriptor {
    /// Every workload that fitout can install.
    pub const ALL: [&Self; 3] = [&EbsCsi::DESCRIPTOR, &EfsCsi::DESCRIPTOR, &NodeTerminationHandler::DESCRIPTOR];
}
