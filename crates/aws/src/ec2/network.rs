//! Subnets, routes, endpoints and DNS.

use std::collections::BTreeSet;

use async_trait::async_trait;
use aws_sdk_ec2::types::{Route, RouteState, VpcAttributeName};
use fitout_plan::kinds::network::{Answer, Read};
use fitout_plan::live::{RouteTable, Subnet, VpcDns};
use fitout_plan::{Fault, Reads};

use super::{filter, read_tags};
use crate::Aws;
use crate::wire::{subject, text};

#[async_trait]
impl Reads<Read> for Aws {
    type Answer = Answer;

    async fn read(&self, read: &Read) -> Result<Answer, Fault> {
        Ok(match read {
            Read::Subnets { vpc } => Answer::Subnets(self.subnets(vpc).await?),
            Read::RouteTables { vpc } => Answer::RouteTables(self.route_tables(vpc).await?),
            Read::Endpoints { vpc } => Answer::Endpoints(self.vpc_endpoints(vpc).await?),
            Read::Dns { vpc } => Answer::Dns(self.vpc_dns(vpc).await?),
        })
    }
}

impl Aws {
    async fn subnets(&self, vpc: &str) -> Result<Vec<Subnet>, Fault> {
        let pages = self.clients.ec2().describe_subnets().filters(filter("vpc-id", vpc)).into_paginator();
        let subnets = self.call("ec2:DescribeSubnets", vpc, pages.items().send().try_collect()).await?;
        Ok((subnets.into_iter())
            .map(|subnet| Subnet {
                tags: read_tags(subnet.tags()),
                assigns_ipv6: subnet.assign_ipv6_address_on_creation.unwrap_or_default(),
                id: text(subnet.subnet_id),
                zone: text(subnet.availability_zone),
                free_addresses: subnet.available_ip_address_count.unwrap_or_default(),
                maps_public_ip: subnet.map_public_ip_on_launch.unwrap_or_default(),
            })
            .collect())
    }

    async fn route_tables(&self, vpc: &str) -> Result<Vec<RouteTable>, Fault> {
        let pages = self.clients.ec2().describe_route_tables().filters(filter("vpc-id", vpc)).into_paginator();
        let tables = self.call("ec2:DescribeRouteTables", vpc, pages.items().send().try_collect()).await?;
        Ok((tables.iter())
            .map(|table| RouteTable {
                main: table.associations().iter().any(|association| association.main == Some(true)),
                subnets: table.associations().iter().filter_map(|association| association.subnet_id.clone()).collect(),
                is_public: table.routes().iter().any(|route| is_default(route) && leads_to_internet(route)),
                has_default_route: table.routes().iter().any(|route| is_live(route) && is_default(route)),
                leaves_vpc: table.routes().iter().any(|route| is_live(route) && !stays_inside(route)),
            })
            .collect())
    }

    async fn vpc_endpoints(&self, vpc: &str) -> Result<BTreeSet<String>, Fault> {
        let pages = self.clients.ec2().describe_vpc_endpoints().filters(filter("vpc-id", vpc)).into_paginator();
        let endpoints = self.call("ec2:DescribeVpcEndpoints", vpc, pages.items().send().try_collect()).await?;
        let region = format!(".{}.", self.clients.region);
        Ok(endpoints
            .iter()
            .filter_map(|endpoint| Some(endpoint.service_name()?.split_once(&region)?.1.to_owned()))
            .collect())
    }

    async fn vpc_dns(&self, vpc: &str) -> Result<VpcDns, Fault> {
        const ACTION: &str = "ec2:DescribeVpcAttribute";
        let ask = |name| {
            self.call(ACTION, vpc, self.clients.ec2().describe_vpc_attribute().vpc_id(vpc).attribute(name).send())
        };
        let (support, hostnames) =
            futures::join!(ask(VpcAttributeName::EnableDnsSupport), ask(VpcAttributeName::EnableDnsHostnames));
        Ok(VpcDns {
            resolves: subject(support?.enable_dns_support.and_then(|it| it.value), ACTION)?,
            has_hostnames: subject(hostnames?.enable_dns_hostnames.and_then(|it| it.value), ACTION)?,
        })
    }
}

fn is_default(route: &Route) -> bool {
    route.destination_cidr_block() == Some("0.0.0.0/0")
}

fn leads_to_internet(route: &Route) -> bool {
    route.gateway_id().is_some_and(|gateway| gateway.starts_with("igw-"))
}

/// A route outlives the gateway that it leads to.
fn is_live(route: &Route) -> bool {
    route.state != Some(RouteState::Blackhole)
}

/// The VPC's own ranges, and its gateway endpoints.
fn stays_inside(route: &Route) -> bool {
    route.gateway_id().is_some_and(|gateway| gateway == "local" || gateway.starts_with("vpce-"))
}
