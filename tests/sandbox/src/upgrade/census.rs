//! The pods and nodes that an upgrade must leave alone.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::run::{items, text};
use crate::{Sandbox, wait_until};

/// What runs at one moment.
pub struct Census {
    /// The names of the pods that are not terminating, by uid.
    pods: BTreeMap<String, String>,
    /// By name, without the status, which is the kubelet's.
    nodes: BTreeMap<String, Value>,
}

/// Starts two pods of a user's, so that every stack has some that could be moved.
pub fn start_app(sandbox: &Sandbox) -> Result<()> {
    let untainted = |node: &Value| items(&node["spec"]["taints"]).is_empty();
    ensure!(list(sandbox, "nodes").iter().any(untainted), "the stack has no untainted node, which the app needs");
    sandbox.kubectl(&["create", "deployment", "bystander", "--image=nginx", "--replicas=2"]);
    wait_until("the app is Ready", || sandbox.ready_pods("app=bystander") == 2);
    Ok(())
}

fn list(sandbox: &Sandbox, resource: &str) -> Vec<Value> {
    items(&sandbox.kube_get(&format!("/api/v1/{resource}")).expect("a core resource")["items"]).into()
}

impl Census {
    pub fn take(sandbox: &Sandbox) -> Self {
        let pod = |it: &Value| (text(&it["uid"]).into(), format!("{}/{}", text(&it["namespace"]), text(&it["name"])));
        let node = |node: &Value| {
            let it = &node["metadata"];
            let state = json!({
                "uid": it["uid"], "labels": it["labels"], "annotations": it["annotations"], "spec": node["spec"],
            });
            (text(&it["name"]).into(), state)
        };
        let pods = list(sandbox, "pods");
        let staying = pods.iter().map(|pod| &pod["metadata"]).filter(|it| it["deletionTimestamp"].is_null());
        Self { pods: staying.map(pod).collect(), nodes: list(sandbox, "nodes").iter().map(node).collect() }
    }

    pub fn pods_lost(&self, later: &Self) -> Vec<String> {
        let lost = self.pods.iter().filter(|(uid, _)| !later.pods.contains_key(*uid));
        lost.map(|(_, name)| format!("{name} is gone")).collect()
    }

    pub fn nodes_changed(&self, later: &Self) -> Vec<String> {
        let names: BTreeSet<_> = self.nodes.keys().chain(later.nodes.keys()).collect();
        let change = |name| match (self.nodes.get(name), later.nodes.get(name)) {
            (Some(was), Some(is)) => (was != is).then(|| format!("{name} was {was} and is {is}")),
            (Some(_), None) => Some(format!("{name} is gone")),
            (None, _) => Some(format!("{name} is new")),
        };
        names.into_iter().filter_map(change).collect()
    }
}
