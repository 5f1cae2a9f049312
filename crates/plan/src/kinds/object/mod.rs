//! Kubernetes objects of any kind.

mod carried;
mod fields;
mod image;
mod path;
mod readiness;
mod rewrites;
mod shown;
#[cfg(test)]
mod tests;
mod update;

use std::sync::Arc;
use std::time::Duration;

use fitout_workloads::Owner;
use serde_json::Value;

use self::carried::keep_carried;
use self::path::Path;
pub use self::readiness::are_held_up_by_nodes;
use self::shown::shown;
use super::access_point::AccessPoint;
use super::file_system::FileSystem;
use super::role::RoleRef;
use crate::change::{Assessment, Health, Shown, Wait};
use crate::live::{ObjectKind, ObjectRef, Pod};
use crate::marks::{self, Stranger};
use crate::names;
use crate::op::KubeOp;
use crate::query::KubeQuery;
use crate::record::Claim;
use crate::resource::{Context, Edge, Resource};
use crate::selector::selects;
use crate::view::{Known, refuse};

/// Stands for a value that only AWS knows.
pub const UNKNOWN: &str = "(known after apply)";

/// Another resource's output.
pub enum Input {
    RoleArn(RoleRef),
    FileSystemId(Arc<FileSystem>),
    VolumeHandle(Arc<AccessPoint>),
}

pub struct Object {
    pub target: ObjectRef,
    pub manifest: Value,
    /// By the JSON pointer at which each goes.
    pub inputs: Vec<(String, Input)>,
    pub owner: Owner,
    pub after: Vec<Edge>,
    /// It needs the snapshot CRDs, and nothing in the stack brings them.
    pub needs_snapshot_crds: bool,
}

/// The value of the label that says which part of the stack an object belongs to.
pub fn part(owner: &Owner) -> String {
    match owner {
        Owner::EbsCsi => "ebs-csi".into(),
        Owner::EfsCsi => "efs-csi".into(),
        Owner::NodeTerminationHandler => "node-termination-handler".into(),
        Owner::FileSystem(name) => file_system_part(name),
        Owner::ServiceAccount(_) => "service-account".into(),
    }
}

pub fn file_system_part(name: &str) -> String {
    if name.len() <= 60 { format!("fs-{name}") } else { format!("fs-{}", names::hash(&[name], 16)) }
}

/// The stack's own object, or else whatever has its name.
pub fn find<'a>(cx: &Context<'a>, target: &ObjectRef) -> Known<Option<&'a Value>> {
    let listed = cx.view.objects(target.kind, cx.site.selector())?;
    match listed.iter().find(|object| ObjectRef::of(target.kind, object) == *target) {
        Some(object) => Ok(Some(object)),
        None => Ok(cx.view.object(target.clone())?.as_ref()),
    }
}

pub fn uid(object: &Value) -> String {
    object["metadata"]["uid"].as_str().unwrap_or_default().into()
}

/// The stack's Deployments and DaemonSets, but for those that are being deleted.
pub fn own_workloads<'a>(cx: &Context<'a>) -> Known<Vec<(ObjectRef, &'a Value)>> {
    let kinds = [ObjectKind::Deployment, ObjectKind::DaemonSet].into_iter().filter(|_| cx.site.cluster.is_some());
    let lists = crate::all(kinds.map(|kind| Ok((kind, cx.view.objects(kind, cx.site.selector())?))))?;
    let each = lists.into_iter().flat_map(|(kind, list)| list.iter().map(move |it| (ObjectRef::of(kind, it), it)));
    Ok(each.filter(|(_, live)| !is_terminating(live)).collect())
}

/// Whether the pod is one of this workload's.
pub fn runs(target: &ObjectRef, live: &Value, pod: &Pod) -> bool {
    target.namespace.as_ref() == Some(&pod.namespace) && selects(&live["spec"]["selector"], &pod.labels)
}

/// Whether a workload gives this service account to its pods.
pub fn runs_as(target: &ObjectRef, live: &Value, namespace: &str, account: &str) -> bool {
    target.namespace.as_deref() == Some(namespace) && live["spec"]["template"]["spec"]["serviceAccountName"] == account
}

fn is_terminating(live: &Value) -> bool {
    !live["metadata"]["deletionTimestamp"].is_null()
}

