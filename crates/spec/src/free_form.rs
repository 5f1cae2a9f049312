//! Values that fitout passes on without a schema: patches, kubelet settings, add-on values and policies.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::check::is_like;
use crate::tree::{self, Kind, Node, Weight};

/// Maps and lists whose members are always text, in Kubernetes, the kubelet, Bottlerocket and charts.
const HOLD_TEXT: [&str; 13] = [
    "args",
    "command",
    "data",
    "env",
    "evictionHard",
    "evictionSoft",
    "kubeReserved",
    "nodeSelector",
    "parameters",
    "stringData",
    "sysctl",
    "systemReserved",
    "values",
];

fn holds_text(key: &str) -> bool {
    let folded = key.to_ascii_lowercase();
    HOLD_TEXT.contains(&key) || ["labels", "annotations", "tags"].iter().any(|suffix| folded.ends_with(suffix))
}

/// Types a node by how it is written, and by the key that it stands under.
pub(crate) fn typed(node: &Node, key: &str) -> Value {
    let member = |child: &Node, child_key: &str, is_text: bool| match child.text() {
        // A null stays, as a patch deletes with it.
        Some(text) if is_text && !child.is_null() => text.into(),
        _ => typed(child, child_key),
    };
    match &node.kind {
        Kind::Scalar { text, quoted: true } => (**text).into(),
        Kind::Scalar { .. } if node.is_null() => Value::Null,
        Kind::Scalar { text, .. } => plain(text, key).unwrap_or_else(|| (**text).into()),
        Kind::List(items) => items
            .iter()
            .map(|item| member(item, if item.map().is_some() { "" } else { key }, holds_text(key)))
            .collect(),
        Kind::Map(entries) => {
            // An environment variable, a toleration or a JSON patch of a label has a `value` that is text.
            let patched = node.get("path").and_then(Node::text).and_then(|path| path.rsplit('/').nth(1));
            let value_is_text =
                patched.is_some_and(holds_text) || ["name", "key"].iter().any(|k| entries.contains_key(*k));
            let is_text = |name: &str| holds_text(key) || (name == "value" && value_is_text);
            entries.iter().map(|(name, child)| (name.clone(), member(child, name, is_text(name)))).collect()
        }
    }
}

/// The boolean or number that an unquoted scalar stands for.
fn plain(text: &str, key: &str) -> Option<Value> {
    let radix = |digits: &str, radix| u64::from_str_radix(digits, radix).ok().map(Value::from);
    match text {
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        // A file mode. Other numbers with a leading zero are ids, and stay text.
        _ if is_like!("0[0-7]{3,4}", text) => radix(text, 8),
        _ if is_like!("0o[0-7]+", text) => radix(&text[2..], 8),
        _ if is_like!("0x[0-9a-fA-F]+", text) => radix(&text[2..], 16),
        _ if is_like!(r"-?(0|[1-9]\d*)", text) => text.parse::<i64>().ok().map(Value::from).or_else(|| radix(text, 10)),
        _ if is_like!(r"-?(0|[1-9]\d*)\.\d+([eE][-+]\d+)?", text) => {
            let folded = key.to_ascii_lowercase();
            let is_version = folded.ends_with("version") || folded.ends_with("tag");
            text.parse().ok().filter(|_| !is_version).and_then(serde_json::Number::from_f64).map(Value::Number)
        }
        _ => None,
    }
}

/// Types a node as kubectl and helm do, for which `yes` is true and `0644` is octal. Labels and annotations, which
/// can only be text, and `1.10`, which as a number would lose its zero, stay as they are written.
pub(crate) fn as_kubectl_reads(node: &Node) -> Value {
    kubectl_typed(node, "", |text| if is_like!(r"\d+\.\d+0", text) { None } else { plain(text, "") })
}

/// The same for what a program has printed, in which every number is one.
pub(crate) fn as_printed(node: &Node) -> Value {
    kubectl_typed(node, "", |text| {
        let is_number = is_like!(r"[-+]?(\d+\.\d*|\.\d+|\d+(\.\d*)?[eE][-+]?\d+)", text);
        let Some(number) = text.parse::<f64>().ok().filter(|_| is_number) else { return plain(text, "") };
        // A template prints a large whole number as `1e+06`.
        Some(if number.fract() == 0.0 && number.abs() < 1e15 { (number as i64).into() } else { number.into() })
    })
}

/// `scalar` gives the boolean or number that unquoted text stands for, and `under` is the node's own key.
fn kubectl_typed(node: &Node, under: &str, scalar: fn(&str) -> Option<Value>) -> Value {
    match &node.kind {
        Kind::Scalar { .. } if node.is_null() => Value::Null,
        Kind::Scalar { text, quoted: true } => (**text).into(),
        Kind::Scalar { text, .. } => match &**text {
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => true.into(),
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => false.into(),
            _ => scalar(text).unwrap_or_else(|| (**text).into()),
        },
        Kind::List(items) => items.iter().map(|item| kubectl_typed(item, under, scalar)).collect(),
        Kind::Map(entries) => {
            let holds_data = matches!(node.get("kind").and_then(Node::text), Some("ConfigMap" | "Secret"));
            let member = |key: &str, child: &Node| match (key, child.map()) {
                ("labels" | "annotations", Some(map)) if under == "metadata" => text_members(map),
                // A CRD's schema has a property of this name.
                ("matchLabels", Some(map)) if under != "properties" => text_members(map),
                ("data" | "stringData", Some(map)) if holds_data => text_members(map),
                _ => kubectl_typed(child, key, scalar),
            };
            entries.iter().map(|(key, child)| (key.clone(), member(key, child))).collect()
        }
    }
}

fn text_members(map: &BTreeMap<String, Node>) -> Value {
    let member =
        |node: &Node| node.text().filter(|_| !node.is_null()).map_or_else(|| as_kubectl_reads(node), Value::from);
    map.iter().map(|(key, node)| (key.clone(), member(node))).collect()
}

/// Every scalar as text, which is how IAM reads a policy.
pub(crate) fn textual(node: &Node) -> Value {
    match &node.kind {
        Kind::Scalar { text, .. } => (**text).into(),
        Kind::List(items) => items.iter().map(textual).collect(),
        Kind::Map(entries) => entries.iter().map(|(key, child)| (key.clone(), textual(child))).collect(),
    }
}

/// A map that is written in place or inside a string. The error quotes none of it, as it may hold secrets.
pub(crate) fn document(node: &Node, total: &mut Weight) -> Result<Node, String> {
    const WANTED: &str = "must be a map, or a string that holds one as JSON";
    let Some(text) = node.text() else { return node.map().map(|_| node.clone()).ok_or_else(|| WANTED.to_owned()) };
    let mut problems = Vec::new();
    match tree::parse("", text, total, &mut problems).map_err(|errors| problems.extend(errors.0)).as_deref() {
        Ok([only]) if problems.is_empty() && only.map().is_some() => Ok(only.clone()),
        _ if total.is_over_limit() => {
            Err(format!("with their aliases expanded, the documents in this file's strings pass {}", tree::limit()))
        }
        _ => Err(problems.first().map_or(WANTED.to_owned(), |fault| {
            format!(
                "{WANTED}; look for bad syntax or a repeated key at line {}, column {} of the string",
                fault.line, fault.column
            )
        })),
    }
}
