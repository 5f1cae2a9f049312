//! IAM, EC2 and EFS, where a write takes effect at once, and the reads of EKS.

use std::collections::BTreeMap;

use fitout_plan::kinds::*;
use fitout_plan::live::*;
use fitout_plan::{Answer, AwsOp, AwsQuery, Fault, FaultKind, Receipt, TagEdit, marks};

use super::control_plane::{minor_of, version, versions};
use super::groups::release_of;
use super::{Storage, World, conflict};

fn subnets() -> Vec<Subnet> {
    let subnet = |zone| Subnet {
        id: format!("subnet-{zone}"),
        zone: format!("us-east-1{zone}"),
        free_addresses: 1000,
        ..Subnet::default()
    };
    ["a", "b"].map(subnet).into()
}

fn cluster(world: &World) -> Cluster {
    Cluster {
        name: world.place.cluster.clone(),
        arn: world.place.cluster_arn(),
        status: world.control_plane.status(world.now).into(),
        version: version(world.control_plane.shown(world.now)),
        issuer: format!("https://oidc.eks.{}.amazonaws.com/id/{}", world.place.region, world.place.cluster),
        vpc_id: "vpc-1".into(),
        subnets: subnets().into_iter().map(|subnet| subnet.id).collect(),
        security_group: "sg-cluster".into(),
        authentication_mode: "CONFIG_MAP".into(),
        ..Cluster::default()
    }
}

pub(super) fn at<'a, T>(all: &'a mut BTreeMap<String, T>, key: &str) -> Result<&'a mut T, Fault> {
    all.get_mut(key).ok_or_else(|| conflict(format!("{key} does not exist")))
}

pub(super) fn update_among(updates: &[Update], id: &str) -> Result<Update, Fault> {
    updates.iter().find(|it| it.id == id).cloned().ok_or_else(|| conflict(format!("there is no update {id}")))
}

pub(super) fn ensure_new(is_new: bool, name: &str) -> Result<(), Fault> {
    if is_new { Ok(()) } else { Err(conflict(format!("{name} exists already"))) }
}

pub(super) fn retag(tags: &mut Tags, edit: TagEdit) {
    match edit {
        TagEdit::Set(set) => tags.extend(set),
        TagEdit::Remove(keys) => tags.retain(|key, _| !keys.contains(key)),
    }
}

fn add<T>(all: &mut BTreeMap<String, T>, key: String, new: T) -> Result<(), Fault> {
    ensure_new(!all.contains_key(&key), &key)?;
    all.insert(key, new);
    Ok(())
}

impl World {
    pub fn interfaces_in(&self, group: &str) -> Vec<NetworkInterface> {
        let each = self.storage.iter().flat_map(|(id, it)| it.targets.iter().map(move |target| (id, target)));
        each.filter(|(_, target)| target.groups.iter().flatten().any(|it| it == group))
            .map(|(id, target)| NetworkInterface {
                id: format!("eni-{}", target.id),
                description: format!("EFS mount target for {id} ({})", target.id),
            })
            .collect()
    }

