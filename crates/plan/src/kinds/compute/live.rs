//! Instance types, images and reservations, as EC2 has them.

use std::collections::{BTreeMap, BTreeSet};

/// What decides whether a type suits a node group.
#[derive(Clone, Debug, Default)]
pub struct InstanceType {
    /// Such as `m6i.large`.
    pub name: String,
    /// Whether AWS counts it among the current generation.
    pub is_current: bool,
    /// Such as `x86_64` and `arm64`.
    pub architectures: BTreeSet<String>,
    /// How many NVIDIA GPUs it has.
    pub gpus: u32,
    /// It has Neuron chips, an FPGA, or another maker's GPUs.
    pub has_other_accelerator: bool,
    /// It runs on CPU credits.
    pub burstable: bool,
    /// It runs on Xen, which cannot serve an IPv6 cluster.
    pub xen: bool,
    /// Whether it is sold as Spot.
    pub spot: bool,
    /// How many Elastic Fabric Adapters it takes.
    pub efa_interfaces: u32,
}

/// Zone names, by instance type.
pub type Offerings = BTreeMap<String, BTreeSet<String>>;

/// An AMI.
#[derive(Clone, Debug)]
pub struct Image {
    /// Such as `/dev/xvda`.
    pub root_device: String,
    /// The sizes of its snapshots in GiB, by device. No volume may be smaller.
    pub sizes: BTreeMap<String, i32>,
    /// Such as `x86_64` or `arm64`.
    pub architecture: String,
}

/// Capacity that is set aside for one instance type in one zone.
#[derive(Clone, Debug)]
pub struct Reservation {
    /// Such as `active` or `expired`.
    pub state: String,
    /// The type that it is for.
    pub instance_type: String,
    /// The zone's name.
    pub zone: String,
}
