//! IAM, EC2 and EFS, where a write takes effect at once, and the reads of EKS.

use std::collections::BTreeMap;

use fitout_plan::live::*;
use fitout_plan::{Answer, AwsOp, AwsQuery, Fault, Receipt, Taggable, marks};

use super::{CLUSTER, IAM, Storage, World, conflict};

fn subnets() -> Vec<Subnet> {
    let subnet = |zone| Subnet {
        id: format!("subnet-{zone}"),
        zone: format!("us-east-1{zone}"),
        free_addresses: 1000,
        maps_public_ip: false,
    };
    ["a", "b"].map(subnet).into()
}

fn cluster() -> Cluster {
    Cluster {
        name: "demo".into(),
        arn: CLUSTER.into(),
        status: "ACTIVE".into(),
        version: "1.34".into(),
        issuer: "https://oidc.eks.us-east-1.amazonaws.com/id/1".into(),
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

pub(super) fn ensure_new(is_new: bool, name: &str) -> Result<(), Fault> {
    if is_new { Ok(()) } else { Err(conflict(format!("{name} exists already"))) }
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
        use {Answer as A, AwsQuery as Q};
        let mut security_groups = self.security_groups.values().cloned();
        let mut templates = self.templates.values().map(|(template, _)| template.clone());
        Ok(match query {
            Q::Cluster {} => A::Cluster(Some(cluster())),
            Q::Caller {} => A::Caller(Caller { arn: format!("{IAM}:user/{caller}") }),
            Q::Subnets { .. } => A::Subnets(subnets()),
            Q::RouteTables { .. } => A::RouteTables(Vec::new()),
            Q::MarkedSecurityGroups { cluster_arn } => A::MarkedSecurityGroups(
                security_groups.filter(|it| it.tags.get(marks::CLUSTER) == Some(cluster_arn)).collect(),
            ),
            Q::SecurityGroupNamed { name, .. } => A::SecurityGroupNamed(security_groups.find(|it| it.name == *name)),
            Q::SecurityGroup { id } => A::SecurityGroup(self.security_groups.get(id).cloned()),
            Q::InterfacesIn { group } => A::InterfacesIn(self.interfaces_in(group)),
            Q::MarkedTemplates { cluster_arn } => {
                A::MarkedTemplates(templates.filter(|it| it.tags.get(marks::CLUSTER) == Some(cluster_arn)).collect())
            }
            Q::TemplateNamed { name } => A::TemplateNamed(templates.find(|it| it.name == *name)),
            Q::TemplateVersions { id } => {
                A::TemplateVersions(self.templates.get(id).map(|(_, versions)| versions.clone()).unwrap_or_default())
            }
            Q::LatestRelease { version, .. } => A::LatestRelease(Some(format!("{version}.0-20260101"))),
            Q::RolesUnder { path } => {
                let under = self.roles.values().filter(|it| it.arn.starts_with(&format!("{IAM}:role{path}")));
                A::RolesUnder(under.map(|it| RoleSummary { name: it.name.clone(), trust: it.trust.clone() }).collect())
            }
            Q::Role { name } => A::Role(self.roles.get(name).cloned()),
            Q::InstanceProfiles { .. } => A::InstanceProfiles(Vec::new()),
            Q::OidcProvider { arn } => A::OidcProvider(self.providers.get(arn).cloned()),
            Q::FileSystems {} => A::FileSystems(self.storage.values().map(|it| it.live.clone()).collect()),
            Q::Lifecycle { file_system } => A::Lifecycle(self.storage[file_system].lifecycle.clone()),
            Q::Backup { file_system } => A::Backup(self.storage[file_system].backup),
            Q::FileSystemPolicy { file_system } => A::FileSystemPolicy(self.storage[file_system].policy.clone()),
            Q::MountTargets { file_system } => A::MountTargets(self.storage[file_system].targets.clone()),
            Q::AccessPoints { .. } => A::AccessPoints(Vec::new()),
            Q::NodeGroupNames {} => A::NodeGroupNames(self.groups.keys().cloned().collect()),
            Q::NodeGroup { name } => A::NodeGroup(self.groups.get(name).map(|it| it.live.clone())),
            Q::NodeGroupUpdates { name } => {
                A::NodeGroupUpdates(self.groups.get(name).map(|it| it.updates.clone()).unwrap_or_default())
            }
            Q::NodeGroupUpdate { name, id } => {
                let update = self.groups.get(name).and_then(|group| group.updates.iter().find(|it| it.id == *id));
                A::NodeGroupUpdate(update.ok_or_else(|| conflict(format!("{name} has no update {id}")))?.clone())
            }
            Q::AddonNames {} => A::AddonNames(Vec::new()),
            Q::AccessEntry { .. } => A::AccessEntry(None),
            Q::Associations {} => A::Associations(Vec::new()),
            other => panic!("nothing in these stacks needs {other:?}"),
        })
    }

    fn tags(&mut self, target: &Taggable) -> Result<&mut Tags, Fault> {
        Ok(match target {
            Taggable::Role { name } => &mut at(&mut self.roles, name)?.tags,
            Taggable::OidcProvider { arn } => &mut at(&mut self.providers, arn)?.tags,
            Taggable::SecurityGroup { id } => &mut at(&mut self.security_groups, id)?.tags,
            Taggable::Template { id } => &mut at(&mut self.templates, id)?.0.tags,
            Taggable::FileSystem { id } => &mut at(&mut self.storage, id)?.live.tags,
            Taggable::NodeGroup { name, .. } => &mut at(&mut self.groups, name)?.live.settings.tags,
            other => panic!("{other:?} does not exist"),
        })
    }

    pub fn write_aws(&mut self, op: AwsOp) -> Result<Receipt, Fault> {
        use AwsOp::*;
        self.stir();
        match op {
            Tag { target, tags } => self.tags(&target)?.extend(tags),
            Untag { target, keys } => self.tags(&target)?.retain(|key, _| !keys.contains(key)),

            CreateOidcProvider { url, client_id, tags } => {
                let arn = format!("{IAM}:oidc-provider/{}", url.trim_start_matches("https://"));
                add(&mut self.providers, arn.clone(), OidcProvider { arn, client_ids: [client_id].into(), tags })?;
            }
            AddClientId { arn, client_id } => _ = at(&mut self.providers, &arn)?.client_ids.insert(client_id),
            RemoveClientId { arn, client_id } => _ = at(&mut self.providers, &arn)?.client_ids.remove(&client_id),
            DeleteOidcProvider { arn } => _ = self.providers.remove(&arn),

            CreateRole { name, path, trust, boundary, tags } => {
                let (arn, created_at) = (format!("{IAM}:role{path}{name}"), self.timestamp());
                let role = Role { name: name.clone(), arn, created_at, trust, boundary, tags, ..Role::default() };
                add(&mut self.roles, name, role)?;
            }
            SetTrust { role, trust } => at(&mut self.roles, &role)?.trust = trust,
            SetBoundary { role, boundary } => at(&mut self.roles, &role)?.boundary = boundary,
            AttachPolicy { role, arn } => _ = at(&mut self.roles, &role)?.attached.insert(arn),
            DetachPolicy { role, arn } => _ = at(&mut self.roles, &role)?.attached.remove(&arn),
            PutInlinePolicy { role, name, document } => _ = at(&mut self.roles, &role)?.inline.insert(name, document),
            DeleteInlinePolicy { role, name } => _ = at(&mut self.roles, &role)?.inline.remove(&name),
            DeleteRole { name } => _ = self.roles.remove(&name),

            CreateSecurityGroup { vpc, name, tags, .. } => {
                ensure_new(self.security_groups.values().all(|it| it.name != name), &name)?;
                let (id, rules) = (self.new_id("sg"), [Rule::new(true, "-1", None, None, "0.0.0.0/0")].into());
                add(&mut self.security_groups, id.clone(), SecurityGroup { id, name, vpc_id: vpc, tags, rules })?;
            }
            Authorize { group, rules } => at(&mut self.security_groups, &group)?.rules.extend(rules),
            Revoke { group, rules } => at(&mut self.security_groups, &group)?.rules.retain(|it| !rules.contains(it)),
            DeleteSecurityGroup { id } => _ = self.security_groups.remove(&id),

            CreateTemplate { name, description, data, tags } => {
                ensure_new(self.templates.values().all(|(it, _)| it.name != name), &name)?;
                let (id, first) = (self.new_id("lt"), TemplateVersion { number: 1, description, data });
                add(&mut self.templates, id.clone(), (LaunchTemplate { id, name, tags }, vec![first]))?;
            }
            CreateTemplateVersion { id, description, data } => {
                let versions = &mut at(&mut self.templates, &id)?.1;
                versions.push(TemplateVersion { number: versions.len() as i64 + 1, description, data });
            }
            DeleteTemplate { id } => _ = self.templates.remove(&id),

            CreateFileSystem { token, encrypted, kms_key, performance_mode, throughput, backup, tags } => {
                ensure_new(self.storage.values().all(|it| it.live.creation_token != token), &token)?;
                let id = self.new_id("fs");
                let live = FileSystem {
                    id: id.clone(),
                    arn: format!("arn:aws:elasticfilesystem:us-east-1:123456789012:file-system/{id}"),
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
            SetThroughput { file_system, throughput } => {
                at(&mut self.storage, &file_system)?.live.throughput = throughput
            }
            SetLifecycle { file_system, lifecycle } => at(&mut self.storage, &file_system)?.lifecycle = lifecycle,
            SetBackup { file_system, enabled } => at(&mut self.storage, &file_system)?.backup = enabled,
            SetFileSystemPolicy { file_system, policy } => at(&mut self.storage, &file_system)?.policy = policy,
            CreateMountTarget { file_system, subnet, group } => {
                let zone = subnets().into_iter().find(|it| it.id == subnet).unwrap().zone;
                let (id, groups) =
                    (self.new_id("fsmt"), Some([at(&mut self.security_groups, &group)?.id.clone()].into()));
                let targets = &mut at(&mut self.storage, &file_system)?.targets;
                assert!(targets.iter().all(|it| it.zone != zone), "{file_system} has a target in {zone} already");
                targets.push(MountTarget { id, subnet, zone, state: "available".into(), groups });
            }
            SetMountTargetGroups { file_system, id, groups } => {
                let targets = &mut at(&mut self.storage, &file_system)?.targets;
                targets.iter_mut().find(|it| it.id == id).unwrap().groups = Some(groups);
            }
            DeleteMountTarget { file_system, id } => {
                at(&mut self.storage, &file_system)?.targets.retain(|it| it.id != id)
            }

            other => return self.write_node_group(other),
        }
        Ok(None)
    }
}