/// Waits for an object that is being deleted, and names what holds it.
pub fn until_gone(cx: &Context, target: &ObjectRef, live: &Value) -> Wait {
    let texts =
        |list: &Value| list.as_array().into_iter().flatten().filter_map(Value::as_str).map(String::from).collect();
    let finalizers: Vec<String> = texts(&live["metadata"]["finalizers"]);
    let mut causes = Vec::from_iter(
        (!finalizers.is_empty()).then(|| format!("it waits for the finalizer {}", finalizers.join(", "))),
    );
    // A namespace says what is left in it.
    let conditions = live["status"]["conditions"].as_array().into_iter().flatten();
    let conditions = conditions.filter(|it| target.kind == ObjectKind::Namespace && it["status"] == "True");
    causes.extend(conditions.filter_map(|it| it["message"].as_str()).map(String::from));
    let reason = [format!("{target} is terminating")].into_iter().chain(causes).collect::<Vec<_>>().join(": ");
    let poll = [
        KubeQuery::Objects { kind: target.kind, selector: cx.site.selector() },
        KubeQuery::Object { target: target.clone() },
    ];
    // A timer has a next run, and other drift to see to by then.
    let limit = if cx.intent.unattended { Duration::from_secs(30) } else { Duration::from_secs(600) };
    Wait::new(reason, poll).stuck().at_most(limit)
}

/// A binding that is to name other accounts takes their rights from the old ones, so it goes after their workloads.
fn rest_on_subjects(cx: &Context, live: &Value, want: &Value, out: &mut Assessment) -> Known<()> {
    let subjects = |object: &Value| object["subjects"].as_array().cloned().unwrap_or_default();
    let wanted = subjects(want);
    for dropped in subjects(live).iter().filter(|it| !out.changes.is_empty() && !wanted.contains(it)) {
        let [namespace, account] = ["namespace", "name"].map(|field| dropped[field].as_str().unwrap_or_default());
        let users = own_workloads(cx)?.into_iter().filter(|(target, it)| runs_as(target, it, namespace, account));
        out.rests_on.extend(users.map(|(target, _)| target.to_string()));
    }
    Ok(())
}

/// Whether only that label is gone from an object that fitout wrote from this very manifest.
fn lost_its_stack_label(live: &Value, want: &Value) -> bool {
    let same = |map: &str, key: &str| live["metadata"][map][key] == want["metadata"][map][key];
    live["metadata"]["labels"][marks::STACK_LABEL].is_null()
        && same("labels", marks::MANAGED_BY_LABEL)
        && same("annotations", marks::STAMP)
}

impl Object {
    /// The manifest with its inputs and fitout's marks.
    pub fn filled(&self, stack: &str, values: &[String]) -> Value {
        let mut object = self.manifest.clone();
        for ((pointer, _), value) in self.inputs.iter().zip(values) {
            if let Some((parent, key)) = pointer.rsplit_once('/')
                && let Some(parent) = object.pointer_mut(parent)
            {
                parent[key.replace("~1", "/").replace("~0", "~")] = value.as_str().into();
            }
        }
        let stamp = names::hash(&[&object.to_string()], 16);
        let metadata = &mut object["metadata"];
        metadata["annotations"][marks::STAMP] = stamp.into();
        metadata["labels"][marks::MANAGED_BY_LABEL] = marks::MANAGER.into();
        metadata["labels"][marks::STACK_LABEL] = stack.into();
        metadata["labels"][marks::PART_LABEL] = part(&self.owner).into();
        object
    }

    fn values(&self, cx: &Context) -> Known<Vec<String>> {
        crate::all(self.inputs.iter().map(|(_, input)| {
            let value = match input {
                Input::RoleArn(role) => Some(role.eventual_arn(cx)?),
                Input::FileSystemId(file_system) => file_system.id(cx)?,
                Input::VolumeHandle(access_point) => access_point.volume_handle(cx)?,
            };
            Ok(value.unwrap_or_else(|| UNKNOWN.into()))
        }))
    }

    /// A selector cannot change, so an adopted workload keeps its own, and its budget follows it.
    fn keep_selector(&self, cx: &Context, want: &mut Value, live: Option<&Value>) -> Known<()> {
        let workload = match self.target.kind {
            ObjectKind::Deployment | ObjectKind::DaemonSet => live,
            ObjectKind::PodDisruptionBudget => {
                find(cx, &ObjectRef { kind: ObjectKind::Deployment, ..self.target.clone() })?
            }
            _ => None,
        };
        let Some(selector) = workload.map(|workload| &workload["spec"]["selector"]) else { return Ok(()) };
        want["spec"]["selector"] = selector.clone();
        if let Some(labels) = want.pointer_mut("/spec/template/metadata/labels") {
            for (key, value) in selector["matchLabels"].as_object().into_iter().flatten() {
                labels[key] = value.clone();
            }
        }
        Ok(())
    }

