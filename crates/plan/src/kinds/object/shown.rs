//! How a plan shows the values in an object.

use fitout_workloads::installed::{Container, Flag, is_harmless};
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
        Value::String(text) if is_harmless(text) => Shown::of(text),
        _ if path.passes("env") || path.last_field() == REWRITTEN => Shown::Secret(Sensitive(value.to_string())),
        _ if path.last_field() == "args"
            && Container(&json!({ "args": value })).flags().iter().any(Flag::may_be_secret) =>
        {
            Shown::Secret(Sensitive(value.to_string()))
        }
        Value::Object(container) if container.contains_key("image") => {
            Shown::of(json!({ "image": container["image"] }))
        }
        Value::Array(containers) if path.last_field().ends_with("ontainers") => Shown::of(
            containers.iter().map(|it| json!({ "name": it["name"], "image": it["image"] })).collect::<Vec<_>>(),
        ),
        _ => Shown::of(value),
    }
}
