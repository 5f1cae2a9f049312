//! Places in a Kubernetes object. List items are named by their merge key, as server-side apply names them.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Part {
    Field(String),
    /// The item whose key fields have these values, as JSON text. Commas separate several of each.
    Item(String, String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Path(pub Vec<Part>);

/// The field that tells this list's items apart. Other lists are taken whole.
pub fn merge_key(list: &str) -> Option<&'static str> {
    match list {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" | "secrets" | "schedulingGates" => {
            Some("name")
        }
        "volumeMounts" => Some("mountPath"),
        "volumeDevices" => Some("devicePath"),
        "ports" => Some("containerPort"),
        "hostAliases" => Some("ip"),
        _ => None,
    }
}

impl Part {
    pub fn item(keys: &str, of: &Value) -> Self {
        // A port that names no protocol is the same as one on TCP.
        let counts = |key: &&str| *key != "protocol" || !(of[key].is_null() || of[key] == "TCP");
        Self::Item(keys.into(), Vec::from_iter(keys.split(',').filter(counts).map(|key| of[key].to_string())).join(","))
    }

    pub fn of<'v>(&self, parent: &'v Value) -> &'v Value {
        match self {
            Self::Field(name) => &parent[name],
            Self::Item(..) => self.position(parent).map_or(&Value::Null, |at| &parent[at]),
        }
    }

    fn position(&self, list: &Value) -> Option<usize> {
        let Self::Item(key, _) = self else { return None };
        list.as_array()?.iter().position(|item| Self::item(key, item) == *self)
    }
}

impl Path {
    pub fn of(fields: &[&str]) -> Self {
        Self(fields.iter().map(|field| Part::Field((*field).into())).collect())
    }

    pub fn parent(&self) -> Self {
        Self(self.0[..self.0.len().saturating_sub(1)].into())
    }

    /// Whether it names one of a pod's containers.
    pub fn is_container(&self) -> bool {
        matches!(&self.0[..], [.., Part::Field(list), Part::Item(..)] if list.ends_with("ontainers"))
    }

    /// The value at this place, with all that leads to it made if need be.
    pub fn make<'v>(&self, root: &'v mut Value) -> &'v mut Value {
        self.0.iter().fold(root, |parent, part| match part {
            Part::Field(name) => &mut parent[name],
            Part::Item(key, id) => {
                let mut items = parent.as_array().cloned().unwrap_or_default();
                let at = part.position(parent).unwrap_or_else(|| {
                    items.push(json!({ key: serde_json::from_str::<Value>(id).unwrap_or_default() }));
                    items.len() - 1
                });
                *parent = items.into();
                &mut parent[at]
            }
        })
    }

    /// Whether one of the two holds the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0) || other.0.starts_with(&self.0)
    }

    pub fn join(&self, part: Part) -> Self {
        Self(self.0.iter().cloned().chain([part]).collect())
    }

    pub fn last_field(&self) -> &str {
        match self.0.last() {
            Some(Part::Field(name)) => name,
            _ => "",
        }
    }

    /// Whether it is shown as this text. Most paths are told apart by their end, without being written out.
    pub fn is(&self, text: &str) -> bool {
        text.ends_with(self.last_field()) && self.to_string() == text
    }

    pub fn passes(&self, field: &str) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Field(name) if name == field))
    }

    pub fn get<'v>(&self, root: &'v Value) -> &'v Value {
        self.0.iter().fold(root, |value, part| part.of(value))
    }

    /// Null removes. A missing parent is left missing.
    pub fn set(&self, root: &mut Value, value: Value) {
        let Some((last, parents)) = self.0.split_last() else { return };
        let parent = parents.iter().try_fold(root, |value, part| match part {
            Part::Field(name) => value.get_mut(name),
            item => item.position(value).and_then(|at| value.get_mut(at)),
        });
        let Some(parent) = parent else { return };
        let position = last.position(parent);
        match (last, parent, position) {
            (Part::Field(name), Value::Object(map), _) if value.is_null() => _ = map.remove(name),
            (Part::Field(name), Value::Object(map), _) => _ = map.insert(name.clone(), value),
            (_, Value::Array(items), Some(at)) if value.is_null() => _ = items.remove(at),
            (_, Value::Array(items), Some(at)) => items[at] = value,
            (_, Value::Array(items), None) if !value.is_null() => items.push(value),
            _ => {}
        }
    }
}

/// `spec.template.spec.containers[ebs-plugin].image`, as plans show it and `ignore` takes it.
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(at, part)| match part {
            Part::Field(name) if at == 0 => f.write_str(name),
            Part::Field(name) => write!(f, ".{name}"),
            Part::Item(_, value) => write!(f, "[{}]", value.replace('"', "")),
        })
    }
}
