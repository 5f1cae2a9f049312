//! The JSON Schema: the exact one that the loader follows, and the wider one that editors get.

use std::sync::LazyLock;

use schemars::transform::{RecursiveTransform, Transform};
use schemars::{Schema, schema_for};
use serde_json::{Value, json};

use crate::Stack;
use crate::shape::{has_type, variants};

pub(crate) static EXACT: LazyLock<Value> = LazyLock::new(|| {
    let mut schema = schema_for!(Stack).to_value();
    schema["properties"]["extends"] = json!({
        "description": "A base file, relative to this one. Maps merge and lists replace.",
        "type": "string",
    });
    schema
});

/// Resolves references within one schema.
#[derive(Clone, Copy)]
pub(crate) struct Definitions<'a>(pub(crate) &'a Value);

impl<'a> Definitions<'a> {
    /// The forms that a value may take, apart from null.
    pub(crate) fn choices(self, schema: &'a Value) -> Vec<&'a Value> {
        if let Some(target) = schema["$ref"].as_str().and_then(|pointer| self.0.pointer(pointer.strip_prefix('#')?)) {
            return self.choices(target);
        }
        match schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            Some(forms) => forms.iter().flat_map(|form| self.choices(form)).collect(),
            None if schema["type"] == "null" => Vec::new(),
            None => vec![schema],
        }
    }
}

/// The stack file's JSON Schema.
pub fn schema() -> Value {
    let mut schema = Schema::try_from(EXACT.clone()).unwrap_or_default();
    RecursiveTransform(widen).transform(&mut schema);
    let mut schema = schema.to_value();
    schema["title"] = "fitout stack file".into();
    schema["type"] = "object".into();
    schema["patternProperties"] = json!({"^x-": {"description": "Ignored. A place for YAML anchors."}});
    // A base file may supply what is required.
    let required = schema.as_object_mut().and_then(|root| root.remove("required"));
    schema["anyOf"] = json!([{"required": required}, {"required": ["extends"]}]);
    for name in ["Cluster", "Scaling"] {
        schema["$defs"][name].as_object_mut().map(|definition| definition.remove("required"));
    }
    schema
}

/// Admits what the loader does: an unquoted `1.30` as text, a key with nothing after it, and AWS's spellings.
fn widen(schema: &mut Schema) {
    let value = schema.as_value().clone();
    let names = variants(&[&value]);
    if !names.is_empty() {
        let spellings = names.iter().flat_map(|name| [(*name).to_owned(), upper_snake_case(name)]);
        let mut spellings: Vec<_> = spellings.collect();
        spellings.dedup();
        schema.remove("const");
        schema.insert("enum".to_owned(), spellings.into());
        return;
    }
    let extra: &[&str] = match () {
        () if has_type(&value, "object") || has_type(&value, "array") => &["null"],
        () if has_type(&value, "string") => &["number", "boolean"],
        () => return,
    };
    let mut types = value["type"].as_array().cloned().unwrap_or_else(|| vec![value["type"].clone()]);
    types.extend(extra.iter().filter(|kind| !has_type(&value, kind)).map(|kind| json!(kind)));
    schema.insert("type".to_owned(), types.into());
}

fn upper_snake_case(name: &str) -> String {
    let mut spelled = String::new();
    let mut after_lower = false;
    for c in name.chars() {
        if c.is_ascii_uppercase() && after_lower {
            spelled.push('_');
        }
        after_lower = c.is_ascii_lowercase();
        spelled.push(c.to_ascii_uppercase());
    }
    spelled
}
