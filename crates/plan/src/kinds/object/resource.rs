//! Compares one object that the stack needs with what the cluster has.

use std::collections::BTreeSet;
use std::sync::Arc;

use fitout_spec::{Descriptor, Driver};
use fitout_workloads::{Owner, dotted};
use jsonptr::Pointer;
use serde_json::Value;

use super::carried::keep_carried;
use super::creation::{has_namespace, makes_namespace, show_essentials};
use super::lookup::{find, is_own, is_terminating, own_workloads, runs_as, until_gone};
use super::readiness;
use crate::KindId;
use crate::core::marks::OtherOwner;
use crate::core::{Address, Assessment, Context, Edge, Health, Input, Known, Resource, Shown, all, fail, marks, names};
use crate::kinds::association;
use crate::kube::KubeOp;
use crate::live::{ObjectKind, ObjectRef};
use crate::references::UNKNOWN;

pub struct Object {
    pub target: ObjectRef,
    pub manifest: Value,
    /// By the JSON pointer at which each goes.
    pub inputs: Vec<(&'static Pointer, Arc<dyn Input>)>,
    pub owner: Owner,
    pub after: Vec<Edge>,
    /// The role of its pods, if it is a driver's controller.
    pub role: Option<Arc<dyn Input>>,
    /// The addresses of all the stack's objects.
    pub declared: Arc<BTreeSet<String>>,
    /// It needs the snapshot CRDs, and nothing in the stack brings them.
    pub needs_snapshot_crds: bool,
}

/// A binding that is to name other accounts takes their rights from the old ones, so it goes after their workloads.
fn rest_on_subjects(cx: &Context, live: &Value, want: &Value, out: &mut Assessment) -> Known<()> {
    let subjects = |object: &Value| object["subjects"].as_array().cloned().unwrap_or_default();
    let wanted = subjects(want);
    for dropped in subjects(live).iter().filter(|it| !out.changes.is_empty() && !wanted.contains(it)) {
        let [namespace, account] = ["namespace", "name"].map(|field| dropped[field].as_str().unwrap_or_default());
        let users = own_workloads(cx)?.into_iter().filter(|(target, it)| runs_as(target, it, namespace, account));
        out.rests_on.extend(users.map(|(target, _)| super::address(&target)));
    }
    Ok(())
}

impl Object {
    /// The manifest with its inputs and fitout's marks.
    fn filled(&self, mut object: Value, stack: &str, values: &[String]) -> Value {
        for ((pointer, _), value) in self.inputs.iter().zip(values) {
            if let Some((parent, key)) = pointer.split_back()
                && let Some(parent) = object.pointer_mut(parent.as_str())
            {
                parent[&*key.decoded()] = value.as_str().into();
            }
        }
        let stamp = names::hash(&[&object.to_string()], 16);
        marks::put_on(&mut object, stack, &super::part(&self.owner), &stamp);
        object
    }

    pub(super) fn runs_pods(&self) -> bool {
        [ObjectKind::Deployment, ObjectKind::DaemonSet].contains(&self.target.kind)
    }

    /// Refuses a write that would bring in a setting with which the pods cannot start, and says whether it has.
    pub(super) fn refuses_flaws(&self, cx: &Context, writes: impl Fn(&str) -> bool, out: &mut Assessment) -> bool {
        let Owner::Workload(workload) = self.owner else { return false };
        let mut flaws = cx.stack.workloads.flaws(cx.stack);
        flaws.retain(|flaw| self.runs_pods() && flaw.workload == workload.key && writes(flaw.field));
        flaws.iter().for_each(|flaw| out.refuse(format!("{}: {}", flaw.at, flaw.message)));
        !flaws.is_empty()
    }

