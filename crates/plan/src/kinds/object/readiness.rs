//! Whether a Deployment or DaemonSet runs, and if not, why.
//!
//! A large cluster always has a node that is joining or dead. A pod on such a node says nothing about its workload, so
//! it is never waited for.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use serde_json::Value;

use super::{Object, until_gone};
use crate::core::{Context, Health, Known, Wait, all};
use crate::kinds::node_group::NODE_GROUP_LABEL;
use crate::kube::{KubeQuery, has_labels, selector_query, selects};
use crate::live::{Node, ObjectKind, ObjectRef, Pod};

/// How long a new node may take to pull and start its DaemonSets.
const JOINING: SignedDuration = SignedDuration::from_mins(5);

pub fn health(cx: &Context, object: &Object, live: &Value) -> Known<Health> {
    let target = &object.target;
    if !live["metadata"]["deletionTimestamp"].is_null() {
        return Ok(Health::Pending(until_gone(cx, target, live)));
    }
    if ![ObjectKind::Deployment, ObjectKind::DaemonSet].contains(&target.kind) {
        return Ok(Health::Ready);
    }
    let wanted = &object.manifest["spec"]["replicas"];
    if live["spec"]["replicas"] == 0 && *wanted != 0 {
        let reason = format!("it is scaled to 0, and the file wants {wanted}");
        // `apply` does not scale what is ignored, so it must not fail for it.
        let ignored = cx.stack.ignore.iter().any(|ignore| ignore.resource == target.to_string());
        return Ok(if ignored { Health::Idle(reason) } else { Health::Failed(reason) });
    }
    workload_health(cx, target, live)
}

/// Of one of the stack's Deployments or DaemonSets.
pub fn workload_health(cx: &Context, target: &ObjectRef, live: &Value) -> Known<Health> {
    let listed = KubeQuery::Objects { kind: target.kind, selector: cx.target.selector() };
    Workload { target, live }.health(cx, listed)
}

/// Whether some of these workloads lack pods, and only for nodes that are NotReady or joining.
pub fn are_held_up_by_nodes(cx: &Context, targets: &[ObjectRef]) -> Known<bool> {
    let lives = all(targets.iter().map(|target| cx.view.object(target.clone())))?;
    let mut short = false;
    for (target, live) in targets.iter().zip(lives) {
        let Some(live) = live else { return Ok(false) };
        let workload = Workload { target, live };
        if matches!(workload.health(cx, KubeQuery::Object { target: target.clone() })?, Health::Pending(_)) {
            return Ok(false);
        }
        short |= !workload.is_complete();
    }
    Ok(short)
}

/// Whether the node is new, and in none of the stack's groups, whose pods an `apply` sees up.
fn is_joining(cx: &Context, node: &Node) -> bool {
    let own = node.labels.get(NODE_GROUP_LABEL).is_some_and(|group| cx.stack.node_groups.contains_key(group));
    !own && node.created_at.is_some_and(|created| cx.now.duration_since(created) < JOINING)
}

/// Not Ready, with no sign of a failure.
fn is_starting(pod: &Pod) -> bool {
    !pod.ready && !pod.failing
}

struct Workload<'a> {
    target: &'a ObjectRef,
    live: &'a Value,
}

