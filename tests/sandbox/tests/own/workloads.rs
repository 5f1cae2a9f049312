use fitout_sandbox::{Sandbox, wait_until};
use serde_json::{Value, json};

use crate::kubernetes::start_app;
use crate::{group_request, items, main_group, sandbox};

fn node_of(pod: &Value) -> &str {
    pod["spec"]["nodeName"].as_str().unwrap()
}

pub fn workload(kind: &str, name: &str) -> Value {
    let labels = json!({ "app": name });
    let pod = json!({ "containers": [{ "name": name, "image": name }], "tolerations": [{ "operator": "Exists" }] });
    let template = json!({ "metadata": { "labels": labels }, "spec": pod });
    let spec = json!({ "selector": { "matchLabels": labels }, "template": template });
    json!({ "apiVersion": "apps/v1", "kind": kind, "metadata": { "name": name }, "spec": spec })
}

pub fn add_group(sandbox: &Sandbox) {
    sandbox.aws("eks", "CreateNodegroup", group_request(sandbox));
    sandbox.settle();
}

#[test]
fn a_job_finishes_unless_it_sleeps() {
    let sandbox = sandbox();
    add_group(&sandbox);
    sandbox.kubectl(&["create", "job", "long", "--image=job", "--", "sleep", "3600"]);
    sandbox.kubectl(&["create", "job", "short", "--image=job"]);
    let status =
        |name| sandbox.kube_get(&format!("/apis/batch/v1/namespaces/default/jobs/{name}")).unwrap()["status"].take();
    wait_until("one is complete", || status("short")["completionTime"].is_string());
    wait_until("the other runs", || status("long")["ready"] == 1);
    sandbox.kubectl(&["delete", "pod", "--selector=job-name=long"]);
    wait_until("its pod has failed", || status("long")["failed"] == 1);
}

fn run_once(sandbox: &Sandbox, name: &str, image: &str, restart: &str) {
    sandbox.kubectl(&["run", name, &format!("--image={image}"), &format!("--restart={restart}")]);
}

fn pod_status(sandbox: &Sandbox, name: &str) -> Value {
    sandbox.kube_get(&format!("/api/v1/namespaces/default/pods/{name}")).unwrap()["status"].take()
}

#[test]
fn a_run_once_pod_ends_as_its_image_says() {
    let sandbox = sandbox();
    add_group(&sandbox);
    let pods = [
        ("server", "app", "Always", "Running"),
        ("slow", "will-hang:1", "Never", "Running"),
        ("once", "task", "Never", "Succeeded"),
        ("retried", "task", "OnFailure", "Succeeded"),
        ("broken", "will-fail:1", "Never", "Failed"),
    ];
    for (name, image, restart, _) in pods {
        run_once(&sandbox, name, image, restart);
    }
    for (name, .., phase) in pods.into_iter().rev() {
        wait_until(&format!("{name} is {phase}"), || pod_status(&sandbox, name)["phase"] == phase);
    }
}

#[test]
fn a_job_whose_pod_fails_has_failed() {
    let sandbox = sandbox();
    add_group(&sandbox);
    let pod = json!({ "restartPolicy": "Never", "containers": [{ "name": "a", "image": "fail" }] });
    let spec = json!({ "backoffLimit": 0, "template": { "spec": pod } });
    let job = json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": { "name": "a" }, "spec": spec });
    sandbox.apply(&job.to_string());
    sandbox.kubectl(&["wait", "job/a", "--for=condition=Failed", "--timeout=60s"]);
}

#[test]
fn a_pod_waits_for_its_config_map_and_for_the_secret_that_a_job_makes() {
    let sandbox = sandbox();
    add_group(&sandbox);
    let container = json!({
        "name": "app",
        "image": "app",
        "volumeMounts": [{ "name": "settings", "mountPath": "/settings" }],
        "envFrom": [{ "secretRef": { "name": "keys" } }, { "secretRef": { "name": "extra", "optional": true } }],
    });
    let volume = json!({ "name": "settings", "configMap": { "name": "settings" } });
    let spec = json!({ "containers": [container], "volumes": [volume] });
    let pod = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "app" }, "spec": spec });
    sandbox.apply(&pod.to_string());
    let state = || pod_status(&sandbox, "app")["containerStatuses"][0]["state"].clone();
    wait_until("it lacks its volume", || state()["waiting"]["reason"] == "ContainerCreating");
    sandbox.kubectl(&["create", "configmap", "settings"]);
    wait_until("it lacks its variables", || state()["waiting"]["reason"] == "CreateContainerConfigError");
    sandbox.kubectl(&["create", "job", "keys", "--image=job", "--", "kubectl", "create", "secret", "generic", "keys"]);
    wait_until("it runs", || state()["running"].is_object());
}

