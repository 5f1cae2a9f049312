//! Importing the file systems that the cluster uses.

use std::collections::BTreeSet;

use fitout_spec::{
    AccessPoint, Direction, EfsStorageClass, FileSystem, Lifecycle, PerformanceMode, Rule, ThroughputMode,
};
use serde_json::Value;

use super::{Imported, entry_name, own_tags};
use crate::live::{self, ObjectKind};
use crate::marks::Stranger;
use crate::{Context, Known, all};

fn storage_class(class: &Value) -> EfsStorageClass {
    let text = |value: &Value| value.as_str().map(String::from);
    let parameters = class["parameters"].as_object().into_iter().flatten();
    let parameters =
        parameters.filter(|(key, _)| !["fileSystemId", "provisioningMode", "directoryPerms"].contains(&key.as_str()));
    EfsStorageClass {
        name: text(&class["metadata"]["name"]),
        default: class["metadata"]["annotations"]["storageclass.kubernetes.io/is-default-class"] == "true",
        directory_perms: text(&class["parameters"]["directoryPerms"])
            .unwrap_or_else(|| EfsStorageClass::default().directory_perms),
        reclaim_policy: text(&class["reclaimPolicy"]).filter(|policy| policy != "Delete"),
        mount_options: class["mountOptions"].as_array().into_iter().flatten().filter_map(text).collect(),
        parameters: parameters.filter_map(|(key, value)| Some((key.clone(), text(value)?))).collect(),
    }
}

fn access_point(live: &live::AccessPointSettings) -> AccessPoint {
    let id = |id: i64| u32::try_from(id).ok();
    AccessPoint {
        path: live.path.clone(),
        uid: live.user.and_then(|(uid, _)| id(uid)),
        gid: live.user.and_then(|(_, gid)| id(gid)),
        secondary_gids: live.secondary_gids.iter().copied().filter_map(id).collect(),
        permissions: live.creation.as_ref().map(|(.., mode)| mode.clone()).filter(|_| live.user.is_some()),
        ..AccessPoint::default()
    }
}

impl Imported {
    /// Takes the mount targets' group only if it is their one group, and nothing else's.
    fn security_group(&mut self, cx: &Context, id: &str, spec: &mut FileSystem) -> Known<()> {
        let targets = cx.view.mount_targets(id)?;
        let groups: BTreeSet<_> = targets.iter().flat_map(|target| target.groups.iter().flatten()).collect();
        let own = match Vec::from_iter(groups)[..] {
            [group] if cx.view.interfaces_in(group)?.len() <= targets.len() => cx.view.security_group(group)?.as_ref(),
            _ => None,
        };
        let cluster_group = &cx.site.live_cluster()?.security_group;
        let own = own.filter(|it| {
            it.name != "default"
                && it.id != *cluster_group
                && !matches!(Stranger::of_resource(&it.tags), Stranger::Stack(_))
        });
        let Some(group) = own.filter(|it| self.taken.insert(it.id.clone())) else {
            self.skip(format!("the security groups of {id}"), "they are shared, so its mount targets stay borrowed");
            return Ok(());
        };
        spec.security_group.name = Some(group.name.clone());
        for rule in &group.rules {
            let nfs = *rule == live::Rule::new(false, "tcp", Some(2049), Some(2049), &rule.peer);
            match &*rule.peer {
                peer if nfs && peer == cluster_group => {}
                peer if nfs && peer.starts_with("sg-") => _ = spec.allow_security_groups.insert(peer.into()),
                peer if nfs && peer.contains('/') => _ = spec.allow_cidrs.insert(peer.into()),
                peer => spec.security_group.extra_rules.push(Rule {
                    direction: if rule.egress { Direction::Egress } else { Direction::Ingress },
                    protocol: rule.protocol.clone(),
                    from_port: rule.ports.map(|(from, _)| from),
                    to_port: rule.ports.map(|(_, to)| to),
                    peer: peer.into(),
                }),
            }
        }
        Ok(())
    }

