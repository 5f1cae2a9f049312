//! Comparing a wanted object with a live one, without a dry run, so that a plan needs read rights only.
//!
//! `managedFields` says who set what. A hand edit takes a field from fitout, while a webhook or a
//! server default does not, and that is how the two are told apart.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::layout::Layout;
use super::path::{Part, Path};
use crate::core::marks::{IGNORED, MANAGER, PART_LABEL, STACK_LABEL};

/// Field managers that stand for a person. Any other is taken for a controller, whose additions stay.
const HAND_TOOLS: [&str; 12] = [
    "kubectl",
    "k9s",
    "curl",
    "python",
    "oc",
    "node-fetch",
    "lens",
    "headlamp",
    "dashboard",
    "mozilla",
    "openapi-generator",
    "before-first-apply",
];

/// Field managers that install objects. When one of a chart or a manifest is adopted, what they set is taken over.
const INSTALLERS: [&str; 7] =
    ["helm", "terraform", "hashicorp", "argocd-controller", "argocd-application-controller", "kustomize", "pulumi"];

/// A manifest holds none of the zero values that the apiserver leaves out, bar these two. Any other `false`, 0, "" or
/// `{}` says something that absence does not.
fn is_left_out(field: &str, value: &Value) -> bool {
    *value == false && ["paused", "stdinOnce"].contains(&field)
}

/// Each once: a walk that took a shared key twice would double with each level.
pub fn keys_of_both<'m>(a: &'m Map<String, Value>, b: &'m Map<String, Value>) -> impl Iterator<Item = &'m String> {
    a.keys().chain(b.keys().filter(|key| !a.contains_key(*key)))
}

pub fn equal(field: &str, want: &Value, have: &Value) -> bool {
    match (want, have) {
        (Value::Object(a), Value::Object(b)) => keys_of_both(a, b)
            .all(|key| equal(key, &want[key], &have[key]) || (want[key].is_null() && is_default(key, &have[key]))),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(field, a, b)),
        _ => want == have || (have.is_null() && is_left_out(field, want)),
    }
}

/// Whether the server would put this value back if it were removed.
pub fn is_default(field: &str, value: &Value) -> bool {
    if let Value::Object(map) = value {
        // An empty selector takes everything, and an absent one nothing.
        let selects = ["labelSelector", "namespaceSelector", "podSelector"].contains(&field);
        return !selects && map.iter().all(|(field, value)| is_default(field, value));
    }
    let defaults = match field {
        // It mirrors `serviceAccountName`.
        "serviceAccount" => return true,
        "apiVersion" => json!(["v1"]),
        "divisor" => json!(["0"]),
        "dnsPolicy" => json!(["ClusterFirst"]),
        "restartPolicy" => json!(["Always"]),
        "schedulerName" => json!(["default-scheduler"]),
        "terminationGracePeriodSeconds" => json!([30]),
        "terminationMessagePath" => json!(["/dev/termination-log"]),
        "terminationMessagePolicy" => json!(["File"]),
        "imagePullPolicy" => json!(["IfNotPresent"]),
        "revisionHistoryLimit" | "periodSeconds" => json!([10]),
        "progressDeadlineSeconds" => json!([600]),
        "successThreshold" | "timeoutSeconds" => json!([1]),
        "failureThreshold" => json!([3]),
        "scheme" => json!(["HTTP"]),
        "protocol" => json!(["TCP"]),
        "type" => json!(["RollingUpdate", ""]),
        "maxSurge" => json!([0, "25%"]),
        "maxUnavailable" => json!([1, "25%"]),
        "reclaimPolicy" => json!(["Delete"]),
        "volumeBindingMode" => json!(["Immediate"]),
        "volumeMode" => json!(["Filesystem"]),
        "volumeLifecycleModes" => json!([["Persistent"]]),
        "fsGroupPolicy" => json!(["ReadWriteOnceWithFSType"]),
        "podInfoOnMount" | "requiresRepublish" | "storageCapacity" | "seLinuxMount" => json!([false]),
        _ => return value.is_null(),
    };
    defaults.as_array().is_some_and(|defaults| defaults.contains(value))
}

fn entries(live: &Value) -> impl Iterator<Item = &Value> {
    live["metadata"]["managedFields"].as_array().into_iter().flatten()
}

fn is_own_apply(entry: &Value) -> bool {
    entry["manager"] == MANAGER && entry["operation"] == "Apply"
}

fn own_fields(live: &Value) -> &Value {
    entries(live).find(|entry| is_own_apply(entry)).map_or(&Value::Null, |entry| &entry["fieldsV1"])
}

