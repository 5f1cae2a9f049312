//! IAM policy documents, compared by meaning: AWS reorders lists and collapses those of one item.

use fitout_spec::Arn;
use serde_json::{Value, json};

/// A policy of these statements.
pub fn document(statements: Vec<Value>) -> Value {
    json!({ "Version": "2012-10-17", "Statement": statements })
}

/// A statement list, however it is written.
pub fn statements(document: &Value) -> Vec<Value> {
    match &document["Statement"] {
        Value::Array(statements) => statements.clone(),
        Value::Null => Vec::new(),
        single => vec![single.clone()],
    }
}

/// One spelling for each meaning.
pub fn normal(value: &Value) -> Value {
    normal_under("", value)
}

fn normal_under(key: &str, value: &Value) -> Value {
    match value {
        Value::Object(map) => map
            .iter()
            .filter(|(key, value)| !(*key == "Sid" && *value == ""))
            .map(|(key, value)| (key.clone(), normal_under(key, value)))
            .collect(),
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(|item| normal_under(key, item)).collect();
            items.sort_by_cached_key(Value::to_string);
            items.dedup();
            if items.len() == 1 { items.remove(0) } else { Value::Array(items) }
        }
        Value::String(text) => match key {
            "Effect" if text.eq_ignore_ascii_case("allow") => "Allow".into(),
            "Effect" if text.eq_ignore_ascii_case("deny") => "Deny".into(),
            "Principal" if text == "*" => json!({ "AWS": "*" }),
            "AWS" => Arn::parse(text).filter(|arn| arn.resource == "root").map_or(&**text, |arn| arn.account).into(),
            _ => value.clone(),
        },
        Value::Null => Value::Null,
        scalar => scalar.to_string().into(),
    }
}

/// Whether the document holds `text` as one of its values.
pub fn mentions(value: &Value, text: &str) -> bool {
    match value {
        Value::Object(map) => map.values().any(|value| mentions(value, text)),
        Value::Array(items) => items.iter().any(|value| mentions(value, text)),
        other => other == text,
    }
}

/// The texts of a field that holds one, or a list of them.
pub fn texts(value: &Value) -> Vec<&str> {
    value.as_str().into_iter().chain(value.as_array().into_iter().flatten().filter_map(Value::as_str)).collect()
}
