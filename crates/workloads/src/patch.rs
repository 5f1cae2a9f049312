//! The user's changes to single objects, merged as `kubectl patch` would.

use fitout_spec::check::{is_label_key, is_label_value};
use fitout_spec::{EfsCsi, WorkloadCommon, canonical_quantity};
use jsonptr::Pointer;
use serde_json::{Map, Value, json};

use crate::canonical::{QUANTITY_MAPS, TEXT_MAPS, canonicalize};
use crate::manifest::{Draft, dotted};
use crate::{Error, Manifest, Owner};

const DIRECTIVE: &str = "$patch";
/// What makes an object the one that it is, or cannot change once it exists.
const FIXED: [&str; 6] =
    ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace", "/spec/selector", "/roleRef"];

pub(crate) fn apply_all(workload: WorkloadCommon, drafts: &mut [Draft]) -> Vec<Error> {
    let mut targets: Vec<_> =
        drafts.iter_mut().map(|draft| &mut draft.manifest).filter(|manifest| may_patch(workload, manifest)).collect();
    let mut errors = Vec::new();
    for (address, patch) in workload.patches {
        let result = match targets.iter_mut().find(|manifest| manifest.address() == *address) {
            Some(manifest) => apply(manifest, patch),
            None => Err(no_such_object(address, &targets)),
        };
        errors
            .extend(result.err().map(|message| Error::new(&["workloads", workload.key, "patches", address], message)));
    }
    errors
}

fn may_patch(workload: WorkloadCommon, manifest: &Manifest) -> bool {
    match (manifest.kind(), &manifest.owner) {
        ("Namespace", _) => manifest.object["metadata"]["name"] == workload.namespace,
        ("NetworkPolicy", _) => manifest.namespace() == Some(workload.namespace),
        (_, Owner::FileSystem(_)) => workload.key == EfsCsi::KEY,
        (_, owner) => *owner == Owner::Workload(workload.descriptor),
    }
}

fn no_such_object(address: &str, targets: &[&mut Manifest]) -> String {
    let all = targets.iter().map(|manifest| manifest.address());
    let mut near: Vec<_> = all.clone().filter(|known| known.split('/').next() == address.split('/').next()).collect();
    if near.is_empty() {
        near = all.collect();
    }
    format!("this workload has no such object; choose from {}", near.join(", "))
}

fn apply(manifest: &mut Manifest, patch: &Value) -> Result<(), String> {
    if !patch.is_object() {
        return Err("a patch is a map with the fields to change".to_owned());
    }
    let mut patched = manifest.object.clone();
    merge("", &mut patched, patch)?;
    canonicalize(&mut patched);
    if let Some(pointer) = FIXED.iter().find(|pointer| patched.pointer(pointer) != manifest.object.pointer(pointer)) {
        return Err(format!("a patch cannot change `{}`", dotted(Pointer::from_static(pointer))));
    }
    if let Some(binding) = manifest.bindings.iter().find(|binding| patch.pointer(binding.pointer.as_str()).is_some()) {
        return Err(format!("fitout fills in `{}` from AWS; remove it from the patch", dotted(binding.pointer)));
    }
    check_marks(&patch["metadata"])?;
    check_values("", &patched)?;
    if manifest.object.pointer("/spec/template").is_some() {
        check_marks(&patch["spec"]["template"]["metadata"])?;
        check_pod_template(&patched["spec"])?;
    }
    manifest.object = patched;
    Ok(())
}

/// Merges a patch into an object of any kind. What the patch removes is left as null.
pub fn merge_patch(object: &mut Value, patch: &Value) -> Result<(), String> {
    merge("", object, patch)
}

/// The field by which a list's items are matched. Other lists are replaced whole.
fn merge_key(field: &str, items: &[Value]) -> Option<&'static str> {
    match field {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" => Some("name"),
        "volumeMounts" => Some("mountPath"),
        "ports" if items.iter().any(|port| port.get("containerPort").is_some()) => Some("containerPort"),
        _ => None,
    }
}