#[test]
fn a_stateful_set_runs_in_its_volumes_zone() {
    let sandbox = sandbox();
    add_group(&sandbox);
    sandbox.add_volume("default", "data-db-0", "us-east-1b");
    let mut set = workload("StatefulSet", "db");
    let claim = json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } });
    set["spec"]["volumeClaimTemplates"] = json!([{ "metadata": { "name": "data" }, "spec": claim }]);
    sandbox.apply(&set.to_string());
    wait_until("it is Ready", || sandbox.ready_pods("app=db") == 1);
    let pod = || sandbox.kube_get("/api/v1/namespaces/default/pods/db-0").unwrap_or_default();
    let node = sandbox.kube_get(&format!("/api/v1/nodes/{}", node_of(&pod()))).unwrap();
    assert_eq!(node["metadata"]["labels"]["topology.kubernetes.io/zone"], "us-east-1b");
    sandbox.remove_node(node_of(&pod()));
    wait_until("it has no place", || pod()["status"]["conditions"][0]["reason"] == "Unschedulable");
}

#[test]
fn pods_go_with_their_node_and_only_remove_node_shrinks_the_group() {
    let sandbox = sandbox();
    start_app(&sandbox, 2);
    let size = || sandbox.aws("eks", "DescribeNodegroup", main_group())["nodegroup"]["scalingConfig"].take();
    let first = || node_of(&items(&sandbox, "/api/v1/pods")[0]).to_owned();
    let moved_off = |node: &str| {
        items(&sandbox, &format!("/api/v1/pods?fieldSelector=spec.nodeName={node}")).is_empty()
            && sandbox.ready_pods("app=web") == 3
    };
    let node = first();
    sandbox.kubectl(&["delete", "node", &node]);
    wait_until("the pod has moved", || moved_off(&node));
    assert_eq!(size()["desiredSize"], 3);
    assert!(sandbox.fewest_ready("app=web") < 3);

    sandbox.remove_node(&first());
    assert_eq!(size()["desiredSize"], 2);
    assert_eq!(items(&sandbox, "/api/v1/nodes").len(), 1);
}

#[test]
fn a_pod_does_not_start_on_an_unready_node() {
    let sandbox = sandbox();
    add_group(&sandbox);
    sandbox.add_unready_node("broken");
    sandbox.apply(&workload("DaemonSet", "agent").to_string());
    let status = || sandbox.kube_get("/apis/apps/v1/namespaces/default/daemonsets/agent").unwrap()["status"].take();
    wait_until("three of four are Ready", || status()["currentNumberScheduled"] == 4 && status()["numberReady"] == 3);
}

#[test]
fn lists_of_others_pods_are_measured_and_a_reset_removes_them() {
    let sandbox = sandbox();
    sandbox.add_others_pods(5000);
    assert_eq!(sandbox.ready_pods("app=others"), 5000);
    let node = items(&sandbox, "/api/v1/nodes")[0]["metadata"]["name"].take();
    let path = format!("/api/v1/pods?fieldSelector=spec.nodeName={}", node.as_str().unwrap());
    sandbox.kubectl(&["--kubeconfig", sandbox.kubeconfig().to_str().unwrap(), "get", "--raw", &path]);
    wait_until("the list is logged", || !sandbox.pod_lists().is_empty());
    let list = &sandbox.pod_lists()[0];
    assert!(list.uri.contains("spec.nodeName") && list.pods == 100 && list.bytes / 100_000 == 8, "{list:?}");
    sandbox.reset();
    assert!(items(&sandbox, "/api/v1/pods").is_empty() && sandbox.ready_pods("app=others") == 0);
}
