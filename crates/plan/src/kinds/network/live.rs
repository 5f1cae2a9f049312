//! Subnets and their routes, as EC2 has them.

use std::collections::BTreeSet;

use crate::core::Tags;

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
    /// Whether instances get an IPv6 address by default.
    pub assigns_ipv6: bool,
    /// They may say that it is meant for Kubernetes.
    pub tags: Tags,
}

/// Tells public subnets from private ones.
#[derive(Clone, Debug)]
pub struct RouteTable {
    /// The main table serves every subnet that has none of its own.
    pub main: bool,
    /// The ids of those that are associated with it.
    pub subnets: BTreeSet<String>,
    /// Whether `0.0.0.0/0` leads to an internet gateway.
    pub is_public: bool,
    /// Whether `0.0.0.0/0` leads anywhere, as through a NAT gateway.
    pub has_default_route: bool,
    /// Whether any route leads to another network, which might hold a proxy or shared endpoints.
    pub leaves_vpc: bool,
}

/// Nodes need both.
#[derive(Clone, Copy, Debug)]
pub struct VpcDns {
    /// Whether the VPC's resolver answers.
    pub resolves: bool,
    /// Whether instances get host names.
    pub has_hostnames: bool,
}