    fn values(&self, cx: &Context) -> Known<Vec<String>> {
        all(self.inputs.iter().map(|(_, input)| Ok(input.value(cx)?.unwrap_or_else(|| UNKNOWN.into()))))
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
        let Owner::Workload(Descriptor { driver: Some(Driver { addon, .. }), .. }) = self.owner else { return Ok(()) };
        if cx.view.addon_names()?.iter().any(|name| name == addon) {
            out.conflict = true;
            out.refuse(format!(
                "conflict: the EKS add-on {addon} runs this driver. Release it with `aws eks delete-addon --region {} \
                 --cluster-name {} --addon-name {addon} --preserve`, which leaves it running, then apply with --adopt",
                cx.target.region, cx.target.cluster_name
            ));
        }
        Ok(())
    }

    fn assess_creation(&self, cx: &Context, want: Value, complete: bool, out: &mut Assessment) -> Known<()> {
        self.check_doubles(cx, &want, out)?;
        let has = |field: &str| field == "image" || !want["spec"]["template"]["spec"][field].is_null();
        if out.conflict || self.refuses_flaws(cx, has, out) {
            return Ok(());
        }
        if !has_namespace(cx, &self.target, makes_namespace(cx.stack, &self.target), out)? {
            return Ok(());
        }
        let change = out.create();
        show_essentials(change, &want);
        for (pointer, input) in self.inputs.iter().filter(|(pointer, _)| !pointer.as_str().starts_with("/parameters")) {
            change.show(dotted(pointer), Shown::Absent, input.shown(cx)?);
        }
        if complete {
            change.run(KubeOp::Create { target: self.target.clone(), object: want });
        }
        Ok(())
    }
}

impl Resource for Object {
    fn address(&self) -> Address {
        super::address(&self.target)
    }

    fn referring_settings(&self) -> serde_json::Value {
        serde_json::json!(self.manifest["metadata"])
    }

    fn render(&self, stack: &str) -> Vec<Value> {
        let values = self.inputs.iter().map(|(_, input)| input.in_file().unwrap_or_else(|| UNKNOWN.into()));
        vec![self.filled(self.manifest.clone(), stack, &values.collect::<Vec<_>>())]
    }

    fn needs(&self) -> Vec<Edge> {
        self.after.clone()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        out.claim(KindId::Object, self.address().as_str());
        let (addon, live, values) = (self.check_addon(cx, out), find(cx, &self.target), self.values(cx));
        let ((), live, values) = (addon?, live?, values?);
        if out.conflict {
            return Ok(());
        }
        if self.needs_snapshot_crds && !*cx.view.served(ObjectKind::VolumeSnapshotClass)? {
            return fail(
                "the snapshotter needs the snapshot CRDs. Add snapshot-controller to `addons`, \
                 or turn `snapshotter` off",
            );
        }
        let complete = values.iter().all(|value| value != UNKNOWN);
        let mut want = self.filled(cx.filled(&self.manifest), &cx.target.stack, &values);
        self.keep_selector(cx, &mut want, live)?;
        association::delay_restart(cx, &mut want, live, out)?;
        let Some(live) = live else {
            self.assess_creation(cx, want, complete, out)?;
            self.foresee(cx, out)?;
            return self.take_default(cx, None, out);
        };
        if !is_own(cx, live, &want) && !cx.may_adopt(self.address().as_str(), &OtherOwner::of_object(live), out) {
            return Ok(());
        }
        if is_terminating(live) {
            out.create().wait(until_gone(cx, &self.target, live));
            return Ok(());
        }
        keep_carried(&mut want, live);
        let mut new_role = None;
        if out.adopting {
            let (doubles, leftovers) = (self.check_doubles(cx, &want, out), self.name_leftovers(cx, live, out));
            new_role = self.check_credentials(cx, &want, live, out)?;
            doubles.and(leftovers)?;
        }
        if out.conflict {
            out.changes.clear();
            return Ok(());
        }
        self.assess_update(cx, want.clone(), live, complete, new_role, out)?;
        self.foresee(cx, out)?;
        self.take_default(cx, Some(live), out)?;
        rest_on_subjects(cx, live, &want, out)
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        match find(cx, &self.target)? {
            Some(live) => readiness::health(cx, self, live),
            None => Ok(Health::Missing),
        }
    }
}
