//! The world's Kubernetes side. Server-side apply treats every list as one value here.

use fitout_plan::live::ObjectRef;
use fitout_plan::{Answer, KubeOp, KubeQuery, marks};
use serde_json::{Value, json};

use crate::world::World;

fn field_set(value: &Value) -> Value {
    let fields = value.as_object().into_iter().flatten();
    Value::Object(fields.map(|(key, inner)| (format!("f:{key}"), field_set(inner))).collect())
}

/// The one field that a hand edit's set holds.
fn path_in(mut fields: &Value) -> Vec<&str> {
    let mut path = Vec::new();
    while let Some((key, inner)) = fields.as_object().and_then(|map| map.iter().next()) {
        path.push(&key[2..]);
        fields = inner;
    }
    path
}

fn get<'a>(object: &'a Value, path: &[&str]) -> &'a Value {
    path.iter().fold(object, |value, key| &value[*key])
}

/// Null removes the field.
pub fn set(object: &mut Value, path: &[&str], value: Value) {
    let (last, parents) = path.split_last().unwrap();
    if !value.is_null() {
        path.iter().fold(object, |inner, key| &mut inner[*key]).clone_from(&value);
    } else if !get(object, path).is_null() {
        parents.iter().fold(object, |inner, key| &mut inner[*key]).as_object_mut().unwrap().remove(*last);
    }
}

/// The object as applied, with what hand edits added to `live`.
fn applied(mut object: Value, live: &Value, uid: String) -> Value {
    let mut entries = vec![json!({"manager": marks::MANAGER, "operation": "Apply", "fieldsV1": field_set(&object)})];
    for entry in live["metadata"]["managedFields"].as_array().into_iter().flatten() {
        let path = path_in(&entry["fieldsV1"]);
        if entry["manager"] != marks::MANAGER && get(&object, &path).is_null() {
            set(&mut object, &path, get(live, &path).clone());
            entries.push(entry.clone());
        }
    }
    object["metadata"]["managedFields"] = entries.into();
    object["metadata"]["uid"] = uid.into();
    object
}

/// Takes the field from fitout, as `kubectl edit` does.
pub fn edit_by_hand(object: &mut Value, path: &[&str], value: Value) {
    let keys: Vec<_> = path.iter().map(|key| format!("f:{key}")).collect();
    let keys: Vec<_> = keys.iter().map(String::as_str).collect();
    let entries = object["metadata"]["managedFields"].as_array_mut().unwrap();
    entries.retain(|entry| entry["manager"] == marks::MANAGER || path_in(&entry["fieldsV1"]) != path);
    set(&mut entries[0]["fieldsV1"], &keys, Value::Null);
    if !value.is_null() {
        let mut entry = json!({"manager": "kubectl-edit", "operation": "Update"});
        set(&mut entry["fieldsV1"], &keys, json!({}));
        entries.push(entry);
    }
    set(object, path, value);
}

impl World {
    pub fn read_kube(&self, query: &KubeQuery) -> Answer {
        match query {
            KubeQuery::Objects { kind, selector } => {
                let selected = |object: &Value| {
                    let stack = object["metadata"]["labels"][marks::STACK_LABEL].as_str().unwrap_or_default();
                    [String::new(), marks::STACK_LABEL.into(), format!("{} in ({stack})", marks::STACK_LABEL)]
                        .contains(selector)
                };
                let listed = self.objects.iter().filter(|(target, object)| target.kind == *kind && selected(object));
                Answer::Objects(listed.map(|(_, object)| object.clone()).collect())
            }
            KubeQuery::Object { target } => Answer::Object(self.objects.get(target).cloned()),
            KubeQuery::Served { .. } => Answer::Served(false),
            KubeQuery::Nodes {} => Answer::Nodes(self.nodes.values().cloned().collect()),
            KubeQuery::Pods { .. } => Answer::Pods(Vec::new()),
            KubeQuery::PodsOn { .. } => Answer::PodsOn(Vec::new()),
            KubeQuery::PodsLabelled { .. } => Answer::PodsLabelled(Vec::new()),
            KubeQuery::PodsOfAccount { .. } => Answer::PodsOfAccount(Vec::new()),
            KubeQuery::Deployments {} => Answer::Deployments(Vec::new()),
            KubeQuery::StatefulSets {} => Answer::StatefulSets(Vec::new()),
            KubeQuery::Budgets {} => Answer::Budgets(Vec::new()),
            KubeQuery::Volumes {} => Answer::Volumes(Vec::new()),
            other => panic!("nothing in these stacks needs {other:?}"),
        }
    }

    fn take(&mut self, target: &ObjectRef, uid: &str) -> Value {
        let live = self.objects.remove(target).unwrap_or_else(|| panic!("{target} does not exist"));
        assert_eq!(live["metadata"]["uid"], uid);
        live
    }

    pub fn write_kube(&mut self, op: KubeOp) {
        match op {
            KubeOp::Create { target, object } => {
                let object = applied(object, &Value::Null, self.new_id("uid"));
                assert!(self.objects.insert(target.clone(), object).is_none(), "{target} exists already");
            }
            KubeOp::Apply { target, uid, object } => {
                let live = self.take(&target, &uid);
                assert_eq!(live["parameters"], object["parameters"], "a class's parameters cannot change");
                self.objects.insert(target, applied(object, &live, uid));
            }
            KubeOp::Overwrite { target, object } => _ = self.objects.insert(target, object).unwrap(),
            KubeOp::Recreate { target, uid, object } => {
                self.take(&target, &uid);
                self.write_kube(KubeOp::Create { target, object });
            }
            KubeOp::Delete { target, uid } => _ = self.take(&target, &uid),
            KubeOp::PatchRecord { target, labels, data, .. } => {
                let metadata = json!({"namespace": target.namespace, "name": target.name, "labels": labels});
                let record = self.objects.entry(target).or_insert(json!({"metadata": metadata}));
                data.into_iter().for_each(|(key, value)| set(record, &["data", &key], value.into()));
            }
            KubeOp::MarkNode { name, unschedulable, annotations } => {
                let Some(node) = self.nodes.get_mut(&name) else { return };
                node.unschedulable = unschedulable.unwrap_or(node.unschedulable);
                node.annotations.retain(|key, _| !annotations.contains_key(key));
                node.annotations.extend(annotations.into_iter().filter_map(|(key, value)| Some((key, value?))));
            }
            KubeOp::Evict { name, .. } => panic!("there is no pod {name}"),
        }
    }
}
