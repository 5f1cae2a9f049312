//! Turns each part of a stack into resources, and decides what each needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fitout_spec::{Identity, Stack};
use fitout_workloads::{Manifest, Owner, Source};

use super::{Circumstances, Graph, Mistake, ignored_fields};
use crate::kinds::access_entry::AccessEntry;
use crate::kinds::access_point::AccessPoint;
use crate::kinds::addon::{Addon, BEFORE_NODES, POD_IDENTITY_AGENT};
use crate::kinds::association::Association;
use crate::kinds::file_system::FileSystem;
use crate::kinds::mount_targets::{MountTargets, Placement};
use crate::kinds::node_group::{NodeGroup, user_data};
use crate::kinds::object::{Input, Object};
use crate::kinds::oidc_provider::OidcProvider;
use crate::kinds::policies::{self, Builtin};
use crate::kinds::role::trust::DEFAULT_AUDIENCE;
use crate::kinds::role::{Role, RoleRef, Trust};
use crate::kinds::security_group::SecurityGroup;
use crate::live::{Cluster, ObjectKind, ObjectRef};
use crate::resource::{Edge, Key, Resource, merged};

pub fn build(stack: &Stack, manifests: Vec<Manifest>, circumstances: &Circumstances) -> Result<Graph, Vec<Mistake>> {
    let mut builder = Builder::new(stack);
    let early = builder.addons(|name| BEFORE_NODES.contains(&name), &[]);
    let groups = builder.node_groups(&early);
    builder.addons(|name| !BEFORE_NODES.contains(&name), &groups);
    builder.file_systems();
    builder.accounts();
    builder.access_entries();
    for manifest in manifests {
        builder.object(manifest, &circumstances.kept_accounts);
    }
    builder.finish()
}

struct Builder<'a> {
    stack: &'a Stack,
    graph: Graph,
    mistakes: Vec<Mistake>,
    provider: Arc<OidcProvider>,
    roles: Vec<Arc<Role>>,
    uses_irsa: bool,
    uses_pod_identity: bool,
    /// Each account's role, and what has to exist before its pods do.
    identities: BTreeMap<Owner, (RoleRef, Vec<Edge>)>,
    file_systems: BTreeMap<String, (Arc<FileSystem>, Edge)>,
    access_points: BTreeMap<(String, String), Arc<AccessPoint>>,
}

fn addon_edge(name: &str) -> Edge {
    Edge { address: format!("Addon/{name}"), ready: false }
}

impl<'a> Builder<'a> {
    fn new(stack: &'a Stack) -> Self {
        let audience = stack.irsa_audience.clone().unwrap_or_else(|| DEFAULT_AUDIENCE.into());
        Self {
            stack,
            graph: Graph::default(),
            mistakes: Vec::new(),
            provider: Arc::new(OidcProvider { audience, tags: stack.tags.clone() }),
            roles: Vec::new(),
            uses_irsa: false,
            uses_pod_identity: false,
            identities: BTreeMap::new(),
            file_systems: BTreeMap::new(),
            access_points: BTreeMap::new(),
        }
    }

