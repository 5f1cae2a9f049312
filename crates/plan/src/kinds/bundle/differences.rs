//! Which departures of an object of any kind are real, and how a plan shows them.

use std::collections::BTreeSet;

use fitout_spec::canonical_quantity;
use serde_json::{Value, json};

use super::tidy::{HIDDEN, hide_secret};
use super::wanted::Wanted;
use crate::core::{Difference, Shown, marks};
use crate::kinds::object::fields::{is_default, keys_of_both};
use crate::kinds::object::path::{Part, Path};
use crate::kinds::object::shown::shown;

/// A map or list with more characters than this, such as a CRD's schema, is shown by its parts.
const LONGEST: usize = 1000;
/// How many such parts are shown.
const PARTS_SHOWN: usize = 12;

/// Whether the apiserver sets this by itself, in one of the kinds that charts have.
pub fn is_server_default(field: &str, value: &Value) -> bool {
    let defaults = match field {
        "allocateLoadBalancerNodePorts" => json!([true]),
        "apiGroup" => json!(["rbac.authorization.k8s.io", ""]),
        "defaultMode" => json!([420]),
        "internalTrafficPolicy" | "externalTrafficPolicy" => json!(["Cluster"]),
        "matchPolicy" => json!(["Equivalent"]),
        "failurePolicy" => json!(["Fail"]),
        "reinvocationPolicy" => json!(["Never"]),
        "podManagementPolicy" => json!(["OrderedReady"]),
        "sessionAffinity" | "strategy" => json!(["None"]),
        "whenDeleted" | "whenScaled" => json!(["Retain"]),
        "type" => json!(["ClusterIP", "Opaque"]),
        "kind" => json!(["PersistentVolumeClaim"]),
        "phase" => json!(["Pending"]),
        "scope" => json!(["*"]),
        "partition" => json!([0]),
        _ => json!([]),
    };
    let is_map_of_defaults =
        |map: &serde_json::Map<_, _>| !map.is_empty() && map.iter().all(|(k, v): (&String, _)| is_server_default(k, v));
    is_default(field, value)
        || defaults.as_array().is_some_and(|it| it.contains(value))
        || value.as_object().is_some_and(is_map_of_defaults)
}

/// The switches and numbers of built-in kinds that are not stored when they are `false` or 0.
const LEFT_OUT_WHEN_ZERO: [&str; 16] = [
    "globalDefault",
    "hostIPC",
    "hostNetwork",
    "hostPID",
    "hostPort",
    "initialDelaySeconds",
    "insecureSkipTLSVerify",
    "minReadySeconds",
    "nodePort",
    "paused",
    "preserveUnknownFields",
    "publishNotReadyAddresses",
    "readOnly",
    "stdin",
    "stdinOnce",
    "tty",
];

/// Whether the apiserver leaves this value out of a built-in kind, or puts its default there.
pub fn says_nothing(path: &Path, value: &Value) -> bool {
    let is_text_map = ["annotations", "binaryData", "data", "labels", "nodeSelector", "parameters"]
        .contains(&path.parent().last_field());
    match value {
        Value::String(text) => text.is_empty() && !is_text_map && path.last_field() != "storageClassName",
        Value::Object(map) => {
            map.is_empty()
                && !["emptyDir", "labelSelector", "namespaceSelector", "podSelector"].contains(&path.last_field())
        }
        _ => (*value == false || *value == 0) && LEFT_OUT_WHEN_ZERO.contains(&path.last_field()),
    }
}

/// Whether `have` is what the apiserver makes of `want`.
pub fn is_stored_as(path: &Path, want: &Value, have: &Value) -> bool {
    match (want, have) {
        (Value::Object(a), Value::Object(b)) => {
            keys_of_both(a, b).all(|key| is_stored_as(&path.join(Part::Field(key.clone())), &want[key], &have[key]))
        }
        (Value::Null, have) => is_server_default(path.last_field(), have),
        (want, Value::Null) => says_nothing(path, want),
        (want, have) if says_nothing(path, want) && is_server_default(path.last_field(), have) => true,
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_stored_as(path, a, b))
        }
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (_, Value::String(stored))
            if want != have && ["resources", "hard", "sizeLimit", "limits"].iter().any(|it| path.passes(it)) =>
        {
            canonical_quantity(&want.as_str().map_or_else(|| want.to_string(), String::from)).as_ref() == Some(stored)
        }
        _ => want == have,
    }
}

fn masked(object: &Value, hidden: &[Path]) -> Value {
    let mut object = object.clone();
    hide_secret(&mut object);
    for path in hidden {
        if !path.get(&object).is_null() {
            path.set(&mut object, HIDDEN.into());
        }
    }
    object
}

