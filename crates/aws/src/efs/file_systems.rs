//! File systems.

use async_trait::async_trait;
use aws_sdk_efs::operation::create_file_system::builders::CreateFileSystemFluentBuilder;
use aws_sdk_efs::types::{self as sdk, LifeCycleState, LifecyclePolicy, Status, ThroughputMode};
use fitout_plan::kinds::file_system::{Answer, Read, Write};
use fitout_plan::live::{FileSystem, Lifecycle, Tags, Throughput};
use fitout_plan::{Fault, Reads, Receipt, Writes};
use serde_json::Value;

use super::{GONE, read_tags, write_tags};
use crate::Aws;
use crate::errors::Outcome;
use crate::wire::{built, subject, text};

#[async_trait]
impl Reads<Read> for Aws {
    type Answer = Answer;

    async fn read(&self, read: &Read) -> Result<Answer, Fault> {
        Ok(match read {
            Read::All {} => Answer::All(self.file_systems().await?),
            Read::Lifecycle { file_system } => Answer::Lifecycle(self.lifecycle(file_system).await?),
            Read::Backup { file_system } => Answer::Backup(self.backup(file_system).await?),
            Read::Policy { file_system } => Answer::Policy(self.file_system_policy(file_system).await?),
        })
    }
}

#[async_trait]
impl Writes<Write> for Aws {
    async fn write(&self, write: &Write) -> Result<Receipt, Fault> {
        match write {
            Write::Create { token, encrypted, kms_key, performance_mode, throughput, backup, tags } => {
                let request = (self.clients.efs().create_file_system())
                    .encrypted(*encrypted)
                    .set_kms_key_id(kms_key.clone())
                    .performance_mode(performance_mode.as_str().into())
                    .backup(*backup);
                self.create_file_system(request, token, throughput, tags).await?
            }
            Write::SetThroughput { file_system, throughput } => self.set_throughput(file_system, throughput).await?,
            Write::SetLifecycle { file_system, lifecycle } => self.set_lifecycle(file_system, lifecycle).await?,
            Write::SetBackup { file_system, enabled } => self.set_backup(file_system, *enabled).await?,
            Write::SetPolicy { file_system, policy } => {
                self.set_file_system_policy(file_system, policy.as_ref()).await?
            }
            Write::Delete { id } => self.delete_file_system(id).await?,
            Write::Retag { id, edit } => self.retag_in_efs(id, edit, GONE).await?,
        }
        Ok(None)
    }
}

impl Aws {
    async fn file_systems(&self) -> Result<Vec<FileSystem>, Fault> {
        let pages = self.clients.efs().describe_file_systems().into_paginator().items().send();
        let all = self.call("elasticfilesystem:DescribeFileSystems", &self.clients.region, pages.try_collect()).await?;
        Ok(all.into_iter().filter(|live| live.life_cycle_state != LifeCycleState::Deleted).map(file_system).collect())
    }

    async fn create_file_system(
        &self,
        request: CreateFileSystemFluentBuilder,
        token: &str,
        throughput: &Throughput,
        tags: &Tags,
    ) -> Result<(), Fault> {
        let request = request
            .creation_token(token)
            .throughput_mode(throughput.mode.as_str().into())
            .set_provisioned_throughput_in_mibps(throughput.provisioned.map(f64::from))
            .set_tags(write_tags(tags)?);
        self.call("elasticfilesystem:CreateFileSystem", token, request.send()).await.done()
    }

    async fn set_throughput(&self, id: &str, throughput: &Throughput) -> Result<(), Fault> {
        let request = (self.clients.efs().update_file_system())
            .file_system_id(id)
            .throughput_mode(throughput.mode.as_str().into())
            .set_provisioned_throughput_in_mibps(throughput.provisioned.map(f64::from));
        self.call("elasticfilesystem:UpdateFileSystem", id, request.send()).await.done()
    }

    async fn delete_file_system(&self, id: &str) -> Result<(), Fault> {
        let request = self.clients.efs().delete_file_system().file_system_id(id);
        self.call("elasticfilesystem:DeleteFileSystem", id, request.send()).await.done_or(GONE)
    }

    async fn lifecycle(&self, id: &str) -> Result<Lifecycle, Fault> {
        let request = self.clients.efs().describe_lifecycle_configuration().file_system_id(id);
        let reply = self.call("elasticfilesystem:DescribeLifecycleConfiguration", id, request.send()).await?;
        Ok(read_lifecycle(reply.lifecycle_policies()))
    }

    async fn set_lifecycle(&self, id: &str, lifecycle: &Lifecycle) -> Result<(), Fault> {
        let request = self.clients.efs().put_lifecycle_configuration().file_system_id(id);
        let request = request.set_lifecycle_policies(Some(write_lifecycle(lifecycle)));
        self.call("elasticfilesystem:PutLifecycleConfiguration", id, request.send()).await.done()
    }

