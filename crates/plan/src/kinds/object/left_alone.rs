//! What `ignore` keeps of an adopted workload's pods.
//!
//! An adoption takes every field from the former owner, so fitout has to write these values as its own. It can then
//! remove them once they are no longer ignored.

use fitout_workloads::installed::items;
use serde_json::Value;

use super::path::{Part, Path};
use crate::core::{Address, Assessment, marks};
use crate::kube::ObjectKind;

/// The field that holds all about a workload's pods.
pub const TEMPLATE: &str = "spec.template";

/// Whether the workload was adopted with its pods as they were, and still has them so.
pub fn has_former_pods(live: &Value) -> bool {
    let list = live["metadata"]["annotations"][marks::IGNORED].as_str().unwrap_or_default();
    serde_json::from_str::<Vec<String>>(list).is_ok_and(|list| list.iter().any(|field| field == TEMPLATE))
}

/// Repeats the whole template if it is ignored from the adoption on, so that no pod restarts. Says whether it is.
pub fn keep_pods(want: &mut Value, live: &Value, out: &Assessment) -> bool {
    let keeps = !live["spec"]["template"].is_null() && out.ignores(TEMPLATE) && (out.adopting || has_former_pods(live));
    if keeps {
        want["spec"]["template"] = live["spec"]["template"].clone();
    }
    keeps
}

/// Repeats each variable that `ignore` names, and that the file lacks.
pub fn keep_variables(want: &mut Value, live: &Value, out: &Assessment) {
    let containers = Path::of(&["spec", "template", "spec", "containers"]);
    for container in items(containers.get(live)) {
        let list = containers.join(Part::item("name", container)).join(Part::Field("env".into()));
        for variable in items(&container["env"]) {
            let path = list.join(Part::item("name", variable));
            if out.ignored.contains(&path.to_string()) && path.get(want).is_null() {
                let longer = items(list.get(want)).iter().chain([variable]).cloned().collect();
                list.set(want, longer);
            }
        }
    }
}

/// What an imported file ignores for a difference in a change that is not safe. An object is adopted in one such
/// change, so that has the marks too, which must be written.
pub fn field_to_ignore<'a>(address: &Address, field: &'a str) -> Option<&'a str> {
    match address.object().map(|object| object.kind) {
        None => Some(field),
        Some(ObjectKind::Deployment | ObjectKind::DaemonSet) => field.starts_with(TEMPLATE).then_some(TEMPLATE),
        Some(_) => Some(field).filter(|field| *field != "owner" && !field.starts_with("metadata.")),
    }
}
