//! EBS volumes.

use async_trait::async_trait;
use aws_sdk_ec2::types::Filter;
use fitout_plan::kinds::ebs_volume::{Answer, Read};
use fitout_plan::live::EbsVolume;
use fitout_plan::{Fault, Reads};

use super::read_tags;
use crate::Aws;
use crate::wire::text;

#[async_trait]
impl Reads<Read> for Aws {
    type Answer = Answer;

    async fn read(&self, Read::Volumes { ids }: &Read) -> Result<Answer, Fault> {
        // Unlike a list of ids, a filter does not fail for one that is gone.
        let filter = Filter::builder().name("volume-id").set_values(Some(ids.split(',').map(Into::into).collect()));
        let pages = self.clients.ec2().describe_volumes().filters(filter.build()).into_paginator();
        let found =
            self.call("ec2:DescribeVolumes", "the cluster's volumes", pages.items().send().try_collect()).await?;
        Ok(Answer::Volumes(
            found.iter().map(|it| EbsVolume { id: text(it.volume_id()), tags: read_tags(it.tags()) }).collect(),
        ))
    }
}
