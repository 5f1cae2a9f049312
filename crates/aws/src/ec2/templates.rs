//! Launch templates and their versions.

use async_trait::async_trait;
use aws_sdk_ec2::types::{Filter, ResourceType};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fitout_plan::kinds::launch_template::{Answer, Read, Write};
use fitout_plan::live::{LaunchTemplate, Tags, TemplateData, TemplateVersion};
use fitout_plan::{Fault, Reads, Receipt, Writes};

use super::template_data::{forbidden_fields, read_data, write_data};
use super::{CLUSTER_MARK, filter, read_tags, tags_at_creation};
use crate::Aws;
use crate::errors::{Failure, Outcome};
use crate::wire::{subject, text};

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
        let mut templates = self.templates(cluster_arn, filter(CLUSTER_MARK, cluster_arn)).await?;
        // EKS gives its copy of a template the group's tags, and so the marks.
        templates.retain(|template| !template.tags.contains_key("eks:nodegroup-name"));
        Ok(templates)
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
                let data = live.launch_template_data();
                Ok(TemplateVersion {
                    number: subject(live.version_number, ACTION)?,
                    description: text(live.version_description()),
                    instance_type: data.and_then(|data| data.instance_type()).map(|name| name.as_str().into()),
                    forbidden: data.map(forbidden_fields).unwrap_or_default(),
                    data: data.map(read_data).unwrap_or_default(),
                })
            })
            .collect()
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
