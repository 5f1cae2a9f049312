//! Gives an untyped tree its types by following the schema, and goes on after each fault.

use serde_json::{Map, Value};

use crate::problem::shortened;
use crate::schema::Definitions;
use crate::suggest::{folded, nearest};
use crate::tree::{Kind, Node, Weight};
use crate::{KeyPath, Problems, free_form};

pub(crate) struct Shaper<'a> {
    pub(crate) definitions: Definitions<'a>,
    pub(crate) problems: Problems,
    /// What was left out or replaced by a stand-in. Later checks of it would only mislead.
    pub(crate) broken: Vec<KeyPath>,
    /// Of all the documents that were read out of strings, which share one limit.
    pub(crate) embedded: Weight,
}

impl<'a> Shaper<'a> {
    fn refuse(&mut self, at: &KeyPath, message: impl Into<String>) -> Option<Value> {
        self.problems.add(at, message);
        self.broken.push(at.clone());
        None
    }

    /// The value that a node stands for, or `None` after a fault.
    pub(crate) fn value(&mut self, node: &Node, schema: &'a Value, at: &KeyPath) -> Option<Value> {
        if self.problems.is_full() {
            return None;
        }
        let choices = self.definitions.choices(schema);
        let allowing = |kind| choices.iter().copied().find(|choice| has_type(choice, kind));
        let format = choices.first().and_then(|choice| choice["format"].as_str());
        if let Some(format @ ("iam-policy" | "document")) = format {
            return match free_form::document(node, &mut self.embedded) {
                Ok(document) if format == "iam-policy" => Some(free_form::textual(&document)),
                Ok(document) => Some(free_form::typed(&document, "")),
                Err(message) => self.refuse(at, message),
            };
        }
        if format == Some("kubernetes") {
            return match node.map() {
                Some(_) => Some(free_form::as_kubectl_reads(node)),
                None if node.is_null() && allowing("null").is_some() => Some(Map::new().into()),
                None => self.refuse(at, "must be a map of `key: value`"),
            };
        }
        if choices.iter().any(|choice| is_free_form(choice)) {
            return Some(free_form::typed(node, at.last_key()));
        }
        match (&node.kind, allowing("object"), allowing("array")) {
            (Kind::Map(_), Some(object), _) => Some(self.object(node, object, at)),
            (Kind::Scalar { .. }, Some(object), _) if node.is_null() => Some(self.object(node, object, at)),
            (Kind::Scalar { .. }, _, Some(_)) if node.is_null() => Some(Value::Array(Vec::new())),
            (Kind::List(items), _, Some(array)) => Some(self.array(items, &array["items"], at)),
            (Kind::Scalar { text, .. }, ..) if choices.iter().any(|choice| is_scalar(choice)) => {
                scalar(node, text, &choices).map_or_else(|message| self.refuse(at, message), Some)
            }
            (Kind::Scalar { text, .. }, Some(object), _)
                if object["properties"].get("enabled").is_some() && boolean(text).is_some() =>
            {
                self.refuse(at, "must be a map; write `{}` to turn it on, or `{enabled: false}` to turn it off")
            }
            (Kind::Scalar { .. }, Some(object), _) if object["properties"].as_object().is_some_and(Map::is_empty) => {
                self.refuse(at, "has no settings; write `{}` to turn it on, or leave the key out")
            }
            (kind, object, array) => {
                let wanted = match (object, array) {
                    (Some(_), _) => "a map of `key: value`",
                    (_, Some(_)) => "a list, such as `[a, b]`",
                    _ => "a single value",
                };
                let found = match kind {
                    Kind::Scalar { .. } => "a single value",
                    Kind::List(_) => "a list",
                    Kind::Map(_) => "a map",
                };
                self.refuse(at, format!("must be {wanted}, not {found}"))
            }
        }
    }

    fn array(&mut self, items: &[Node], schema: &'a Value, at: &KeyPath) -> Value {
        let mut values = Vec::new();
        for (index, item) in items.iter().enumerate() {
            let at = at.index(index);
            let value = match item.text() {
                Some("") if item.is_null() => self.refuse(&at, "this list item is empty; fill it in or remove it"),
                _ => self.value(item, schema, &at),
            };
            // A stand-in keeps the later items at their index. Scalars are located by their text instead.
            values.extend(value.or_else(|| Some(self.stand_in(schema)).filter(Value::is_object)));
        }
        values.into()
    }

    fn object(&mut self, node: &Node, schema: &'a Value, at: &KeyPath) -> Value {
        let (known, others) = (schema["properties"].as_object(), &schema["additionalProperties"]);
        if known.is_none() && is_free_form(others) && node.map().is_some() {
            return free_form::typed(node, at.last_key());
        }
        let mut object = Map::new();
        let mut explained = Vec::new();
        for (key, child) in node.map().into_iter().flatten() {
            if self.problems.is_full() {
                break;
            }
            let here = at.key(key);
            let value = match known.and_then(|known| known.get(key)) {
                // A taint's `value: null` is that text.
                Some(field) if child.is_null() && key != "value" && !self.is_switched_on_by_its_key(field) => continue,
                // Kubernetes writes an absent choice, such as a toleration's effect, as "".
                Some(field) if child.text() == Some("") && !variants(&self.definitions.choices(field)).is_empty() => {
                    continue;
                }
                Some(field) => self.value(child, field, &here),
                None if known.is_none() && *others != false || others.is_object() => self.value(child, others, &here),
                None => {
                    let names: Vec<_> = known.into_iter().flat_map(Map::keys).map(String::as_str).collect();
                    let meant = nearest(key, &names);
                    explained.extend(meant);
                    self.broken.extend(meant.filter(|meant| node.get(meant).is_none()).map(|meant| at.key(meant)));
                    let hint = match meant {
                        Some(meant) => format!("did you mean `{meant}`?"),
                        None if names.is_empty() => "this section has none, so write `{}`".into(),
                        None => format!("the keys here are {}", names.join(", ")),
                    };
                    self.refuse(&here, format!("unknown key; {hint}"))
                }
            };
            explained.push(key);
            object.extend(value.map(|value| (key.clone(), value)));
        }
        for key in required(schema) {
            if !object.contains_key(key) {
                if !explained.contains(&key) {
                    self.refuse(&at.key(key), "is required");
                }
                let stand_in = self.stand_in(&schema["properties"][key]);
                // Numbers are checked against their neighbours.
                self.broken.push(if stand_in.is_number() { at.clone() } else { at.key(key) });
                object.insert(key.to_owned(), stand_in);
            }
        }
        object.into()
    }

