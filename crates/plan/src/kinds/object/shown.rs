//! How a plan shows the values in an object.

use serde_json::{Value, json};

use super::UNKNOWN;
use super::path::Path;
use crate::core::Shown;
use crate::core::marks::REWRITTEN;
use crate::live::Sensitive;

/// What a person put in a pod's environment may be a secret, and a whole container is too long to read.
pub fn shown(path: &Path, value: &Value) -> Shown {
    match value {
        Value::String(text) if text == UNKNOWN => Shown::Unknown,
        Value::Null => Shown::Absent,
        Value::String(text) if text.parse::<bool>().is_ok() || text.parse::<i16>().is_ok() => Shown::of(text),
        _ if path.passes("env") || path.last_field() == REWRITTEN => Shown::Secret(Sensitive(value.to_string())),
        Value::Object(container) if container.contains_key("image") => {
            Shown::of(json!({ "image": container["image"] }))
        }
        Value::Array(containers) if path.last_field().ends_with("ontainers") => Shown::of(
            containers.iter().map(|it| json!({ "name": it["name"], "image": it["image"] })).collect::<Vec<_>>(),
        ),
        _ => Shown::of(value),
    }
}
