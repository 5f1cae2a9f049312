//! Carries out the planner's operations.

use std::collections::BTreeMap;

use fitout_plan::live::ObjectRef;
use fitout_plan::{Fault, FaultKind, KubeOp, RecordData};
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::Kubernetes;
use crate::call::{Call, Place};
use crate::failure::{Failure, found};

/// No stored object has this version, as etcd's first write is revision 2. An apply that carries it is a conflict if
/// the object exists, and a create otherwise.
const NO_SUCH_VERSION: &str = "1";
/// How often a write of the record is tried when others keep writing other keys of it.
const RECORD_TRIES: u32 = 5;

impl Kubernetes {
    pub(crate) async fn perform(&self, op: &KubeOp) -> Result<(), Fault> {
        Ok(match op {
            KubeOp::Create { target, object } => self.create(target, object).await,
            KubeOp::Apply { target, uid, object } => {
                let object = with_metadata(object, "uid", guard(target, "uid", uid)?);
                self.submit(Call::apply(Place::object(target), &object).with("force", "true")).await
            }
            KubeOp::Overwrite { target, object } => {
                guard(target, "resource version", object["metadata"]["resourceVersion"].as_str().unwrap_or_default())?;
                self.submit(Call::update(Place::object(target), object).with("fieldValidation", "Strict")).await
            }
            KubeOp::Recreate { target, uid, object } => self.recreate(target, uid, object).await,
            KubeOp::Delete { target, uid } => self.delete(target, uid).await,
            KubeOp::PatchRecord { target, labels, data, expected } => {
                self.patch_record(target, labels, data, expected).await
            }
            KubeOp::MarkNode { name, unschedulable, annotations } => {
                let mut patch = json!({"metadata": {"annotations": annotations}});
                if let Some(unschedulable) = unschedulable {
                    patch["spec"] = json!({"unschedulable": unschedulable});
                }
                self.submit_unless_gone(Call::merge(Place::all("v1", "nodes").named(name), &patch)).await
            }
            KubeOp::Evict { namespace, name, uid } => {
                let pod = Place::all("v1", "pods").within(namespace).named(name);
                let eviction = json!({
                    "apiVersion": "policy/v1",
                    "kind": "Eviction",
                    "metadata": {"namespace": namespace, "name": name},
                    "deleteOptions": {"preconditions": {"uid": uid}},
                });
                self.submit_unless_gone(Call::create(Place { subresource: Some("eviction"), ..pod }, &eviction)).await
            }
        }?)
    }

    pub(crate) async fn submit(&self, call: Call<'_>) -> Result<(), Failure> {
        self.send::<IgnoredAny>(&call).await.map(drop)
    }

    async fn submit_unless_gone(&self, call: Call<'_>) -> Result<(), Failure> {
        found(self.submit(call).await).map(drop)
    }

    pub(crate) async fn create(&self, target: &ObjectRef, object: &Value) -> Result<(), Failure> {
        let call = creation(target, object);
        let name = call.to_string();
        self.submit(call).await.map_err(|mut failure| {
            if failure.code() == Some(409) {
                failure.fault.message = format!("{name}: it already exists");
            }
            failure
        })
    }

    pub(crate) async fn delete(&self, target: &ObjectRef, uid: &str) -> Result<(), Failure> {
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": uid}});
        match self.submit_unless_gone(Call::delete(Place::object(target), &options)).await {
            Err(failure) if crate::read::is_unserved(target.kind, &failure) => Ok(()),
            deleted => deleted,
        }
    }

    /// Compares the expected keys, and writes on condition that the ConfigMap is still the one that was compared.
    async fn patch_record(
        &self,
        target: &ObjectRef,
        labels: &BTreeMap<String, String>,
        data: &RecordData,
        expected: &RecordData,
    ) -> Result<(), Failure> {
        let (place, mut tries) = (Place::object(target), 0);
        loop {
            let live = self.object(target).await?.unwrap_or_default();
            if expected.iter().any(|(key, value)| live["data"][key].as_str() != value.as_deref()) {
                return Err(Fault::new(FaultKind::Conflict, format!("another writer has changed {target}")).into());
            }
            let call = if live.is_null() {
                let data: BTreeMap<_, _> = data.iter().filter(|(_, value)| value.is_some()).collect();
                let metadata = json!({"name": target.name, "labels": labels});
                Call::create(
                    place,
                    &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}),
                )
            } else {
                let metadata = json!({"labels": labels, "resourceVersion": live["metadata"]["resourceVersion"]});
                Call::merge(place, &json!({"metadata": metadata, "data": data}))
            };
            tries += 1;
            match self.submit(call).await {
                Err(failure) if failure.is_conflict() && tries < RECORD_TRIES => {}
                written => return written,
            }
        }
    }
}

pub(crate) fn creation<'a>(target: &'a ObjectRef, object: &Value) -> Call<'a> {
    Call::apply(Place::object(target), &with_metadata(object, "resourceVersion", NO_SUCH_VERSION))
}

pub(crate) fn with_metadata(object: &Value, key: &str, value: &str) -> Value {
    let mut object = object.clone();
    object["metadata"][key] = value.into();
    object
}

/// The apiserver takes an empty guard for none, and would write over whatever it finds.
fn guard<'a>(target: &ObjectRef, what: &str, value: &'a str) -> Result<&'a str, Fault> {
    if value.is_empty() {
        Err(Fault::invalid(format!("{target}: a write needs the {what} that was read")))
    } else {
        Ok(value)
    }
}
