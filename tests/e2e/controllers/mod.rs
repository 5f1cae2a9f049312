//! Karpenter, the load balancer controller and Cluster Autoscaler, from the sandbox's small charts.

mod autoscaler;
mod hand_over;
mod karpenter;
mod leftovers;
mod load_balancer;
mod moving_in;
mod teardown;
mod upgrades;
mod whole;

use fitout_sandbox::wait_until;
use fitout_spec::ControllerKind;
use serde_json::{Value, json};

use crate::day_two::support::{kubectl, output, role_name, text};
use crate::harness::{World, stack};
use crate::node_groups::support::Nodes;

const SYSTEM: &str = "nodeGroups: {system: {instanceTypes: [m6i.large], scaling: {min: 2, max: 4}}}";
/// `FROM` stands for the sandbox's repository, so that no test asks upstream's.
const KARPENTER: &str = "karpenter: {FROM, nodePools: {general: {limits: {cpu: 64}}}}";
const LOAD_BALANCER: &str = "loadBalancerController: {FROM}";

const POOLS: &str = "/apis/karpenter.sh/v1/nodepools";
const CLASS: &str = "/apis/karpenter.k8s.aws/v1/ec2nodeclasses/default";

/// Serves each controller's chart under its default version, and returns the repository.
fn publish(world: &World) -> String {
    let each = ControllerKind::ALL.map(|it| world.publish_controller_chart(it.facts().chart, it.facts().version));
    each[0].repository.clone()
}

fn write(world: &World, keys: &str) {
    world.write(&stack(&keys.replace("FROM", &format!("repository: '{}'", publish(world)))));
}

fn with(keys: &str) -> World {
    let world = World::new(&stack(""));
    write(&world, keys);
    world
}

/// The group `system` and these workloads, applied.
fn running(workloads: &str) -> World {
    let world = with(&format!("{SYSTEM}\nworkloads: {{{workloads}}}"));
    world.run("apply --yes").exits(0);
    world.clear_calls();
    world
}

/// Starts the app `web`, which only one of Karpenter's nodes suits.
fn deploy_on_karpenter(world: &World) {
    let term = json!({ "matchExpressions": [{ "key": "karpenter.sh/nodepool", "operator": "Exists" }] });
    let required = json!({ "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": [term] } });
    world.deploy("web", 3, json!({ "affinity": { "nodeAffinity": required } }));
}

fn karpenters_nodes(world: &World) -> Vec<String> {
    world.node_names("labelSelector=karpenter.sh/nodepool").into_iter().collect()
}

fn deployment(world: &World, name: &str) -> Option<Value> {
    world.kube_get(&format!("/apis/apps/v1/namespaces/kube-system/deployments/{name}"))
}

/// The uids of the pods in `kube-system`.
fn pods(world: &World) -> Vec<String> {
    world.items("/api/v1/namespaces/kube-system/pods").iter().map(|pod| text(&pod["metadata"]["uid"])).collect()
}

fn ingress(name: &str) -> Value {
    let backend = json!({ "service": { "name": "web", "port": { "number": 80 } } });
    json!({
        "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": { "name": name },
        "spec": { "ingressClassName": "alb", "defaultBackend": backend },
    })
}

fn until_load_balancers(world: &World, count: usize) {
    let found = || world.controller_leftovers().iter().filter(|arn| arn.contains(":loadbalancer/")).count();
    wait_until("the load balancers are there", || found() == count);
}

/// Where the first of fitout's writes to the cluster stands that reads as `VERB RESOURCE NAME`.
#[track_caller]
fn position(world: &World, write: &str) -> usize {
    let writes = world.kube_writes().into_iter().filter(|it| it.status < 300);
    let writes: Vec<_> = writes.map(|it| format!("{} {} {}", it.verb, it.resource, it.name)).collect();
    writes.iter().position(|it| it.starts_with(write)).unwrap_or_else(|| panic!("no {write} in {writes:#?}"))
}
