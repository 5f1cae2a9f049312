//! Turns the objects that `fitout render` prints into the Kubernetes provider's typed resources.
//!
//! `kubernetes_manifest` would take them as they are, but it loads the cluster's whole schema and is far slower.

use serde_json::{Map, Value, json};

use crate::rig::text;

/// Their keys are data, and keep their spelling.
const MAPS: [&str; 7] = ["annotations", "labels", "limits", "matchLabels", "nodeSelector", "parameters", "requests"];
/// The provider has no such arguments.
const DROPPED: [&str; 2] = ["fsGroupPolicy", "nodeAllocatableUpdatePeriodSeconds"];

/// A configuration in Terraform's JSON syntax, which refers to the resources of a `main.tf`.
pub fn configuration<'o>(objects: impl Iterator<Item = &'o Value>) -> Value {
    let mut resources = json!({});
    for object in objects {
        let kind = match text(&object["kind"]) {
            "CSIDriver" => "csi_driver".into(),
            other => snake_case(other),
        };
        let name = text(&object["metadata"]["name"]).replace('.', "-");
        resources[format!("kubernetes_{kind}_v1")][name] = resource(object.clone());
    }
    json!({ "resource": resources })
}

fn resource(mut object: Value) -> Value {
    let metadata = object["metadata"].clone();
    if let Some(arn) = object.pointer_mut("/metadata/annotations/eks.amazonaws.com~1role-arn") {
        let account = format!("{}:{}", text(&metadata["namespace"]), text(&metadata["name"]));
        *arn = json!(format!("${{aws_iam_role.account[{account:?}].arn}}"));
    }
    if let Some(id) = object.pointer_mut("/parameters/fileSystemId") {
        let name = text(&metadata["labels"]["fitout/part"]).trim_start_matches("fs-");
        *id = json!(format!("${{aws_efs_file_system.this[{name:?}].id}}"));
    }
    if object["kind"] == "Deployment" || object["kind"] == "DaemonSet" {
        object["waitForRollout"] = json!(false);
    }
    if object["kind"] == "CSIDriver" {
        // Without the apiserver's default, the provider plans a change for ever.
        object["spec"]["volumeLifecycleModes"] = json!(["Persistent"]);
    }
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|key, _| key != "apiVersion" && key != "kind");
    }
    arguments(&object)
}

fn arguments(value: &Value) -> Value {
    let argument = |(key, value): (&String, &Value)| match value {
        Value::Object(map) if MAPS.contains(&key.as_str()) => (snake_case(key), without_marks(map)),
        _ => (argument_name(key), arguments(value)),
    };
    match value {
        Value::Object(fields) => {
            fields.iter().filter(|(key, _)| !DROPPED.contains(&key.as_str())).map(argument).collect()
        }
        Value::Array(items) => items.iter().map(arguments).collect(),
        scalar => scalar.clone(),
    }
}

fn without_marks(map: &Map<String, Value>) -> Value {
    map.clone().into_iter().filter(|(key, value)| !key.starts_with("fitout/") && value != "fitout").collect()
}

fn argument_name(field: &str) -> String {
    snake_case(match field {
        "containers" | "nodeSelectorTerms" | "ports" | "rules" | "subjects" | "tolerations" | "volumeMounts"
        | "volumes" => field.trim_end_matches('s'),
        "provisioner" => "storageProvisioner",
        "updateStrategy" => "strategy",
        other => other,
    })
}

fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}
