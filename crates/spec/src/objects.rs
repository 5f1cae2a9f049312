//! Kubernetes objects as helm prints them.

use serde_json::Value;

use crate::free_form::as_printed;
use crate::included::flattened;
use crate::tree::{self, Weight};

/// Each object in a stream of YAML documents, with lists taken apart. The limits of a stack file hold for each document.
/// The error quotes none of the text, which may hold secrets.
pub fn read_objects(text: &str) -> Result<Vec<Value>, String> {
    let mut objects = Vec::new();
    for document in text.split("\n---\n") {
        let nodes = tree::parse("", document, &mut Weight::default(), &mut Vec::new()).map_err(|_| {
            let source = document.lines().find_map(|line| line.strip_prefix("# Source: ")).unwrap_or("a document");
            format!("{source} is not valid YAML, or passes {} or {} levels", tree::limit(), tree::MAX_DEPTH)
        })?;
        objects.extend(nodes.iter().flat_map(flattened).map(|node| as_printed(&node)).filter(|it| !it.is_null()));
    }
    Ok(objects)
}

/// A value at the top of a YAML document, as it is written.
pub fn top_level_text(document: &str, key: &str) -> Option<String> {
    let nodes = tree::parse("", document, &mut Weight::default(), &mut Vec::new()).ok()?;
    nodes.first()?.get(key)?.text().map(String::from)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn objects_are_read_as_helm_reads_them() {
        let text = "---\n# nothing\n---\nkind: List\nitems:\n- {a: 1, a: 2, b: 1e+06, c: 0.50, d: 0644, e: on, f: 1.2.3}\n---\ng: x\n";
        let first = json!({"a": 2, "b": 1_000_000, "c": 0.5, "d": 420, "e": true, "f": "1.2.3"});
        assert_eq!(read_objects(text).unwrap(), [first, json!({"g": "x"})]);
        let typed = read_objects("{metadata: {labels: {a: 1}}, properties: {labels: {maxProperties: 1}}}").unwrap();
        assert_eq!(
            typed,
            [json!({"metadata": {"labels": {"a": "1"}}, "properties": {"labels": {"maxProperties": 1}}})]
        );
        let error = read_objects("# Source: app/secret.yaml\npassword: [hunter2").unwrap_err();
        assert!(error.starts_with("app/secret.yaml is not valid") && !error.contains("hunter2"), "{error}");
    }
}
