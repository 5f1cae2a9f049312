//! File systems, mount targets and access points.

use std::collections::BTreeSet;

use aws_sdk_efs::operation::create_file_system::builders::CreateFileSystemFluentBuilder;
use aws_sdk_efs::types::{self as sdk, LifeCycleState, LifecyclePolicy, Status, Tag, ThroughputMode};
use fitout_plan::Fault;
use fitout_plan::live::{AccessPoint, AccessPointSettings, FileSystem, Lifecycle, MountTarget, Tags, Throughput};
use serde_json::Value;

use crate::Aws;
use crate::errors::Outcome;
use crate::wire::{built, filled, subject, text};

const GONE: &[&str] = &["FileSystemNotFound"];

impl Aws {
    pub(crate) async fn file_systems(&self) -> Result<Vec<FileSystem>, Fault> {
        let pages = self.clients.efs().describe_file_systems().into_paginator().items().send();
        let all = self.call("elasticfilesystem:DescribeFileSystems", &self.clients.region, pages.try_collect()).await?;
        Ok(all.into_iter().filter(|live| live.life_cycle_state != LifeCycleState::Deleted).map(file_system).collect())
    }

    pub(crate) async fn create_file_system(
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

    pub(crate) async fn set_throughput(&self, id: &str, throughput: &Throughput) -> Result<(), Fault> {
        let request = (self.clients.efs().update_file_system())
            .file_system_id(id)
            .throughput_mode(throughput.mode.as_str().into())
            .set_provisioned_throughput_in_mibps(throughput.provisioned.map(f64::from));
        self.call("elasticfilesystem:UpdateFileSystem", id, request.send()).await.done()
    }

    pub(crate) async fn delete_file_system(&self, id: &str) -> Result<(), Fault> {
        let request = self.clients.efs().delete_file_system().file_system_id(id);
        self.call("elasticfilesystem:DeleteFileSystem", id, request.send()).await.done_or(GONE)
    }

    pub(crate) async fn lifecycle(&self, id: &str) -> Result<Lifecycle, Fault> {
        let request = self.clients.efs().describe_lifecycle_configuration().file_system_id(id);
        let reply = self.call("elasticfilesystem:DescribeLifecycleConfiguration", id, request.send()).await?;
        Ok(read_lifecycle(reply.lifecycle_policies()))
    }

    pub(crate) async fn set_lifecycle(&self, id: &str, lifecycle: &Lifecycle) -> Result<(), Fault> {
        let request = self.clients.efs().put_lifecycle_configuration().file_system_id(id);
        let request = request.set_lifecycle_policies(Some(write_lifecycle(lifecycle)));
        self.call("elasticfilesystem:PutLifecycleConfiguration", id, request.send()).await.done()
    }

    pub(crate) async fn backup(&self, id: &str) -> Result<bool, Fault> {
        let request = self.clients.efs().describe_backup_policy().file_system_id(id);
        let reply = self.call("elasticfilesystem:DescribeBackupPolicy", id, request.send()).await;
        let policy = reply.unless(&["PolicyNotFound"])?.and_then(|reply| reply.backup_policy);
        Ok(policy.is_some_and(|policy| matches!(policy.status, Status::Enabled | Status::Enabling)))
    }

    pub(crate) async fn set_backup(&self, id: &str, enabled: bool) -> Result<(), Fault> {
        let policy = sdk::BackupPolicy::builder().status(if enabled { Status::Enabled } else { Status::Disabled });
        let request = self.clients.efs().put_backup_policy().file_system_id(id).backup_policy(built(policy.build())?);
        self.call("elasticfilesystem:PutBackupPolicy", id, request.send()).await.done()
    }

    pub(crate) async fn file_system_policy(&self, id: &str) -> Result<Option<Value>, Fault> {
        const ACTION: &str = "elasticfilesystem:DescribeFileSystemPolicy";
        let request = self.clients.efs().describe_file_system_policy().file_system_id(id);
        let Some(reply) = self.call(ACTION, id, request.send()).await.unless(&["PolicyNotFound"])? else {
            return Ok(None);
        };
        serde_json::from_str(&subject(reply.policy, ACTION)?)
            .map(Some)
            .map_err(|error| Fault::invalid(format!("EFS gave a policy of {id} that is not JSON: {error}")))
    }

    pub(crate) async fn set_file_system_policy(&self, id: &str, policy: Option<&Value>) -> Result<(), Fault> {
        let efs = self.clients.efs();
        let Some(policy) = policy else {
            let request = efs.delete_file_system_policy().file_system_id(id);
            let reply = self.call("elasticfilesystem:DeleteFileSystemPolicy", id, request.send()).await;
            return reply.done_or(&["FileSystemNotFound", "PolicyNotFound"]);
        };
        let request = efs.put_file_system_policy().file_system_id(id).policy(policy.to_string());
        self.call("elasticfilesystem:PutFileSystemPolicy", id, request.send()).await.done()
    }

    pub(crate) async fn mount_targets(&self, id: &str) -> Result<Vec<MountTarget>, Fault> {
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
                zone: text(target.availability_zone_name),
                state: target.life_cycle_state.as_str().into(),
                groups: target.network_interface_id.and_then(|interface| groups.remove(&interface)),
            })
            .collect())
    }

    pub(crate) async fn create_mount_target(&self, id: &str, subnet: &str, group: &str) -> Result<(), Fault> {
        let request = self.clients.efs().create_mount_target().file_system_id(id).subnet_id(subnet);
        let resource = format!("{id} in {subnet}");
        self.call("elasticfilesystem:CreateMountTarget", &resource, request.security_groups(group).send()).await.done()
    }

    pub(crate) async fn set_mount_target_groups(&self, id: &str, groups: &BTreeSet<String>) -> Result<(), Fault> {
        let request = self.clients.efs().modify_mount_target_security_groups().mount_target_id(id);
        let request = request.set_security_groups(Some(groups.iter().cloned().collect()));
        self.call("elasticfilesystem:ModifyMountTargetSecurityGroups", id, request.send()).await.done()
    }

    pub(crate) async fn delete_mount_target(&self, id: &str) -> Result<(), Fault> {
        let request = self.clients.efs().delete_mount_target().mount_target_id(id);
        self.call("elasticfilesystem:DeleteMountTarget", id, request.send()).await.done_or(&["MountTargetNotFound"])
    }

    pub(crate) async fn access_points(&self, id: &str) -> Result<Vec<AccessPoint>, Fault> {
        let pages = self.clients.efs().describe_access_points().file_system_id(id).into_paginator().items().send();
        let reply = self.call("elasticfilesystem:DescribeAccessPoints", id, pages.try_collect()).await;
        let points = reply.unless(GONE)?.into_iter().flatten();
        Ok(points.filter(|point| point.life_cycle_state != Some(LifeCycleState::Deleted)).map(access_point).collect())
    }

    pub(crate) async fn create_access_point(
        &self,
        id: &str,
        token: &str,
        settings: &AccessPointSettings,
        tags: &Tags,
    ) -> Result<(), Fault> {
        let user = settings.user.map(|(uid, gid)| {
            let secondary = filled(settings.secondary_gids.iter().copied());
            built(sdk::PosixUser::builder().uid(uid).gid(gid).set_secondary_gids(secondary).build())
        });
        let creation = settings.creation.as_ref().map(|(uid, gid, mode)| {
            built(sdk::CreationInfo::builder().owner_uid(*uid).owner_gid(*gid).permissions(mode).build())
        });
        let root = sdk::RootDirectory::builder().path(&settings.path).set_creation_info(creation.transpose()?);
        let request = (self.clients.efs().create_access_point())
            .file_system_id(id)
            .client_token(token)
            .set_posix_user(user.transpose()?)
            .root_directory(root.build())
            .set_tags(write_tags(tags)?);
        self.call("elasticfilesystem:CreateAccessPoint", id, request.send()).await.done()
    }

    pub(crate) async fn delete_access_point(&self, id: &str) -> Result<(), Fault> {
        let request = self.clients.efs().delete_access_point().access_point_id(id);
        self.call("elasticfilesystem:DeleteAccessPoint", id, request.send()).await.done_or(&["AccessPointNotFound"])
    }

    pub(crate) async fn tag_in_efs(&self, id: &str, tags: &Tags) -> Result<(), Fault> {
        let request = self.clients.efs().tag_resource().resource_id(id).set_tags(write_tags(tags)?);
        self.call("elasticfilesystem:TagResource", id, request.send()).await.done()
    }

    pub(crate) async fn untag_in_efs(&self, id: &str, keys: Vec<String>) -> Result<(), Fault> {
        let request = self.clients.efs().untag_resource().resource_id(id).set_tag_keys(Some(keys));
        let reply = self.call("elasticfilesystem:UntagResource", id, request.send()).await;
        reply.done_or(&["FileSystemNotFound", "AccessPointNotFound"])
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

fn access_point(live: sdk::AccessPointDescription) -> AccessPoint {
    let (user, root) = (live.posix_user(), live.root_directory());
    let settings = AccessPointSettings {
        path: root.and_then(|root| root.path()).unwrap_or("/").into(),
        user: user.map(|user| (user.uid, user.gid)),
        secondary_gids: user.iter().flat_map(|user| user.secondary_gids()).copied().collect(),
        creation: (root.and_then(|root| root.creation_info()))
            .map(|info| (info.owner_uid, info.owner_gid, info.permissions.clone())),
    };
    AccessPoint {
        tags: read_tags(live.tags()),
        id: text(live.access_point_id),
        arn: text(live.access_point_arn),
        client_token: text(live.client_token),
        state: text(live.life_cycle_state),
        settings,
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

fn read_tags(tags: &[Tag]) -> Tags {
    tags.iter().map(|tag| (tag.key.clone(), tag.value.clone())).collect()
}

fn write_tags(tags: &Tags) -> Result<Option<Vec<Tag>>, Fault> {
    filled::<_, Result<_, _>>(tags.iter().map(|(key, value)| built(Tag::builder().key(key).value(value).build())))
        .transpose()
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
