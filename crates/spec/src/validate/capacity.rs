//! Checks of where a node group's instances come from.

use super::Checker;
use crate::check::{self, is_like};
use crate::{CapacityReservation, CapacityType, KeyPath, NodeGroup, SubnetType};

impl Checker<'_> {
    pub(super) fn capacity(&mut self, at: &KeyPath, group: &NodeGroup) {
        if let Some(selector) = &group.instance_selector {
            let at = at.key("instanceSelector");
            self.refuse_if(!group.instance_types.is_empty(), at.clone(), "give this or `instanceTypes`, not both");
            let is_open = selector.vcpus.is_none() && selector.memory.is_none() && selector.gpus == 0;
            self.refuse_if(is_open, at.clone(), "name `vcpus`, `memory` or `gpus`");
            self.refuse_if(
                group.cpu_credits.is_some(),
                at.clone(),
                "may pick types that have no `cpuCredits`; name `instanceTypes` instead",
            );
            self.in_range(at.key("vcpus"), selector.vcpus, 1, 2048);
            self.in_range(at.key("memory"), selector.memory, 1, 65_536);
        }
        let both = !group.subnets.is_empty() && group.subnet_type.is_some();
        self.refuse_if(both, at.key("subnetType"), "`subnets` already names them; give one of the two");
        if group.efa {
            let message = "EFA traffic stays within a zone; name exactly one in `zones`, or one subnet";
            self.refuse_if(group.subnets.len() + group.zones.len() != 1, at.key("efa"), message);
            let message = "an instance with several interfaces gets no public address; use a private subnet";
            self.refuse_if(group.subnet_type == Some(SubnetType::Public), at.key("efa"), message);
        }
        if let Some(name) = &group.placement_group {
            let ok = name.len() <= 255 && is_like!("[ -~]+", name);
            self.expect(&at.key("placementGroup"), ok, name, "the name of a placement group");
        }
        if let Some(reservation) = &group.capacity_reservation {
            let at = at.key("capacityReservation");
            self.refuse_if(group.capacity_type == CapacityType::Spot, at.clone(), "Spot instances use no reservation");
            self.reservation(&at, reservation);
        }
    }

    fn reservation(&mut self, at: &KeyPath, reservation: &CapacityReservation) {
        let CapacityReservation { preference, id, resource_group_arn } = reservation;
        let given = [preference, id, resource_group_arn].into_iter().flatten().count();
        self.refuse_if(given != 1, at.clone(), "give exactly one of `preference`, `id` and `resourceGroupArn`");
        if let Some(preference) = preference {
            check::one_of(
                &mut self.problems,
                &at.key("preference"),
                preference,
                &["open", "none", "capacity-reservations-only"],
            );
        }
        self.ids(at.key("id"), id, "cr");
        if let Some(arn) = resource_group_arn {
            let ok = is_like!(r"arn:aws[a-z-]*:resource-groups:[a-z0-9-]+:\d{12}:group/[\w./-]+", arn);
            self.expect(&at.key("resourceGroupArn"), ok, arn, "a resource group's ARN");
        }
    }
}
