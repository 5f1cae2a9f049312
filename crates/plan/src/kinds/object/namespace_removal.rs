//! A namespace takes all that it holds with it, so it goes only when that is nothing of anyone else's.

use serde_json::Value;

use super::lookup::is_terminating;
use super::removal::{is_kept_for_good, is_written_by_fitout, new_manager};
use crate::KindId;
use crate::core::{Assessment, Context, Known, RestOfPlan, Unknown, is_ignored, marks, some_of};
use crate::kinds::bundle;
use crate::kube::{Api, ObjectKind, ObjectRef};
use crate::record::kinds;

/// The kinds whose children go with them. Such a parent is in the namespace too, and speaks for them.
const PARENTS: [&str; 8] =
    ["CronJob", "DaemonSet", "Deployment", "Job", "NetworkPolicy", "ReplicaSet", "Service", "StatefulSet"];

/// What Kubernetes, Istio or the stack's workloads put in a namespace by themselves.
fn is_by_product(object: &Value, of_bundle: bool) -> bool {
    let (kind, metadata) = (object["kind"].as_str().unwrap_or_default(), &object["metadata"]);
    let name = metadata["name"].as_str().unwrap_or_default();
    let is_parent = |owner: &Value| PARENTS.iter().any(|kind| owner["kind"] == *kind);
    matches!(
        (kind, name),
        ("Event" | "PodMetrics", _)
            | ("ServiceAccount", "default")
            | ("ConfigMap", "kube-root-ca.crt" | "istio-ca-root-cert" | "istio-ca-crl")
    ) || (kind == "Lease" && (of_bundle || name.ends_with("-csi-aws-com")))
        || (kind == "Endpoints" && metadata["managedFields"][0]["manager"] == "kube-controller-manager")
        || metadata["ownerReferences"].as_array().is_some_and(|owners| owners.iter().any(is_parent))
}

/// The addresses of what a namespace would still hold once the plan's other objects have gone.
fn staying_in(cx: &Context, namespace: &str, of_bundle: bool, rest: &RestOfPlan) -> Known<Vec<String>> {
    let target = |it: &Value| {
        let [api_version, kind] = ["apiVersion", "kind"].map(|field| it[field].as_str().unwrap_or_default());
        ObjectRef::of(Api::guess(api_version, kind).object_kind(), it)
    };
    let is_surveyed =
        |kind: ObjectKind| cx.record.is_lost() || kinds::name_of(kind).is_none_or(|it| cx.record.kinds.contains(&it));
    let goes = |target: &ObjectRef, it: &Value| {
        let address = target.to_string();
        let pruned =
            is_surveyed(target.kind) && new_manager(it).is_none() && is_kept_for_good(target.kind, it).is_none();
        let is_whole_ignored = bundle::whole_of(cx, it).is_some_and(|whole| is_ignored(cx.stack, whole.as_str()));
        let ignored = !cx.intent.is_destroy() && (is_ignored(cx.stack, &address) || is_whole_ignored);
        // By now the others have had their turn, so one that is still there has stayed for some reason.
        if of_bundle && cx.executing && !is_terminating(it) {
            return false;
        }
        cx.target.owns_object(it)
            && is_written_by_fitout(it)
            && pruned
            && !ignored
            && !rest.keeps(KindId::Object, &address)
    };
    let contents = cx.view.namespace_contents(namespace)?.iter().filter(|it| !is_by_product(it, of_bundle));
    Ok(contents
        .map(|it| (target(it), it))
        .filter(|(target, it)| !goes(target, it))
        .map(|it| it.0.to_string())
        .collect())
}

/// Whether the namespace has to stay. For a workload's that is an error. Others are there to be used by others.
pub fn is_held(cx: &Context, target: &ObjectRef, live: &Value, rest: &RestOfPlan, out: &mut Assessment) -> Known<bool> {
    let of_bundle = bundle::is_part(live["metadata"]["labels"][marks::PART_LABEL].as_str().unwrap_or_default());
    if of_bundle && ["default", "kube-system", "kube-public", "kube-node-lease"].contains(&&*target.name) {
        out.retained = Some("it is part of every cluster".into());
        return Ok(true);
    }
    match staying_in(cx, &target.name, of_bundle, rest) {
        Ok(staying) if staying.is_empty() => return Ok(false),
        Ok(staying) if of_bundle => out.retained = Some(format!("it still holds {}", some_of(&staying))),
        Ok(staying) => {
            let fix = format!("Move them, or take the label {} off the namespace to keep it", marks::STACK_LABEL);
            out.refuse_removal(cx, format!("the namespace still holds {}. {fix}", some_of(&staying)));
        }
        Err(Unknown::Failed(fault)) if of_bundle => {
            out.retained = Some(format!("what it holds cannot be seen: {fault}"))
        }
        Err(unknown) => return Err(unknown),
    }
    Ok(true)
}
