//! Finding the stack's objects in the cluster, and telling what they run.

use std::time::Duration;

use serde_json::Value;

use crate::core::{Context, Known, Wait, all, marks};
use crate::kube::{KubeQuery, ObjectKind, ObjectRef, Pod, selects};
use crate::record::kinds;

/// The stack's own object, or else whatever has its name.
pub fn find<'a>(cx: &Context<'a>, target: &ObjectRef) -> Known<Option<&'a Value>> {
    let listed = cx.view.objects(target.kind, cx.target.selector())?;
    match listed.iter().find(|object| ObjectRef::of(target.kind, object) == *target) {
        Some(object) => Ok(Some(object)),
        None => Ok(cx.view.object(target.clone())?.as_ref()),
    }
}

pub fn uid(object: &Value) -> String {
    object["metadata"]["uid"].as_str().unwrap_or_default().into()
}

/// The stack's objects that run pods, but for those that are being deleted.
pub fn own_workloads<'a>(cx: &Context<'a>) -> Known<Vec<(ObjectRef, &'a Value)>> {
    let others = [ObjectKind::of("apps/v1", "StatefulSet", "statefulsets"), ObjectKind::of("batch/v1", "Job", "jobs")];
    let others =
        others.into_iter().filter(|kind| kinds::name_of(*kind).is_some_and(|it| cx.record.kinds.contains(&it)));
    let kinds =
        [ObjectKind::Deployment, ObjectKind::DaemonSet].into_iter().chain(others).filter(|_| cx.target.live.is_some());
    let lists = all(kinds.map(|kind| Ok((kind, cx.view.objects(kind, cx.target.selector())?))))?;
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

pub fn is_terminating(live: &Value) -> bool {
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
        KubeQuery::Objects { kind: target.kind, selector: cx.target.selector() },
        KubeQuery::Object { target: target.clone() },
    ];
    // A timer has a next run, and other drift to see to by then.
    let limit = if cx.intent.is_unattended() { Duration::from_secs(30) } else { Duration::from_secs(600) };
    Wait::new(reason, poll).stuck().at_most(limit)
}

/// Whether it has the stack's label, or lacks only that and was written by fitout from this very manifest.
pub fn is_own(cx: &Context, live: &Value, want: &Value) -> bool {
    let same = |map: &str, key: &str| live["metadata"][map][key] == want["metadata"][map][key];
    let lost_its_label = live["metadata"]["labels"][marks::STACK_LABEL].is_null()
        && same("labels", marks::MANAGED_BY_LABEL)
        && same("annotations", marks::STAMP);
    cx.target.owns_object(live) || (cx.has_applied() && lost_its_label)
}