    fn add<R: Resource + 'static>(&mut self, resource: R) -> Arc<R> {
        let resource = Arc::new(resource);
        self.graph.resources.push(resource.clone());
        resource
    }

    fn role(
        &mut self,
        key: Key,
        spec: &fitout_spec::Role,
        trust: Trust,
        managed: Vec<&'static str>,
        builtins: Vec<Builtin>,
    ) -> RoleRef {
        if let Some(arn) = &spec.arn {
            return RoleRef::Borrowed(arn.clone());
        }
        let boundary = spec.permissions_boundary.clone().or_else(|| self.stack.permissions_boundary.clone());
        let tags = merged(&self.stack.tags, &spec.tags);
        let role = self.add(Role { key, spec: spec.clone(), trust, managed, builtins, boundary, tags });
        self.roles.push(role.clone());
        RoleRef::Own(role)
    }

    fn trust(&mut self, namespace: &str, name: &str, identity: Identity) -> Trust {
        self.uses_irsa |= identity == Identity::Irsa;
        self.uses_pod_identity |= identity == Identity::PodIdentity;
        Trust::Account { namespace: namespace.into(), name: name.into(), identity, provider: self.provider.clone() }
    }

    fn addons(&mut self, chosen: impl Fn(&str) -> bool, after: &[Edge]) -> Vec<Edge> {
        let mut edges = Vec::new();
        for (name, spec) in self.stack.addons.iter().filter(|(name, _)| chosen(name)) {
            let identity = spec.identity.unwrap_or(self.stack.identity);
            let mut after = after.to_vec();
            let role = spec.role.as_ref().zip(spec.service_account(name)).map(|(role, (namespace, account))| {
                let managed = policies::for_addon(name).filter(|_| role.default_policies && role.policy.is_none());
                let trust = self.trust(&namespace, &account, identity);
                after.extend((identity == Identity::PodIdentity).then(|| addon_edge(POD_IDENTITY_AGENT)));
                (
                    self.role(
                        Key::new(&format!("addon-{name}"), None),
                        role,
                        trust,
                        managed.into_iter().collect(),
                        Vec::new(),
                    ),
                    account,
                    identity,
                )
            });
            let tags = merged(&self.stack.tags, &spec.tags);
            edges.push(Edge::exists(&*self.add(Addon {
                name: name.clone(),
                spec: spec.clone(),
                role,
                implied: false,
                after,
                tags,
            })));
        }
        edges
    }

    fn node_role(&mut self, key: Key, spec: &fitout_spec::Role, ssm: bool) -> RoleRef {
        let managed = policies::NODE.into_iter().filter(|_| spec.default_policies).chain(ssm.then_some(policies::SSM));
        self.role(key, spec, Trust::Nodes, managed.collect(), Vec::new())
    }

    fn node_groups(&mut self, after: &[Edge]) -> Vec<Edge> {
        let stack = self.stack;
        let shared_ssm = stack.node_groups.values().any(|group| group.role.is_none() && group.ssm);
        let (mut shared, mut edges) = (None, Vec::new());
        for (name, spec) in &stack.node_groups {
            if let Err(message) = user_data::render(spec, &Cluster::default()) {
                self.mistakes.push(Mistake { path: vec!["nodeGroups".into(), name.clone()], message });
            }
            let key = Key::new(name, spec.former_name.as_ref());
            let role = match &spec.role {
                Some(own) => self.node_role(key.prefixed("nodes-"), own, spec.ssm),
                None => shared
                    .get_or_insert_with(|| self.node_role(Key::new("nodes", None), &stack.node_role, shared_ssm))
                    .clone(),
            };
            edges.push(Edge::ready(&*self.add(NodeGroup {
                key,
                spec: spec.clone(),
                role,
                names_role: spec.role.is_some() || stack.node_role.arn.is_some() || stack.node_role.name.is_some(),
                after: after.to_vec(),
                ignored: ignored_fields(stack, &format!("NodeGroup/{name}")),
                tags: merged(&stack.tags, &spec.tags),
            })));
        }
        edges
    }

    fn file_systems(&mut self) {
        let node_subnets: BTreeSet<_> =
            self.stack.node_groups.values().flat_map(|group| group.subnets.clone()).collect();
        for (name, spec) in &self.stack.file_systems {
            let (key, tags) = (Key::new(name, spec.former_name.as_ref()), merged(&self.stack.tags, &spec.tags));
            let file_system = self.add(FileSystem { key, spec: spec.clone(), tags });
            let placement =
                Arc::new(Placement { file_system: file_system.clone(), node_subnets: node_subnets.clone() });
            let group = self.add(SecurityGroup { placement: placement.clone() });
            let targets = self.add(MountTargets { placement, group });
            for (point, spec) in &spec.access_points {
                let key = Key::new(point, spec.former_name.as_ref());
                let access_point = self.add(AccessPoint { key, spec: spec.clone(), file_system: file_system.clone() });
                self.access_points.insert((name.clone(), point.clone()), access_point);
            }
            self.file_systems.insert(name.clone(), (file_system, Edge::ready(&*targets)));
        }
    }

    /// Gives a service account its role, and with Pod Identity its association.
    fn account(&mut self, owner: Owner, account: Account) {
        let identity = account.identity.unwrap_or(self.stack.identity);
        let trust = self.trust(account.namespace, account.name, identity);
        let role = self.role(account.key, account.role, trust, account.managed, account.builtins);
        let mut edges = Vec::from_iter(role.edge());
        if identity == Identity::PodIdentity {
            let (namespace, service_account) = (account.namespace.into(), account.name.into());
            let association =
                self.add(Association { namespace, service_account, role: role.clone(), tags: self.stack.tags.clone() });
            edges.extend([Edge::exists(&*association), addon_edge(POD_IDENTITY_AGENT)]);
        }
        self.identities.insert(owner, (role, edges));
    }

    fn accounts(&mut self) {
        let stack = self.stack;
        let defaults = |role: &fitout_spec::Role| role.default_policies && role.policy.is_none();
        if let Some(ebs) = stack.workloads.ebs_csi() {
            let keys: Vec<_> = ebs.kms_keys().into_iter().map(String::from).collect();
            let account = Account {
                key: Key::new("ebs-csi", None),
                namespace: &ebs.namespace,
                name: ebs.controller_service_account(),
                identity: ebs.identity,
                role: &ebs.role,
                managed: defaults(&ebs.role).then_some(policies::EBS_CSI).into_iter().collect(),
                builtins: (!keys.is_empty()).then_some(Builtin::VolumeKeys(keys)).into_iter().collect(),
            };
            self.account(Owner::EbsCsi, account);
        }
        if let Some(efs) = stack.workloads.efs_csi() {
            let account = Account {
                key: Key::new("efs-csi", None),
                namespace: &efs.namespace,
                name: efs.controller_service_account(),
                identity: efs.identity,
                role: &efs.role,
                managed: (defaults(&efs.role) && efs.tags.is_empty())
                    .then_some(policies::EFS_CSI)
                    .into_iter()
                    .collect(),
                builtins: (defaults(&efs.role) && !efs.tags.is_empty())
                    .then_some(Builtin::EfsWithTags)
                    .into_iter()
                    .collect(),
            };
            self.account(Owner::EfsCsi, account);
        }
        for (key, spec) in &stack.service_accounts {
            let (namespace, name) = key.split_once('/').unwrap_or_default();
            let account = Account {
                key: Key::new(key, spec.former_name.as_ref()),
                namespace,
                name,
                identity: spec.identity,
                role: &spec.role,
                managed: Vec::new(),
                builtins: Vec::new(),
            };
            self.account(Owner::ServiceAccount(key.clone()), account);
        }
    }

    fn access_entries(&mut self) {
        for (name, spec) in &self.stack.access_entries {
            self.add(AccessEntry::new(self.stack, name, spec, &self.roles));
        }
    }

    fn object(&mut self, manifest: Manifest, kept_accounts: &BTreeMap<String, String>) {
        let Manifest { mut object, bindings, after, owner } = manifest;
        let Some(kind) = object["kind"].as_str().and_then(ObjectKind::named) else {
            return self
                .mistakes
                .push(Mistake { path: Vec::new(), message: format!("fitout cannot write a {}", object["kind"]) });
        };
        let target = ObjectRef::of(kind, &object);
        if let Some(account) = kept_accounts.get(&target.to_string()) {
            object["metadata"]["annotations"][crate::marks::KEPT_ACCOUNT] = account.as_str().into();
        }
        let mut after: Vec<_> = after.into_iter().map(|address| Edge { address, ready: false }).collect();
        // Credentials are injected when a pod is made, so they come first.
        let needs_identity = kind == ObjectKind::Deployment
            || (kind == ObjectKind::ServiceAccount && bindings.is_empty() && self.uses_pod_identity);
        if needs_identity && let Some((_, edges)) = self.identities.get(&owner) {
            after.extend(edges.clone());
        }
        let snapshots = self.stack.workloads.ebs_csi().is_some_and(|ebs| ebs.has_snapshotter(self.stack));
        let needs_crds = snapshots
            && owner == Owner::EbsCsi
            && matches!(kind, ObjectKind::Deployment | ObjectKind::VolumeSnapshotClass);
        let brings_crds = self.stack.addons.contains_key("snapshot-controller");
        if needs_crds && brings_crds {
            after.push(Edge { ready: true, ..addon_edge("snapshot-controller") });
        }
        let mut inputs = Vec::new();
        for binding in bindings {
            let input = match &binding.source {
                Source::RoleArn(owner) => {
                    self.identities.get(owner).map(|(role, edges)| (Input::RoleArn(role.clone()), edges.clone()))
                }
                Source::FileSystemId(name) => self
                    .file_systems
                    .get(name)
                    .map(|(it, targets)| (Input::FileSystemId(it.clone()), vec![Edge::exists(&**it), targets.clone()])),
                Source::VolumeHandle { file_system, access_point } => {
                    let point = self.access_points.get(&(file_system.clone(), access_point.clone()));
                    point.zip(self.file_systems.get(file_system)).map(|(it, (_, targets))| {
                        (Input::VolumeHandle(it.clone()), vec![Edge::ready(&**it), targets.clone()])
                    })
                }
            };
            if let Some((input, edges)) = input {
                inputs.push((binding.pointer, input));
                after.extend(edges);
            }
        }
        let object = self.add(Object {
            target,
            manifest: object,
            inputs,
            owner,
            after,
            needs_snapshot_crds: needs_crds && !brings_crds,
        });
        self.graph.objects.push(object);
    }

    fn finish(mut self) -> Result<Graph, Vec<Mistake>> {
        if self.uses_pod_identity && !self.stack.addons.contains_key(POD_IDENTITY_AGENT) {
            let (name, tags) = (POD_IDENTITY_AGENT.into(), self.stack.tags.clone());
            self.add(Addon { name, spec: Default::default(), role: None, implied: true, after: Vec::new(), tags });
        }
        if self.uses_irsa {
            self.graph.resources.insert(0, self.provider.clone());
        }
        self.graph.resources = in_order(std::mem::take(&mut self.graph.resources)).unwrap_or_else(|address| {
            self.mistakes.push(Mistake {
                path: Vec::new(),
                message: format!("{address} is defined twice, or depends on itself"),
            });
            Vec::new()
        });
        if self.mistakes.is_empty() { Ok(self.graph) } else { Err(self.mistakes) }
    }
}

struct Account<'a> {
    key: Key,
    namespace: &'a str,
    name: &'a str,
    identity: Option<Identity>,
    role: &'a fitout_spec::Role,
    managed: Vec<&'static str>,
    builtins: Vec<Builtin>,
}

/// Puts each resource after what it needs, or names one for which that cannot be done.
fn in_order(mut waiting: Vec<Arc<dyn Resource>>) -> Result<Vec<Arc<dyn Resource>>, String> {
    let (mut ordered, mut placed) = (Vec::new(), BTreeSet::new());
    while !waiting.is_empty() {
        let next = waiting.iter().position(|it| it.needs().iter().all(|edge| placed.contains(&edge.address)));
        let resource = waiting.remove(next.ok_or_else(|| waiting[0].address())?);
        if !placed.insert(resource.address()) {
            return Err(resource.address());
        }
        ordered.push(resource);
    }
    Ok(ordered)
}
