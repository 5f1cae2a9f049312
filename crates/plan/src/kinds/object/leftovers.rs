//! What came with an adopted workload, and is not in the file. It is named, and never touched.

use std::collections::BTreeSet;

use fitout_workloads::installed::items;
use serde_json::Value;

use super::Object;
use crate::core::{Assessment, Context, Known, Unknown, all, marks};
use crate::kube::ObjectKind;

const RELEASE: [&str; 2] = ["meta.helm.sh/release-name", "meta.helm.sh/release-namespace"];

fn address(object: &Value) -> String {
    let parts = [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]];
    parts.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join("/")
}

/// Helm says so. Plain manifests share the app's label, or give rights to its account.
fn came_with(daemon_set: &Value, object: &Value) -> bool {
    let (own, other) = (&daemon_set["metadata"], &object["metadata"]);
    let shares = |map: &str, key: &str| !own[map][key].is_null() && own[map][key] == other[map][key];
    if !own["annotations"][RELEASE[0]].is_null() {
        return RELEASE.iter().all(|key| shares("annotations", key));
    }
    let account = &daemon_set["spec"]["template"]["spec"]["serviceAccountName"];
    let is_its_account = |it: &Value| it["name"] == *account && it["namespace"] == own["namespace"];
    let is_near = other["namespace"].is_null() || other["namespace"] == own["namespace"];
    (is_near && shares("labels", "app.kubernetes.io/name")) || items(&object["subjects"]).iter().any(is_its_account)
}

/// Whether it goes with another object, or a stack looks after it.
fn has_keeper(object: &Value) -> bool {
    !object["metadata"]["ownerReferences"].is_null()
        || !object["metadata"]["labels"][marks::STACK_LABEL].is_null()
        || ["Endpoints", "PodMetrics"].iter().any(|kind| object["kind"] == *kind)
}

impl Object {
    /// Each workload has one DaemonSet, which speaks for it.
    pub(super) fn name_leftovers(&self, cx: &Context, live: &Value, out: &mut Assessment) -> Known<()> {
        if self.target.kind != ObjectKind::DaemonSet || !cx.is_preview() {
            return Ok(());
        }
        let namespace = self.target.namespace.as_deref().unwrap_or_default();
        let kinds =
            ObjectKind::ALL.iter().filter(|it| ![ObjectKind::ConfigMap, ObjectKind::PersistentVolume].contains(it));
        let (lists, contents) =
            (all(kinds.map(|kind| cx.view.objects(*kind, ""))), cx.view.namespace_contents(namespace));
        let mut lists = lists?;
        match contents {
            // Listing every kind takes more rights than an adoption does.
            Err(Unknown::Failed(fault)) => out.warnings.push(format!(
                "Services and other kinds that fitout does not write may be left over in {namespace} too: {fault}"
            )),
            contents => lists.push(contents?),
        }
        let found = lists.into_iter().flatten().filter(|it| came_with(live, it) && !has_keeper(it));
        let left: BTreeSet<_> = found.map(address).filter(|it| !self.declared.contains(it)).collect();
        if !left.is_empty() {
            out.notes.push(format!(
                "these came with it and are not in the file, so they are left over as they are. Delete those that \
                 you do not need: {}",
                Vec::from_iter(left).join(", ")
            ));
        }
        Ok(())
    }
}
