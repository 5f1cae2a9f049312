//! The instance types and subnets of a new group, where the file leaves them to fitout. They are chosen once.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use fitout_spec::{CapacityType, InstanceSelector};

use super::NodeGroup;
use crate::core::{Context, Known, Unknown, fail};
use crate::kinds::network::subnets;
use crate::live::{InstanceType, Subnet};

/// The most that EKS takes.
const MAX_TYPES: usize = 20;

/// Where a group's instances come from.
pub struct Placement<'a> {
    pub types: Vec<String>,
    pub subnets: Vec<&'a Subnet>,
}

/// Plain families before those with local disks or faster networks, which cost more, and then the newest.
fn preference(it: &InstanceType) -> impl Ord + use<> {
    let family = it.name.split('.').next().unwrap_or_default();
    (it.burstable, family.len(), Reverse(crate::core::numbers(family)), it.name.clone())
}

/// The region's types with the numbers that the selector gives.
pub fn types_of_size<'a>(cx: &Context<'a>, selector: &InstanceSelector) -> Known<Vec<&'a InstanceType>> {
    let text = |number: Option<u32>| number.map(|it| it.to_string()).unwrap_or_default();
    let (vcpus, memory) = (text(selector.vcpus), text(selector.memory.map(|gib| gib * 1024)));
    let found = cx.view.instance_types_of_size(selector.cpu_architecture.as_ec2(), vcpus, memory)?;
    Ok(found.iter().filter(|it| it.gpus == selector.gpus).collect())
}

impl NodeGroup {
    pub(super) fn placement<'a>(&self, cx: &Context<'a>) -> Known<Placement<'a>> {
        let spec = &self.spec;
        let mut subnets = if spec.subnets.is_empty() {
            subnets::for_nodes(cx, &spec.zones, spec.subnet_type.unwrap_or_default())?
        } else {
            subnets::by_ids(cx, &spec.subnets)?
        };
        let types = match &spec.instance_selector {
            Some(selector) => self.select_types(cx, selector, &subnets)?,
            None => spec.instance_types.clone(),
        };
        if spec.subnets.is_empty() && spec.zones.is_empty() && !types.is_empty() && cx.looks_ahead() {
            match cx.view.offerings(types.join(",")) {
                // The checks before creation report it.
                Err(Unknown::Failed(_)) => {}
                offerings => {
                    let zones: BTreeSet<_> = offerings?.values().flatten().collect();
                    if subnets.iter().any(|subnet| zones.contains(&subnet.zone)) {
                        subnets.retain(|subnet| zones.contains(&subnet.zone));
                    }
                }
            }
        }
        Ok(Placement { types, subnets })
    }

    fn select_types(&self, cx: &Context, selector: &InstanceSelector, subnets: &[&Subnet]) -> Known<Vec<String>> {
        let is_ipv6 = cx.target.live_cluster()?.ipv6;
        let suits = |it: &&InstanceType| {
            it.is_current
                && !it.has_other_accelerator
                && !(is_ipv6 && it.xen)
                && (it.spot || self.spec.capacity_type != CapacityType::Spot)
                && (it.efa_interfaces > 0 || !self.spec.efa)
        };
        let mut found: Vec<_> = types_of_size(cx, selector)?.into_iter().filter(suits).collect();
        found.sort_by_key(|it| preference(it));
        let mut names: Vec<_> = found.iter().map(|it| it.name.clone()).collect();
        if !names.is_empty() {
            let offerings = cx.view.offerings(names.join(","))?;
            let reach = |name: &String| {
                subnets.iter().filter(|it| offerings.get(name).is_some_and(|zones| zones.contains(&it.zone))).count()
            };
            names.retain(|name| reach(name) > 0);
            names.sort_by_key(|name| Reverse(reach(name)));
        }
        if names.is_empty() {
            return fail(
                "no current instance type in the group's zones fits `instanceSelector`. Loosen it, or name `instanceTypes`",
            );
        }
        names.truncate(MAX_TYPES);
        Ok(names)
    }
}