impl Workload<'_> {
    fn is_daemon_set(&self) -> bool {
        self.target.kind == ObjectKind::DaemonSet
    }

    fn wanted(&self) -> i64 {
        match self.is_daemon_set() {
            true => self.live["status"]["desiredNumberScheduled"].as_i64().unwrap_or(0),
            false => self.live["spec"]["replicas"].as_i64().unwrap_or(1),
        }
    }

    /// How many pods are available, how many are up to date, and how many there are.
    fn counts(&self) -> [i64; 3] {
        let fields = match self.is_daemon_set() {
            true => ["numberAvailable", "updatedNumberScheduled", "currentNumberScheduled"],
            false => ["availableReplicas", "updatedReplicas", "replicas"],
        };
        fields.map(|field| self.live["status"][field].as_i64().unwrap_or(0))
    }

    /// Counts from before the last change prove nothing.
    fn is_observed(&self) -> bool {
        self.live["status"]["observedGeneration"].as_i64() >= self.live["metadata"]["generation"].as_i64()
    }

    fn is_wanted_nowhere(&self) -> bool {
        self.is_daemon_set() && self.wanted() == 0
    }

    fn is_complete(&self) -> bool {
        self.is_observed() && !self.is_wanted_nowhere() && self.counts() == [self.wanted(); 3]
    }

    /// How many unavailable pods stop a DaemonSet's rollout.
    fn rollout_limit(&self) -> i64 {
        let of = |field: &str| {
            let limit = &self.live["spec"]["updateStrategy"]["rollingUpdate"][field];
            let percent = limit.as_str().and_then(|text| text.strip_suffix('%')?.parse::<i64>().ok());
            percent.map(|percent| (percent * self.wanted() + 99) / 100).or(limit.as_i64()).unwrap_or(0)
        };
        of("maxUnavailable").max(of("maxSurge")).max(1)
    }

    fn is_outdated(&self, pod: &Pod) -> bool {
        let generation = self.live["metadata"]["annotations"]["deprecated.daemonset.template.generation"].as_str();
        pod.labels.get("pod-template-generation").map(String::as_str) != generation
    }

    fn health(&self, cx: &Context, source: KubeQuery) -> Known<Health> {
        if self.is_complete() {
            return Ok(Health::Ready);
        }
        let namespace = self.target.namespace.clone().unwrap_or_default();
        let selector = selector_query(&self.live["spec"]["selector"]);
        let (nodes, pods) = (cx.view.nodes(), cx.view.pods_labelled(&namespace, &selector));
        let (nodes, pods) = (nodes?, pods?);
        let is_own = |pod: &&Pod| !pod.finished && selects(&self.live["spec"]["selector"], &pod.labels);
        let pods: Vec<_> = pods.iter().filter(is_own).collect();
        let mut away: BTreeSet<_> = nodes.iter().filter(|node| !node.ready).map(|node| &*node.name).collect();
        // Only a DaemonSet gains a pod with each new node, so that some pod may always be starting.
        if self.is_daemon_set() && pods.iter().any(|pod| pod.ready) {
            let starting: BTreeSet<_> = pods.iter().filter(|pod| is_starting(pod)).flat_map(|pod| &pod.node).collect();
            let joining = nodes.iter().filter(|node| starting.contains(&node.name) && is_joining(cx, node));
            away.extend(joining.map(|node| &*node.name));
        }
        Ok(self.judge(nodes, &pods, &away).unwrap_or_else(|reason| {
            Health::Pending(Wait::new(
                reason,
                [source, KubeQuery::PodsLabelled { namespace, selector }, KubeQuery::Nodes {}],
            ))
        }))
    }

    /// The health, or what to wait for. `away` names the nodes whose pods prove nothing.
    fn judge(&self, nodes: &[Node], pods: &[&Pod], away: &BTreeSet<&str>) -> Result<Health, String> {
        if !nodes.iter().any(|node| node.ready) {
            return Ok(Health::Idle("waiting for nodes".into()));
        }
        let selector = &self.live["spec"]["template"]["spec"]["nodeSelector"];
        let matching: Vec<_> = nodes.iter().filter(|node| has_labels(selector, &node.labels)).collect();
        if !matching.iter().any(|node| node.ready) && (self.is_wanted_nowhere() || !matching.is_empty()) {
            return Ok(Health::Idle("waiting for nodes that match its node selector".into()));
        }
        let (stranded, rest): (Vec<&Pod>, Vec<&Pod>) =
            pods.iter().partition(|pod| pod.node.as_deref().is_some_and(|node| away.contains(node)));
        let tally = format!("{} of {} pods are ready", self.counts()[0], self.wanted());
        if let Some(pod) = rest.iter().find(|pod| !pod.ready && !pod.terminating) {
            let trouble = pod.trouble.as_deref().unwrap_or("starting");
            return Err(format!("{tally}: pod {}/{}: {trouble}", pod.namespace, pod.name));
        }
        let mut conditions = self.live["status"]["conditions"].as_array().into_iter().flatten();
        if let Some(message) =
            conditions.find(|it| it["type"] == "ReplicaFailure").and_then(|it| it["message"].as_str())
        {
            return Err(format!("{tally}: {message}"));
        }
        if self.is_wanted_nowhere() {
            return Err("no node is chosen for its pods; check its tolerations and affinity".into());
        }
        self.judge_without(&stranded, &tally).ok_or(tally)
    }

    /// The health of a workload whose other pods are all Ready; `None` if the stranded ones do not explain its counts.
    fn judge_without(&self, stranded: &[&Pod], tally: &str) -> Option<Health> {
        let (wanted, [available, updated, existing]) = (self.wanted(), self.counts());
        // A Deployment replaces a terminating pod at once, and a DaemonSet only when it is gone.
        let counted = || stranded.iter().filter(|pod| self.is_daemon_set() || !pod.terminating);
        let node = counted().find(|pod| !pod.ready)?.node.as_deref()?;
        let unready = counted().filter(|pod| !pod.ready).count() as i64;
        if !self.is_observed() || existing < wanted || available + unready < existing {
            return None;
        }
        if !self.is_daemon_set() || available == 0 {
            let rolling = updated + unready < existing;
            return (!rolling).then(|| Health::Idle(format!("{tally}: node {node} is not ready")));
        }
        if updated + counted().filter(|pod| self.is_outdated(pod)).count() as i64 >= wanted {
            return Some(Health::Ready);
        }
        (unready >= self.rollout_limit()).then(|| {
            Health::Idle(format!("{updated} of {wanted} pods are up to date, and the rest wait for node {node}"))
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Of three pods. Each pod is its node, whether it is Ready, and its generation, of which 2 is the newest.
    fn judged(kind: ObjectKind, limit: Value, pods: &[(&str, bool, u8)]) -> Result<Health, String> {
        let available = pods.iter().filter(|pod| pod.1).count();
        let updated = pods.iter().filter(|pod| pod.2 == 2).count();
        let live = json!({
            "metadata": {"annotations": {"deprecated.daemonset.template.generation": "2"}},
            "spec": {"replicas": 3, "updateStrategy": {"rollingUpdate": {"maxUnavailable": limit}}},
            "status": {
                "desiredNumberScheduled": 3, "currentNumberScheduled": pods.len(), "replicas": pods.len(),
                "numberAvailable": available, "availableReplicas": available,
                "updatedNumberScheduled": updated, "updatedReplicas": updated,
            },
        });
        let pod = |&(node, ready, generation): &(&str, bool, u8)| Pod {
            name: format!("on-{node}"),
            node: Some(node.into()),
            labels: [("pod-template-generation".into(), generation.to_string())].into(),
            ready,
            ..Pod::default()
        };
        let pods: Vec<_> = pods.iter().map(pod).collect();
        let nodes = ["a", "b", "dead"].map(|name| Node { name: name.into(), ready: name != "dead", ..Node::default() });
        let workload = Workload { target: &ObjectRef::new(kind, None, "it"), live: &live };
        workload.judge(&nodes, &Vec::from_iter(&pods), &["dead"].into())
    }

    fn daemon_set(pods: &[(&str, bool, u8)]) -> Result<Health, String> {
        judged(ObjectKind::DaemonSet, json!("10%"), pods)
    }

    #[test]
    fn a_daemon_set_is_ready_without_its_pod_on_a_dead_node() {
        for generation in [1, 2] {
            assert_eq!(daemon_set(&[("a", true, 2), ("b", true, 2), ("dead", false, generation)]), Ok(Health::Ready));
        }
    }

    #[test]
    fn a_dead_node_hides_no_broken_or_missing_pod_elsewhere() {
        for kind in [ObjectKind::DaemonSet, ObjectKind::Deployment] {
            let broken = judged(kind, json!(1), &[("a", true, 2), ("dead", false, 2), ("b", false, 2)]);
            assert!(broken.unwrap_err().contains("on-b"));
            let missing = judged(kind, json!(1), &[("a", true, 2), ("dead", false, 2)]);
            assert_eq!(missing, Err("1 of 3 pods are ready".into()));
        }
    }

    #[test]
    fn a_rollout_is_awaited_unless_dead_nodes_use_up_its_limit() {
        let pods = [("a", true, 2), ("b", true, 1), ("dead", false, 2)];
        let stopped = Health::Idle("2 of 3 pods are up to date, and the rest wait for node dead".into());
        assert_eq!(daemon_set(&pods), Ok(stopped));
        assert!(judged(ObjectKind::DaemonSet, json!("50%"), &pods).is_err());
    }

    #[test]
    fn a_deployment_with_a_pod_on_a_dead_node_is_neither_ready_nor_awaited() {
        let health = judged(ObjectKind::Deployment, json!(1), &[("a", true, 2), ("b", true, 2), ("dead", false, 2)]);
        assert_eq!(health, Ok(Health::Idle("2 of 3 pods are ready: node dead is not ready".into())));
        let rolling = judged(ObjectKind::Deployment, json!(1), &[("a", true, 2), ("b", true, 1), ("dead", false, 1)]);
        assert!(rolling.is_err());
    }
}
