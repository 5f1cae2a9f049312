//! Which subnets nodes and mount targets go in.

use std::collections::BTreeSet;

use fitout_spec::SubnetType;

use crate::core::{Context, Known, Unknown, all, fail};
use crate::kinds::node_group;
use crate::live::{RouteTable, Subnet};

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

/// `None` only if the VPC has no main table.
pub fn routes_of<'a>(cx: &Context<'a>, subnet: &Subnet) -> Known<Option<&'a RouteTable>> {
    let tables = cx.view.route_tables(&cx.target.live_cluster()?.vpc_id)?;
    let own = tables.iter().find(|table| table.subnets.contains(&subnet.id));
    Ok(own.or_else(|| tables.iter().find(|table| table.main)))
}

/// A subnet is private unless its default route for IPv4 leads to an internet gateway.
pub fn is_private(cx: &Context, subnet: &Subnet) -> Known<bool> {
    Ok(!routes_of(cx, subnet)?.is_some_and(|table| table.is_public))
}

/// Whether it has no default route, so that nodes reach AWS only through endpoints or a proxy.
pub fn is_isolated(cx: &Context, subnet: &Subnet) -> Known<bool> {
    Ok(routes_of(cx, subnet)?.is_some_and(|table| !table.has_default_route))
}

/// Whether a group's nodes have been seen to work there, whatever its settings suggest.
pub fn is_proven(cx: &Context, subnet: &Subnet) -> Known<bool> {
    let mut groups = node_group::in_cluster(cx)?;
    groups.retain(|group| group.settings.subnets.contains(&subnet.id));
    Ok(all(groups.into_iter().map(|group| node_group::works(cx, group)))?.contains(&true))
}

/// The endpoints that a node in an isolated subnet needs, and the VPC lacks.
pub fn missing_endpoints(cx: &Context) -> Known<Vec<&'static str>> {
    let present = cx.view.vpc_endpoints(&cx.target.live_cluster()?.vpc_id)?;
    Ok(["ec2", "ecr.api", "ecr.dkr", "s3"].into_iter().filter(|service| !present.contains(*service)).collect())
}

/// Why EKS would refuse a public subnet; `None` for a private or a usable one.
pub fn lack_of_public_address(cx: &Context, subnet: &Subnet) -> Known<Option<String>> {
    Ok((!subnet.maps_public_ip && !is_private(cx, subnet)?).then(|| {
        format!(
            "{0} is public but gives instances no public address, which EKS refuses. Use a private subnet, or \
             run `aws ec2 modify-subnet-attribute --subnet-id {0} --map-public-ip-on-launch`",
            subnet.id
        )
    }))
}

/// The subnets for a group that names none, in `zones` if any are given: the control plane's of this type. Where those
/// will not do, it takes the VPC's that are tagged for Kubernetes.
pub fn for_nodes<'a>(cx: &Context<'a>, zones: &BTreeSet<String>, kind: SubnetType) -> Known<Vec<&'a Subnet>> {
    let cluster = cx.target.live_cluster()?;
    let _ = cx.view.route_tables(&cluster.vpc_id);
    let word = kind.name();
    let role_tag = match kind {
        SubnetType::Private => "kubernetes.io/role/internal-elb",
        SubnetType::Public => "kubernetes.io/role/elb",
    };
    let (mut chosen, mut routed, mut tagged) = (Vec::new(), Vec::new(), Vec::new());
    for subnet in cx.view.subnets(&cluster.vpc_id)?.iter().filter(|it| zones.is_empty() || zones.contains(&it.zone)) {
        if is_private(cx, subnet)? != (kind == SubnetType::Private) {
            continue;
        }
        let has_way_out = !is_isolated(cx, subnet)? || is_proven(cx, subnet)?;
        if cluster.subnets.contains(&subnet.id) {
            chosen.push(subnet);
            routed.extend(has_way_out.then_some(subnet));
        } else if has_way_out && subnet.tags.contains_key(role_tag) {
            tagged.push(subnet);
        }
    }
    // Endpoints that cannot be read may well be there.
    let has_useless = routed.len() < chosen.len()
        && match missing_endpoints(cx) {
            Err(Unknown::Failed(_)) => false,
            missing => !missing?.is_empty(),
        };
    if has_useless || chosen.is_empty() {
        chosen = [routed, tagged].into_iter().find(|better| !better.is_empty()).unwrap_or(chosen);
    }
    if let Some(zone) = zones.iter().find(|zone| chosen.iter().all(|subnet| subnet.zone != **zone)) {
        return fail(format!("the cluster has no {word} subnet in {zone}. Drop the zone, or name `subnets` instead"));
    }
    if chosen.is_empty() {
        return fail(format!("the cluster has no {word} subnet. Name the nodes' `subnets` in the file"));
    }
    Ok(chosen)
}
