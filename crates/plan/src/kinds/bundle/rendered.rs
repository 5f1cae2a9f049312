//! What fitout asks of helm, and what it makes of the answer.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use fitout_spec::LocalChart;
use fitout_spec::check::object_flaws;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::{Document, Hook};
use super::tidy::{is_secret, tidy};
use crate::Answer;
use crate::core::{Known, Query, View, fail, names};
use crate::kinds::object::path::{Part, Path};

/// Where a chart is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ChartSource {
    /// On this machine.
    Local(LocalChart),
    /// In a registry, under this `oci://` reference.
    Oci(String),
    /// In a chart repository.
    Repository {
        /// Where its index is.
        url: String,
        /// The chart's name there.
        name: String,
    },
}

/// All that goes into one `helm template`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RenderRequest {
    /// The release's name.
    pub release: String,
    /// The release's namespace.
    pub namespace: String,
    /// Where to get the chart.
    pub source: ChartSource,
    /// The version that it must have.
    pub version: Option<String>,
    /// The digest that it must have.
    pub digest: Option<String>,
    /// As JSON. They may hold secrets.
    pub values: String,
    /// Such as `1.34`; `None` without a cluster.
    pub kubernetes_version: Option<String>,
    /// Each `GROUP/VERSION` and `GROUP/VERSION/KIND` that the cluster has, or gets from the stack.
    pub api_versions: Arc<BTreeSet<String>>,
    /// Whether the answer needs the values that the cache on disk lacks.
    pub with_hidden: bool,
}

impl fmt::Debug for RenderRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RenderRequest").field("release", &self.release).finish_non_exhaustive()
    }
}

/// What a chart's files say of it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ChartFacts {
    /// From its `Chart.yaml`.
    pub name: String,
    /// From there too.
    pub version: String,
    /// SHA-256, in hex, of its archive or folder.
    pub hash: String,
    /// Whether a template calls `lookup`, which finds nothing here.
    pub uses_lookup: bool,
    /// Whether a template may ask which APIs the cluster has.
    pub reads_apis: bool,
}

/// A chart's objects. Serialised, it holds no value of a Secret, and none that was generated.
#[derive(Serialize, Deserialize)]
pub struct Rendered {
    pub(crate) chart: ChartFacts,
    pub(crate) documents: Vec<Arc<Document>>,
    pub(crate) has_delete_hooks: bool,
}

impl fmt::Debug for Rendered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rendered").field("chart", &self.chart).finish_non_exhaustive()
    }
}

impl<'a> View<'a> {
    pub(crate) fn render(&self, request: RenderRequest) -> Known<&'a Arc<Rendered>> {
        match self.answer(Query::Render(request))? {
            Answer::Render(rendered) => Ok(rendered),
            _ => fail("wrong answer to render"),
        }
    }
}

/// Hooks of other occasions than these are never run.
fn is_used(object: &Value) -> bool {
    Hook::of(object).is_none_or(|hook| hook.is_for("install") || hook.is_for("upgrade"))
}

fn label(object: &Value) -> String {
    let [kind, name] = [&object["kind"], &object["metadata"]["name"]].map(|it| it.as_str().unwrap_or("?"));
    format!("{kind} {name}")
}

/// A hook has to be found again after a kill, so a random end of its name gives way to a fixed one.
fn fix_name(first: &mut Value, second: &mut Value, position: usize) {
    let name = |object: &Value| object["metadata"]["name"].as_str().map(String::from);
    let stem = match (name(first), name(second)) {
        (Some(a), Some(b)) if a == b => return,
        (Some(a), Some(b)) => {
            let shared = a.split('-').zip(b.split('-')).take_while(|(a, b)| a == b);
            shared.map(|(word, _)| format!("{word}-")).collect()
        }
        _ => first["metadata"]["generateName"].as_str().unwrap_or_default().to_owned(),
    };
    let fixed = format!("{stem}h{}", names::hash(&[&position.to_string()], 4));
    for object in [first, second] {
        object["metadata"]["name"] = fixed.as_str().into();
    }
}

/// The innermost places at which two renders of an object differ. Only lists of named items are looked into.
fn varying(path: &Path, first: &Value, second: &Value, found: &mut Vec<Path>) {
    let names = |items: &[Value]| items.iter().map(|item| item["name"].as_str().map(String::from)).collect();
    let parts: Vec<_> = match (first, second) {
        _ if first == second => return,
        (Value::Object(a), Value::Object(b)) if a.keys().eq(b.keys()) => a.keys().cloned().map(Part::Field).collect(),
        (Value::Array(a), Value::Array(b)) => {
            let (ours, theirs): (Option<Vec<_>>, Option<Vec<_>>) = (names(a), names(b));
            let are_named = ours == theirs && ours.is_some_and(|it| BTreeSet::from_iter(it).len() == a.len());
            a.iter().filter(|_| are_named).map(|item| Part::item("name", item)).collect()
        }
        _ => Vec::new(),
    };
    if parts.is_empty() {
        found.push(path.clone());
    }
    for part in parts {
        varying(&path.join(part.clone()), part.of(first), part.of(second), found);
    }
}

