//! Searches by tag, in AWS's index of tags and in the services that have their own.

use async_trait::async_trait;
use aws_sdk_resourcegroupstagging::types::TagFilter;
use fitout_plan::kinds::tagged::{Answer, Read};
use fitout_plan::{Fault, Reads};

use crate::Aws;

const LARGEST_PAGE: i32 = 100;

#[async_trait]
impl Reads<Read> for Aws {
    type Answer = Answer;

    async fn read(&self, read: &Read) -> Result<Answer, Fault> {
        Ok(match read {
            Read::Arns { key, value, types, region } => {
                Answer::Arns(self.in_region(region).await.tagged_arns(key, value, types).await?)
            }
            Read::Instances { key, value } => Answer::Instances(self.tagged_instances(key, value).await?),
            Read::Templates { key, value } => Answer::Templates(self.tagged_templates(key, value).await?),
            Read::SecurityGroups { key, value } => Answer::SecurityGroups(self.tagged_groups(key, value).await?),
            Read::Profiles {} => Answer::Profiles(self.all_instance_profiles().await?),
            Read::ProfileTags { name } => Answer::ProfileTags(self.instance_profile_tags(name).await?),
        })
    }
}

impl Aws {
    async fn tagged_arns(&self, key: &str, value: &str, types: &str) -> Result<Vec<String>, Fault> {
        let pages = (self.clients.tagging().get_resources())
            .tag_filters(TagFilter::builder().key(key).values(value).build())
            .set_resource_type_filters(Some(types.split(',').map(Into::into).collect()))
            .resources_per_page(LARGEST_PAGE)
            .into_paginator();
        let found = self.call("tag:GetResources", types, pages.items().send().try_collect()).await?;
        Ok(found.into_iter().filter_map(|it| it.resource_arn).collect())
    }
}