/// Whether this manager's additions are drift. When adopting, the former owner's are too.
fn is_hand(entry: &Value, adopting: bool, layout: &Layout) -> bool {
    let manager = entry["manager"].as_str().unwrap_or_default().to_lowercase();
    let tool = |tool: &&str| {
        manager == *tool || manager.strip_prefix(*tool).is_some_and(|rest| rest.starts_with(['-', '/', '.']))
    };
    let controller = entry["subresource"] == "status" || manager == "kube-controller-manager";
    // No controller writes to the objects of fitout's own workloads, while one may well fill in a chart's.
    let is_former = adopting && (matches!(layout, Layout::Known) || INSTALLERS.iter().any(tool));
    !is_own_apply(entry) && !controller && (is_former || manager == MANAGER || HAND_TOOLS.iter().any(tool))
}

/// Where a live object departs from what is wanted.
#[derive(Debug, Default)]
pub struct Departures {
    /// Wanted, and missing or different.
    pub changed: Vec<Path>,
    /// Set by an earlier apply and no longer wanted. The next apply removes them.
    pub dropped: BTreeSet<Path>,
    /// Added by hand. No apply removes them.
    pub added: BTreeSet<Path>,
    layout: Layout,
}

impl Departures {
    /// `stamped` says that the object was last written from this very `want`.
    pub fn find(want: &Value, live: &Value, stamped: bool, adopting: bool) -> Self {
        Self::find_in(Layout::Known, want, live, stamped, adopting)
    }

    /// The same for an object of any kind.
    pub fn find_in(layout: Layout, want: &Value, live: &Value, stamped: bool, adopting: bool) -> Self {
        let mut found = Self { changed: changed(&layout, want, live, stamped), ..Self::default() };
        unwanted(&layout, &Path::default(), own_fields(live), want, live, &mut found.dropped);
        for entry in entries(live).filter(|entry| is_hand(entry, adopting, &layout)) {
            let mut added = BTreeSet::new();
            unwanted(&layout, &Path::default(), &entry["fieldsV1"], want, live, &mut added);
            // Others' labels and annotations stay, `kubectl rollout restart` among them.
            found
                .added
                .extend(added.into_iter().filter(|path| entry["manager"] == MANAGER || !path.passes("metadata")));
        }
        Self { layout, ..found }
    }

    /// The entries of `managedFields` that have the field at this place.
    pub fn managers_of<'l>(&self, live: &'l Value, place: &Path) -> impl Iterator<Item = &'l Value> {
        let has = |entry: &&Value| {
            let within = |(path, fields): (Path, _), part: &Part| {
                (path.join(part.clone()), self.layout.fields_of(&path, fields, part))
            };
            !place.0.iter().fold((Path::default(), &entry["fieldsV1"]), within).1.is_null()
        };
        entries(live).filter(has)
    }

    /// Whether a controller has set the field at this place.
    pub fn is_controllers(&self, live: &Value, place: &Path) -> bool {
        self.managers_of(live, place).any(|entry| !is_own_apply(entry) && !is_hand(entry, true, &self.layout))
    }

    /// The fields that differ although nobody has taken them from fitout: the file has changed, or a webhook has.
    pub fn still_owned(want: &Value, live: &Value) -> Vec<Path> {
        let mut differing = changed(&Layout::Known, want, live, false);
        if !differing.is_empty() {
            let taken = changed(&Layout::Known, want, live, true);
            differing.retain(|path| !taken.contains(path));
        }
        differing
    }

    pub fn all(&self) -> BTreeSet<&Path> {
        self.changed.iter().chain(&self.dropped).chain(&self.added).collect()
    }
}

/// Whether the field still has the value that fitout's last write took from the file.
pub fn is_as_written(live: &Value, place: &Path) -> bool {
    Departures::default().managers_of(live, place).any(is_own_apply) && !unstamped(live).contains(&place.to_string())
}

/// What the stamp does not vouch for: the marks, what is taken from other live objects, and what was ignored.
fn unstamped(live: &Value) -> Vec<String> {
    let ignored = live["metadata"]["annotations"][IGNORED].as_str().and_then(|list| serde_json::from_str(list).ok());
    let mut places: Vec<String> = ignored.unwrap_or_default();
    places.extend([STACK_LABEL, PART_LABEL].map(|label| format!("metadata.labels.{label}")));
    places.push("spec.selector".into());
    places
}

