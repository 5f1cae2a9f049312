//! Drains among custom owners, autoscalers and other writers.

mod owners;
mod places;
mod released;
mod writers;

use fitout_sandbox::{Identity, shipped_rbac, wait_until};
use serde_json::{Value, json};

use crate::harness::{Run, World};
use crate::node_groups::support::{ALLOW_ALL, Nodes, main_group};

const IMPATIENT: &str = "update: {drainTimeout: 4s}";
const TYPE: &str = "node.kubernetes.io/instance-type";

fn impatient() -> World {
    World::applied(&format!("{}{ALLOW_ALL}\n", main_group(IMPATIENT)))
}

fn spread(app: &str) -> Value {
    let term = json!({ "labelSelector": { "matchLabels": { "app": app } }, "topologyKey": "kubernetes.io/hostname" });
    let preferred = json!([{ "weight": 100, "podAffinityTerm": term }]);
    json!({ "affinity": { "podAntiAffinity": { "preferredDuringSchedulingIgnoredDuringExecution": preferred } } })
}

/// Applies a budget, and waits until its controller has judged it.
fn budget(world: &World, name: &str, spec: Value) {
    let metadata = json!({ "name": name });
    world.apply(
        &json!({ "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec })
            .to_string(),
    );
    let path = format!("/apis/policy/v1/namespaces/default/poddisruptionbudgets/{name}");
    wait_until("the budget is judged", || world.kube_get(&path).unwrap()["status"]["conditions"].is_array());
}

/// Defines a kind, whose plural is its name with an `s`.
fn define(world: &World, group: &str, kind: &str, scope: &str, scales: bool) {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let mut version = json!({ "name": "v1", "served": true, "storage": true, "schema": schema });
    if scales {
        let scale = json!({ "specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas" });
        version["subresources"] = json!({ "scale": scale });
    }
    let names = json!({ "kind": kind, "plural": plural });
    let spec = json!({ "group": group, "scope": scope, "names": names, "versions": [version] });
    let (version, metadata) = ("apiextensions.k8s.io/v1", json!({ "name": format!("{plural}.{group}") }));
    world.apply(
        &json!({ "apiVersion": version, "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec })
            .to_string(),
    );
    wait_until("the kind is served", || world.try_kubectl(&["get", &format!("{plural}.{group}")]).is_ok());
}

/// Runs fitout without the rights that 0.1.0's RBAC lacked.
fn run_with_first_rbac(world: &World, args: &str) -> Run {
    let rights = ["*/scale", "statefulsets", "nodepools"];
    world.set_writer_rbac(&rights.iter().fold(shipped_rbac(), |rbac, it| rbac.replace(it, "nothing")));
    world.fitout(args).envs(world.env_as(Identity::Writer)).output().unwrap().into()
}

fn refuse_new_pods(world: &World) {
    world.kubectl(&["label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted"]);
}

fn told(run: &Run) -> String {
    format!("exit {:?}\n{}\n{}", run.code, run.stdout, run.stderr)
}

#[track_caller]
fn assert_refused_beforehand(world: &World, run: &Run) {
    let made = (world.sent("CreateNodegroup").len(), world.evicted().len(), run.code);
    assert_eq!(made, (0, 0, Some(1)), "groups made, pods evicted and exit status: {}", told(run));
}
