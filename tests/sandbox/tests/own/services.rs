//! The apiserver's calls to Services: admission and conversion webhooks, and aggregated APIs.

use std::fs;

use fitout_sandbox::{Sandbox, wait_until};
use serde_json::{Value, json};

use crate::workloads::{add_group, workload};
use crate::{items, sandbox, with};

const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
const NO_ENDPOINTS: &str = "no endpoints available";

fn object(version: &str, kind: &str, name: &str, fields: Value) -> String {
    with(json!({ "apiVersion": version, "kind": kind, "metadata": { "name": name } }), fields).to_string()
}

fn backend() -> Value {
    json!({ "namespace": "default", "name": "backend" })
}

fn add_service(sandbox: &Sandbox) {
    add_group(sandbox);
    let ports = json!([{ "port": 443, "targetPort": 8443, "nodePort": 30443 }]);
    let spec = json!({ "type": "NodePort", "selector": { "app": "backend" }, "ports": ports });
    sandbox.apply(&object("v1", "Service", "backend", json!({ "spec": spec })));
}

fn start_pod(sandbox: &Sandbox) {
    sandbox.apply(&workload("Deployment", "backend").to_string());
}

fn webhook(client: Value) -> String {
    let rule =
        json!({ "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["resourcequotas"] });
    let webhook = json!({
        "name": "quotas.example.com",
        "clientConfig": client,
        "rules": [rule],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    });
    let fields = json!({ "webhooks": [webhook] });
    object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "quotas", fields)
}

/// Waits until a request that the webhook matches is refused with these words, or is admitted.
#[track_caller]
fn until_webhook_says(sandbox: &Sandbox, refusal: Option<&str>) {
    wait_until(refusal.unwrap_or("it is admitted"), || {
        match sandbox.try_kubectl(&["create", "quota", "a", "--dry-run=server"]) {
            Ok(_) => refusal.is_none(),
            Err(error) => refusal.is_some_and(|words| error.contains(words)),
        }
    });
}

fn add_converted_kind(sandbox: &Sandbox) {
    let schema = json!({ "openAPIV3Schema": { "type": "object" } });
    let version = |name| json!({ "name": name, "served": true, "storage": name == "v1", "schema": schema });
    let webhook = json!({ "conversionReviewVersions": ["v1"], "clientConfig": { "service": backend() } });
    let spec = json!({
        "group": "example.com",
        "scope": "Cluster",
        "names": { "plural": "widgets", "kind": "Widget" },
        "versions": [version("v1"), version("v2")],
        "conversion": { "strategy": "Webhook", "webhook": webhook },
    });
    let name = "widgets.example.com";
    sandbox.apply(&object("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, json!({ "spec": spec })));
    wait_until("it is served", || sandbox.kube_get("/apis/example.com/v1/widgets").is_some());
}

fn add_widget(sandbox: &Sandbox) {
    let path = "/apis/example.com/v1/widgets";
    sandbox
        .kubectl_with_stdin(&["create", "--raw", path, "-f", "-"], &object("example.com/v1", "Widget", "a", json!({})));
}

fn add_metrics_api(sandbox: &Sandbox) {
    let spec = json!({
        "group": "metrics.k8s.io",
        "version": "v1beta1",
        "service": backend(),
        "groupPriorityMinimum": 100,
        "versionPriority": 100,
    });
    let name = "v1beta1.metrics.k8s.io";
    sandbox.apply(&object("apiregistration.k8s.io/v1", "APIService", name, json!({ "spec": spec })));
}

#[test]
fn a_webhook_answers_only_while_its_service_has_a_ready_pod() {
    let sandbox = sandbox();
    add_service(&sandbox);
    sandbox.apply(&webhook(json!({ "service": backend() })));
    until_webhook_says(&sandbox, Some(NO_ENDPOINTS));
    start_pod(&sandbox);
    until_webhook_says(&sandbox, None);
    sandbox.stall_pods("backend", Some("CrashLoopBackOff"));
    until_webhook_says(&sandbox, Some(NO_ENDPOINTS));
}

#[test]
fn the_injector_owns_only_the_bundle_that_was_empty() {
    let sandbox = sandbox();
    sandbox.apply(&webhook(json!({ "service": backend() })));
    let injected = || {
        let mut live = items(&sandbox, WEBHOOKS).remove(0);
        let managers = live["metadata"]["managedFields"].as_array_mut().unwrap();
        managers.iter_mut().find(|it| it["manager"] == "sandbox-ca-injector").map(|it| it["fieldsV1"].take())
    };
    wait_until("it is injected", || injected().is_some());
    let bundle = json!({ r#"k:{"name":"quotas.example.com"}"#: { "f:clientConfig": { "f:caBundle": {} } } });
    assert_eq!(injected(), Some(json!({ "f:webhooks": bundle })));
}

#[test]
fn a_charts_own_certificate_is_served_and_must_match_its_bundle() {
    let sandbox = sandbox();
    add_service(&sandbox);
    start_pod(&sandbox);
    let pair = json!({ "data": { "tls.crt": "{{ $pair.Cert | b64enc }}", "tls.key": "{{ $pair.Key | b64enc }}" } });
    let template = [
        r#"{{ $ca := genCA "ca" 1 }}{{ $pair := genSignedCert "a" nil (list "backend.default.svc") 1 $ca }}"#,
        &object("v1", "Secret", "tls", pair),
        &webhook(json!({ "service": backend(), "caBundle": "{{ $ca.Cert | b64enc }}" })),
    ];
    let chart = tempfile::tempdir().unwrap();
    fs::create_dir(chart.path().join("templates")).unwrap();
    fs::write(chart.path().join("Chart.yaml"), "apiVersion: v2\nname: tls\nversion: 1.0.0\n").unwrap();
    fs::write(chart.path().join("templates/all.yaml"), template.join("\n---\n")).unwrap();
    let render = |kind: &str| {
        let text = String::from_utf8(sandbox.helm(&["template", chart.path().to_str().unwrap()]).stdout).unwrap();
        text.lines().filter(|line| line.starts_with('{') && line.contains(kind)).collect::<String>()
    };

    sandbox.apply(&render("Secret"));
    sandbox.apply(&render("Webhook"));
    until_webhook_says(&sandbox, Some("unknown authority"));
    sandbox.apply(&render(""));
    until_webhook_says(&sandbox, None);
}

#[test]
fn conversions_and_aggregated_apis_need_a_ready_pod() {
    let sandbox = sandbox();
    add_service(&sandbox);
    add_converted_kind(&sandbox);
    add_metrics_api(&sandbox);
    let answers = |path| sandbox.try_kubectl(&["get", "--raw", path]).is_ok();
    let both = || ["/apis/example.com/v2/widgets/a", "/apis/metrics.k8s.io/v1beta1/nodes"].map(answers);
    start_pod(&sandbox);
    wait_until("the API answers", || both()[1]);
    add_widget(&sandbox);
    assert_eq!(both(), [true, true]);
    sandbox.kubectl(&["delete", "deployment", "backend"]);
    wait_until("neither answers", || both() == [false, false]);
}

#[test]
fn a_reset_removes_what_a_chart_registers() {
    let sandbox = sandbox();
    let resources = || sandbox.kubectl(&["api-resources", "-o", "name"]);
    let before = resources();
    for _ in 0..2 {
        add_service(&sandbox);
        add_converted_kind(&sandbox);
        assert!(items(&sandbox, "/apis/example.com/v1/widgets").is_empty());
        add_widget(&sandbox);
        add_metrics_api(&sandbox);
        sandbox.apply(&webhook(json!({ "service": backend() })));
        until_webhook_says(&sandbox, Some(NO_ENDPOINTS));

        sandbox.reset();
        sandbox.kubectl(&["create", "quota", "a"]);
        assert_eq!(resources(), before);
    }
}
