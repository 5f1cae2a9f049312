//! Which instances a node group has, and how they are bought.

use super::draft::{Draft, Source};
use crate::check::is_like;
use crate::{Accelerator, Architecture, KeyPath};

const DEFAULT_TYPE: &str = "m5.large";

/// What decides the variant of an image.
#[derive(Clone, Copy)]
pub(super) struct Hardware {
    pub(super) architecture: Architecture,
    pub(super) accelerator: Option<Accelerator>,
}

pub(super) fn carry(draft: &mut Draft, group: &Source, to: &KeyPath) -> Hardware {
    if let Some(spot) = draft.switched_on(group, "spot") {
        draft.set(&spot, to.key("capacityType"), "spot");
    }
    draft.copy_all(group, to, &[("cpuCredits", "cpuCredits")]);
    reservation(draft, group, &to.key("capacityReservation"));

    let mut types = draft.items(group, "instanceTypes");
    types.extend(draft.given(group, "instanceType"));
    for one in &types {
        draft.accept(one);
        draft.push(one, to.key("instanceTypes"), one.value());
    }
    // Later generations are optimized for EBS whatever the template says, or cannot be.
    let has_a_choice = types.iter().any(|one| is_like!(r"(c1|c3|g2|i2|m1|m2|m3|r3)\..*", one.text()));
    if let Some(source) = draft.switched_on(group, "ebsOptimized").filter(|_| has_a_choice) {
        draft.skip(&source, "a stack file has no such setting; use a current instance type, which needs none");
    }

    if let Some(selector) = draft.get(group, "instanceSelector") {
        if types.is_empty() && group.gives("instanceSelector") {
            return by_selector(draft, &selector, &to.key("instanceSelector"));
        }
        // `--dry-run` leaves the selector beside the types that it found.
        draft.accept(&selector);
    }
    if types.is_empty() && !group.gives("launchTemplate") {
        draft.push(group, to.key("instanceTypes"), DEFAULT_TYPE);
    }
    Hardware {
        architecture: Architecture::of(types.first().map_or(DEFAULT_TYPE, Source::text)),
        accelerator: types.iter().find_map(|one| Accelerator::of(one.text())),
    }
}

fn by_selector(draft: &mut Draft, selector: &Source, to: &KeyPath) -> Hardware {
    if let Some(vcpus) = draft.given(selector, "vCPUs").filter(|vcpus| vcpus.text() != "0") {
        draft.set(&vcpus, to.key("vcpus"), vcpus.value());
    }
    draft.copy_all(selector, to, &[("gpus", "gpus")]);
    if let Some(memory) = draft.given(selector, "memory") {
        match whole_gib(memory.text()) {
            Some(gib) => draft.set(&memory, to.key("memory"), gib),
            None => draft.skip(&memory, "is not a whole number of GiB; name `instanceTypes` instead"),
        }
    }
    if let Some(source) = draft.given(selector, "cpuArchitecture").filter(|source| source.text() != "amd64") {
        draft.set(&source, to.key("cpuArchitecture"), source.value());
    }
    let is_arm = selector.text_of("cpuArchitecture") == "arm64";
    Hardware {
        architecture: if is_arm { Architecture::Arm64 } else { Architecture::X86_64 },
        accelerator: selector.text_of("gpus").parse::<u32>().is_ok_and(|gpus| gpus > 0).then_some(Accelerator::Nvidia),
    }
}

/// Reads `4`, `4GiB` or `4096 mb`. Every unit is a binary one, and a bare number is GiB.
fn whole_gib(text: &str) -> Option<u32> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let scale = match unit.to_lowercase().trim_end_matches('b').trim_end_matches('i') {
        "m" => 1.0 / 1024.0,
        "" | "g" => 1.0,
        "t" => 1024.0,
        _ => return None,
    };
    (number.trim().parse::<f64>().ok()? * scale).to_string().parse().ok()
}

fn reservation(draft: &mut Draft, group: &Source, to: &KeyPath) {
    let Some(reservation) = draft.get(group, "capacityReservation") else { return };
    if let Some(target) = draft.get(&reservation, "capacityReservationTarget") {
        let keys = [("capacityReservationID", "id"), ("capacityReservationResourceGroupARN", "resourceGroupArn")];
        draft.copy_all(&target, to, &keys);
    }
    match draft.given(&reservation, "capacityReservationPreference") {
        Some(preference) if draft.has(to) => draft.skip(&preference, "a stack file takes this or a target, not both"),
        Some(preference) => draft.set(&preference, to.key("preference"), preference.value()),
        None => {}
    }
}