fn is_long(value: &Value) -> bool {
    !value.is_string() && value.to_string().len() > LONGEST
}

/// Adds the difference, or if it is long those of its parts.
fn describe(path: &Path, from: &Value, to: &Value, found: &mut Vec<Difference>) {
    let is_any_long = is_long(from) || is_long(to);
    match (from, to) {
        _ if from == to => {}
        (Value::Object(a), Value::Object(b)) if is_any_long => {
            for key in keys_of_both(a, b) {
                describe(&path.join(Part::Field(key.clone())), &from[key], &to[key], found);
            }
        }
        // A list of rules is told apart where it is printed.
        (Value::Array(a), Value::Array(b)) if is_any_long && a.iter().chain(b).any(is_long) => {
            if a.iter().chain(b).all(|item| item["name"].is_string()) {
                for part in BTreeSet::from_iter(a.iter().chain(b).map(|item| Part::item("name", item))) {
                    describe(&path.join(part.clone()), part.of(from), part.of(to), found);
                }
                return;
            }
            for at in 0..a.len().max(b.len()) {
                describe(&path.join(Part::Item(String::new(), at.to_string())), &from[at], &to[at], found);
            }
        }
        _ => {
            let side = |value: &Value| match shown(path, value) {
                Shown::Value(value) if is_long(&value) && !(from.is_array() && to.is_array()) => {
                    Shown::of(format!("({} characters)", value.to_string().len()))
                }
                shown => shown,
            };
            found.push(Difference { field: path.to_string(), from: side(from), to: side(to) });
        }
    }
}

/// What a plan shows of the departures at these places.
pub fn differences<'p>(paths: impl Iterator<Item = &'p Path>, want: &Wanted, live: &Value) -> Vec<Difference> {
    let noted = live["metadata"]["annotations"][marks::GENERATED].as_str().and_then(|it| serde_json::from_str(it).ok());
    let hidden_live = [noted.unwrap_or_default(), want.hidden.clone()].concat();
    let (from, to) = (masked(live, &hidden_live), masked(&want.object, &want.hidden));
    let mut all = Vec::new();
    for path in paths {
        let (from, to, field, mut parts) = (path.get(&from), path.get(&to), path.to_string(), Vec::new());
        describe(path, from, to, &mut parts);
        if from == to {
            parts.push(Difference { field, from: Shown::of(HIDDEN), to: Shown::of("(hidden, and different)") });
        } else if parts.len() > PARTS_SHOWN {
            let more = format!("({} more differences)", parts.split_off(PARTS_SHOWN).len());
            parts.push(Difference { field, from: Shown::Absent, to: Shown::of(more) });
        }
        all.append(&mut parts);
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::object::fields::equal;

    #[test]
    fn defaults_zeros_and_spellings_of_a_quantity_are_no_difference() {
        let same = |want, have| is_stored_as(&Path::default(), &want, &have);
        assert!(same(json!([{"apiGroups": [""], "path": ""}]), json!([{"apiGroups": [""], "scope": "*"}])));
        assert!(same(json!({"resources": {"cpu": 0.5}}), json!({"resources": {"cpu": "500m"}})));
        assert!(!same(json!({"data": {"cpu": "0.5"}}), json!({"data": {"cpu": "500m"}})));
        assert!(same(json!({"hostNetwork": false, "imagePullPolicy": ""}), json!({"imagePullPolicy": "IfNotPresent"})));
        assert!(
            !same(json!({"allowPrivilegeEscalation": false}), json!({}))
                && !same(json!({"data": {"a": ""}}), json!({"data": {}}))
        );
        assert!(!same(json!([{"key": "a"}]), json!([{"key": "a", "effect": "NoSchedule"}])));
    }

    #[test]
    fn a_schema_as_deep_as_any_is_compared_to_its_end() {
        let deep = |leaf: i32| (0..60).fold(json!(leaf), |inner, _| json!({"a": {}, "b": inner}));
        let both = |leaf| (is_stored_as(&Path::default(), &deep(1), &deep(leaf)), equal("", &deep(1), &deep(leaf)));
        assert_eq!([both(1), both(2)], [(true, true), (false, false)]);
    }

    #[test]
    fn a_long_value_is_shown_by_the_parts_that_differ() {
        let crd =
            |kind: &str| json!({"versions": [{"name": "v1", "text": "x".repeat(LONGEST), "schema": {"type": kind}}]});
        let want = Wanted { object: crd("string"), hidden: Vec::new() };
        let [only] = &differences([&Path::of(&["versions"])].into_iter(), &want, &crd("integer"))[..] else { panic!() };
        assert_eq!((&*only.field, &only.to), ("versions[v1].schema", &Shown::of(json!({"type": "string"}))));
    }
}
