//! A launch template's data field by field, as plans show it and `ignore` names it.

use std::collections::{BTreeMap, BTreeSet};

use fitout_spec::AmiFamily;
use serde_json::json;

use crate::core::{Difference, Shown};
use crate::live::{Disk, TemplateData};

/// Where the disk is that `disk` describes: the root, or Bottlerocket's data disk. Those after it are additional.
fn main_disk(spec: &fitout_spec::NodeGroup, data: &TemplateData) -> usize {
    let is_data_disk = |disk: &Disk| spec.ami_family() == AmiFamily::Bottlerocket && disk.device == "/dev/xvdb";
    let is_root = |disk: &Disk| ["/dev/xvda", "/dev/sda1"].contains(&&*disk.device);
    data.disks.iter().position(is_data_disk).or_else(|| data.disks.iter().position(is_root)).unwrap_or(0)
}

fn additional_volumes<'d>(spec: &fitout_spec::NodeGroup, data: &'d TemplateData) -> &'d [Disk] {
    data.disks.get(main_disk(spec, data) + 1..).unwrap_or_default()
}

fn describe_volume(disk: &Disk) -> (String, Shown) {
    let Disk { device, size, volume_type, iops, throughput, encrypted, kms_key } = disk;
    let mut fields = json!({
        "size": size, "type": volume_type, "iops": iops, "throughput": throughput, "encrypted": encrypted, "kmsKey": kms_key,
    });
    fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    (format!("additionalVolumes.{device}"), Shown::Value(fields))
}

/// A switch that is off shows as absent.
pub fn describe(spec: &fitout_spec::NodeGroup, data: &TemplateData) -> BTreeMap<String, Shown> {
    let disk = data.disks.get(main_disk(spec, data)).cloned().unwrap_or_default();
    let fields = [
        ("ami.id", Shown::of(&data.image_id)),
        ("disk.size", Shown::of(disk.size)),
        ("disk.type", Shown::of(disk.volume_type)),
        ("disk.iops", Shown::of(disk.iops)),
        ("disk.throughput", Shown::of(disk.throughput)),
        ("disk.encrypted", Shown::of(disk.encrypted)),
        ("disk.kmsKey", Shown::of(disk.kms_key)),
        ("securityGroups", Shown::of(Some(&data.security_groups).filter(|groups| !groups.is_empty()))),
        ("sshKey", Shown::of(&data.key_name)),
        ("metadata.tokensRequired", Shown::of(data.tokens_required)),
        ("metadata.hopLimit", Shown::of(data.hop_limit)),
        ("metadata.tags", Shown::of(data.metadata_tags)),
        ("cpuCredits", Shown::of(&data.cpu_credits)),
        ("detailedMonitoring", Shown::of(data.detailed_monitoring.then_some(true))),
        ("efa", Shown::of((data.efa_interfaces > 0).then_some(true))),
        ("placementGroup", Shown::of(&data.placement_group)),
        ("capacityReservation", Shown::of(&data.capacity_reservation)),
        ("userData", Shown::secret(data.user_data.as_ref())),
    ];
    let tags = data.instance_tags.iter().map(|(key, value)| (format!("instanceTags.{key}"), Shown::of(value)));
    let volumes = additional_volumes(spec, data).iter().map(describe_volume);
    fields.into_iter().map(|(field, value)| (field.to_owned(), value)).chain(tags).chain(volumes).collect()
}

pub fn differences(spec: &fitout_spec::NodeGroup, have: &TemplateData, want: &TemplateData) -> Vec<Difference> {
    let (have, want) = (describe(spec, have), describe(spec, want));
    let side = |fields: &BTreeMap<String, Shown>, field: &String| fields.get(field).cloned().unwrap_or(Shown::Absent);
    let fields: BTreeSet<_> = have.keys().chain(want.keys()).collect();
    let pairs = fields.into_iter().map(|field| Difference {
        field: field.clone(),
        from: side(&have, field),
        to: side(&want, field),
    });
    pairs.filter(|difference| difference.from != difference.to).collect()
}

