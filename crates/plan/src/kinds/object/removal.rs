//! Finding and removing the stack's objects.

use fitout_spec::Descriptor;
use serde_json::Value;

use super::{find, own_workloads, uid, until_gone};
use crate::KindId;
use crate::core::{Assessment, Context, Known, Owned, Phase, RestOfPlan, all, is_ignored, marks, some_of};
use crate::kinds::in_use::{Holders, driver_of, guards_driver, guards_pods, guards_workloads};
use crate::kube::KubeOp;
use crate::live::{ObjectKind, ObjectRef};

/// The claim that is bound to this object, if it is a PersistentVolume.
pub fn claim_on(cx: &Context, target: &ObjectRef) -> Known<Option<String>> {
    if target.kind != ObjectKind::PersistentVolume {
        return Ok(None);
    }
    let volume = cx.view.volumes()?.iter().find(|volume| volume.name == target.name);
    Ok(volume.and_then(|volume| volume.claim.as_ref()).map(|claim| format!("the claim {claim}")))
}

/// A copy of one of fitout's objects has its labels too, but fitout never wrote it.
pub fn is_written_by_fitout(object: &Value) -> bool {
    let entries = object["metadata"]["managedFields"].as_array();
    entries.into_iter().flatten().any(|entry| entry["manager"] == marks::MANAGER)
}

/// The tool that has taken the object over and left the stack's label on it.
fn new_manager(object: &Value) -> Option<&str> {
    object["metadata"]["labels"][marks::MANAGED_BY_LABEL].as_str().filter(|name| *name != marks::MANAGER)
}

/// The driver that an object is part of. One label that is gone must not lift the guard.
fn driver_part<'a>(target: &'a ObjectRef, live: &'a Value) -> &'a str {
    let labels = [marks::PART_LABEL, "app.kubernetes.io/name"].map(|label| live["metadata"]["labels"][label].as_str());
    let mut parts = Descriptor::ALL.into_iter().filter(|it| it.driver.is_some()).map(|it| it.part);
    let by_name = parts.find(|part| target.name.replace('.', "-").starts_with(part));
    let known = labels.into_iter().flatten().find(|name| driver_of(name).is_some());
    known.or(by_name.filter(|_| labels[0].is_none())).unwrap_or_default()
}

/// What Kubernetes, Istio or the stack's workloads put in a namespace by themselves.
fn is_by_product(object: &Value) -> bool {
    let (kind, metadata) = (object["kind"].as_str().unwrap_or_default(), &object["metadata"]);
    let name = metadata["name"].as_str().unwrap_or_default();
    // Such a child's parent is in the namespace too, and speaks for it.
    let of_workload = |owner: &Value| {
        ["Deployment", "ReplicaSet", "DaemonSet", "NetworkPolicy"].iter().any(|kind| owner["kind"] == *kind)
    };
    matches!(
        (kind, name),
        ("Event" | "PodMetrics", _)
            | ("ServiceAccount", "default")
            | ("ConfigMap", "kube-root-ca.crt" | "istio-ca-root-cert" | "istio-ca-crl")
    ) || (kind == "Lease" && name.ends_with("-csi-aws-com"))
        || metadata["ownerReferences"].as_array().is_some_and(|owners| owners.iter().any(of_workload))
}

/// The addresses of what a namespace would still hold once the plan's other objects have gone.
fn staying_in(cx: &Context, target: &ObjectRef, rest: &RestOfPlan) -> Known<Vec<String>> {
    let address = |it: &Value| {
        let (kind, name) =
            (it["kind"].as_str().unwrap_or_default(), it["metadata"]["name"].as_str().unwrap_or_default());
        format!("{kind}/{}/{name}", target.name)
    };
    let goes = |it: &Value| {
        let kind = it["kind"].as_str().and_then(ObjectKind::named);
        let pruned = kind.is_some_and(|kind| kind != ObjectKind::ConfigMap) && new_manager(it).is_none();
        let ignored = !cx.intent.is_destroy() && is_ignored(cx.stack, &address(it));
        let wanted = rest.keeps(KindId::Object, &address(it));
        cx.target.owns_object(it) && is_written_by_fitout(it) && pruned && !ignored && !wanted
    };
    let contents = cx.view.namespace_contents(&target.name)?.iter();
    Ok(contents.filter(|it| !is_by_product(it) && !goes(it)).map(address).collect())
}

