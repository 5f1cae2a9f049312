use std::time::Duration;

use fitout_sandbox::Webhook;
use serde_json::json;

use crate::kubernetes::start_app;
use crate::{items, sandbox};

#[test]
fn a_webhook_denies_only_what_it_is_aimed_at_and_goes_with_a_reset() {
    let sandbox = sandbox();
    sandbox.add_webhook(Webhook::deny("configmaps", 403, "not that one").namespace("default").named("bad"));
    sandbox.add_webhook(Webhook::deny("configmaps", 403, "it stays").operations(&["DELETE"]));
    let create = |namespace, name| sandbox.try_kubectl(&["-n", namespace, "create", "configmap", name]);
    assert!(create("default", "bad").unwrap_err().contains("not that one"));
    create("default", "bad-too").unwrap();
    create("kube-system", "bad").unwrap();
    assert!(sandbox.try_kubectl(&["delete", "configmap", "bad-too"]).unwrap_err().contains("it stays"));
    sandbox.reset();
    create("default", "bad").unwrap();
}

#[test]
fn evictions_fail_as_often_as_asked() {
    let sandbox = sandbox();
    start_app(&sandbox, 0);
    sandbox.add_webhook(Webhook::deny("pods/eviction", 500, "try later").named("web-*").times(3));
    let pod = items(&sandbox, "/api/v1/pods")[0]["metadata"]["name"].clone();
    let path = format!("/api/v1/namespaces/default/pods/{}/eviction", pod.as_str().unwrap());
    let file = sandbox.folder().join("eviction.json");
    let eviction = json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": pod } });
    std::fs::write(&file, eviction.to_string()).unwrap();
    let kubeconfig = sandbox.kubeconfig().to_str().unwrap();
    let evict = ["--kubeconfig", kubeconfig, "create", "--raw", &path, "-f", file.to_str().unwrap()];
    assert_eq!([(); 4].map(|()| sandbox.try_kubectl(&evict).is_ok()), [false, false, false, true]);
    assert_eq!(sandbox.kube_writes()[0].status, 500);
}

#[test]
fn a_webhook_hangs_or_mutates() {
    let sandbox = sandbox();
    sandbox.add_webhook(Webhook::hang("deployments", Duration::from_secs(1)).named("web"));
    let create = ["create", "deployment", "web", "--image=web:1"];
    assert!(sandbox.try_kubectl(&create).unwrap_err().contains("failed calling webhook"));

    sandbox.clear_webhooks();
    sandbox.add_webhook(Webhook::pin_digests("deployments"));
    sandbox.add_webhook(Webhook::patch("deployments", json!([{ "op": "add", "path": "/spec/replicas", "value": 0 }])));
    let spec = &sandbox.kubectl_json(&create)["spec"];
    assert!(spec["template"]["spec"]["containers"][0]["image"].as_str().unwrap().starts_with("web:1@sha256:"));
    assert_eq!(spec["replicas"], 0);
}
