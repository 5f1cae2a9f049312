//! Launch templates and their versions.

use async_trait::async_trait;
use aws_sdk_ec2::types::{
    self as sdk, Filter, LaunchTemplateHttpTokensState as Tokens, LaunchTemplateInstanceMetadataEndpointState,
    LaunchTemplateInstanceMetadataTagsState as MetadataTags, RequestLaunchTemplateData, ResourceType,
};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fitout_plan::kinds::launch_template::{Answer, Read, Write};
use fitout_plan::live::{Disk, LaunchTemplate, Sensitive, Tags, TemplateData, TemplateVersion};
use fitout_plan::{Fault, Reads, Receipt, Writes};

use super::{CLUSTER_MARK, filter, read_tags, tags_at_creation, write_tags};
use crate::Aws;
use crate::errors::{Failure, Outcome};
use crate::wire::{filled, subject, text};

pub const GONE: &str = "InvalidLaunchTemplateId.NotFound";
const LARGEST_PAGE: i32 = 200;

#[async_trait]
impl Reads<Read> for Aws {
    type Answer = Answer;

    async fn read(&self, read: &Read) -> Result<Answer, Fault> {
        Ok(match read {
            Read::Marked { cluster_arn } => Answer::Marked(self.marked_templates(cluster_arn).await?),
            Read::Named { name } => Answer::Named(self.template_named(name).await?),
            Read::Versions { id } => Answer::Versions(self.template_versions(id).await?),
            Read::RootDevice { image } => Answer::RootDevice(self.root_device(image).await?),
        })
    }
}

#[async_trait]
impl Writes<Write> for Aws {
    async fn write(&self, write: &Write) -> Result<Receipt, Fault> {
        match write {
            Write::Create { name, description, data, tags } => {
                self.create_template(name, description, data, tags).await?
            }
            Write::CreateVersion { id, description, data } => {
                self.create_template_version(id, description, data).await?
            }
            Write::Delete { id } => self.delete_template(id).await?,
            Write::Retag { id, edit } => self.retag_in_ec2(id, edit).await?,
        }
        Ok(None)
    }
}

impl Aws {
    async fn templates(&self, resource: &str, filter: Filter) -> Result<Vec<LaunchTemplate>, Fault> {
        let request = self.clients.ec2().describe_launch_templates().filters(filter).max_results(LARGEST_PAGE);
        let pages = request.into_paginator().items().send();
        Ok((self.call("ec2:DescribeLaunchTemplates", resource, pages.try_collect()).await?.into_iter())
            .map(|live| LaunchTemplate {
                tags: read_tags(live.tags()),
                id: text(live.launch_template_id),
                name: text(live.launch_template_name),
            })
            .collect())
    }

    async fn marked_templates(&self, cluster_arn: &str) -> Result<Vec<LaunchTemplate>, Fault> {
        self.templates(cluster_arn, filter(CLUSTER_MARK, cluster_arn)).await
    }

    async fn template_named(&self, name: &str) -> Result<Option<LaunchTemplate>, Fault> {
        let templates = self.templates(name, filter("launch-template-name", name)).await?;
        Ok(templates.into_iter().find(|template| template.name == name))
    }

    async fn template_versions(&self, id: &str) -> Result<Vec<TemplateVersion>, Fault> {
        const ACTION: &str = "ec2:DescribeLaunchTemplateVersions";
        let request = self.clients.ec2().describe_launch_template_versions().launch_template_id(id);
        let pages = request.max_results(LARGEST_PAGE).into_paginator().items().send();
        let versions = self.call(ACTION, id, pages.try_collect()).await.unless(&[GONE])?;
        (versions.into_iter().flatten())
            .map(|live| {
                Ok(TemplateVersion {
                    number: subject(live.version_number, ACTION)?,
                    description: text(live.version_description),
                    data: live.launch_template_data.map(read_data).unwrap_or_default(),
                })
            })
            .collect()
    }

    async fn root_device(&self, image: &str) -> Result<Option<String>, Fault> {
        let request = self.clients.ec2().describe_images().image_ids(image);
        let reply = self.call("ec2:DescribeImages", image, request.send()).await;
        let reply = reply.unless(&["InvalidAMIID.NotFound", "InvalidAMIID.Unavailable"])?;
        Ok(reply.and_then(|reply| reply.images?.pop()?.root_device_name))
    }

    async fn create_template(
        &self,
        name: &str,
        description: &str,
        data: &TemplateData,
        tags: &Tags,
    ) -> Result<(), Fault> {
        let request = (self.clients.ec2().create_launch_template())
            .launch_template_name(name)
            .version_description(description)
            .launch_template_data(write_data(data))
            .set_tag_specifications(tags_at_creation(ResourceType::LaunchTemplate, tags));
        let reply = self.call("ec2:CreateLaunchTemplate", name, request.send()).await;
        reply.map_err(|failure| without_user_data(failure, data)).done()
    }

    async fn create_template_version(&self, id: &str, description: &str, data: &TemplateData) -> Result<(), Fault> {
        let request = (self.clients.ec2().create_launch_template_version())
            .launch_template_id(id)
            .version_description(description)
            .launch_template_data(write_data(data));
        let reply = self.call("ec2:CreateLaunchTemplateVersion", id, request.send()).await;
        reply.map_err(|failure| without_user_data(failure, data)).done()
    }

    async fn delete_template(&self, id: &str) -> Result<(), Fault> {
        let request = self.clients.ec2().delete_launch_template().launch_template_id(id);
        self.call("ec2:DeleteLaunchTemplate", id, request.send()).await.done_or(&[GONE])
    }
}

fn without_user_data(failure: Failure, data: &TemplateData) -> Failure {
    let both_forms = data.user_data.as_ref().map(|plain| format!("{} {}", plain.0, STANDARD.encode(&plain.0)));
    failure.hiding(both_forms.as_deref())
}

fn read_data(live: sdk::ResponseLaunchTemplateData) -> TemplateData {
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

fn write_data(data: &TemplateData) -> RequestLaunchTemplateData {
    let metadata = sdk::LaunchTemplateInstanceMetadataOptionsRequest::builder()
        .http_endpoint(LaunchTemplateInstanceMetadataEndpointState::Enabled)
        .http_tokens(if data.tokens_required { Tokens::Required } else { Tokens::Optional })
        .set_http_put_response_hop_limit(data.hop_limit)
        .set_instance_metadata_tags(data.metadata_tags.then_some(MetadataTags::Enabled));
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
        .set_security_group_ids(filled(data.security_groups.iter().cloned()))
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
