//! One object of a bundle, kept as text until it is compared. Parsed, a chart's CRDs would take tens of megabytes.

use std::collections::BTreeSet;

use fitout_workloads::installed::items;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::tidy::{HIDDEN, secret_keys, tidy_written};
use crate::core::document::texts;
use crate::kinds::object::path::Path;
use crate::kube::Api;

/// Serialised, it lacks its hidden values, and so may go to disk.
#[derive(Clone, Serialize, Deserialize)]
pub struct Document {
    pub(crate) head: Head,
    /// JSON, with a placeholder for each hidden value.
    text: String,
    pub(crate) hidden: Vec<Hidden>,
}

/// What names an object, and decides its place in the order.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Head {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    /// The kinds of a CRD.
    pub defines: Vec<Api>,
    /// The API version of an APIService.
    pub serves: Option<String>,
    /// The API groups and resources that a webhook has to let through. Either may be `*`.
    pub admits: BTreeSet<(String, String)>,
    /// The service account that its pods run as, or whose token it holds.
    pub account: Option<String>,
    pub hook: Option<Hook>,
}

/// A chart's `helm.sh/hook` annotations.
#[derive(Clone, Serialize, Deserialize)]
pub struct Hook {
    pub(crate) events: BTreeSet<String>,
    pub(crate) weight: i64,
    /// Whether it is to go once all the hooks have succeeded.
    pub(crate) is_cleaned_up: bool,
}

/// A value of a Secret, or one that differs from render to render.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Hidden {
    pub path: Path,
    /// For the second sort, a number that the places with one value share.
    pub generated: Option<usize>,
    /// `None` when it comes from the cache on disk.
    #[serde(skip)]
    pub value: Option<Value>,
}

impl Hook {
    pub(crate) fn of(object: &Value) -> Option<Self> {
        let annotation = |key: &str| object["metadata"]["annotations"][format!("helm.sh/hook{key}")].as_str();
        Some(Self {
            events: annotation("")?.split(',').map(|event| event.trim().to_lowercase()).collect(),
            weight: annotation("-weight").and_then(|text| text.trim().parse().ok()).unwrap_or(0),
            is_cleaned_up: annotation("-delete-policy").is_some_and(|policies| policies.contains("hook-succeeded")),
        })
    }

    /// Whether one of its events ends in this, as `pre-install` does in `install`.
    pub(crate) fn is_for(&self, occasion: &str) -> bool {
        self.events.iter().any(|event| event.split_once('-').is_some_and(|(_, rest)| rest == occasion))
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(String::from)
}

fn defined_by(crd: &Value) -> Vec<Api> {
    let (spec, name) = (&crd["spec"], |field: &str| text(&crd["spec"]["names"][field]));
    let api = |version: &Value| {
        let api_version = format!("{}/{}", text(&spec["group"])?, text(&version["name"])?);
        Some(Api { api_version, kind: name("kind")?, plural: name("plural")?, namespaced: spec["scope"] != "Cluster" })
    };
    items(&spec["versions"]).iter().filter(|version| version["served"] != false).filter_map(api).collect()
}

fn admitted_by(configuration: &Value) -> BTreeSet<(String, String)> {
    let strict = items(&configuration["webhooks"]).iter().filter(|webhook| webhook["failurePolicy"] != "Ignore");
    let mut admitted = BTreeSet::new();
    for rule in strict.flat_map(|webhook| items(&webhook["rules"])) {
        for group in texts(&rule["apiGroups"]) {
            admitted
                .extend(texts(&rule["resources"]).iter().map(|it| (group.into(), it.trim_end_matches("/*").into())));
        }
    }
    admitted
}

impl Head {
    fn of(object: &Value) -> Self {
        let (metadata, spec, kind) = (&object["metadata"], &object["spec"], text(&object["kind"]).unwrap_or_default());
        let pod = [&spec["template"]["spec"], &spec["jobTemplate"]["spec"]["template"]["spec"], spec];
        let token_of = || text(&metadata["annotations"]["kubernetes.io/service-account.name"]);
        let served = || Some(format!("{}/{}", text(&spec["group"])?, text(&spec["version"])?));
        Self {
            api_version: text(&object["apiVersion"]).unwrap_or_default(),
            namespace: text(&metadata["namespace"]),
            name: text(&metadata["name"]).unwrap_or_default(),
            defines: if kind == "CustomResourceDefinition" { defined_by(object) } else { Vec::new() },
            serves: served().filter(|_| kind == "APIService"),
            admits: admitted_by(object),
            account: pod.iter().find_map(|it| text(&it["serviceAccountName"])).or_else(token_of),
            hook: Hook::of(object),
            kind,
        }
    }

    /// Whether both stand for the same thing in two renders.
    pub fn is_same(&self, other: &Self) -> bool {
        let events = |head: &Self| head.hook.as_ref().map(|hook| hook.events.clone());
        (&self.api_version, &self.kind, &self.namespace, &self.name)
            == (&other.api_version, &other.kind, &other.namespace, &other.name)
            && events(self) == events(other)
    }
}

impl Document {
    pub(super) fn new(mut object: Value) -> Self {
        tidy_written(&mut object);
        Self::with_generated(object, Vec::new())
    }

    /// Takes a tidy object, and its places that differ from render to render.
    pub(super) fn with_generated(mut object: Value, generated: Vec<(Path, usize)>) -> Self {
        let head = Head::of(&object);
        let mut secret: Vec<_> = secret_keys(&object).iter().map(|key| Path::of(&["data", key])).collect();
        secret.retain(|path| generated.iter().all(|(other, _)| !other.overlaps(path)));
        let places = generated.into_iter().map(|(path, group)| (path, Some(group)));
        let hide = |(path, generated): (Path, Option<usize>)| {
            let value = Some(path.get(&object).clone());
            path.set(&mut object, HIDDEN.into());
            Hidden { path, generated, value }
        };
        let hidden = places.chain(secret.into_iter().map(|path| (path, None))).map(hide).collect();
        Self { head, text: object.to_string(), hidden }
    }

    /// With its placeholders.
    pub(super) fn object(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    pub(super) fn text(&self) -> &str {
        &self.text
    }
}
