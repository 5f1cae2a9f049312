//! The reads of the cluster's network.

use super::live::*;
use crate::core::aws_reads;

aws_reads! {
    /// All in the VPC.
    Subnets subnets(vpc) -> Vec<Subnet>;
    /// All in the VPC.
    RouteTables route_tables(vpc) -> Vec<RouteTable>;
}