    fn check_addon(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let addon = match self.owner {
            Owner::EbsCsi => "aws-ebs-csi-driver",
            Owner::EfsCsi => "aws-efs-csi-driver",
            _ => return Ok(()),
        };
        if cx.view.addon_names()?.iter().any(|name| name == addon) {
            out.conflict = true;
            out.refusals.push(format!(
                "conflict: the EKS add-on {addon} runs this driver. Release it with `aws eks delete-addon --region {} \
                 --cluster-name {} --addon-name {addon} --preserve`, which leaves it running, then apply with --adopt",
                cx.site.region, cx.site.cluster_name
            ));
        }
        Ok(())
    }

    fn assess_creation(&self, cx: &Context, want: Value, complete: bool, out: &mut Assessment) -> Known<()> {
        // Kubernetes lets neither of these be deleted.
        let lasts = |name: &&str| ["kube-system", "default"].contains(name);
        if let Some(name) = self.target.namespace.as_deref().filter(|name| !lasts(name)) {
            let namespace = ObjectRef::new(ObjectKind::Namespace, None, name);
            let is_made = cx.stack.workloads.enabled().any(|it| it.create_namespace && it.namespace == name);
            match if is_made { find(cx, &namespace)? } else { cx.view.object(namespace.clone())?.as_ref() } {
                Some(live) if is_terminating(live) => {
                    out.create().wait(until_gone(cx, &namespace, live));
                    return Ok(());
                }
                None if !is_made => {
                    out.refusals.push(format!(
                        "there is no namespace {name}. Run `kubectl create namespace {name}`, or for a workload set \
                         `createNamespace: true`"
                    ));
                    return Ok(());
                }
                _ => {}
            }
        }
        let change = out.create();
        change.set("spec.replicas", &want["spec"]["replicas"]);
        for container in want["spec"]["template"]["spec"]["containers"].as_array().into_iter().flatten() {
            let name = container["name"].as_str().unwrap_or_default();
            change.set(format!("spec.template.spec.containers[{name}].image"), &container["image"]);
        }
        for (key, value) in want["parameters"].as_object().into_iter().flatten() {
            change.show(format!("parameters.{key}"), Shown::Absent, shown(&Path::default(), value));
        }
        for (pointer, input) in self.inputs.iter().filter(|(pointer, _)| !pointer.starts_with("/parameters")) {
            let value = match input {
                Input::RoleArn(role) => Shown::output(role.arn(cx)?),
                _ => shown(&Path::default(), want.pointer(pointer).unwrap_or_default()),
            };
            change.show(pointer[1..].replace('/', ".").replace("~1", "/"), Shown::Absent, value);
        }
        if complete {
            change.run(KubeOp::Create { target: self.target.clone(), object: want });
        }
        Ok(())
    }
}

impl Resource for Object {
    fn address(&self) -> String {
        self.target.to_string()
    }

    fn needs(&self) -> Vec<Edge> {
        self.after.clone()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        out.claims.insert(Claim::Listed(self.address()));
        let (addon, live, values) = (self.check_addon(cx, out), find(cx, &self.target), self.values(cx));
        let ((), live, values) = (addon?, live?, values?);
        if out.conflict {
            return Ok(());
        }
        if self.needs_snapshot_crds && !*cx.view.served(ObjectKind::VolumeSnapshotClass)? {
            return refuse(
                "the snapshotter needs the snapshot CRDs. Add snapshot-controller to `addons`, \
                 or turn `snapshotter` off",
            );
        }
        let complete = values.iter().all(|value| value != UNKNOWN);
        let mut want = self.filled(&cx.site.stack, &values);
        self.keep_selector(cx, &mut want, live)?;
        super::association::delay_restart(cx, &mut want, live, out)?;
        let Some(live) = live else { return self.assess_creation(cx, want, complete, out) };
        let owned = cx.site.owns_object(live) || (cx.has_applied() && lost_its_stack_label(live, &want));
        if !owned && !cx.may_adopt(&self.address(), &Stranger::of_object(live), out) {
            return Ok(());
        }
        if is_terminating(live) {
            out.create().wait(until_gone(cx, &self.target, live));
            return Ok(());
        }
        keep_carried(&mut want, live);
        self.assess_update(cx, want.clone(), live, complete, out)?;
        rest_on_subjects(cx, live, &want, out)
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        match find(cx, &self.target)? {
            Some(live) => readiness::health(cx, self, live),
            None => Ok(Health::Missing),
        }
    }
}