/// `want`, with the running values of the fields that are left to others.
pub fn keeping(
    spec: &fitout_spec::NodeGroup,
    mut want: TemplateData,
    have: &TemplateData,
    ignores: impl Fn(&str) -> bool,
) -> TemplateData {
    macro_rules! keep {
        ($to:ident, $from:ident: $($name:literal => $field:ident),*) => {
            $(if ignores($name) { $to.$field.clone_from(&$from.$field); })*
        };
    }
    keep!(want, have: "ami.id" => image_id, "securityGroups" => security_groups, "sshKey" => key_name);
    keep!(want, have: "metadata.tokensRequired" => tokens_required, "metadata.hopLimit" => hop_limit);
    keep!(want, have: "metadata.tags" => metadata_tags, "cpuCredits" => cpu_credits, "userData" => user_data);
    keep!(want, have: "detailedMonitoring" => detailed_monitoring, "efa" => efa_interfaces);
    keep!(want, have: "placementGroup" => placement_group, "capacityReservation" => capacity_reservation);
    let is_left = |disk: &Disk| ignores(&describe_volume(disk).0);
    let main = main_disk(spec, &want);
    let additional = want.disks.split_off(want.disks.len().min(main + 1));
    want.disks.extend(additional.into_iter().filter(|disk| !is_left(disk)));
    want.disks.extend(additional_volumes(spec, have).iter().filter(|disk| is_left(disk)).cloned());
    if let Some((to, from)) = want.disks.get_mut(main).zip(have.disks.get(main_disk(spec, have))) {
        keep!(to, from: "disk.size" => size, "disk.type" => volume_type, "disk.iops" => iops);
        keep!(to, from: "disk.throughput" => throughput, "disk.encrypted" => encrypted, "disk.kmsKey" => kms_key);
    }
    let ignored = |key: &str| ignores(&format!("instanceTags.{key}"));
    for (to, from) in [(&mut want.instance_tags, &have.instance_tags), (&mut want.volume_tags, &have.volume_tags)] {
        to.retain(|key, _| !ignored(key));
        to.extend(from.clone().into_iter().filter(|(key, _)| ignored(key)));
    }
    want
}

/// Whether the file sets this field, and does not leave it to a default.
pub fn is_typed(spec: &fitout_spec::NodeGroup, field: &str) -> bool {
    match field {
        "ami.id" => spec.ami.id.is_some(),
        "disk.size" => spec.disk.size.is_some(),
        "disk.type" => spec.disk.type_.is_some(),
        "disk.iops" => spec.disk.iops.is_some(),
        "disk.throughput" => spec.disk.throughput.is_some(),
        "disk.kmsKey" => spec.disk.kms_key.is_some(),
        "securityGroups" => !spec.security_groups.is_empty() || !spec.ssh_from.is_empty(),
        "sshKey" => spec.ssh_key.is_some(),
        "metadata.tokensRequired" => spec.metadata.tokens_required.is_some(),
        "metadata.hopLimit" => spec.metadata.hop_limit.is_some(),
        "metadata.tags" => spec.metadata.tags.is_some(),
        "cpuCredits" => spec.cpu_credits.is_some(),
        "userData" => {
            !(spec.scripts.is_empty()
                && spec.kubelet.is_empty()
                && spec.node_config.is_empty()
                && spec.bottlerocket.is_empty())
        }
        "detailedMonitoring" => spec.detailed_monitoring,
        "efa" => spec.efa,
        "placementGroup" => spec.placement_group.is_some(),
        "capacityReservation" => spec.capacity_reservation.is_some(),
        _ => {
            field.strip_prefix("additionalVolumes.").is_some_and(|device| spec.additional_volumes.contains_key(device))
        }
    }
}
