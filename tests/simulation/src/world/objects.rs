//! The objects that fitout writes, its record and its Leases. Server-side apply treats every list as one value here.

use fitout_engine::Watched;
use fitout_plan::live::{ObjectKind, ObjectRef};
use fitout_plan::{Fault, KubeOp, marks};
use serde_json::{Value, json};

use super::aws::ensure_new;
use super::{World, conflict};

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

/// The stack's own workloads have no pods here, and say that they are up.
fn report_ready(kind: ObjectKind, object: &mut Value) {
    let (fields, count): (&[&str], _) = match kind {
        ObjectKind::Deployment => {
            (&["availableReplicas", "updatedReplicas", "replicas"], object["spec"]["replicas"].as_u64().unwrap_or(1))
        }
        ObjectKind::DaemonSet => {
            (&["desiredNumberScheduled", "numberAvailable", "updatedNumberScheduled", "currentNumberScheduled"], 1)
        }
        _ => return,
    };
    fields.iter().for_each(|field| object["status"][field] = count.into());
}

fn name_of(lease: &Value) -> &str {
    lease["metadata"]["name"].as_str().unwrap_or_default()
}

impl World {
    pub fn list(&self, kind: ObjectKind, selector: &str) -> Vec<Value> {
        let selected = |object: &Value| {
            let stack = object["metadata"]["labels"][marks::STACK_LABEL].as_str().unwrap_or_default();
            ["", marks::STACK_LABEL, &format!("{} in ({stack})", marks::STACK_LABEL)].contains(&selector)
        };
        let listed = self.objects.iter().filter(|(target, object)| target.kind == kind && selected(object));
        listed.map(|(_, object)| object.clone()).collect()
    }

    /// Stores or, with `None`, deletes an object, and tells those who watch its kind.
    pub fn store(&mut self, target: ObjectRef, object: Option<Value>) {
        self.stir();
        self.watchers.retain(|(kinds, watcher)| {
            !kinds.contains(&target.kind) || watcher.unbounded_send(Watched::Object(target.clone())).is_ok()
        });
        match object {
            Some(mut object) => {
                report_ready(target.kind, &mut object);
                object["metadata"]["resourceVersion"] = self.new_id("version").into();
                self.objects.insert(target, object);
            }
            None => _ = self.objects.remove(&target),
        }
    }

    /// The object, provided that this field of its metadata is as the writer read it.
    fn unchanged(&self, target: &ObjectRef, field: &str, read: &Value) -> Result<&Value, Fault> {
        let live = self.objects.get(target).filter(|live| live["metadata"][field] == *read);
        live.ok_or_else(|| conflict(format!("{target} has gone or changed")))
    }

    pub fn write_kube(&mut self, op: KubeOp) -> Result<(), Fault> {
        match op {
            KubeOp::Create { target, object } => {
                ensure_new(!self.objects.contains_key(&target), &target.to_string())?;
                let object = applied(object, &Value::Null, self.new_id("uid"));
                self.store(target, Some(object));
            }
            KubeOp::Apply { target, uid, object } => {
                let live = self.unchanged(&target, "uid", &json!(uid))?;
                if live["parameters"] != object["parameters"] {
                    return Err(Fault::invalid("a class's parameters cannot change"));
                }
                let object = applied(object, live, uid);
                self.store(target, Some(object));
            }
            KubeOp::Overwrite { target, object } => {
                self.unchanged(&target, "resourceVersion", &object["metadata"]["resourceVersion"])?;
                self.store(target, Some(object));
            }
            KubeOp::Recreate { target, uid, object } => {
                self.write_kube(KubeOp::Delete { target: target.clone(), uid })?;
                self.write_kube(KubeOp::Create { target, object })?;
            }
            KubeOp::Delete { target, .. } if !self.objects.contains_key(&target) => {}
            KubeOp::Delete { target, uid } => {
                self.unchanged(&target, "uid", &json!(uid))?;
                self.store(target, None);
            }
            KubeOp::PatchRecord { target, labels, data, expected } => {
                let metadata = json!({"namespace": target.namespace, "name": target.name, "labels": labels});
                let mut record = self.objects.get(&target).cloned().unwrap_or(json!({"metadata": metadata}));
                if expected.iter().any(|(key, value)| record["data"][key].as_str() != value.as_deref()) {
                    return Err(conflict(format!("another writer has changed {target}")));
                }
                data.into_iter().for_each(|(key, value)| set(&mut record, &["data", &key], value.into()));
                self.store(target, Some(record));
            }
            KubeOp::MarkNode { name, unschedulable, annotations } => {
                self.stir();
                let Some(node) = self.nodes.get_mut(&name).map(|it| &mut it.live) else { return Ok(()) };
                node.unschedulable = unschedulable.unwrap_or(node.unschedulable);
                node.annotations.retain(|key, _| !annotations.contains_key(key));
                node.annotations.extend(annotations.into_iter().filter_map(|(key, value)| Some((key, value?))));
            }
            KubeOp::Evict { name, uid, .. } => match self.pods.iter().position(|pod| pod.live.name == name) {
                Some(at) if self.pods[at].live.uid == uid => self.evict(at)?,
                Some(_) => return Err(conflict(format!("another pod is now called {name}"))),
                None => {}
            },
        }
        Ok(())
    }

    fn check_lease(&self, lease: &Value) -> Result<(), Fault> {
        let stored = self.leases.get(name_of(lease)).map_or(&Value::Null, |it| &it["metadata"]["resourceVersion"]);
        (*stored == lease["metadata"]["resourceVersion"]).then_some(()).ok_or_else(|| conflict("the Lease has changed"))
    }

    pub fn put_lease(&mut self, lease: &Value) -> Result<Value, Fault> {
        self.check_lease(lease)?;
        let mut stored = lease.clone();
        stored["metadata"]["resourceVersion"] = self.new_id("version").into();
        self.leases.insert(name_of(lease).into(), stored.clone());
        Ok(stored)
    }

    pub fn delete_lease(&mut self, lease: &Value) -> Result<(), Fault> {
        self.check_lease(lease)?;
        self.leases.remove(name_of(lease));
        Ok(())
    }
}
