//! Who made the edits that a plan undoes, and what Kubernetes' field managers tell of that.

use std::collections::BTreeMap;

use fitout_plan::live::ObjectRef;
use fitout_plan::{Action, Address, Entry, Known, KubeQuery, Plan, View, marks};
use jiff::Timestamp;
use serde_json::Value;

use crate::store::Store;

/// Who edited each resource: a field manager, or an AWS identity.
pub type Editors = BTreeMap<Address, String>;

/// An editor who became known only after the repair.
#[derive(Clone, Debug, PartialEq)]
pub struct LateEditor {
    /// What was repaired.
    pub address: Address,
    /// When the repair's pass [ended](crate::Report::ended), which tells it from any other.
    pub repaired: Timestamp,
    /// An AWS identity.
    pub name: String,
}

impl LateEditor {
    /// A repair's editors with this one added; `None` if they have it.
    pub fn added_to(&self, editors: Option<&str>) -> Option<String> {
        let Some(editors) = editors else { return Some(self.name.clone()) };
        editors.split(", ").all(|known| known != self.name).then(|| format!("{editors}, {}", self.name))
    }
}

/// For each object that the plan would change, the other manager that last wrote a field that differs. It makes no
/// read, and has to come before the repair, which takes those fields back.
pub async fn field_managers(store: &Store, plan: &Plan) -> Editors {
    let mut editors = Editors::new();
    for entry in &plan.entries {
        let edits = entry.changes().iter().filter(|it| matches!(it.action, Action::Update | Action::Replace));
        let fields: Vec<_> = edits.flat_map(|change| &change.differences).map(|it| &*it.field).collect();
        let Some(target) = entry.address.object().filter(|_| !fields.is_empty()) else { continue };
        let editor = store.ask(|view| {
            let object = as_read(view, entry, target, plan.inputs.target.selector())?;
            Ok(object.and_then(|it| last_writer(&it["metadata"]["managedFields"], &fields)))
        });
        editors.extend(editor.await.ok().flatten().map(|name| (entry.address.clone(), name)));
    }
    editors
}

/// The object, from the reads that its assessment rests on.
fn as_read<'v>(view: &View<'v>, entry: &Entry, target: &ObjectRef, selector: String) -> Known<Option<&'v Value>> {
    if entry.asked.contains(&KubeQuery::Object { target: target.clone() }.into()) {
        Ok(view.object(target.clone())?.as_ref())
    } else if entry.asked.contains(&KubeQuery::Objects { kind: target.kind, selector: selector.clone() }.into()) {
        Ok(view.objects(target.kind, selector)?.iter().find(|it| ObjectRef::of(target.kind, it) == *target))
    } else {
        Ok(None)
    }
}

/// An edit takes a field from fitout, so one that fitout still holds differs because the file has changed. Whoever
/// removes a field leaves no trace.
fn last_writer(managed_fields: &Value, differing: &[&str]) -> Option<String> {
    let entries = managed_fields.as_array()?.iter().filter(|it| it["subresource"] != "status");
    let (own, others): (Vec<_>, Vec<_>) = entries.partition(|it| it["manager"] == marks::MANAGER);
    let is_own = |field: &&str| own.iter().any(|it| grip(&it["fieldsV1"], field) == Some(Grip::Exact));
    let edited: Vec<_> = differing.iter().copied().filter(|field| !is_own(field)).collect();
    let writers = others.into_iter().filter(|it| edited.iter().any(|field| grip(&it["fieldsV1"], field).is_some()));
    writers.max_by_key(|it| it["time"].as_str())?["manager"].as_str().map(Into::into)
}

#[derive(Clone, Copy, PartialEq)]
enum Grip {
    /// The field itself.
    Exact,
    /// Something within it, or a value that it is within.
    Overlap,
}

/// How a manager's `fieldsV1` holds a field such as `spec.containers[web].image`. Names may have dots in them.
fn grip(held: &Value, path: &str) -> Option<Grip> {
    held.as_object()?.iter().find_map(|(key, within)| {
        let rest = match key.split_once(':')? {
            ("f", name) => path.strip_prefix(name)?,
            ("k", item) => after_item(path, item)?,
            _ => return None,
        };
        let is_leaf = within.as_object()?.is_empty();
        match rest.chars().next() {
            None => Some(if is_leaf { Grip::Exact } else { Grip::Overlap }),
            Some('.' | '[') if is_leaf => Some(Grip::Overlap),
            Some('.') => grip(within, &rest[1..]),
            Some('[') => grip(within, rest),
            Some(_) => None,
        }
    })
}

/// What follows `[web]`, if that is the item with these keys.
fn after_item<'p>(path: &'p str, keys: &str) -> Option<&'p str> {
    let (named, rest) = path.strip_prefix('[')?.split_once(']')?;
    let keys: BTreeMap<String, Value> = serde_json::from_str(keys).ok()?;
    let is_key = |name: &str| keys.values().any(|value| value.to_string().trim_matches('"') == name);
    named.split(',').all(is_key).then_some(rest)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_manager_that_has_taken_a_differing_field_is_named() {
        let entry = |manager, time, fields| json!({"manager": manager, "time": time, "fieldsV1": fields});
        let container = |name: &str, fields| json!({"f:containers": {format!(r#"k:{{"name":"{name}"}}"#): fields}});
        let entries = json!([
            entry("helm", "0", container("web", json!({"f:args": {}}))),
            entry("scaler", "1", json!({"f:spec": {"f:replicas": {}}})),
            entry("kubectl-set", "2", container("web", json!({"f:image": {}}))),
            entry("injector", "3", container("proxy", json!({".": {}, "f:image": {}}))),
            entry("labeller", "4", json!({"f:labels": {"f:example.com/a": {}}})),
            entry("fitout", "5", container("web", json!({".": {}, "f:args": {}}))),
        ]);
        for (fields, editor) in [
            (&["spec.replicas"][..], Some("scaler")),
            (&["containers[web].image"], Some("kubectl-set")),
            (&["containers[proxy]"], Some("injector")),
            (&["spec.replicas", "labels.example.com/a"], Some("labeller")),
            (&["labels.example.com/ab", "spec.paused"], None),
            (&["containers[web].args"], None),
        ] {
            assert_eq!(last_writer(&entries, fields).as_deref(), editor, "{fields:?}");
        }
    }
}
