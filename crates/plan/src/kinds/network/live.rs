//! Subnets and their routes, as EC2 has them.

use std::collections::BTreeSet;

/// A subnet of the cluster's VPC.
#[derive(Clone, Debug, Default)]
pub struct Subnet {
    /// `subnet-…`.
    pub id: String,
    /// The zone's name, such as `us-east-1a`.
    pub zone: String,
    /// Unused IPv4 addresses.
    pub free_addresses: i32,
    /// Whether instances get a public address by default.
    pub maps_public_ip: bool,
}

/// Tells public subnets from private ones.
#[derive(Clone, Debug)]
pub struct RouteTable {
    /// The main table serves every subnet that has none of its own.
    pub main: bool,
    /// The ids of those that are associated with it.
    pub subnets: BTreeSet<String>,
    /// A route to one makes its subnets public.
    pub has_internet_gateway: bool,
}