    /// Whether a key with nothing after it stands for a section with its defaults, and not for none.
    fn is_switched_on_by_its_key(&self, field: &'a Value) -> bool {
        let is_section = |choice: &&Value| choice.get("properties").is_some() && required(choice).next().is_none();
        self.definitions.choices(field).iter().any(is_section)
    }

    /// Any value of the right type, so that the rest of the file can still be checked.
    fn stand_in(&self, schema: &'a Value) -> Value {
        let choices = self.definitions.choices(schema);
        match (variants(&choices).first(), choices.first()) {
            (Some(variant), _) => (*variant).into(),
            (_, Some(choice)) if has_type(choice, "object") => {
                required(choice).map(|key| (key, self.stand_in(&choice["properties"][key]))).collect()
            }
            (_, Some(choice)) if has_type(choice, "array") => Value::Array(Vec::new()),
            (_, Some(choice)) if has_type(choice, "integer") || has_type(choice, "number") => 1.into(),
            (_, Some(choice)) if has_type(choice, "boolean") => false.into(),
            _ => "".into(),
        }
    }
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

pub(crate) fn has_type(schema: &Value, kind: &str) -> bool {
    schema["type"] == kind || schema["type"].as_array().is_some_and(|kinds| kinds.iter().any(|one| one == kind))
}

fn is_free_form(schema: &Value) -> bool {
    *schema != false && ["type", "$ref", "anyOf", "oneOf", "enum", "const"].iter().all(|key| schema.get(key).is_none())
}

fn is_scalar(schema: &Value) -> bool {
    ["string", "integer", "number", "boolean"].iter().any(|kind| has_type(schema, kind))
}

pub(crate) fn variants<'a>(choices: &[&'a Value]) -> Vec<&'a str> {
    let listed = |choice: &&'a Value| choice["enum"].as_array().into_iter().flatten().chain(choice.get("const"));
    choices.iter().flat_map(listed).filter_map(Value::as_str).collect()
}

pub(crate) fn boolean(text: &str) -> Option<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

fn scalar(node: &Node, text: &str, choices: &[&Value]) -> Result<Value, String> {
    let allowing = |kind| choices.iter().copied().find(|choice| has_type(choice, kind));
    let is_not = |what: &str| format!("`{}` is not {what}", shortened(text));
    let variants = variants(choices);
    if !variants.is_empty() {
        const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
        let typed = folded(text);
        let typed = if DAYS.contains(&typed.as_str()) { &typed[..3] } else { &typed };
        let found = variants.iter().find(|variant| folded(variant) == typed);
        return found
            .map(|variant| (*variant).into())
            .ok_or_else(|| is_not(&format!("one of {}", variants.join(", "))));
    }
    if let Some(schema) = allowing("string") {
        if schema["format"] == "time-span" && humantime::parse_duration(text).is_err() {
            return Err(is_not("a length of time such as `90s`, `15m` or `2h`"));
        }
        // Where a number is allowed too, as in `maxUnavailable`, the writing decides.
        return Ok(match free_form::typed(node, "") {
            Value::Number(number) if allowing("number").is_some() => number.into(),
            Value::Number(number) if number.is_i64() && allowing("integer").is_some() => number.into(),
            Value::Bool(value) if allowing("boolean").is_some() => value.into(),
            _ => text.into(),
        });
    }
    if let Some(value) = allowing("boolean").and_then(|_| boolean(text)) {
        return Ok(value.into());
    }
    if let Some(schema) = allowing("integer") {
        let (least, most) = match schema["format"].as_str() {
            Some("uint32") => (0, u32::MAX.into()),
            Some("int32") => (i32::MIN.into(), i32::MAX.into()),
            _ => (i64::MIN, i64::MAX),
        };
        let (least, most) = (schema["minimum"].as_i64().unwrap_or(least), schema["maximum"].as_i64().unwrap_or(most));
        return match text.parse::<i128>() {
            Ok(number) if number < least.into() => Err(is_not(&format!("{least} or more"))),
            Ok(number) => i64::try_from(number)
                .ok()
                .filter(|number| *number <= most)
                .map(Value::from)
                .ok_or_else(|| is_not(&format!("{most} or less"))),
            Err(_) => Err(is_not("a whole number; write digits only, with no unit")),
        };
    }
    if allowing("number").is_some() {
        return text
            .parse()
            .ok()
            .and_then(serde_json::Number::from_f64)
            .map(Value::Number)
            .ok_or_else(|| is_not("a number"));
    }
    Err(is_not("`true` or `false`"))
}
