//! Others' labels and annotations on an object that has to be recreated.

use serde_json::{Value, json};

use super::fields::Departures;
use crate::core::marks;

/// Others' labels and annotations outlive a recreation. They are listed, since the new object would
/// otherwise show them as fitout's own, to be dropped by the next apply.
pub fn with_others_metadata(mut want: Value, live: &Value, departures: &Departures) -> Value {
    let mut carried = Vec::new();
    for map in ["labels", "annotations"] {
        for (key, value) in live["metadata"][map].as_object().into_iter().flatten() {
            let field = format!("metadata.{map}.{key}");
            let is_own = [marks::REFUSED, marks::REWRITTEN].contains(&&**key)
                || departures.dropped.iter().any(|path| path.to_string() == field);
            if want["metadata"][map][key].is_null() && !is_own {
                want["metadata"][map][key] = value.clone();
                carried.push(json!([map, key]));
            }
        }
    }
    carried.retain(|item| item[1] != marks::CARRIED);
    if !carried.is_empty() {
        want["metadata"]["annotations"][marks::CARRIED] = json!(carried).to_string().into();
    }
    want
}

/// Keeps what an earlier recreation carried over.
pub fn keep_carried(want: &mut Value, live: &Value) {
    let list = &live["metadata"]["annotations"][marks::CARRIED];
    let Some(carried) = list.as_str().and_then(|text| serde_json::from_str::<Vec<(String, String)>>(text).ok()) else {
        return;
    };
    want["metadata"]["annotations"][marks::CARRIED] = list.clone();
    for (map, key) in carried.iter().filter(|(map, _)| map == "labels" || map == "annotations") {
        let value = &live["metadata"][map][key];
        if want["metadata"][map][key].is_null() && !value.is_null() {
            want["metadata"][map][key] = value.clone();
        }
    }
}
