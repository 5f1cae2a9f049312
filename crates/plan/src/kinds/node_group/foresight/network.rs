//! Checks that a node gets an address, and can reach the control plane and the services that it starts with.

use super::Launch;
use crate::core::{Foresight, Known, some_of};
use crate::kinds::network::subnets;
use crate::live::Subnet;

pub fn subnets(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    let cx = launch.cx;
    for subnet in subnets::by_ids(cx, &launch.settings.subnets)? {
        if let Some(problem) = subnets::lack_of_public_address(cx, subnet)? {
            // A template of the user's may ask for the address itself.
            ahead.finds(launch.users.is_none() && !subnets::is_proven(cx, subnet)?, problem);
        }
        if cx.target.live_cluster()?.ipv6 && !subnet.assigns_ipv6 {
            ahead.fails(format!(
                "{0} gives instances no IPv6 address, which this cluster needs. Name other `subnets`, or run \
                 `aws ec2 modify-subnet-attribute --subnet-id {0} --assign-ipv6-address-on-creation`",
                subnet.id
            ));
        }
    }
    Ok(())
}

/// The subnets without a default route, less those in which nodes have been seen to work.
fn unproven<'a>(launch: &Launch<'a>) -> Known<Vec<&'a Subnet>> {
    let (cx, mut found) = (launch.cx, Vec::new());
    for subnet in subnets::by_ids(cx, &launch.settings.subnets)? {
        if subnets::is_isolated(cx, subnet)? && !subnets::is_proven(cx, subnet)? {
            found.push(subnet);
        }
    }
    Ok(found)
}

pub fn way_out(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    let (cx, isolated) = (launch.cx, unproven(launch)?);
    if isolated.is_empty() {
        return Ok(());
    }
    let names = some_of(&isolated.iter().map(|subnet| subnet.id.clone()).collect::<Vec<_>>());
    let what = format!("whether nodes can reach AWS from {names}, with no default route,");
    let Some(missing) = ahead.look(&what, subnets::missing_endpoints(cx))? else { return Ok(()) };
    let lack = match (missing.is_empty(), cx.target.live_cluster()?.private_endpoint) {
        (true, true) => return Ok(()),
        (true, false) => "the cluster has no private endpoint".into(),
        (false, _) => format!("the VPC has no endpoint for {}", missing.join(", ")),
    };
    let mut is_certain = !launch.is_customised();
    for subnet in isolated {
        is_certain &= subnets::routes_of(cx, subnet)?.is_some_and(|table| !table.leaves_vpc);
    }
    ahead.finds(
        is_certain,
        format!("there is no route out of {names}, and {lack}, so nodes cannot join. Name `subnets` that have a NAT gateway, or add the endpoints"),
    );
    Ok(())
}

pub fn dns(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    let vpc = &launch.cx.target.live_cluster()?.vpc_id;
    // Where nodes run already, the settings do.
    if launch.cx.view.nodes()?.iter().any(|node| node.ready) {
        return Ok(());
    }
    let Some(dns) = ahead.look("the VPC's DNS settings", launch.cx.view.vpc_dns(vpc))? else { return Ok(()) };
    for (is_on, flag) in [(dns.resolves, "--enable-dns-support"), (dns.has_hostnames, "--enable-dns-hostnames")] {
        if !is_on {
            ahead.risks(format!(
                "nodes need the VPC's DNS to register. Run `aws ec2 modify-vpc-attribute --vpc-id {vpc} {flag}`"
            ));
        }
    }
    Ok(())
}

pub fn endpoint(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    let cluster = launch.cx.target.live_cluster()?;
    let is_limited =
        !cluster.public_ranges.is_empty() && cluster.public_ranges.iter().all(|range| range != "0.0.0.0/0");
    if is_limited && !cluster.private_endpoint && !launch.cx.view.nodes()?.iter().any(|node| node.ready) {
        ahead.risks(format!(
            "the cluster's only endpoint admits {}. Nodes join only if their public addresses are among those, or \
             private access is turned on",
            some_of(&cluster.public_ranges)
        ));
    }
    Ok(())
}