/// What is wanted, and missing or different.
fn changed(layout: &Layout, want: &Value, live: &Value, stamped: bool) -> Vec<Path> {
    let (trusted, mut found) = (if stamped { own_fields(live) } else { &Value::Null }, Vec::new());
    compare(layout, &Path::default(), want, live, trusted, &unstamped(live), &mut found);
    found
}

/// A field that fitout still owns can differ only by a webhook's doing, so it counts as it is wanted.
fn compare(
    layout: &Layout,
    path: &Path,
    want: &Value,
    have: &Value,
    own: &Value,
    unstamped: &[String],
    changed: &mut Vec<Path>,
) {
    let own = if !own.is_null() && unstamped.iter().any(|place| path.is(place)) { &Value::Null } else { own };
    if layout.is_atomic(path, want) {
        // A set, such as `finalizers`, is owned item by item.
        let items = own.as_object().into_iter().flatten().filter(|(key, _)| key.starts_with("v:")).count();
        let own = if items > 0 && want.as_array().is_some_and(|want| want.len() > items) { &Value::Null } else { own };
        if own.is_null() && !equal(path.last_field(), want, have) {
            changed.push(path.clone());
        }
    } else if have.is_null()
        && own.is_null()
        && (layout.children(path, want).is_empty() || matches!(path.0.last(), Some(Part::Item(..))))
    {
        // An empty map that matters, such as `emptyDir`, or a whole item.
        changed.push(path.clone());
    } else if own.as_object().is_none_or(|fields| !fields.is_empty()) || matches!(layout, Layout::Learnt(_)) {
        for part in layout.children(path, want) {
            let own = layout.fields_of(path, own, &part);
            compare(layout, &path.join(part.clone()), part.of(want), part.of(have), own, unstamped, changed);
        }
    }
}

/// What a field set holds and `want` does not.
fn unwanted(layout: &Layout, path: &Path, fields: &Value, want: &Value, have: &Value, found: &mut BTreeSet<Path>) {
    // The server has filled in the keys of these items, so they cannot be matched.
    if matches!(layout, Layout::Learnt(_)) && want.is_array() && layout.is_atomic(path, want) {
        return;
    }
    for (key, inner) in fields.as_object().into_iter().flatten() {
        let Some(part) = layout.part_named(path, key) else {
            // An item of a list whose key fitout does not know.
            if key.starts_with("k:") && want.is_null() && !path.passes("metadata") {
                found.insert(path.clone());
            }
            continue;
        };
        let (want, have, path) = (part.of(want), part.of(have), path.join(part));
        let whole = inner.as_object().is_some_and(|inner| inner.is_empty() || inner.contains_key("."));
        let shared_map = ["labels", "annotations", "metadata"].contains(&path.last_field());
        if have.is_null() || path.is("status") || (want.is_null() && is_default(path.last_field(), have)) {
            continue;
        }
        if want.is_null() && whole && !shared_map {
            found.insert(path);
        } else {
            unwanted(layout, &path, inner, want, have, found);
        }
    }
}

/// The live object with the departures put right, and what people or a former owner set disowned.
pub fn corrected(want: &Value, live: &Value, departures: &Departures, adopting: bool) -> Value {
    let mut object = live.clone();
    for path in departures.added.iter().chain(&departures.dropped) {
        path.set(&mut object, Value::Null);
        // A server-side apply owns only the leaves, and the apiserver refuses an empty `valueFrom` or `tcpSocket`.
        let mut parent = path.parent();
        while adopting && *parent.get(&object) == json!({}) && parent.get(want).is_null() {
            parent.set(&mut object, Value::Null);
            parent = parent.parent();
        }
    }
    overlay(&departures.layout, &Path::default(), &mut object, want);
    let mut kept: Vec<_> =
        entries(live).filter(|entry| !is_hand(entry, adopting, &departures.layout)).cloned().collect();
    if !kept.iter().any(is_own_apply) {
        // The apiserver takes an empty list to mean "leave them as they are".
        kept.push(json!({
            "manager": MANAGER, "operation": "Apply", "apiVersion": want["apiVersion"], "fieldsType": "FieldsV1",
            "fieldsV1": { "f:metadata": { "f:labels": { format!("f:{STACK_LABEL}"): {} } } },
        }));
    }
    object["metadata"]["managedFields"] = kept.into();
    object
}

fn overlay(layout: &Layout, path: &Path, have: &mut Value, want: &Value) {
    if layout.is_atomic(path, want) || have.is_null() {
        *have = want.clone();
        return;
    }
    for part in layout.children(path, want) {
        let mut inner = part.of(have).clone();
        overlay(layout, &path.join(part.clone()), &mut inner, part.of(want));
        Path(vec![part]).set(have, inner);
    }
}
