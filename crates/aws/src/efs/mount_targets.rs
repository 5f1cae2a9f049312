//! Mount targets.

use std::collections::BTreeSet;

use async_trait::async_trait;
use aws_sdk_efs::types::LifeCycleState;
use fitout_plan::kinds::mount_targets::{Answer, Read, Write};
use fitout_plan::live::MountTarget;
use fitout_plan::{Fault, Reads, Receipt, Writes};

use super::GONE;
use crate::Aws;
use crate::errors::Outcome;
use crate::wire::text;

#[async_trait]
impl Reads<Read> for Aws {
    type Answer = Answer;

    async fn read(&self, read: &Read) -> Result<Answer, Fault> {
        Ok(match read {
            Read::On { file_system } => Answer::On(self.mount_targets(file_system).await?),
        })
    }
}

#[async_trait]
impl Writes<Write> for Aws {
    async fn write(&self, write: &Write) -> Result<Receipt, Fault> {
        match write {
            Write::Create { file_system, subnet, group } => {
                self.create_mount_target(file_system, subnet, group).await?
            }
            Write::SetGroups { id, groups, .. } => self.set_mount_target_groups(id, groups).await?,
            Write::Delete { id, .. } => self.delete_mount_target(id).await?,
        }
        Ok(None)
    }
}

impl Aws {
    async fn mount_targets(&self, id: &str) -> Result<Vec<MountTarget>, Fault> {
        let pages = self.clients.efs().describe_mount_targets().file_system_id(id).into_paginator().items().send();
        let reply = self.call("elasticfilesystem:DescribeMountTargets", id, pages.try_collect()).await;
        let mut targets = reply.unless(GONE)?.unwrap_or_default();
        targets.retain(|target| target.life_cycle_state != LifeCycleState::Deleted);
        // One EC2 call for all of them, where EFS would need one per target.
        let interfaces = targets.iter().filter_map(|target| target.network_interface_id.clone()).collect();
        let mut groups = self.groups_of_interfaces(id, interfaces).await?;
        Ok((targets.into_iter())
            .map(|target| MountTarget {
                id: target.mount_target_id,
                subnet: target.subnet_id,
                vpc_id: text(target.vpc_id),
                zone: text(target.availability_zone_name),
                state: target.life_cycle_state.as_str().into(),
                groups: target.network_interface_id.and_then(|interface| groups.remove(&interface)),
            })
            .collect())
    }

    async fn create_mount_target(&self, id: &str, subnet: &str, group: &str) -> Result<(), Fault> {
        let request = self.clients.efs().create_mount_target().file_system_id(id).subnet_id(subnet);
        let resource = format!("{id} in {subnet}");
        self.call("elasticfilesystem:CreateMountTarget", &resource, request.security_groups(group).send()).await.done()
    }

    async fn set_mount_target_groups(&self, id: &str, groups: &BTreeSet<String>) -> Result<(), Fault> {
        let request = self.clients.efs().modify_mount_target_security_groups().mount_target_id(id);
        let request = request.set_security_groups(Some(groups.iter().cloned().collect()));
        self.call("elasticfilesystem:ModifyMountTargetSecurityGroups", id, request.send()).await.done()
    }

    async fn delete_mount_target(&self, id: &str) -> Result<(), Fault> {
        let request = self.clients.efs().delete_mount_target().mount_target_id(id);
        self.call("elasticfilesystem:DeleteMountTarget", id, request.send()).await.done_or(&["MountTargetNotFound"])
    }
}
