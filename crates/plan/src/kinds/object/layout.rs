//! Which maps and lists of an object are merged item by item, and by which key.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::path::{Part, Path, merge_key};

/// The maps that are replaced whole in the kinds of fitout's own workloads.
const ATOMIC_MAPS: [&str; 7] =
    ["nodeSelector", "selector", "podSelector", "roleRef", "fieldRef", "resourceFieldRef", "secretKeyRef"];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Merging {
    Whole,
    ByField,
    /// The key fields, with commas between.
    ByKey(String),
}

#[derive(Clone, Debug, Default)]
pub enum Layout {
    /// That of fitout's own workloads, which a table has.
    #[default]
    Known,
    /// What the apiserver has written into an object's managed fields, by the names of the fields that lead to a place.
    Learnt(BTreeMap<Vec<String>, Merging>),
}

fn field_names(path: &Path) -> Vec<String> {
    path.0.iter().map(|part| if let Part::Field(name) = part { name.clone() } else { String::new() }).collect()
}

fn learn(place: &mut Vec<String>, fields: &Value, learnt: &mut BTreeMap<Vec<String>, Merging>) {
    let mut merging = Merging::Whole;
    for (key, inner) in fields.as_object().into_iter().flatten() {
        let name = match key.split_once(':') {
            Some(("f", name)) => {
                merging = Merging::ByField;
                name
            }
            Some(("k", item)) => {
                let item: Map<String, Value> = serde_json::from_str(item).unwrap_or_default();
                merging = Merging::ByKey(Vec::from_iter(item.keys().map(String::as_str)).join(","));
                ""
            }
            _ => continue,
        };
        place.push(name.into());
        learn(place, inner, learnt);
        place.pop();
    }
    // An empty map looks like one that is taken whole, so any sign of its parts counts for more.
    let known = learnt.entry(place.clone()).or_insert(Merging::Whole);
    *known = merging.max(known.clone());
}

impl Layout {
    pub fn of(live: &Value) -> Self {
        let mut learnt = BTreeMap::new();
        for entry in live["metadata"]["managedFields"].as_array().into_iter().flatten() {
            learn(&mut Vec::new(), &entry["fieldsV1"], &mut learnt);
        }
        Self::Learnt(learnt)
    }

    fn learnt(&self, path: &Path) -> Option<&Merging> {
        if let Self::Learnt(learnt) = self { learnt.get(&field_names(path)) } else { None }
    }

    /// The fields that tell the items of this list apart.
    fn keys(&self, path: &Path) -> Option<&str> {
        match self.learnt(path) {
            Some(Merging::ByKey(keys)) => Some(keys),
            Some(_) => None,
            None => merge_key(path.last_field()),
        }
    }

    /// Whether the value is set and compared as a whole.
    pub fn is_atomic(&self, path: &Path, value: &Value) -> bool {
        match (value, self) {
            (Value::Object(_), Self::Known) => ATOMIC_MAPS.contains(&path.last_field()),
            (Value::Object(_), Self::Learnt(_)) => {
                let is_shared = ["", "metadata", "labels", "annotations", "data"].contains(&path.last_field());
                !is_shared && self.learnt(path) == Some(&Merging::Whole)
            }
            (Value::Array(items), _) => self.keys(path).is_none_or(|keys| {
                keys.split(',').any(|key| key != "protocol" && items.iter().any(|item| item[key].is_null()))
            }),
            _ => true,
        }
    }

    pub fn children(&self, path: &Path, value: &Value) -> Vec<Part> {
        match value {
            Value::Object(map) => map.keys().cloned().map(Part::Field).collect(),
            Value::Array(items) => {
                self.keys(path).iter().flat_map(|keys| items.iter().map(|item| Part::item(keys, item))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The part that a key of a field set names.
    pub fn part_named(&self, path: &Path, key: &str) -> Option<Part> {
        match key.split_once(':')? {
            ("f", name) => Some(Part::Field(name.into())),
            ("k", fields) => Some(Part::item(self.keys(path)?, &serde_json::from_str(fields).ok()?)),
            _ => None,
        }
    }

    /// What a field set holds of one part of the place that it is for.
    pub fn fields_of<'f>(&self, path: &Path, fields: &'f Value, part: &Part) -> &'f Value {
        if let Part::Field(name) = part {
            return &fields[format!("f:{name}")];
        }
        let mut each = fields.as_object().into_iter().flatten();
        each.find(|(key, _)| self.part_named(path, key).as_ref() == Some(part)).map_or(&Value::Null, |(_, inner)| inner)
    }
}
