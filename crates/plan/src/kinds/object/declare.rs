//! Turns the rendered manifests into resources, each after what it needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fitout_spec::{EbsCsi, Identity};
use fitout_workloads::{Manifest, Owner, Source};

use super::creation::makes_namespace;
use super::{Object, address};
use crate::core::{Address, Builder, Edge, Mistake, RenderInputs, Section, marks};
use crate::kinds::{addon, role};
use crate::kube::{ObjectKind, ObjectRef};

/// The add-on that brings the CRDs of snapshots.
const SNAPSHOT_CONTROLLER: &str = "snapshot-controller";

pub fn declare(builder: &mut Builder) {
    let RenderInputs { kubernetes_minor, default_images, .. } = builder.render_inputs;
    let rendering =
        fitout_workloads::Context { stack: builder.stack, kubernetes_minor: *kubernetes_minor, default_images };
    let manifests = fitout_workloads::manifests(&rendering).unwrap_or_else(|errors| {
        builder.mistakes.extend(errors.into_iter().map(|it| Mistake { path: it.path, message: it.message }));
        Vec::new()
    });
    let all = Arc::new(manifests.iter().map(Manifest::address).collect());
    // Each manifest is listed later than those that it comes after.
    let mut declared: BTreeMap<String, Address> = BTreeMap::new();
    for manifest in manifests {
        let Some(kind) = manifest.object["kind"].as_str().and_then(ObjectKind::named) else {
            let message = format!("fitout cannot write a {}", manifest.object["kind"]);
            builder.mistakes.push(Mistake { path: Vec::new(), message });
            continue;
        };
        let target = ObjectRef::of(kind, &manifest.object);
        let after = manifest.after.iter().map(|earlier| Edge::exists(declared[earlier].clone())).collect();
        declared.insert(manifest.address(), address(&target));
        builder.add(Section::Objects, resource(builder, target, manifest, after, &all));
    }
}

fn resource(
    builder: &Builder,
    target: ObjectRef,
    manifest: Manifest,
    mut after: Vec<Edge>,
    declared: &Arc<BTreeSet<String>>,
) -> Object {
    let (stack, Manifest { mut object, bindings, owner, .. }) = (builder.stack, manifest);
    if let Some(account) = builder.render_inputs.kept_accounts.get(&target.to_string()) {
        object["metadata"]["annotations"][marks::KEPT_ACCOUNT] = account.as_str().into();
    }
    // Credentials are injected when a pod is made, so they come first.
    let needs_identity = target.kind == ObjectKind::Deployment
        || (target.kind == ObjectKind::ServiceAccount
            && bindings.is_empty()
            && role::uses(stack, Identity::PodIdentity));
    let role = builder.offers.get(&Source::RoleArn(owner.clone()));
    if needs_identity && let Some(role) = role {
        after.extend(role.after.clone());
    }
    let role = role.filter(|_| target.kind == ObjectKind::Deployment).map(|role| role.input.clone());
    if let Owner::Addon(name) = owner {
        after.push(Edge::exists(addon::address(name)));
    }
    after.extend(super::default_class::driver_edge(stack, &target));
    let needs_crds = owner == Owner::Workload(&EbsCsi::DESCRIPTOR)
        && matches!(target.kind, ObjectKind::Deployment | ObjectKind::VolumeSnapshotClass)
        && stack.workloads.ebs_csi().is_some_and(|ebs| ebs.has_snapshotter(stack));
    let brings_crds = stack.addons.contains_key(SNAPSHOT_CONTROLLER);
    if needs_crds && brings_crds {
        after.push(Edge::ready(addon::address(SNAPSHOT_CONTROLLER)));
    }
    if makes_namespace(stack, &target) {
        let namespace = ObjectRef::new(ObjectKind::Namespace, None, target.namespace.as_deref().unwrap_or_default());
        let edge = Edge::exists(address(&namespace));
        after.extend((!after.contains(&edge)).then_some(edge));
    }
    let mut inputs = Vec::new();
    for binding in bindings {
        if let Some(offer) = builder.offers.get(&binding.source) {
            inputs.push((binding.pointer, offer.input.clone()));
            after.extend(offer.after.clone());
        }
    }
    Object {
        target,
        manifest: object,
        inputs,
        owner,
        after,
        role,
        declared: declared.clone(),
        needs_snapshot_crds: needs_crds && !brings_crds,
    }
}
