//! A stack's resources and the edges between them. Compiling it needs no network.

mod builder;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fitout_spec::Stack;
use serde_json::Value;

use crate::kinds::object::{Input, Object, UNKNOWN};
use crate::kinds::role::RoleRef;
use crate::live::{ObjectKind, ObjectRef};
use crate::resource::Resource;

/// A mistake in the stack file that only compiling it shows.
#[derive(Clone, Debug)]
pub struct Mistake {
    pub path: Vec<String>,
    pub message: String,
}

#[derive(Default)]
pub struct Graph {
    /// Each after all that it needs.
    pub resources: Vec<Arc<dyn Resource>>,
    objects: Vec<Arc<Object>>,
}

/// What shapes the manifests beside the file.
#[derive(Default)]
pub struct Circumstances {
    pub kubernetes_minor: Option<u32>,
    pub default_images: BTreeMap<String, String>,
    /// The service accounts that adopted workloads came with, by the workload's address.
    pub kept_accounts: BTreeMap<String, String>,
}

/// Each workload that can be adopted, and the place in the stack that names its service account.
pub(crate) fn account_slots(stack: &mut Stack) -> Vec<(ObjectRef, &mut Option<String>)> {
    use ObjectKind::{DaemonSet, Deployment};
    let workloads = &mut stack.workloads;
    let mut slots = Vec::new();
    if let Some(ebs) = workloads.ebs_csi.as_mut().filter(|it| it.enabled) {
        slots.push((
            ObjectRef::new(Deployment, Some(&ebs.namespace), "ebs-csi-controller"),
            &mut ebs.controller.service_account,
        ));
        slots.push((ObjectRef::new(DaemonSet, Some(&ebs.namespace), "ebs-csi-node"), &mut ebs.node.service_account));
    }
    if let Some(efs) = workloads.efs_csi.as_mut().filter(|it| it.enabled) {
        slots.push((
            ObjectRef::new(Deployment, Some(&efs.namespace), "efs-csi-controller"),
            &mut efs.controller.service_account,
        ));
        slots.push((ObjectRef::new(DaemonSet, Some(&efs.namespace), "efs-csi-node"), &mut efs.node.service_account));
    }
    if let Some(it) = workloads.node_termination_handler.as_mut().filter(|it| it.enabled) {
        slots.push((
            ObjectRef::new(DaemonSet, Some(&it.namespace), "aws-node-termination-handler"),
            &mut it.node.service_account,
        ));
    }
    slots.retain(|(_, slot)| slot.is_none());
    slots
}

pub(crate) fn ignored_fields(stack: &Stack, address: &str) -> Vec<String> {
    stack.ignore.iter().filter(|ignore| ignore.resource == address).flat_map(|ignore| ignore.fields.clone()).collect()
}

impl Graph {
    pub fn compile(stack: &Stack, circumstances: &Circumstances) -> Result<Self, Vec<Mistake>> {
        let mut stack = stack.clone();
        for (workload, slot) in account_slots(&mut stack) {
            *slot = circumstances.kept_accounts.get(&workload.to_string()).cloned();
        }
        let (kubernetes_minor, default_images) = (circumstances.kubernetes_minor, &circumstances.default_images);
        let manifests =
            fitout_workloads::manifests(&fitout_workloads::Context { stack: &stack, kubernetes_minor, default_images })
                .map_err(|errors| {
                    errors.into_iter().map(|it| Mistake { path: it.path, message: it.message }).collect::<Vec<_>>()
                })?;
        builder::build(&stack, manifests, circumstances)
    }

    /// The Kubernetes objects, with a placeholder for each value that only AWS knows.
    pub fn render(&self, stack: &str) -> Vec<Value> {
        let value = |(_, input): &(String, Input)| match input {
            Input::RoleArn(RoleRef::Borrowed(arn)) => arn.clone(),
            Input::FileSystemId(file_system) => file_system.spec.id.clone().unwrap_or_else(|| UNKNOWN.into()),
            _ => UNKNOWN.into(),
        };
        let position = |object: &&Arc<Object>| self.resources.iter().position(|it| it.address() == object.address());
        let mut objects: Vec<_> = self.objects.iter().collect();
        objects.sort_by_cached_key(position);
        objects
            .iter()
            .map(|object| object.filled(stack, &object.inputs.iter().map(value).collect::<Vec<_>>()))
            .collect()
    }

    pub fn object_kinds(&self) -> BTreeSet<ObjectKind> {
        self.objects.iter().map(|object| object.target.kind).collect()
    }

    pub fn get(&self, address: &str) -> Option<&Arc<dyn Resource>> {
        self.resources.iter().find(|resource| resource.address() == address)
    }
}