    fn file_system(&mut self, cx: &Context, live: &live::FileSystem, classes: &[&Value]) -> Known<()> {
        let id = &live.id;
        let (lifecycle, backup, policy) = (cx.view.lifecycle(id), cx.view.backup(id), cx.view.file_system_policy(id));
        let (targets, points) = (cx.view.mount_targets(id), cx.view.access_points(id));
        let unique = |name: &&String| {
            cx.view
                .file_systems()
                .is_ok_and(|all| all.iter().filter(|it| it.tags.get("Name") == Some(*name)).count() == 1)
        };
        let name = live.tags.get("Name").filter(unique).unwrap_or(&live.creation_token);
        let lifecycle = lifecycle?;
        let mut spec = FileSystem {
            name: Some(name.clone()),
            encrypted: live.encrypted,
            performance_mode: (live.performance_mode == "maxIO").then_some(PerformanceMode::MaxIo),
            throughput_mode: [ThroughputMode::Elastic, ThroughputMode::Provisioned]
                .into_iter()
                .find(|it| it.as_aws() == live.throughput.mode),
            provisioned_throughput: live.throughput.provisioned,
            lifecycle: Lifecycle {
                infrequent_access_after_days: lifecycle.infrequent_access_days,
                archive_after_days: lifecycle.archive_days,
                return_on_access: lifecycle.return_on_access,
            },
            backup: *backup?,
            policy: policy?.clone(),
            subnets: targets?.iter().map(|target| target.subnet.clone()).collect(),
            tags: own_tags(&live.tags),
            ..FileSystem::default()
        };
        self.security_group(cx, id, &mut spec)?;
        for class in classes {
            let what = format!("the StorageClass {}", class["metadata"]["name"].as_str().unwrap_or_default());
            match Stranger::of_object(class) {
                Stranger::Stack(owner) => self.skip(what, format!("it belongs to {owner}")),
                _ if spec.storage_class.is_some() => {
                    self.skip(what, format!("an entry has one class, and {id} has several"))
                }
                _ => spec.storage_class = Some(storage_class(class)),
            }
        }
        for point in points?.iter().filter(|point| !point.tags.contains_key("efs.csi.aws.com/cluster")) {
            let twin = access_point(&point.settings);
            if spec
                .access_points
                .values()
                .any(|it| AccessPoint { permissions: twin.permissions.clone(), ..it.clone() } == twin)
            {
                self.skip(format!("the access point {}", point.id), "another has the same path and user");
            } else if self.is_free(&format!("the access point {}", point.id), &point.tags) {
                let name = entry_name(point.tags.get("Name").unwrap_or(&point.settings.path), |name| {
                    spec.access_points.contains_key(name)
                });
                spec.access_points.insert(name, twin);
            }
        }
        let name = entry_name(name, |name| self.stack.file_systems.contains_key(name));
        self.add(&format!("the file system {id}"), |stack| _ = stack.file_systems.insert(name, spec));
        Ok(())
    }

    pub(super) fn file_systems(&mut self, cx: &Context) -> Known<()> {
        let (classes, volumes, file_systems) =
            (cx.view.objects(ObjectKind::StorageClass, ""), cx.view.volumes(), cx.view.file_systems());
        let in_vpc = cx.view.subnets(&cx.site.live_cluster()?.vpc_id)?;
        let (classes, volumes) = (classes?, volumes?);
        all(file_systems?.iter().map(|live| {
            let classes: Vec<_> =
                classes.iter().filter(|class| class["parameters"]["fileSystemId"] == *live.id).collect();
            let used = !classes.is_empty() || volumes.iter().any(|volume| volume.handle.contains(&live.id));
            let targets = cx.view.mount_targets(&live.id)?;
            let reachable = targets.iter().any(|target| in_vpc.iter().any(|subnet| subnet.id == target.subnet));
            let what = format!("the file system {}", live.id);
            match (used, reachable) {
                (true, true) if self.is_free(&what, &live.tags) => self.file_system(cx, live, &classes)?,
                (true, false) => self.skip(what, "it has no mount target in the cluster's VPC"),
                (false, true) => self.skip(what, "no StorageClass or volume of this cluster uses it"),
                _ => {}
            }
            Ok(())
        }))?;
        Ok(())
    }
}
