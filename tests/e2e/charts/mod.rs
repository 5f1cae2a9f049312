//! Charts, manifests and references.

mod adoption;
mod daemon;
mod holds;
mod hooks;
mod lifecycle;
mod manifests;
mod references;
mod review;
mod secrets;
mod sources;

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::{World, stack};

const NODES: &str = "nodeGroups: {main: {instanceTypes: [m6i.large], scaling: {min: 1, max: 2}}}";
const APP: &str = "charts: {app: {chart: app, namespace: shop, createNamespace: true, values: {colour: red}}}";

const SETTINGS: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: "{{ .Values.colour }}", version: "{{ .Chart.Version }}"}
"#;

const DEPLOYMENT: &str = r#"
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {chart: "app-{{ .Chart.Version }}"}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {}}
    spec:
      hostNetwork: false
      volumes: [{name: settings, configMap: {name: settings}}]
      containers:
        - {name: web, image: "web:{{ .Values.tag | default 1 }}", env: [], resources: {requests: {cpu: 0.1}}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{name: https, port: 443}]}
"#;

const CRD: &str = r#"
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: octopi.example.com}
spec:
  group: example.com
  names: {kind: Octopus, plural: octopi}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              properties:
                arms:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [side]
                  items: {type: object, required: [side], properties: {side: {type: string}, length: {type: integer}}}
"#;

const OCTOPUS: &str =
    "{apiVersion: example.com/v1, kind: Octopus, metadata: {name: otto}, spec: {arms: [{side: left, length: 1}]}}";

/// Guards octopi, and is answered by the Service `web`.
fn webhook(ca_bundle: &str) -> String {
    format!(
        r#"
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{name: guard}}
webhooks:
  - name: guard.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {{service: {{name: web, namespace: "{{{{ .Release.Namespace }}}}"}}, caBundle: "{ca_bundle}"}}
    rules: [{{apiGroups: [example.com], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [octopi]}}]
"#
    )
}

fn write_file(world: &World, name: &str, text: &str) {
    let path = world.dir().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}

/// Writes the chart `app` beside the stack file.
fn write_chart(world: &World, version: &str, documents: &[&str]) -> PathBuf {
    write_file(world, "app/Chart.yaml", &format!("apiVersion: v2\nname: app\nversion: {version}\n"));
    write_file(world, "app/templates/all.yaml", &documents.join("\n---\n"));
    world.dir().join("app")
}

fn with_chart(keys: &str, documents: &[&str]) -> World {
    let world = World::new(&stack(keys));
    write_chart(&world, "1.0.0", documents);
    world
}

fn v2(keys: &str) -> String {
    stack(keys).replace("fitout/v1", "fitout/v2")
}

/// An object of the namespace `shop`, or null.
fn get(world: &World, kind: &str, name: &str) -> Value {
    let text = world.kubectl(&["-n", "shop", "get", kind, name, "--ignore-not-found", "-o", "json"]);
    serde_json::from_str(&text).unwrap_or_default()
}

fn kubectl(world: &World, args: &str) {
    world.kubectl(&Vec::from_iter(["-n", "shop"].into_iter().chain(args.split_whitespace())));
}

fn planned(world: &World) -> Vec<String> {
    world.run("plan -o json").exits(0).listed("changes")
}

/// For a file that no person has applied, which an `apply` would note in the record.
#[track_caller]
fn assert_at_rest_unattended(world: &World) {
    world.clear_calls();
    world.run("plan --detailed-exitcode").exits(0);
    world.run("repair").exits(0);
    world.assert_no_writes();
}

/// fitout's writes since the log was cleared, as `VERB RESOURCE NAME`, without its record, lock and history.
fn written(world: &World) -> Vec<String> {
    let own = |name: &str| ["fitout-stack-", "fitout-lock-", "fitout-history-"].iter().any(|it| name.starts_with(it));
    let writes =
        world.kube_writes().into_iter().filter(|it| it.status < 300 && !own(&it.name) && it.resource != "events");
    writes.map(|it| format!("{} {} {}", it.verb, it.resource, it.name)).collect()
}

#[track_caller]
fn assert_in_order(found: &[String], expected: &[&str]) {
    let at = |text: &&str| {
        found.iter().position(|it| it.contains(text)).unwrap_or_else(|| panic!("no {text} in {found:#?}"))
    };
    assert!(expected.iter().map(at).is_sorted(), "{expected:?} is not the order of {found:#?}");
}

/// Puts a helm in front of the real one that runs `before`, and returns its path.
fn wrap_helm(world: &World, before: &str) -> PathBuf {
    use std::os::unix::fs::PermissionsExt;
    write_file(world, "helm", &format!("#!/bin/sh\n{before}\nexec {} \"$@\"\n", world.helm_path().display()));
    let path = world.dir().join("helm");
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    path
}

/// All that the files under a folder hold.
fn contents(folder: &Path) -> String {
    let read = |path: PathBuf| match path.is_dir() {
        true => contents(&path),
        false => String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned(),
    };
    std::fs::read_dir(folder).unwrap().map(|entry| read(entry.unwrap().path())).collect()
}
