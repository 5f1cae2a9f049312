//! The reads of the cluster's network.

use std::collections::BTreeSet;

use super::live::*;
use crate::core::aws_reads;

aws_reads! {
    /// All in the VPC.
    Subnets subnets(vpc) -> Vec<Subnet>;
    /// All in the VPC.
    RouteTables route_tables(vpc) -> Vec<RouteTable>;
    /// The services that the VPC has endpoints for, by the end of their names, such as `ecr.api`.
    Endpoints vpc_endpoints(vpc) -> BTreeSet<String>;
    /// The VPC's settings for DNS.
    Dns vpc_dns(vpc) -> VpcDns;
}
