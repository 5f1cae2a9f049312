//! Whether a Deployment or DaemonSet runs, and if not, why.

use serde_json::Value;

use crate::change::{Health, Wait};
use crate::live::{ObjectKind, ObjectRef};
use crate::query::KubeQuery;
use crate::resource::Context;
use crate::selector::{has_labels, selects};
use crate::view::Known;

pub fn health(cx: &Context, target: &ObjectRef, live: &Value) -> Known<Health> {
    let (spec, status) = (&live["spec"], &live["status"]);
    let count = |field: &str| status[field].as_i64().unwrap_or(0);
    let (wanted, counts) = match target.kind {
        ObjectKind::Deployment => {
            (spec["replicas"].as_i64().unwrap_or(1), ["availableReplicas", "updatedReplicas", "replicas"])
        }
        ObjectKind::DaemonSet => {
            (count("desiredNumberScheduled"), ["numberAvailable", "updatedNumberScheduled", "currentNumberScheduled"])
        }
        _ => return Ok(Health::Ready),
    };
    // Counts from before the last change, or a DaemonSet that no node wants, prove nothing.
    let observed = status["observedGeneration"].as_i64() >= live["metadata"]["generation"].as_i64();
    let nowhere = wanted == 0 && target.kind == ObjectKind::DaemonSet;
    if observed && !nowhere && counts.iter().all(|field| count(field) == wanted) {
        return Ok(Health::Ready);
    }
    let namespace = target.namespace.clone().unwrap_or_default();
    let (nodes, pods) = (cx.view.nodes(), cx.view.pods(&namespace));
    let (nodes, pods) = (nodes?, pods?);
    if nodes.is_empty() {
        return Ok(Health::Idle("waiting for nodes".into()));
    }
    if nowhere && !nodes.iter().any(|node| has_labels(&spec["template"]["spec"]["nodeSelector"], &node.labels)) {
        return Ok(Health::Idle("waiting for nodes that match its node selector".into()));
    }
    let mut reason = format!("{} of {wanted} pods are ready", count(counts[0]));
    let unready = pods.iter().find(|pod| !pod.ready && !pod.terminating && selects(&spec["selector"], &pod.labels));
    let failure = status["conditions"].as_array().into_iter().flatten().find(|it| it["type"] == "ReplicaFailure");
    if let Some(pod) = unready {
        reason += &format!(": pod {namespace}/{}: {}", pod.name, pod.trouble.as_deref().unwrap_or("starting"));
    } else if let Some(message) = failure.and_then(|condition| condition["message"].as_str()) {
        reason += &format!(": {message}");
    } else if nowhere {
        reason = "no node is chosen for its pods; check its tolerations and affinity".into();
    }
    let listed = KubeQuery::Objects { kind: target.kind, selector: cx.site.selector() };
    Ok(Health::Pending(Wait::new(reason, [listed, KubeQuery::Pods { namespace }, KubeQuery::Nodes {}])))
}
