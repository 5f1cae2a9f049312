//! A launch template's data, to and from EC2's form.

use aws_sdk_ec2::types::{
    self as sdk, LaunchTemplateHttpTokensState as Tokens, LaunchTemplateInstanceMetadataEndpointState,
    LaunchTemplateInstanceMetadataTagsState as MetadataTags, RequestLaunchTemplateData, ResourceType,
};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fitout_plan::live::{Disk, Sensitive, TemplateData};
use fitout_spec::CapacityReservation;

use super::{read_tags, write_tags};
use crate::wire::{filled, text};

const EFA: &str = "efa";

/// What EKS sets itself, and so refuses in a template.
pub fn forbidden_fields(live: &sdk::ResponseLaunchTemplateData) -> Vec<&'static str> {
    let fields = [
        ("IamInstanceProfile", live.iam_instance_profile().is_some_and(|it| it.arn.is_some() || it.name.is_some())),
        ("SubnetId", live.network_interfaces().iter().any(|interface| interface.subnet_id.is_some())),
        ("InstanceInitiatedShutdownBehavior", live.instance_initiated_shutdown_behavior.is_some()),
        ("HibernationOptions", live.hibernation_options().is_some_and(|it| it.configured == Some(true))),
    ];
    fields.into_iter().filter(|(_, is_set)| *is_set).map(|(name, _)| name).collect()
}

pub fn read_data(live: &sdk::ResponseLaunchTemplateData) -> TemplateData {
    let tags_of = |kind| {
        let lists = live.tag_specifications().iter().filter(|list| list.resource_type() == Some(&kind));
        lists.flat_map(|list| read_tags(list.tags())).collect()
    };
    let metadata = live.metadata_options();
    // A template made by others may keep its groups on the network interface.
    let interface_groups = live.network_interfaces().iter().flat_map(|interface| interface.groups());
    TemplateData {
        image_id: live.image_id.clone(),
        disks: live.block_device_mappings().iter().filter_map(read_disk).collect(),
        security_groups: live.security_group_ids().iter().chain(interface_groups).cloned().collect(),
        key_name: live.key_name.clone(),
        tokens_required: metadata.is_some_and(|options| options.http_tokens == Some(Tokens::Required)),
        hop_limit: metadata.and_then(|options| options.http_put_response_hop_limit),
        metadata_tags: metadata.is_some_and(|options| options.instance_metadata_tags == Some(MetadataTags::Enabled)),
        detailed_monitoring: live.monitoring().is_some_and(|monitoring| monitoring.enabled == Some(true)),
        efa_interfaces: live.network_interfaces().iter().filter(|it| it.interface_type() == Some(EFA)).count() as u32,
        placement_group: live.placement().and_then(|placement| placement.group_name.clone()),
        capacity_reservation: live.capacity_reservation_specification().map(read_reservation),
        cpu_credits: live.credit_specification().and_then(|credits| credits.cpu_credits.clone()),
        user_data: live.user_data().filter(|encoded| !encoded.is_empty()).map(|encoded| {
            let bytes = STANDARD.decode(encoded).unwrap_or_else(|_| encoded.into());
            Sensitive(String::from_utf8_lossy(&bytes).into_owned())
        }),
        instance_tags: tags_of(ResourceType::Instance),
        volume_tags: tags_of(ResourceType::Volume),
    }
}

fn read_disk(mapping: &sdk::LaunchTemplateBlockDeviceMapping) -> Option<Disk> {
    let ebs = mapping.ebs()?;
    Some(Disk {
        device: text(mapping.device_name()),
        size: ebs.volume_size,
        volume_type: ebs.volume_type().map(|kind| kind.as_str().into()),
        iops: ebs.iops,
        throughput: ebs.throughput,
        encrypted: ebs.encrypted.unwrap_or_default(),
        kms_key: ebs.kms_key_id.clone(),
    })
}

