//! No change takes an app down: drains, writers and removals where things go wrong.

mod consent;
mod files;
mod floors;
mod in_use;
mod interruptions;
mod lock;
mod obstacles;
mod owners;
mod places;
mod reads;
mod stuck;

use fitout_sandbox::{Identity, shipped_rbac, wait_until};
use serde_json::{Value, json};

use crate::harness::{Run, World};
use crate::node_groups::support::{ALLOW_ALL, Nodes, main_group, name};

const IMPATIENT: &str = "update: {drainTimeout: 3s}";
const TYPE: &str = "node.kubernetes.io/instance-type";
const LOCK: &str = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/fitout-lock-default";

/// The group `main` under `web`, a Deployment of two replicas on two nodes with no budget. Returns the group's name.
fn under_web(settings: &str) -> (World, String) {
    let world = World::applied(&format!("{}{ALLOW_ALL}\n", main_group(settings)));
    world.deploy("web", 2, spread("web"));
    assert_eq!(world.hosts().len(), 2);
    let group = name(&world.group("main"));
    (world, group)
}

/// A pod's spec that keeps it apart from the app's other pods, if it can be.
fn spread(app: &str) -> Value {
    let term = json!({ "labelSelector": { "matchLabels": { "app": app } }, "topologyKey": "kubernetes.io/hostname" });
    let preferred = json!([{ "weight": 100, "podAffinityTerm": term }]);
    json!({ "affinity": { "podAntiAffinity": { "preferredDuringSchedulingIgnoredDuringExecution": preferred } } })
}

/// Applies a budget for an app's pods, and waits until it has counted them.
fn protect(world: &World, metadata: Value, app: &str, mut spec: Value) {
    spec["selector"] = json!({ "matchLabels": { "app": app } });
    let budget =
        json!({ "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec });
    world.apply(&budget.to_string());
    let path =
        format!("/apis/policy/v1/namespaces/default/poddisruptionbudgets/{}", metadata["name"].as_str().unwrap());
    wait_until("the budget has counted", || {
        world.kube_get(&path).unwrap()["status"]["expectedPods"].as_u64() > Some(0)
    });
}

fn deploy_stateful_set(world: &World, name: &str, replicas: usize, mut pod: Value) {
    let (labels, label) = (json!({ "app": name }), format!("app={name}"));
    pod["containers"] = json!([{ "name": "app", "image": "postgres" }]);
    let template = json!({ "metadata": { "labels": labels }, "spec": pod });
    let spec = json!({ "replicas": replicas, "selector": { "matchLabels": labels }, "template": template });
    world.apply(
        &json!({ "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": { "name": name }, "spec": spec })
            .to_string(),
    );
    wait_until("the set is Ready", || world.ready_pods(&label) == replicas);
    world.track_ready(&label);
}

fn pod_names(world: &World) -> Vec<String> {
    let pods = world.items("/api/v1/namespaces/default/pods");
    pods.iter().map(|pod| pod["metadata"]["name"].as_str().unwrap().into()).collect()
}

/// Runs fitout with only the rights that this RBAC gives.
fn run_with(world: &World, rbac: &str, args: &str) -> Run {
    world.set_writer_rbac(rbac);
    world.fitout(args).envs(world.env_as(Identity::Writer)).output().unwrap().into()
}

#[track_caller]
fn assert_nothing_was_made(world: &World) {
    assert_eq!(world.actions(), [""; 0]);
    assert!(world.evicted().is_empty() && world.cordoned().is_empty());
}

fn refuse_new_pods(world: &World) {
    world.kubectl(&["label", "namespace", "default", "pod-security.kubernetes.io/enforce=restricted"]);
}

/// The shipped RBAC without the rules that 0.1.0's lacked.
fn first_rbac() -> String {
    let rbac =
        ["*/scale", "statefulsets", "nodepools"].iter().fold(shipped_rbac(), |rbac, it| rbac.replace(it, "nothing"));
    assert_ne!(rbac, shipped_rbac());
    rbac
}

fn impatient() -> World {
    World::applied(&format!("{}{ALLOW_ALL}\n", main_group(IMPATIENT)))
}

/// Defines a kind, whose plural is its name with an `s`.
fn define(world: &World, api_version: &str, kind: &str, scope: &str, scales: bool) {
    let (group, version) = api_version.split_once('/').unwrap();
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({ "openAPIV3Schema": { "type": "object", "x-kubernetes-preserve-unknown-fields": true } });
    let mut version = json!({ "name": version, "served": true, "storage": true, "schema": schema });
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

fn told(run: &Run) -> String {
    format!("exit {:?}\n{}\n{}", run.code, run.stdout, run.stderr)
}

#[track_caller]
fn assert_refused_beforehand(world: &World, run: &Run) {
    let made = (world.sent("CreateNodegroup").len(), world.evicted().len(), run.code);
    assert_eq!(made, (0, 0, Some(1)), "groups made, pods evicted and exit status: {}", told(run));
}
