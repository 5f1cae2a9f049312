//! Which subnets nodes and mount targets go in.

use std::collections::BTreeSet;

use crate::core::{Context, Known, fail};
use crate::live::Subnet;

pub fn by_ids<'a, 'i>(cx: &Context<'a>, ids: impl IntoIterator<Item = &'i String>) -> Known<Vec<&'a Subnet>> {
    let vpc = &cx.target.live_cluster()?.vpc_id;
    let subnets = cx.view.subnets(vpc)?;
    ids.into_iter()
        .map(|id| match subnets.iter().find(|subnet| subnet.id == *id) {
            Some(subnet) => Ok(subnet),
            None => fail(format!("{id} is not a subnet of the cluster's VPC {vpc}. Name one that is, in `subnets`")),
        })
        .collect()
}

/// The control plane's subnets, less any that have been deleted since.
pub fn of_cluster<'a>(cx: &Context<'a>) -> Known<Vec<&'a Subnet>> {
    let cluster = cx.target.live_cluster()?;
    Ok(cx.view.subnets(&cluster.vpc_id)?.iter().filter(|subnet| cluster.subnets.contains(&subnet.id)).collect())
}

/// A subnet is private when it has no route to an internet gateway.
pub fn is_private(cx: &Context, subnet: &Subnet) -> Known<bool> {
    let tables = cx.view.route_tables(&cx.target.live_cluster()?.vpc_id)?;
    let own = tables.iter().find(|table| table.subnets.contains(&subnet.id));
    Ok(!own.or_else(|| tables.iter().find(|table| table.main)).is_some_and(|table| table.has_internet_gateway))
}

/// The cluster's private subnets, in `zones` if any are given.
pub fn for_nodes(cx: &Context, zones: &BTreeSet<String>) -> Known<BTreeSet<String>> {
    let _ = cx.view.route_tables(&cx.target.live_cluster()?.vpc_id);
    let mut chosen = Vec::new();
    for subnet in of_cluster(cx)? {
        if (zones.is_empty() || zones.contains(&subnet.zone)) && is_private(cx, subnet)? {
            chosen.push(subnet);
        }
    }
    if let Some(zone) = zones.iter().find(|zone| chosen.iter().all(|subnet| subnet.zone != **zone)) {
        return fail(format!("the cluster has no private subnet in {zone}. Drop the zone, or name `subnets` instead"));
    }
    if chosen.is_empty() {
        return fail("the cluster has no private subnet. Name the nodes' `subnets` in the file");
    }
    Ok(chosen.into_iter().map(|subnet| subnet.id.clone()).collect())
}