pub fn write_data(data: &TemplateData) -> RequestLaunchTemplateData {
    let metadata = sdk::LaunchTemplateInstanceMetadataOptionsRequest::builder()
        .http_endpoint(LaunchTemplateInstanceMetadataEndpointState::Enabled)
        .http_tokens(if data.tokens_required { Tokens::Required } else { Tokens::Optional })
        .set_http_put_response_hop_limit(data.hop_limit)
        // Left out, the account's default decides, and EKS refuses a group for which that turns them on.
        .instance_metadata_tags(if data.metadata_tags { MetadataTags::Enabled } else { MetadataTags::Disabled });
    let credits = data
        .cpu_credits
        .as_ref()
        .map(|credits| sdk::CreditSpecificationRequest::builder().cpu_credits(credits).build());
    let tags = [(ResourceType::Instance, &data.instance_tags), (ResourceType::Volume, &data.volume_tags)];
    let tags = tags.into_iter().filter(|(_, tags)| !tags.is_empty()).map(|(kind, tags)| {
        sdk::LaunchTemplateTagSpecificationRequest::builder().resource_type(kind).set_tags(write_tags(tags)).build()
    });
    RequestLaunchTemplateData::builder()
        .set_image_id(data.image_id.clone())
        .set_block_device_mappings(filled(data.disks.iter().map(write_disk)))
        // The groups go on the instance or on its interfaces, and never on both.
        .set_security_group_ids(filled(data.security_groups.iter().cloned()).filter(|_| data.efa_interfaces == 0))
        .set_network_interfaces(filled((0..data.efa_interfaces).map(|card| write_efa_interface(data, card))))
        .set_monitoring(
            data.detailed_monitoring.then(|| sdk::LaunchTemplatesMonitoringRequest::builder().enabled(true).build()),
        )
        .set_placement(
            data.placement_group
                .as_ref()
                .map(|name| sdk::LaunchTemplatePlacementRequest::builder().group_name(name).build()),
        )
        .set_capacity_reservation_specification(data.capacity_reservation.as_ref().map(write_reservation))
        .set_key_name(data.key_name.clone())
        .metadata_options(metadata.build())
        .set_credit_specification(credits)
        .set_user_data(data.user_data.as_ref().map(|plain| STANDARD.encode(&plain.0)))
        .set_tag_specifications(filled(tags))
        .build()
}

fn write_disk(disk: &Disk) -> sdk::LaunchTemplateBlockDeviceMappingRequest {
    let ebs = sdk::LaunchTemplateEbsBlockDeviceRequest::builder()
        .delete_on_termination(true)
        .set_volume_size(disk.size)
        .set_volume_type(disk.volume_type.as_deref().map(Into::into))
        .set_iops(disk.iops)
        .set_throughput(disk.throughput)
        // An explicit `false` fails the launch of an encrypted AMI.
        .set_encrypted(disk.encrypted.then_some(true))
        .set_kms_key_id(disk.kms_key.clone());
    sdk::LaunchTemplateBlockDeviceMappingRequest::builder().device_name(&disk.device).ebs(ebs.build()).build()
}

/// Only the first card can hold the primary interface.
fn write_efa_interface(
    data: &TemplateData,
    card: u32,
) -> sdk::LaunchTemplateInstanceNetworkInterfaceSpecificationRequest {
    sdk::LaunchTemplateInstanceNetworkInterfaceSpecificationRequest::builder()
        .interface_type(EFA)
        .network_card_index(card as i32)
        .device_index(i32::from(card > 0))
        .delete_on_termination(true)
        .set_groups(filled(data.security_groups.iter().cloned()))
        .build()
}

fn read_reservation(live: &sdk::LaunchTemplateCapacityReservationSpecificationResponse) -> CapacityReservation {
    let target = live.capacity_reservation_target();
    CapacityReservation {
        preference: live.capacity_reservation_preference().filter(|_| target.is_none()).map(|it| it.as_str().into()),
        id: target.and_then(|target| target.capacity_reservation_id.clone()),
        resource_group_arn: target.and_then(|target| target.capacity_reservation_resource_group_arn.clone()),
    }
}

fn write_reservation(wanted: &CapacityReservation) -> sdk::LaunchTemplateCapacityReservationSpecificationRequest {
    let target = sdk::CapacityReservationTarget::builder()
        .set_capacity_reservation_id(wanted.id.clone())
        .set_capacity_reservation_resource_group_arn(wanted.resource_group_arn.clone());
    sdk::LaunchTemplateCapacityReservationSpecificationRequest::builder()
        .set_capacity_reservation_preference(wanted.preference.as_deref().map(Into::into))
        .set_capacity_reservation_target(wanted.preference.is_none().then(|| target.build()))
        .build()
}
