//! Checks that EC2 can launch these instances here.

use std::collections::BTreeSet;

use fitout_spec::Architecture;

use super::Launch;
use crate::core::{Foresight, Known, Unknown};
use crate::kinds::network::subnets;
use crate::kinds::node_group::in_cluster;

/// EKS's default quotas, which an account can have raised.
const GROUPS_IN_CLUSTER: usize = 30;
const NODES_IN_GROUP: i32 = 450;

fn zones<'a>(launch: &Launch<'a>) -> Known<BTreeSet<&'a String>> {
    Ok(subnets::by_ids(launch.cx, &launch.settings.subnets)?.iter().map(|subnet| &subnet.zone).collect())
}

/// The processor that the group's AMI is for, if that can be told.
fn architecture<'a>(launch: &Launch<'a>) -> Known<Option<&'a str>> {
    match (&launch.data.image_id, &launch.settings.ami_type) {
        (Some(id), _) => match launch.cx.view.image(id) {
            // The check of the image reports it.
            Err(Unknown::Failed(_)) => Ok(None),
            image => Ok(image?.as_ref().map(|image| &*image.architecture)),
        },
        (None, ami_type) => {
            let is_for = |it: &Architecture| ami_type.as_ref().is_some_and(|name| name.contains(it.as_aws()));
            Ok([Architecture::X86_64, Architecture::Arm64].into_iter().find(is_for).map(Architecture::as_ec2))
        }
    }
}

pub fn types(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    let (cx, names) = (launch.cx, launch.types());
    if names.is_empty() {
        return Ok(());
    }
    let (known, architecture) =
        (ahead.look("the instance types", cx.view.instance_types(names.join(","))), architecture(launch));
    let (Some(known), architecture) = (known?, architecture?) else { return Ok(()) };
    for name in &names {
        let Some(live) = known.iter().find(|it| it.name == *name) else {
            ahead.fails(format!("EC2 has no instance type {name} in {}. Correct `instanceTypes`", cx.target.region));
            continue;
        };
        if let Some(wanted) = architecture.filter(|wanted| !live.architectures.contains(*wanted)) {
            ahead.fails(format!(
                "{name} cannot run the group's AMI, which is for {wanted}. Choose another type, or set `ami`"
            ));
        }
        if live.xen && cx.target.live_cluster()?.ipv6 {
            ahead.fails(format!("{name} is no Nitro type, which an IPv6 cluster needs. Choose a newer one"));
        }
        if live.efa_interfaces == 0 && launch.data.efa_interfaces > 0 {
            ahead.fails(format!("{name} takes no Elastic Fabric Adapter. Choose another type, or remove `efa`"));
        }
        if !live.spot && launch.settings.capacity_type == "SPOT" {
            ahead.fails(format!("{name} is not sold as Spot. Choose another type, or remove `capacityType`"));
        }
    }
    Ok(())
}

/// Each zone needs one of the types.
pub fn offerings(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    let names = launch.types();
    if names.is_empty() {
        return Ok(());
    }
    let Some(offerings) = ahead.look("the zones of the instance types", launch.cx.view.offerings(names.join(",")))?
    else {
        return Ok(());
    };
    let offered: BTreeSet<_> = offerings.values().flatten().collect();
    let join = |zones: Vec<&&String>| zones.into_iter().map(|zone| zone.as_str()).collect::<Vec<_>>().join(", ");
    let lacking = join(zones(launch)?.difference(&offered).collect());
    // A type that is offered nowhere does not exist, which has been said.
    if !lacking.is_empty() && !offered.is_empty() {
        ahead.fails(format!(
            "EC2 does not offer {} in {lacking}. Add another type, or give the group `zones` or `subnets` within {}",
            names.join(" or "),
            join(offered.iter().collect())
        ));
    }
    Ok(())
}

pub fn placement_group(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    let Some(name) = &launch.group.spec.placement_group else { return Ok(()) };
    match ahead.look(&format!("the placement group {name}"), launch.cx.view.placement_group(name))? {
        Some(None) => {
            ahead.fails(format!("there is no placement group {name}. Make it with `aws ec2 create-placement-group`"))
        }
        Some(Some(strategy)) if strategy == "cluster" && zones(launch)?.len() > 1 => {
            ahead.fails(format!("the placement group {name} keeps its instances in one zone. Name that in `zones`"))
        }
        _ => {}
    }
    Ok(())
}

pub fn reservation(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    let Some(id) = launch.group.spec.capacity_reservation.as_ref().and_then(|it| it.id.as_ref()) else { return Ok(()) };
    match ahead.look(&format!("the capacity reservation {id}"), launch.cx.view.reservation(id))? {
        Some(None) => ahead.fails(format!("there is no capacity reservation {id}. Correct capacityReservation.id")),
        Some(Some(live)) if live.state != "active" => {
            // A group of no nodes may be made ahead of its capacity.
            let launches = launch.settings.scaling.desired != Some(0);
            ahead.finds(
                launches,
                format!("the capacity reservation {id} is {}. Wait for it, or name another", live.state),
            )
        }
        Some(Some(live)) if launch.types() != [live.instance_type.clone()] || zones(launch)? != [&live.zone].into() => {
            ahead.fails(format!(
                "the capacity reservation {id} needs `instanceTypes: [{}]` and `zones: [{}]`",
                live.instance_type, live.zone
            ))
        }
        _ => {}
    }
    Ok(())
}

pub fn quotas(launch: &Launch, ahead: &mut Foresight) -> Known<()> {
    if in_cluster(launch.cx)?.len() >= GROUPS_IN_CLUSTER {
        ahead.risks(format!("EKS allows a cluster {GROUPS_IN_CLUSTER} node groups, unless that quota has been raised"));
    }
    if launch.settings.scaling.max > NODES_IN_GROUP {
        ahead.risks(format!("EKS allows a scaling.max of {NODES_IN_GROUP}, unless that quota has been raised"));
    }
    Ok(())
}