fn phase(kind: ObjectKind) -> Phase {
    use ObjectKind::*;
    match kind {
        PersistentVolume | VolumeSnapshotClass | StorageClass | Deployment | DaemonSet => Phase::Workloads,
        Namespace => Phase::Namespaces,
        _ => Phase::Objects,
    }
}

pub fn survey(cx: &Context) -> Known<Vec<Owned>> {
    // The stack's only ConfigMap is its record.
    let kinds = ObjectKind::ALL.iter().filter(|kind| cx.target.live.is_some() && **kind != ObjectKind::ConfigMap);
    let each = kinds.map(|&kind| {
        let objects = cx.view.objects(kind, cx.target.selector())?.iter().filter(|it| is_written_by_fitout(it));
        let addresses = objects.map(|object| super::address(&ObjectRef::of(kind, object)));
        Ok(addresses.map(|address| Owned::new(address.clone(), address.as_str(), phase(kind))).collect::<Vec<_>>())
    });
    Ok(all(each)?.concat())
}

pub fn remove(cx: &Context, orphan: &Owned, rest: &RestOfPlan, out: &mut Assessment) -> Known<()> {
    let Some(target) = orphan.address.object() else { return Ok(()) };
    // Someone may have made another under its name, labels and all, since the survey.
    let is_own = |live: &&Value| cx.target.owns_object(live) && is_written_by_fitout(live);
    let Some(live) = find(cx, target)?.filter(is_own) else { return Ok(()) };
    let metadata = &live["metadata"];
    if !metadata["deletionTimestamp"].is_null() {
        out.delete().wait(until_gone(cx, target, live));
        return Ok(());
    }
    if let Some(manager) = new_manager(live) {
        let label = marks::STACK_LABEL;
        out.retained = Some(format!("{manager} manages it now. Take the label {label} off it to finish the handover"));
        return Ok(());
    }
    if guards_driver(cx, driver_part(target, live), out)? {
        return Ok(());
    }
    if let Some(claim) = claim_on(cx, target)? {
        out.refuse_removal(cx, format!("{claim} is bound to this volume. Delete the claim first"));
        return Ok(());
    }
    let staying = if target.kind == ObjectKind::Namespace { staying_in(cx, target, rest)? } else { Vec::new() };
    if !staying.is_empty() {
        let fix = format!("Move them, or take the label {} off the namespace to keep it", marks::STACK_LABEL);
        out.refuse_removal(cx, format!("the namespace still holds {}. {fix}", some_of(&staying)));
        return Ok(());
    }
    if let (ObjectKind::ServiceAccount, Some(namespace)) = (target.kind, &target.namespace)
        && (guards_workloads(cx, rest, namespace, &target.name, out)?
            || guards_pods(cx, rest, Holders::of_account(cx, namespace, &target.name, |_| true)?, None, out)?)
    {
        return Ok(());
    }
    // The pods of a workload whose update is held still need all that came with them, such as their rights.
    let part = |object: &Value| object["metadata"]["labels"][marks::PART_LABEL].clone();
    for (workload, _) in own_workloads(cx)?.into_iter().filter(|(_, it)| part(it) == part(live)) {
        rest.goes_first(&super::address(&workload), out);
    }
    let change = out.delete().run(KubeOp::Delete { target: target.clone(), uid: uid(live) });
    change.subjects.insert(format!("{target} with the uid {}", uid(live)));
    Ok(())
}
