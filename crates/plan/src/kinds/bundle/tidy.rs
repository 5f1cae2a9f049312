//! Brings an object from a file or a chart into the form in which it is applied.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
pub use fitout_spec::HIDDEN;
use fitout_spec::LAST_APPLIED;
use serde_json::Value;

use crate::kube::apis::{group_of, is_built_in};

/// What the apiserver sets. An object that was saved from a cluster has them.
const SET_BY_SERVER: [&str; 7] =
    ["creationTimestamp", "deletionTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"];

pub fn is_secret(object: &Value) -> bool {
    object["apiVersion"] == "v1" && object["kind"] == "Secret"
}

fn remove(map: &mut Value, key: &str) -> Option<Value> {
    map.as_object_mut()?.remove(key)
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

/// For what a template gave, in which a null is what an unset value leaves behind.
pub fn tidy(object: &mut Value) {
    remove(object, "status");
    for field in SET_BY_SERVER {
        remove(&mut object["metadata"], field);
    }
    object.pointer_mut("/metadata/annotations").map(|annotations| remove(annotations, LAST_APPLIED));
    if is_secret(object) {
        fold_string_data(object);
    }
    // Once it was gone, it would be made and run again.
    if object["apiVersion"] == "batch/v1" && object["kind"] == "Job" {
        remove(&mut object["spec"], "ttlSecondsAfterFinished");
    }
    let is_typed = is_built_in(group_of(object["apiVersion"].as_str().unwrap_or_default()));
    let keeps_empty_lists = !is_typed || object["kind"] == "CustomResourceDefinition";
    drop_blanks(object, keeps_empty_lists);
}

/// For what a person wrote. A null in a custom object may mean something, as it does in the values of a release.
pub fn tidy_written(object: &mut Value) {
    let is_custom = !is_built_in(group_of(object["apiVersion"].as_str().unwrap_or_default()));
    let spec = if is_custom { remove(object, "spec") } else { None };
    tidy(object);
    if let Some(spec) = spec.filter(|spec| !spec.is_null()) {
        object["spec"] = spec;
    }
}

/// The apiserver does the same, and never gives `stringData` back.
fn fold_string_data(secret: &mut Value) {
    if !secret["data"].is_object() {
        remove(secret, "data");
    }
    for value in secret.get_mut("data").and_then(Value::as_object_mut).into_iter().flat_map(|data| data.values_mut()) {
        if !value.is_null() {
            *value = text(value).replace(['\r', '\n'], "").into();
        }
    }
    if let Some(Value::Object(entries)) = remove(secret, "stringData") {
        for (key, value) in entries.iter().filter(|(_, value)| !value.is_null()) {
            secret["data"][key] = BASE64_STANDARD.encode(text(value)).into();
        }
    }
}

/// To own a blank would be to wipe what a controller puts there, such as a CA or the rules of an aggregated role.
fn drop_blanks(value: &mut Value, keeps_empty_lists: bool) {
    match value {
        Value::Object(map) => map.retain(|key, child| {
            if key == "data"
                && let Value::Object(data) = child
            {
                data.retain(|_, value| !value.is_null());
                return true;
            }
            drop_blanks(child, keeps_empty_lists);
            let is_empty_list = !keeps_empty_lists && child.as_array().is_some_and(Vec::is_empty);
            // `Cg==` is a line break, which charts have for "no CA yet".
            !(child.is_null() || is_empty_list || (key == "caBundle" && (*child == "" || *child == "Cg==")))
        }),
        Value::Array(items) => items.retain_mut(|item| {
            drop_blanks(item, keeps_empty_lists);
            !item.is_null()
        }),
        _ => {}
    }
}

/// The keys of a Secret that have a value.
pub fn secret_keys(object: &Value) -> Vec<String> {
    let data = object["data"].as_object().filter(|_| is_secret(object));
    data.into_iter().flatten().filter(|(_, value)| **value != "").map(|(key, _)| key.clone()).collect()
}

/// Takes a Secret's values out. Any other object stays as it is.
pub fn hide_secret(object: &mut Value) {
    for key in secret_keys(object) {
        object["data"][key] = HIDDEN.into();
    }
    if is_secret(object) {
        object.pointer_mut("/metadata/annotations").map(|annotations| remove(annotations, LAST_APPLIED));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn tidied(mut object: Value) -> Value {
        tidy(&mut object);
        object
    }

    #[test]
    fn string_data_wins_and_a_saved_secret_loses_its_copy() {
        let metadata = json!({"name": "a", "uid": "1", "annotations": {LAST_APPLIED: "{}"}});
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": metadata,
            "data": {"a": "b2xk", "b": "eA\n=="}, "stringData": {"a": 7},
        });
        let secret = tidied(secret);
        assert_eq!(secret["data"], json!({"a": "Nw==", "b": "eA=="}));
        assert_eq!(
            (&secret["metadata"], &secret["stringData"]),
            (&json!({"name": "a", "annotations": {}}), &Value::Null)
        );
    }

    #[test]
    fn an_empty_list_stays_only_where_it_is_stored() {
        let rules =
            |api_version: &str| tidied(json!({"apiVersion": api_version, "metadata": {}, "rules": []}))["rules"].take();
        assert_eq!([rules("rbac.authorization.k8s.io/v1"), rules("example.com/v1")], [Value::Null, json!([])]);
    }
}