    pub fn read_aws(&self, query: &AwsQuery, caller: &str) -> Result<Answer, Fault> {
        use AwsQuery as Q;
        let mut security_groups = self.security_groups.values().cloned();
        let mut templates = self.templates.values().map(|(template, _)| template.clone());
        Ok(match query {
            Q::EbsVolume(_) => ebs_volume::Answer::Volumes(Vec::new()).into(),
            Q::Tagged(tagged::Read::Arns { key, value, region, .. }) => {
                tagged::Answer::Arns(self.trail.lock().tagged(key, value, region)).into()
            }
            Q::Queue(read) => self.trail.lock().read_queue(read).into(),
            Q::Rule(read) => self.trail.lock().read_rule(read).into(),
            Q::Cluster(cluster::Read::Cluster {}) => cluster::Answer::Cluster(Some(cluster(self))).into(),
            Q::Cluster(cluster::Read::Updates {}) if self.control_plane.hides_updates => {
                return Err(Fault::new(FaultKind::Denied, "eks:ListUpdates is denied"));
            }
            Q::Cluster(cluster::Read::Updates {}) => {
                cluster::Answer::Updates(self.control_plane.updates.clone()).into()
            }
            Q::Cluster(cluster::Read::Update { id }) => {
                cluster::Answer::Update(update_among(&self.control_plane.updates, id)?).into()
            }
            Q::ClusterVersion(cluster_version::Read::Versions {}) => {
                cluster_version::Answer::Versions(versions()).into()
            }
            Q::ClusterVersion(cluster_version::Read::Insights { .. }) => {
                cluster_version::Answer::Insights(self.control_plane.insights()).into()
            }
            Q::Cluster(cluster::Read::Caller {}) => {
                cluster::Answer::Caller(Caller { arn: self.place.user(caller) }).into()
            }
            Q::Network(network::Read::Subnets { .. }) => network::Answer::Subnets(subnets()).into(),
            Q::Network(network::Read::RouteTables { .. }) => network::Answer::RouteTables(Vec::new()).into(),
            Q::SecurityGroup(security_group::Read::Marked { cluster_arn }) => security_group::Answer::Marked(
                security_groups.filter(|it| it.tags.get(marks::CLUSTER) == Some(cluster_arn)).collect(),
            )
            .into(),
            Q::SecurityGroup(security_group::Read::Named { name, .. }) => {
                security_group::Answer::Named(security_groups.find(|it| it.name == *name)).into()
            }
            Q::SecurityGroup(security_group::Read::ById { id }) => {
                security_group::Answer::ById(self.security_groups.get(id).cloned()).into()
            }
            Q::SecurityGroup(security_group::Read::InterfacesIn { group }) => {
                security_group::Answer::InterfacesIn(self.interfaces_in(group)).into()
            }
            Q::LaunchTemplate(launch_template::Read::Marked { cluster_arn }) => launch_template::Answer::Marked(
                templates.filter(|it| it.tags.get(marks::CLUSTER) == Some(cluster_arn)).collect(),
            )
            .into(),
            Q::LaunchTemplate(launch_template::Read::Named { name }) => {
                launch_template::Answer::Named(templates.find(|it| it.name == *name)).into()
            }
            Q::LaunchTemplate(launch_template::Read::Versions { id }) => launch_template::Answer::Versions(
                self.templates.get(id).map(|(_, versions)| versions.clone()).unwrap_or_default(),
            )
            .into(),
            Q::NodeGroup(node_group::Read::LatestRelease { version, .. }) => {
                node_group::Answer::LatestRelease(Some(release_of(version))).into()
            }
            Q::IamRole(role::Read::Under { path }) => {
                let prefix = self.place.arn("iam", format_args!("role{path}"));
                let under = self.roles.values().filter(|it| it.arn.starts_with(&prefix));
                role::Answer::Under(
                    under.map(|it| RoleSummary { name: it.name.clone(), trust: it.trust.clone() }).collect(),
                )
                .into()
            }
            Q::IamRole(role::Read::Named { name }) => role::Answer::Named(self.roles.get(name).cloned()).into(),
            Q::IamRole(role::Read::InstanceProfiles { .. }) => role::Answer::InstanceProfiles(Vec::new()).into(),
            Q::OidcProvider(oidc_provider::Read::ByArn { arn }) => {
                oidc_provider::Answer::ByArn(self.providers.get(arn).cloned()).into()
            }
            Q::FileSystem(file_system::Read::All {}) => {
                let others = self.file_systems_in_account.iter().filter(|it| !self.storage.contains_key(&it.id));
                let mut all: Vec<_> = self.storage.values().map(|it| &it.live).chain(others).collect();
                all.sort_by_key(|it| &it.id);
                file_system::Answer::All(all.into_iter().cloned().collect()).into()
            }
            Q::FileSystem(file_system::Read::Lifecycle { file_system }) => {
                file_system::Answer::Lifecycle(self.storage[file_system].lifecycle.clone()).into()
            }
            Q::FileSystem(file_system::Read::Backup { file_system }) => {
                file_system::Answer::Backup(self.storage[file_system].backup).into()
            }
            Q::FileSystem(file_system::Read::Policy { file_system }) => {
                file_system::Answer::Policy(self.storage[file_system].policy.clone()).into()
            }
            Q::MountTargets(mount_targets::Read::On { file_system }) => {
                mount_targets::Answer::On(self.storage[file_system].targets.clone()).into()
            }
            Q::AccessPoint(access_point::Read::On { .. }) => access_point::Answer::On(Vec::new()).into(),
            Q::NodeGroup(node_group::Read::Names {}) => {
                node_group::Answer::Names(self.groups.keys().cloned().collect()).into()
            }
            Q::NodeGroup(node_group::Read::Named { name }) => {
                node_group::Answer::Named(self.groups.get(name).map(|it| it.live.clone())).into()
            }
            Q::NodeGroup(node_group::Read::Updates { name }) => {
                node_group::Answer::Updates(self.groups.get(name).map(|it| it.updates.clone()).unwrap_or_default())
                    .into()
            }
            Q::NodeGroup(node_group::Read::Update { name, id }) => {
                let updates = self.groups.get(name).map_or(&[][..], |it| &it.updates);
                node_group::Answer::Update(update_among(updates, id)?).into()
            }
            Q::Addon(read) => self.read_addon(read)?.into(),
            Q::AccessEntry(access_entry::Read::For { .. }) => access_entry::Answer::For(None).into(),
            Q::PodIdentityAssociation(association::Read::All {}) => association::Answer::All(Vec::new()).into(),
            // The lookups before a change, which the first release's policy does not allow.
            Q::Compute(_) | Q::KmsKey(_) | Q::Network(_) | Q::IamRole(role::Read::Policy { .. }) => {
                return Err(Fault::new(FaultKind::Denied, "the lookup was denied"));
            }
            other => panic!("nothing in these stacks needs {other:?}"),
        })
    }