impl Rendered {
    /// From the objects of two renders with the same inputs.
    pub fn of(chart: ChartFacts, mut first: Vec<Value>, mut second: Vec<Value>) -> Result<Self, String> {
        let has_delete_hooks = first.iter().filter_map(Hook::of).any(|hook| hook.is_for("delete"));
        for objects in [&mut first, &mut second] {
            if let Some(stray) = objects.iter().find(|object| !object["metadata"].is_object()) {
                let kind = stray["kind"].as_str().unwrap_or("document");
                return Err(format!(
                    "it renders a {kind} that has no `metadata`, and so is no Kubernetes object. `helm template` \
                     shows which template it comes from"
                ));
            }
            objects.retain(is_used);
        }
        if first.is_empty() {
            return Err("it renders no object. To remove what it has made, take its entry out of the file".into());
        }
        let unsteady = |what: &str| format!("it renders {what} differently each time. Give it values that fix that");
        if first.len() != second.len() {
            return Err(unsteady("the number of its objects"));
        }
        let (mut documents, mut values) = (Vec::new(), Vec::new());
        for (position, (mut object, mut again)) in first.into_iter().zip(second).enumerate() {
            let is_hook = Hook::of(&object).is_some();
            if is_hook {
                fix_name(&mut object, &mut again, position);
            }
            if let Some((keys, flaw)) = object_flaws(&object).first() {
                return Err(format!("it renders {}, whose `{}` {flaw}", label(&object), keys.join(".")));
            }
            let mut places = Vec::new();
            [&mut object, &mut again].into_iter().for_each(tidy);
            varying(&Path::default(), &object, &again, &mut places);
            let names_it =
                |place: &Path| ["name", "namespace"].iter().any(|it| place.overlaps(&Path::of(&["metadata", it])));
            if object["kind"] != again["kind"] || places.iter().any(names_it) {
                return Err(unsteady(&format!("the name of {}", label(&object))));
            }
            let is_passing = is_hook && !is_secret(&object);
            let generated = places.into_iter().map(|place| {
                // What a passing hook is given is never kept, so it shares with nothing.
                let value = (!is_passing).then(|| place.get(&object).clone());
                let known = values.iter().position(|it: &Option<Value>| it.is_some() && *it == value);
                values.extend(known.is_none().then_some(value));
                (place, known.unwrap_or(values.len() - 1))
            });
            let generated = generated.collect();
            documents.push(Arc::new(Document::with_generated(object, generated)));
        }
        Ok(Self { chart, documents, has_delete_hooks })
    }

    /// Whether it has the values that the cache on disk lacks.
    pub fn has_hidden_values(&self) -> bool {
        self.documents.iter().flat_map(|document| &document.hidden).all(|hidden| hidden.value.is_some())
    }

    /// The same object in this render.
    pub(crate) fn find(&self, other: &Document) -> Option<&Arc<Document>> {
        self.documents.iter().find(|document| document.head.is_same(&other.head))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn render(objects: impl Fn(&str) -> Vec<Value>) -> Result<Rendered, String> {
        Rendered::of(ChartFacts::default(), objects("first-luck"), objects("second-luck"))
    }

    fn object(kind: &str, name: &str, rest: Value) -> Value {
        let mut object = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
        json_patch::merge(&mut object, &rest);
        object
    }

    #[test]
    fn places_with_one_generated_value_share_a_number_and_no_value_is_serialised() {
        let rendered = render(|luck| {
            vec![
                object("Secret", "tls", json!({"data": {"ca": luck, "key": format!("{luck}2"), "fixed": "hunter2"}})),
                object("Hook", "it", json!({"webhooks": [{"name": "a", "caBundle": luck}]})),
            ]
        });
        let rendered = rendered.unwrap();
        let hidden = rendered.documents.iter().flat_map(|it| &it.hidden).map(|it| (it.path.to_string(), it.generated));
        let expected =
            [("data.ca", Some(0)), ("data.key", Some(1)), ("data.fixed", None), ("webhooks[a].caBundle", Some(0))];
        assert_eq!(hidden.collect::<Vec<_>>(), expected.map(|(path, group)| (path.to_owned(), group)));
        let stored = json!(rendered).to_string();
        assert!(!stored.contains("luck") && !stored.contains("hunter2"), "{stored}");
        assert!(!serde_json::from_str::<Rendered>(&stored).unwrap().has_hidden_values());
    }

    #[test]
    fn a_random_name_is_fixed_for_a_hook_and_refused_for_anything_else() {
        let hook = json!({"metadata": {"annotations": {"helm.sh/hook": "pre-install"}}});
        let rendered = render(|luck| vec![object("Job", &format!("app-job-{luck}"), hook.clone())]).unwrap();
        assert!(rendered.documents[0].head.name.starts_with("app-job-h") && rendered.documents[0].hidden.is_empty());
        assert!(render(|luck| vec![object("Job", luck, json!({}))]).unwrap_err().contains("the name of Job"));
    }

    #[test]
    fn nothing_but_tests_is_no_chart() {
        let test = json!({"metadata": {"annotations": {"helm.sh/hook": "test"}}});
        assert!(render(|_| vec![object("Pod", "probe", test.clone())]).unwrap_err().contains("no object"));
        assert!(render(|_| vec![json!("text")]).unwrap_err().contains("no Kubernetes object"));
    }
}
