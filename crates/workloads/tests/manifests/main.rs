//! From a stack file's text to its objects.

mod defaults;
mod golden;
mod keys;
mod mistakes;
mod patches;
mod settings;
mod storage;

use std::collections::BTreeMap;

use fitout_workloads::{Context, Manifest, manifests};
use serde_json::Value;

const ALL: &str = "workloads: {ebsCsi: {}, efsCsi: {}, nodeTerminationHandler: {}}";
const EBS_CONTROLLER: &str = "Deployment/kube-system/ebs-csi-controller";
const EBS_NODE: &str = "DaemonSet/kube-system/ebs-csi-node";
const EFS_CONTROLLER: &str = "Deployment/kube-system/efs-csi-controller";
const EFS_NODE: &str = "DaemonSet/kube-system/efs-csi-node";
const HANDLER: &str = "DaemonSet/kube-system/aws-node-termination-handler";
const RUNNERS: [&str; 5] = [EBS_CONTROLLER, EBS_NODE, EFS_CONTROLLER, EFS_NODE, HANDLER];

#[derive(Debug, PartialEq)]
struct Objects(Vec<Manifest>);

/// `body` is a stack file without its header.
fn try_render(
    region: &str,
    minor: Option<u32>,
    tags: &BTreeMap<String, String>,
    body: &str,
) -> Result<Objects, String> {
    let text = format!("apiVersion: fitout/v1\ncluster: {{name: demo, region: {region}}}\n{body}\n");
    let loaded = fitout_spec::load_str("stack.yaml", &text).map_err(|errors| errors.to_string())?;
    let made = manifests(&Context { stack: &loaded.stack, kubernetes_minor: minor, default_images: tags });
    made.map(Objects).map_err(|errors| errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
}

#[track_caller]
fn render(body: &str) -> Objects {
    try_render("us-east-1", None, &BTreeMap::new(), body).unwrap()
}

#[track_caller]
fn assert_refused(body: &str, path: &str, cause: &str) {
    let Err(errors) = try_render("us-east-1", None, &BTreeMap::new(), body) else { panic!("accepted: {body}") };
    let found = errors.lines().any(|line| line.contains(&format!("{path}: ")) && line.contains(cause));
    assert!(found, "{body}\nshould fail at {path} with {cause:?}, but gave:\n{errors}");
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl Objects {
    fn find(&self, address: &str) -> Option<&Manifest> {
        self.0.iter().find(|manifest| manifest.address() == address)
    }

    #[track_caller]
    fn manifest(&self, address: &str) -> &Manifest {
        self.find(address).expect(address)
    }

    #[track_caller]
    fn object(&self, address: &str) -> &Value {
        &self.manifest(address).object
    }

    fn pod_metadata(&self, address: &str) -> &Value {
        &self.object(address)["spec"]["template"]["metadata"]
    }

    fn pod(&self, address: &str) -> &Value {
        &self.object(address)["spec"]["template"]["spec"]
    }

    fn containers(&self, address: &str) -> &[Value] {
        list(&self.pod(address)["containers"])
    }

    fn container(&self, address: &str, name: &str) -> &Value {
        self.containers(address).iter().find(|container| container["name"] == name).unwrap_or(&Value::Null)
    }

    fn has_arg(&self, address: &str, container: &str, argument: &str) -> bool {
        list(&self.container(address, container)["args"]).iter().any(|given| given == argument)
    }

    /// A variable of the main container.
    fn env(&self, address: &str, name: &str) -> &Value {
        list(&self.containers(address)[0]["env"]).iter().find(|it| it["name"] == name).unwrap_or(&Value::Null)
    }

    fn allows(&self, role: &str, verb: &str, resource: &str) -> bool {
        let has = |rule: &Value, key: &str, word: &str| list(&rule[key]).iter().any(|given| given == word);
        let rules = list(&self.object(&format!("ClusterRole/{role}"))["rules"]);
        rules.iter().any(|rule| has(rule, "verbs", verb) && has(rule, "resources", resource))
    }
}
