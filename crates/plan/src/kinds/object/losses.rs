//! What another tool's object has, and would lack once fitout's has taken its place.

use fitout_workloads::installed::{Container, Runner, items, optional_source, unordered};
use serde_json::Value;

use super::fields::{equal, is_default};
use super::layout::Layout;
use super::path::{Part, Path};
use super::rules::rights_beyond;
use crate::core::{Context, Known, Unknown};
use crate::kinds::role::IRSA_ANNOTATION;

/// Fields that say how an object is checked and rolled out, and not what it does.
const TUNING: [&str; 16] = [
    "imagePullPolicy",
    "livenessProbe",
    "metadata",
    "minReadySeconds",
    "ports",
    "progressDeadlineSeconds",
    "readinessProbe",
    "revisionHistoryLimit",
    "secrets",
    "selector",
    "startupProbe",
    "status",
    "strategy",
    "terminationMessagePath",
    "terminationMessagePolicy",
    "updateStrategy",
];

pub struct Loss {
    pub path: Path,
    /// For a person. It holds no value of a flag or variable.
    pub what: String,
}

/// In the order of the live object.
pub fn losses(cx: &Context, live: &Value, want: &Value) -> Known<Vec<Loss>> {
    let mut found = Vec::new();
    // A budget's or a namespace's fields give nothing to the pods.
    if !["PodDisruptionBudget", "Namespace"].iter().any(|kind| live["kind"] == *kind) {
        walk(&Path::default(), live, want, &mut found);
    }
    let path = Path::of(&["metadata", "annotations", IRSA_ANNOTATION]);
    if let (Some(former), Some(wanted)) = (path.get(live).as_str(), path.get(want).as_str())
        && former != wanted
    {
        found.push(Loss { what: format!("the role {former}"), path });
    }
    for (key, value) in Runner::of(live).iter().flat_map(Runner::annotations) {
        let path = Path::of(&["spec", "template", "metadata", "annotations", key]);
        found.extend((path.get(want) != value).then(|| Loss { path, what: format!("the pod annotation {key}") }));
    }
    without_unset_variables(cx, live, found)
}

/// The EBS chart always has optional variables for access keys, from a Secret that few clusters have. Where that
/// cannot be told, they count.
fn without_unset_variables(cx: &Context, live: &Value, mut found: Vec<Loss>) -> Known<Vec<Loss>> {
    let source = |loss: &Loss| optional_source(loss.path.get(live));
    // The list is too costly to make in each of a daemon's passes.
    if cx.intent.is_unattended() || found.iter().all(|loss| source(loss).is_none()) {
        return Ok(found);
    }
    let contents = match cx.view.namespace_contents(live["metadata"]["namespace"].as_str().unwrap_or_default()) {
        Err(Unknown::Failed(_)) => return Ok(found),
        contents => contents?,
    };
    let exists =
        |(kind, name): (&str, &str)| contents.iter().any(|it| it["kind"] == kind && it["metadata"]["name"] == name);
    found.retain(|loss| source(loss).is_none_or(exists));
    Ok(found)
}

/// Whether `want` gives at least as much as a value that differs from it.
fn is_covered(field: &str, have: &Value, want: &Value) -> bool {
    let is_within = || items(have).iter().all(|it| items(want).contains(it));
    match field {
        "tolerations" => is_within() || items(want).contains(&serde_json::json!({"operator": "Exists"})),
        "subjects" | "mountOptions" => is_within(),
        "nodeSelector" => have.as_object().into_iter().flatten().all(|(key, value)| want[key] == *value),
        "replicas" => have.as_i64() <= want.as_i64(),
        "serviceAccountName" => *have == "default",
        "allowVolumeExpansion" => *have == false,
        _ => is_default(field, have) || equal(field, &unordered(want), &unordered(have)),
    }
}

fn walk(path: &Path, have: &Value, want: &Value, found: &mut Vec<Loss>) {
    let field = path.last_field();
    if have.is_null() || have == want || TUNING.contains(&field) || is_covered(field, have, want) {
        return;
    }
    if field == "rules" {
        let rights: Vec<_> = items(have).iter().flat_map(|rule| rights_beyond(rule, want)).collect();
        found.extend((!rights.is_empty()).then(|| Loss { path: path.clone(), what: rights.join(", ") }));
    } else if path.is_container() {
        container(path, Container(have), Container(want), found);
    } else if want.is_null() || Layout::Known.is_atomic(path, have) {
        let place = path.to_string();
        found.push(Loss { path: path.clone(), what: place.trim_start_matches("spec.template.spec.").into() });
    } else {
        for part in Layout::Known.children(path, have) {
            walk(&path.join(part.clone()), part.of(have), part.of(want), found);
        }
    }
}

fn container(path: &Path, have: Container, want: Container, found: &mut Vec<Loss>) {
    let (name, within) = (have.name(), |field: &str| path.join(Part::Field(field.into())));
    if want.0.is_null() {
        return found.push(Loss { path: path.clone(), what: format!("the container {name}") });
    }
    if have.image().0 != want.image().0 {
        found.push(Loss { path: within("image"), what: format!("the repository {}", have.image().0) });
    }
    let flags = have.flags_beyond(want).into_iter();
    let flags: Vec<_> =
        flags.map(|it| if it.name.is_empty() { "a word".into() } else { format!("--{}", it.name) }).collect();
    if !flags.is_empty() {
        found.push(Loss { path: within("args"), what: format!("{} of {name}", flags.join(" and ")) });
    }
    for variable in have.variables_beyond(want) {
        let what = format!("the variable {} of {name}", variable["name"].as_str().unwrap_or_default());
        found.push(Loss { path: within("env").join(Part::item("name", variable)), what });
    }
    for (field, value) in have.0.as_object().into_iter().flatten() {
        if !["image", "args", "env"].contains(&&**field) {
            walk(&within(field), value, &want.0[field], found);
        }
    }
}