    pub fn write_aws(&mut self, op: AwsOp) -> Result<Receipt, Fault> {
        // No controller has to do with a queue, and the daemon's probes would keep them all awake.
        if !matches!(op, AwsOp::Queue(_)) {
            self.stir();
        }
        match op {
            AwsOp::Queue(write) => self.trail.lock().write_queue(write)?,
            AwsOp::Rule(write) => self.trail.lock().write_rule(write)?,
            AwsOp::NodeGroup(write) => return self.write_node_group(write),
            AwsOp::Addon(write) => return self.write_addon(write),
            AwsOp::ClusterVersion(cluster_version::Write::Upgrade { version }) => {
                return self.move_control_plane(minor_of(&version));
            }
            AwsOp::IamRole(role::Write::Retag { name, edit }) => retag(&mut at(&mut self.roles, &name)?.tags, edit),
            AwsOp::OidcProvider(oidc_provider::Write::Retag { arn, edit }) => {
                retag(&mut at(&mut self.providers, &arn)?.tags, edit)
            }
            AwsOp::SecurityGroup(security_group::Write::Retag { id, edit }) => {
                retag(&mut at(&mut self.security_groups, &id)?.tags, edit)
            }
            AwsOp::LaunchTemplate(launch_template::Write::Retag { id, edit }) => {
                retag(&mut at(&mut self.templates, &id)?.0.tags, edit)
            }
            AwsOp::FileSystem(file_system::Write::Retag { id, edit }) => {
                retag(&mut at(&mut self.storage, &id)?.live.tags, edit)
            }

            AwsOp::OidcProvider(oidc_provider::Write::Create { url, client_id, tags }) => {
                let arn = self.place.arn("iam", format_args!("oidc-provider/{}", url.trim_start_matches("https://")));
                add(&mut self.providers, arn.clone(), OidcProvider { arn, client_ids: [client_id].into(), tags })?;
            }
            AwsOp::OidcProvider(oidc_provider::Write::AddClientId { arn, client_id }) => {
                _ = at(&mut self.providers, &arn)?.client_ids.insert(client_id)
            }
            AwsOp::OidcProvider(oidc_provider::Write::RemoveClientId { arn, client_id }) => {
                _ = at(&mut self.providers, &arn)?.client_ids.remove(&client_id)
            }
            AwsOp::OidcProvider(oidc_provider::Write::Delete { arn }) => _ = self.providers.remove(&arn),

            AwsOp::IamRole(role::Write::Create { name, path, trust, boundary, tags }) => {
                let (arn, created_at) = (self.place.arn("iam", format_args!("role{path}{name}")), self.timestamp());
                let role = Role { name: name.clone(), arn, created_at, trust, boundary, tags, ..Role::default() };
                add(&mut self.roles, name, role)?;
            }
            AwsOp::IamRole(role::Write::SetTrust { role, trust }) => at(&mut self.roles, &role)?.trust = trust,
            AwsOp::IamRole(role::Write::SetBoundary { role, boundary }) => {
                at(&mut self.roles, &role)?.boundary = boundary
            }
            AwsOp::IamRole(role::Write::AttachPolicy { role, arn }) => {
                _ = at(&mut self.roles, &role)?.attached.insert(arn)
            }
            AwsOp::IamRole(role::Write::DetachPolicy { role, arn }) => {
                _ = at(&mut self.roles, &role)?.attached.remove(&arn)
            }
            AwsOp::IamRole(role::Write::PutInlinePolicy { role, name, document }) => {
                _ = at(&mut self.roles, &role)?.inline.insert(name, document)
            }
            AwsOp::IamRole(role::Write::DeleteInlinePolicy { role, name }) => {
                _ = at(&mut self.roles, &role)?.inline.remove(&name)
            }
            AwsOp::IamRole(role::Write::Delete { name }) => _ = self.roles.remove(&name),

            AwsOp::SecurityGroup(security_group::Write::Create { vpc, name, tags, .. }) => {
                ensure_new(self.security_groups.values().all(|it| it.name != name), &name)?;
                let (id, rules) = (self.new_id("sg"), [Rule::new(true, "-1", None, None, "0.0.0.0/0")].into());
                add(&mut self.security_groups, id.clone(), SecurityGroup { id, name, vpc_id: vpc, tags, rules })?;
            }
            AwsOp::SecurityGroup(security_group::Write::Authorize { group, rules }) => {
                at(&mut self.security_groups, &group)?.rules.extend(rules)
            }
            AwsOp::SecurityGroup(security_group::Write::Revoke { group, rules }) => {
                at(&mut self.security_groups, &group)?.rules.retain(|it| !rules.contains(it))
            }
            AwsOp::SecurityGroup(security_group::Write::Delete { id }) => _ = self.security_groups.remove(&id),

            AwsOp::LaunchTemplate(launch_template::Write::Create { name, description, data, tags }) => {
                ensure_new(self.templates.values().all(|(it, _)| it.name != name), &name)?;
                let (id, first) =
                    (self.new_id("lt"), TemplateVersion { number: 1, description, data, ..Default::default() });
                add(&mut self.templates, id.clone(), (LaunchTemplate { id, name, tags }, vec![first]))?;
            }
            AwsOp::LaunchTemplate(launch_template::Write::CreateVersion { id, description, data }) => {
                let versions = &mut at(&mut self.templates, &id)?.1;
                versions.push(TemplateVersion {
                    number: versions.len() as i64 + 1,
                    description,
                    data,
                    ..Default::default()
                });
            }
            AwsOp::LaunchTemplate(launch_template::Write::Delete { id }) => _ = self.templates.remove(&id),

            AwsOp::FileSystem(file_system::Write::Create {
                token,
                encrypted,
                kms_key,
                performance_mode,
                throughput,
                backup,
                tags,
            }) => {
                ensure_new(self.storage.values().all(|it| it.live.creation_token != token), &token)?;
                let id = self.new_id("fs");
                let live = FileSystem {
                    id: id.clone(),
                    arn: self.place.arn("elasticfilesystem", format_args!("file-system/{id}")),
                    creation_token: token,
                    state: "available".into(),
                    encrypted,
                    kms_key,
                    performance_mode,
                    throughput,
                    zone: None,
                    tags,
                };
                add(&mut self.storage, id, Storage { live, backup, ..Storage::default() })?;
            }
            AwsOp::FileSystem(file_system::Write::SetThroughput { file_system, throughput }) => {
                at(&mut self.storage, &file_system)?.live.throughput = throughput
            }
            AwsOp::FileSystem(file_system::Write::SetLifecycle { file_system, lifecycle }) => {
                at(&mut self.storage, &file_system)?.lifecycle = lifecycle
            }
            AwsOp::FileSystem(file_system::Write::SetBackup { file_system, enabled }) => {
                at(&mut self.storage, &file_system)?.backup = enabled
            }
            AwsOp::FileSystem(file_system::Write::SetPolicy { file_system, policy }) => {
                at(&mut self.storage, &file_system)?.policy = policy
            }
            AwsOp::MountTargets(mount_targets::Write::Create { file_system, subnet, group }) => {
                let zone = subnets().into_iter().find(|it| it.id == subnet).unwrap().zone;
                let (id, groups) =
                    (self.new_id("fsmt"), Some([at(&mut self.security_groups, &group)?.id.clone()].into()));
                let targets = &mut at(&mut self.storage, &file_system)?.targets;
                assert!(targets.iter().all(|it| it.zone != zone), "{file_system} has a target in {zone} already");
                targets.push(MountTarget {
                    id,
                    subnet,
                    vpc_id: "vpc-1".into(),
                    zone,
                    state: "available".into(),
                    groups,
                });
            }
            AwsOp::MountTargets(mount_targets::Write::SetGroups { file_system, id, groups }) => {
                let targets = &mut at(&mut self.storage, &file_system)?.targets;
                targets.iter_mut().find(|it| it.id == id).unwrap().groups = Some(groups);
            }
            AwsOp::MountTargets(mount_targets::Write::Delete { file_system, id }) => {
                at(&mut self.storage, &file_system)?.targets.retain(|it| it.id != id)
            }

            other => panic!("nothing in these stacks needs {other:?}"),
        }
        Ok(None)
    }
}
