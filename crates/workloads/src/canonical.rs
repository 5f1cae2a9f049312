//! The form in which the apiserver returns an object. Any other form would read as drift on every pass.

use fitout_spec::canonical_quantity;
use serde_json::{Map, Value, json};

/// Maps whose keys are the user's and whose values are text. An empty value counts.
pub(crate) const TEXT_MAPS: [&str; 6] =
    ["annotations", "labels", "matchLabels", "nodeSelector", "parameters", "volumeAttributes"];
pub(crate) const QUANTITY_MAPS: [&str; 4] = ["capacity", "limits", "overhead", "requests"];
/// Fields for which `{}` means something else than absence.
const KEPT_WHEN_EMPTY: [&str; 5] = ["emptyDir", "labelSelector", "namespaceSelector", "podSelector", "selector"];
/// Fields that the apiserver leaves out when they are `false` or 0.
const DROPPED_WHEN_ZERO: [&str; 9] = [
    "hostIPC",
    "hostNetwork",
    "hostPID",
    "hostPort",
    "initialDelaySeconds",
    "minReadySeconds",
    "readOnly",
    "stdin",
    "tty",
];

pub(crate) fn canonicalize(object: &mut Value) {
    visit("", object);
}

/// `field` is the key that holds the value, or holds the list that it is in.
fn visit(field: &str, value: &mut Value) {
    match value {
        Value::Object(map) if TEXT_MAPS.contains(&field) => map.retain(|_, text| into_text(text)),
        Value::Object(map) if QUANTITY_MAPS.contains(&field) => map.retain(|_, amount| into_quantity(amount)),
        Value::Object(map) => {
            map.retain(|key, child| {
                visit(key, child);
                !is_left_out(key, child)
            });
            add_defaults(field, map);
        }
        Value::Array(items) => items.retain_mut(|item| {
            visit(field, item);
            !item.is_null()
        }),
        _ if ["args", "command", "value", "values"].contains(&field) => _ = into_text(value),
        _ if ["divisor", "sizeLimit"].contains(&field) => _ = into_quantity(value),
        _ => {}
    }
}

fn is_left_out(key: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty() && !KEPT_WHEN_EMPTY.contains(&key),
        _ => DROPPED_WHEN_ZERO.contains(&key) && (*value == false || *value == 0),
    }
}

/// Defaults that the apiserver puts inside atomic values, or uses as a list's key.
fn add_defaults(field: &str, map: &mut Map<String, Value>) {
    let (key, default) = match field {
        "fieldRef" => ("apiVersion", "v1"),
        "resourceFieldRef" => ("divisor", "0"),
        "ports" => ("protocol", "TCP"),
        "subjects" if map.get("kind").is_some_and(|kind| kind != "ServiceAccount") => {
            ("apiGroup", "rbac.authorization.k8s.io")
        }
        _ => return,
    };
    map.entry(key).or_insert_with(|| json!(default));
}

/// Returns whether there is a value.
fn into_text(value: &mut Value) -> bool {
    if value.is_boolean() || value.is_number() {
        *value = value.to_string().into();
    }
    !value.is_null()
}

fn into_quantity(value: &mut Value) -> bool {
    let present = into_text(value);
    if let Some(canonical) = value.as_str().and_then(canonical_quantity) {
        *value = canonical.into();
    }
    present
}