    async fn backup(&self, id: &str) -> Result<bool, Fault> {
        let request = self.clients.efs().describe_backup_policy().file_system_id(id);
        let reply = self.call("elasticfilesystem:DescribeBackupPolicy", id, request.send()).await;
        let policy = reply.unless(&["PolicyNotFound"])?.and_then(|reply| reply.backup_policy);
        Ok(policy.is_some_and(|policy| matches!(policy.status, Status::Enabled | Status::Enabling)))
    }

    async fn set_backup(&self, id: &str, enabled: bool) -> Result<(), Fault> {
        let policy = sdk::BackupPolicy::builder().status(if enabled { Status::Enabled } else { Status::Disabled });
        let request = self.clients.efs().put_backup_policy().file_system_id(id).backup_policy(built(policy.build())?);
        self.call("elasticfilesystem:PutBackupPolicy", id, request.send()).await.done()
    }

    async fn file_system_policy(&self, id: &str) -> Result<Option<Value>, Fault> {
        const ACTION: &str = "elasticfilesystem:DescribeFileSystemPolicy";
        let request = self.clients.efs().describe_file_system_policy().file_system_id(id);
        let Some(reply) = self.call(ACTION, id, request.send()).await.unless(&["PolicyNotFound"])? else {
            return Ok(None);
        };
        serde_json::from_str(&subject(reply.policy, ACTION)?)
            .map(Some)
            .map_err(|error| Fault::invalid(format!("EFS gave a policy of {id} that is not JSON: {error}")))
    }

    async fn set_file_system_policy(&self, id: &str, policy: Option<&Value>) -> Result<(), Fault> {
        let efs = self.clients.efs();
        let Some(policy) = policy else {
            let request = efs.delete_file_system_policy().file_system_id(id);
            let reply = self.call("elasticfilesystem:DeleteFileSystemPolicy", id, request.send()).await;
            return reply.done_or(&["FileSystemNotFound", "PolicyNotFound"]);
        };
        let request = efs.put_file_system_policy().file_system_id(id).policy(policy.to_string());
        self.call("elasticfilesystem:PutFileSystemPolicy", id, request.send()).await.done()
    }
}

fn file_system(live: sdk::FileSystemDescription) -> FileSystem {
    let mode = live.throughput_mode.unwrap_or(ThroughputMode::Bursting);
    let provisioned = live.provisioned_throughput_in_mibps.filter(|_| mode == ThroughputMode::Provisioned);
    FileSystem {
        id: live.file_system_id,
        arn: text(live.file_system_arn),
        creation_token: live.creation_token,
        state: live.life_cycle_state.as_str().into(),
        encrypted: live.encrypted.unwrap_or_default(),
        kms_key: live.kms_key_id,
        performance_mode: live.performance_mode.as_str().into(),
        throughput: Throughput { mode: mode.as_str().into(), provisioned: provisioned.map(|rate| rate.round() as u32) },
        zone: live.availability_zone_name,
        tags: read_tags(&live.tags),
    }
}

fn read_lifecycle(policies: &[LifecyclePolicy]) -> Lifecycle {
    let days = |rule: &str| rule.split('_').nth(1)?.parse().ok();
    Lifecycle {
        infrequent_access_days: policies.iter().find_map(|policy| days(policy.transition_to_ia()?.as_str())),
        archive_days: policies.iter().find_map(|policy| days(policy.transition_to_archive()?.as_str())),
        return_on_access: policies.iter().any(|policy| policy.transition_to_primary_storage_class.is_some()),
    }
}

/// EFS takes one transition in each policy.
fn write_lifecycle(lifecycle: &Lifecycle) -> Vec<LifecyclePolicy> {
    let after = |days: u32| format!("AFTER_{days}_DAY{}", if days == 1 { "" } else { "S" });
    let policy = LifecyclePolicy::builder;
    [
        lifecycle.infrequent_access_days.map(|days| policy().transition_to_ia(after(days).as_str().into())),
        lifecycle.archive_days.map(|days| policy().transition_to_archive(after(days).as_str().into())),
        lifecycle.return_on_access.then(|| policy().transition_to_primary_storage_class("AFTER_1_ACCESS".into())),
    ]
    .into_iter()
    .flatten()
    .map(|policy| policy.build())
    .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lifecycle_is_one_transition_a_policy_and_reads_back_the_same() {
        let lifecycle = Lifecycle { infrequent_access_days: Some(1), archive_days: Some(90), return_on_access: true };
        let policies = write_lifecycle(&lifecycle);
        assert_eq!(policies.len(), 3);
        assert_eq!(policies[0].transition_to_ia, Some(sdk::TransitionToIaRules::After1Day));
        assert_eq!(policies[1].transition_to_archive, Some(sdk::TransitionToArchiveRules::After90Days));
        assert_eq!(read_lifecycle(&policies), lifecycle);
        assert_eq!(write_lifecycle(&Lifecycle::default()), []);
    }
}