fn merge(field: &str, target: &mut Value, patch: &Value) -> Result<(), String> {
    match patch {
        Value::Object(changes) => {
            if !target.is_object() {
                *target = json!({});
            }
            match changes.get(DIRECTIVE).map(Value::as_str) {
                None => drop_other_sources(field, target, changes),
                Some(Some("replace")) => *target = json!({}),
                Some(Some("delete")) => {
                    *target = Value::Null;
                    return Ok(());
                }
                Some(_) => return Err(format!("`{DIRECTIVE}` takes `delete` or `replace`")),
            }
            for (key, change) in changes.iter().filter(|(key, _)| *key != DIRECTIVE) {
                merge(key, &mut target[key], change)?;
            }
        }
        Value::Array(changes) => match merge_key(field, changes) {
            Some(key) => merge_items(field, key, target, changes)?,
            None => *target = patch.clone(),
        },
        _ => *target = patch.clone(),
    }
    Ok(())
}

fn merge_items(field: &str, key: &str, target: &mut Value, changes: &[Value]) -> Result<(), String> {
    let mut items = target.as_array().cloned().unwrap_or_default();
    for change in changes {
        let id = change.get(key).filter(|id| !id.is_null()).ok_or(format!("each item of `{field}` needs a `{key}`"))?;
        match items.iter_mut().find(|item| item[key] == *id) {
            Some(item) => merge(field, item, change)?,
            None if change[DIRECTIVE] == "delete" => return Err(format!("`{field}` has no {id} to delete")),
            None => merge(field, items.push_mut(Value::Null), change)?,
        }
    }
    items.retain(|item| !item.is_null());
    *target = items.into();
    Ok(())
}

/// A variable, a volume and a probe each have one source, so naming another replaces it.
fn drop_other_sources(field: &str, target: &mut Value, changes: &Map<String, Value>) {
    let is_source = |key: &str| match field {
        "env" | "valueFrom" | "volumes" => key != "name",
        "livenessProbe" | "readinessProbe" | "preStop" => {
            ["exec", "grpc", "httpGet", "sleep", "tcpSocket"].contains(&key)
        }
        _ => false,
    };
    if let Some(fields) = target.as_object_mut()
        && changes.iter().any(|(key, change)| is_source(key) && !change.is_null())
    {
        fields.retain(|key, _| !is_source(key) || changes.contains_key(key));
    }
}

fn check_marks(metadata: &Value) -> Result<(), String> {
    let mut keys =
        ["labels", "annotations"].into_iter().filter_map(|map| metadata[map].as_object()).flat_map(Map::keys);
    match keys.find(|key| key.starts_with("fitout/") || *key == "app.kubernetes.io/managed-by") {
        Some(key) => Err(format!("`{key}` is reserved for fitout's marks; choose another key")),
        None => Ok(()),
    }
}

fn check_values(field: &str, value: &Value) -> Result<(), String> {
    let Value::Object(map) = value else {
        if TEXT_MAPS.contains(&field) || QUANTITY_MAPS.contains(&field) {
            return Err(format!("`{field}` must be a map"));
        }
        return value.as_array().into_iter().flatten().try_for_each(|item| check_values(field, item));
    };
    map.iter().try_for_each(|(key, child)| {
        let text = child.as_str();
        let (ok, what) = match field {
            "labels" | "matchLabels" | "nodeSelector" => {
                (is_label_key(key) && text.is_some_and(is_label_value), "label")
            }
            _ if TEXT_MAPS.contains(&field) => (text.is_some(), "text"),
            _ if QUANTITY_MAPS.contains(&field) => (text.and_then(canonical_quantity).is_some(), "quantity"),
            _ if key.starts_with('$') => return Err(format!("`{key}` is not supported here")),
            _ => return check_values(key, child),
        };
        if ok { Ok(()) } else { Err(format!("`{field}.{key}` is not a valid {what}")) }
    })
}

fn check_pod_template(spec: &Value) -> Result<(), String> {
    let template = &spec["template"];
    for (key, value) in spec["selector"]["matchLabels"].as_object().into_iter().flatten() {
        if template["metadata"]["labels"][key] != *value {
            return Err(format!("a patch cannot change the pod label `{key}`, which the selector needs"));
        }
    }
    let containers = template["spec"]["containers"].as_array().ok_or("a pod needs a list of containers")?;
    let (known, unknown): (Vec<_>, Vec<_>) = containers.iter().partition(|container| container["image"].is_string());
    match unknown.first() {
        None => Ok(()),
        Some(container) => {
            let names: Vec<_> = known.iter().filter_map(|container| container["name"].as_str()).collect();
            Err(format!(
                "the container {} has no `image`; give it one, or name one of {}",
                container["name"],
                names.join(", ")
            ))
        }
    }
}
