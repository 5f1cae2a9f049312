//! Files that are generated from the types. `UPDATE_GOLDEN=1` rewrites them.

use std::collections::VecDeque;
use std::path::Path;

use serde_json::Value;

fn in_repository(path: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

#[track_caller]
pub fn assert_current(path: &str, expected: &str) {
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        std::fs::write(in_repository(path), expected).unwrap();
    }
    let found = std::fs::read_to_string(in_repository(path)).unwrap();
    assert!(found == expected, "{path} is stale; run the tests with UPDATE_GOLDEN=1 and review the difference");
}

#[test]
fn the_published_schema_is_current() {
    assert_current("config/schema.json", &format!("{:#}\n", fitout_spec::schema()));
}

#[test]
fn the_reference_is_current() {
    let schema = fitout_spec::schema();
    let mut reference =
        Reference { definitions: &schema["$defs"], queue: VecDeque::from([("Stack", &schema)]), seen: Vec::new() };
    let mut page = "# Stack file reference\n\nEvery key, generated from [the schema](../config/schema.json). \
                    [The stack file](stack-file.md) has the rules that apply to all of them.\n"
        .to_owned();
    while let Some((name, section)) = reference.queue.pop_front() {
        page += &format!("\n## {name}\n\n{}\n", prose(section));
        if !section["properties"].as_object().unwrap().is_empty() {
            page += "\n| Key | Type | Meaning |\n| --- | --- | --- |\n";
        }
        let required = section.get("required").unwrap_or(&section["anyOf"][0]["required"]);
        for (key, field) in section["properties"].as_object().unwrap() {
            assert!(!prose(field).is_empty(), "{name}.{key} has no description");
            let is_required = required.as_array().is_some_and(|keys| keys.contains(&key.as_str().into()));
            let mark = if is_required { ", required" } else { "" };
            page += &format!("| `{key}` | {}{mark} | {} |\n", reference.type_of(field), prose(field));
        }
    }
    assert_current("docs/stack-file-reference.md", &page);
}

#[test]
fn the_manuals_first_example_is_valid() {
    let manual = std::fs::read_to_string(in_repository("docs/stack-file.md")).unwrap();
    let example = manual.split("```yaml\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    assert_eq!(crate::whole(example).node_groups.len(), 2);
}

fn prose(schema: &Value) -> String {
    schema["description"]
        .as_str()
        .unwrap_or_default()
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .replace('|', "\\|")
}

struct Reference<'a> {
    definitions: &'a Value,
    /// Sections that a table links to and that are not yet written.
    queue: VecDeque<(&'a str, &'a Value)>,
    seen: Vec<&'a str>,
}

impl<'a> Reference<'a> {
    fn type_of(&mut self, schema: &'a Value) -> String {
        if let Some(name) = schema["$ref"].as_str().and_then(|pointer| pointer.rsplit('/').next()) {
            let target = &self.definitions[name];
            if target.get("properties").is_none() {
                return self.type_of(target);
            }
            if !self.seen.contains(&name) {
                self.seen.push(name);
                self.queue.push_back((name, target));
            }
            return format!("[{name}](#{})", name.to_lowercase());
        }
        if let Some(forms) = schema["anyOf"].as_array().or(schema["oneOf"].as_array()) {
            let forms = forms.iter().filter(|form| form["type"] != "null");
            return forms.map(|form| self.type_of(form)).collect::<Vec<_>>().join(" or ");
        }
        if let Some(spellings) = schema["enum"].as_array() {
            // The first is the file's own. Those in capitals that follow it are AWS's spellings of the same.
            let names = spellings.iter().filter_map(Value::as_str).enumerate();
            let own = names.filter(|(at, name)| *at == 0 || name.contains(char::is_lowercase)).map(|(_, name)| name);
            return own.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(" or ");
        }
        match (schema["format"].as_str(), schema["type"].as_str().or(schema["type"][0].as_str())) {
            (Some("time-span"), _) => "duration".to_owned(),
            (Some("iam-policy" | "document"), _) => "free-form map".to_owned(),
            (_, Some("array")) => format!("list of {}", self.type_of(&schema["items"])),
            (_, Some("object")) => format!("map of {}", self.type_of(&schema["additionalProperties"])),
            (_, Some("string")) => "text".to_owned(),
            (_, other) => other.unwrap_or("anything").to_owned(),
        }
    }
}
