//! Subnets and route tables.

use async_trait::async_trait;
use fitout_plan::kinds::network::{Answer, Read};
use fitout_plan::live::{RouteTable, Subnet};
use fitout_plan::{Fault, Reads};

use super::filter;
use crate::Aws;
use crate::wire::text;

#[async_trait]
impl Reads<Read> for Aws {
    type Answer = Answer;

    async fn read(&self, read: &Read) -> Result<Answer, Fault> {
        Ok(match read {
            Read::Subnets { vpc } => Answer::Subnets(self.subnets(vpc).await?),
            Read::RouteTables { vpc } => Answer::RouteTables(self.route_tables(vpc).await?),
        })
    }
}

impl Aws {
    async fn subnets(&self, vpc: &str) -> Result<Vec<Subnet>, Fault> {
        let pages = self.clients.ec2().describe_subnets().filters(filter("vpc-id", vpc)).into_paginator();
        let subnets = self.call("ec2:DescribeSubnets", vpc, pages.items().send().try_collect()).await?;
        Ok((subnets.into_iter())
            .map(|subnet| Subnet {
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
                has_internet_gateway: (table.routes().iter())
                    .any(|route| route.gateway_id().is_some_and(|gateway| gateway.starts_with("igw-"))),
            })
            .collect())
    }
}
