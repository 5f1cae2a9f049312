//! The network that fitout reads, and what all of EC2's resources share.

mod security_groups;
mod templates;

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_ec2::types::{self as sdk, Filter, ResourceType, Tag, TagSpecification};
use fitout_plan::Fault;
use fitout_plan::live::{NetworkInterface, RouteTable, Subnet, Tags};

use crate::Aws;
use crate::errors::Outcome;
use crate::wire::{filled, text};

const CLUSTER_MARK: &str = "tag:fitout:cluster";

impl Aws {
    pub(crate) async fn subnets(&self, vpc: &str) -> Result<Vec<Subnet>, Fault> {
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

    pub(crate) async fn route_tables(&self, vpc: &str) -> Result<Vec<RouteTable>, Fault> {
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

    async fn interfaces(&self, resource: &str, filter: Filter) -> Result<Vec<sdk::NetworkInterface>, Fault> {
        let pages = self.clients.ec2().describe_network_interfaces().filters(filter).into_paginator();
        Ok(self.call("ec2:DescribeNetworkInterfaces", resource, pages.items().send().try_collect()).await?)
    }

    pub(crate) async fn interfaces_in(&self, group: &str) -> Result<Vec<NetworkInterface>, Fault> {
        let interfaces = self.interfaces(group, filter("group-id", group)).await?.into_iter();
        Ok(interfaces
            .map(|live| NetworkInterface { id: text(live.network_interface_id), description: text(live.description) })
            .collect())
    }

    /// By interface id. A filter, unlike a list of ids, passes over an interface that is not there.
    pub(crate) async fn groups_of_interfaces(
        &self,
        owner: &str,
        ids: Vec<String>,
    ) -> Result<BTreeMap<String, BTreeSet<String>>, Fault> {
        if ids.is_empty() {
            return Ok(BTreeMap::new());
        }
        let filter = Filter::builder().name("network-interface-id").set_values(Some(ids)).build();
        Ok((self.interfaces(owner, filter).await?.into_iter())
            .map(|live| {
                let groups = live.groups.into_iter().flatten().filter_map(|group| group.group_id);
                (text(live.network_interface_id), groups.collect())
            })
            .collect())
    }

    pub(crate) async fn root_device(&self, image: &str) -> Result<Option<String>, Fault> {
        let request = self.clients.ec2().describe_images().image_ids(image);
        let reply = self.call("ec2:DescribeImages", image, request.send()).await;
        let reply = reply.unless(&["InvalidAMIID.NotFound", "InvalidAMIID.Unavailable"])?;
        Ok(reply.and_then(|reply| reply.images?.pop()?.root_device_name))
    }

    pub(crate) async fn tag_in_ec2(&self, id: &str, tags: &Tags) -> Result<(), Fault> {
        let request = self.clients.ec2().create_tags().resources(id).set_tags(write_tags(tags));
        self.call("ec2:CreateTags", id, request.send()).await.done()
    }

    pub(crate) async fn untag_in_ec2(&self, id: &str, keys: Vec<String>) -> Result<(), Fault> {
        let tags = keys.into_iter().map(|key| Tag::builder().key(key).build()).collect();
        let request = self.clients.ec2().delete_tags().resources(id).set_tags(Some(tags));
        let reply = self.call("ec2:DeleteTags", id, request.send()).await;
        reply.done_or(&[security_groups::GONE, templates::GONE])
    }
}

fn filter(name: &str, value: &str) -> Filter {
    Filter::builder().name(name).values(value).build()
}

fn read_tags(tags: &[Tag]) -> Tags {
    tags.iter().map(|tag| (text(tag.key()), text(tag.value()))).collect()
}

fn write_tags(tags: &Tags) -> Option<Vec<Tag>> {
    filled(tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()))
}

fn tags_at_creation(kind: ResourceType, tags: &Tags) -> Option<Vec<TagSpecification>> {
    write_tags(tags).map(|tags| vec![TagSpecification::builder().resource_type(kind).set_tags(Some(tags)).build()])
}
