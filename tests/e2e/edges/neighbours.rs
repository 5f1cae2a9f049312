//! Others' nodes and OIDC providers, and what health makes of them.

use fitout_sandbox::wait_until;
use serde_json::{Value, json};

use crate::day_two::support::*;
use crate::harness::{World, stack};

const DRIVER: &str = "workloads: {ebsCsi: {logLevel: 2}}";

/// A node that no kubelet runs, so that its pods never start.
fn add_node(world: &World, name: &str, ready: &str) {
    let metadata = json!({"name": name, "labels": {"kubernetes.io/os": "linux", "kubernetes.io/hostname": name}});
    let room = json!({"cpu": "8", "memory": "32Gi", "pods": "110"});
    let status = json!({"allocatable": room, "conditions": [{"type": "Ready", "status": ready}]});
    let spec = json!({"taints": [{"key": "theirs", "effect": "NoSchedule"}]});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec, "status": status});
    world.kubectl_with_stdin(&["create", "--validate=false", "-f", "-"], &node.to_string());
    let pods = format!("/api/v1/namespaces/kube-system/pods?fieldSelector=spec.nodeName%3D{name}");
    wait_until("it has its pod", || !items(&get(world, &pods)["items"]).is_empty());
}

fn health(world: &World, code: i32, address: &str) -> Value {
    let result = world.run("status -o json").exits(code).json();
    items(&result["health"]).iter().find(|it| it["address"] == address).unwrap().clone()
}

#[test]
fn others_dead_and_joining_nodes_are_not_waited_for_and_hide_no_broken_pod() {
    let world = World::applied(&stack(&format!("{NODES}\n{DRIVER}")));
    add_node(&world, "dead", "Unknown");
    add_node(&world, "joining", "True");
    world.run("apply --yes").exits(0).says("No changes.");
    world.run("status").exits(0);

    world.stall_pods("ebs-csi-node", Some("CrashLoopBackOff"));
    let node_pods = format!("{APPS}/daemonsets/ebs-csi-node");
    wait_until("no pod is ready", || get(&world, &node_pods)["status"]["numberReady"] == 0);
    let broken = health(&world, 2, "DaemonSet/kube-system/ebs-csi-node");
    assert_eq!(broken["status"], "pending", "{broken}");
    world.run("apply --yes --timeout 3s").exits(1).says("0 of 3 pods are ready");
}

#[test]
fn a_rollout_that_a_dead_node_stops_is_reported_and_does_not_fail_the_apply() {
    let world = World::applied(&stack(&format!("{NODES}\n{DRIVER}")));
    add_node(&world, "dead", "Unknown");
    world.edit("logLevel: 2", "logLevel: 4");
    world.run("apply --yes").exits(0).says("wait for node dead");
    assert_eq!(health(&world, 2, "DaemonSet/kube-system/ebs-csi-node")["status"], "idle");
}

#[test]
fn a_degraded_addon_is_not_waited_for_if_it_lacks_only_a_pod_on_a_dead_node() {
    // The sandbox's coredns is DEGRADED while there is no node group.
    let world = World::applied(&stack("addons: {coredns: {}}"));
    world.add_others_pods(1);
    world.add_unready_node("dead");
    kubectl(&world, "create deployment coredns --image=coredns");
    let status = || health(&world, 2, "Addon/coredns")["status"].take();
    assert_eq!(status(), "pending", "no node takes its pod");

    kubectl(&world, "scale deployment/coredns --replicas=0");
    patch(&world, "deployment/coredns", pod_spec(json!({"nodeName": "dead", "tolerations": [{"operator": "Exists"}]})));
    kubectl(&world, "scale deployment/coredns --replicas=1");
    wait_until("its pod is on the dead node", || status() == "idle");
    world.run("apply --yes").exits(0).says("It lacks only pods on nodes that are not ready");
}

#[test]
fn a_controller_that_is_scaled_to_zero_is_not_ready_unless_the_file_says_so() {
    const CONTROLLER: &str = "Deployment/kube-system/ebs-csi-controller";
    let world = World::applied(&stack(&format!("{NODES}\n{DRIVER}")));
    kubectl(&world, "scale deployment/ebs-csi-controller --replicas=0");
    let stopped = health(&world, 2, CONTROLLER);
    assert_eq!([&stopped["status"], &stopped["reason"]], ["failed", "it is scaled to 0, and the file wants 2"]);

    world.edit("workloads:", &format!("ignore: [{{resource: {CONTROLLER}, fields: [spec.replicas]}}]\nworkloads:"));
    world.run("apply --yes").exits(0).says("scaled to 0");
    world.run("status").exits(2);

    world.write(&stack(&format!("{NODES}\nworkloads: {{ebsCsi: {{controller: {{replicas: 0}}}}}}")));
    world.run("apply --yes").exits(0);
    world.run("status").exits(0);
}

/// The harness holds every call against the printed policy.
#[test]
fn destroy_reads_no_oidc_provider_that_cannot_be_the_stacks() {
    let world = World::applied(&stack("serviceAccounts: {default/web: {}}"));
    for url in ["https://token.actions.githubusercontent.com", "https://oidc.eks.eu-west-1.amazonaws.com/id/A1"] {
        world.aws("iam", "CreateOpenIDConnectProvider", json!({"Url": url, "ClientIDList": ["sts.amazonaws.com"]}));
    }
    world.run("destroy --yes").exits(0);
    assert_eq!(remains(&world), ["OpenIDConnectProviderList"; 2]);
}
