//! Reports changes to objects. It keeps one hash for each, and never the objects themselves.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use fitout_engine::{Watched, doubling};
use fitout_plan::live::{ObjectKind, ObjectRef};
use fitout_plan::{Fault, FaultKind};
use futures::{AsyncBufReadExt, Stream, StreamExt, stream};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::Kubernetes;
use crate::call::{Call, Place};
use crate::failure::Failure;
use crate::read::is_unserved;

/// The server is asked to end each watch after this many seconds. One that outlives them is dead.
const WATCH_SECONDS: std::ops::Range<u64> = 90..150;
const GRACE: Duration = Duration::from_secs(10);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);
const UNSERVED_POLL: Duration = Duration::from_secs(60);

impl Kubernetes {
    /// Watches the objects that match a label selector, in all namespaces, until the stream is dropped.
    pub(crate) fn changes(&self, kinds: &[ObjectKind], selector: &str) -> impl Stream<Item = Watched> + Send + use<> {
        let (changes, mut receiver) = mpsc::channel(64);
        for &kind in kinds {
            let watcher = Watcher {
                kubernetes: self.clone(),
                kind,
                selector: selector.into(),
                changes: changes.clone(),
                known: Fingerprints::default(),
                unserved: false,
            };
            let changes = changes.clone();
            tokio::spawn(async move {
                tokio::select! {
                    () = changes.closed() => {}
                    () = watcher.run() => {}
                }
            });
        }
        stream::poll_fn(move |context| receiver.poll_recv(context))
    }
}

#[derive(Deserialize)]
struct Event {
    r#type: String,
    object: Value,
}

struct Watcher {
    kubernetes: Kubernetes,
    kind: ObjectKind,
    selector: String,
    changes: mpsc::Sender<Watched>,
    known: Fingerprints,
    unserved: bool,
}

impl Watcher {
    async fn run(mut self) {
        let mut links = self.kubernetes.link_changes();
        let mut failures = 0;
        loop {
            tokio::select! {
                () = self.attempt(&mut failures) => {}
                _ = links.changed() => {}
            }
        }
    }

    /// Lists, follows until that fails, and waits until it is time to list again.
    async fn attempt(&mut self, failures: &mut u32) {
        let started = Instant::now();
        let Err(failure) = self.follow().await;
        if is_unserved(self.kind, &failure) {
            if !std::mem::replace(&mut self.unserved, true) {
                self.tell(Watched::Resync(self.kind)).await;
            }
            return sleep(UNSERVED_POLL).await;
        }
        self.unserved = false;
        // 410 only says that the server no longer remembers where we were.
        if failure.code() != Some(410) {
            self.tell(Watched::Broken(failure.fault)).await;
        }
        if started.elapsed() > LONGEST_BACKOFF {
            *failures = 0;
        }
        sleep(doubling(FIRST_BACKOFF, *failures, LONGEST_BACKOFF)).await;
        *failures += 1;
    }

    async fn follow(&mut self) -> Result<std::convert::Infallible, Failure> {
        self.known = Fingerprints::default();
        let list = Call::list(Place::listing(self.kind)).with("labelSelector", &self.selector);
        let mut version = self.kubernetes.scan(list, |object| drop(self.known.update(self.kind, object))).await?;
        self.unserved = false;
        self.tell(Watched::Resync(self.kind)).await;
        loop {
            let (opened, link) = (Instant::now(), self.kubernetes.link());
            let seconds = fastrand::u64(WATCH_SECONDS);
            let call = Call::watch(Place::listing(self.kind))
                .with("labelSelector", &self.selector)
                .with("resourceVersion", &version)
                .with("allowWatchBookmarks", "true")
                .with("timeoutSeconds", &seconds.to_string());
            let mut lines = std::pin::pin!(self.kubernetes.stream(&call).await?.lines());
            loop {
                let Ok(line) = timeout(Duration::from_secs(seconds) + GRACE, lines.next()).await else {
                    self.tell(Watched::Broken(Fault::new(FaultKind::Transient, format!("{call}: it went silent"))))
                        .await;
                    self.kubernetes.redial(&link);
                    break;
                };
                let Some(line) = line else { break };
                let line = line.map_err(|error| Failure::unreadable(&call, &error))?;
                let event = serde_json::from_str(&line).map_err(|error| Failure::unreadable(&call, &error))?;
                if let Some(target) = self.digest(&call, event, &mut version)? {
                    self.tell(Watched::Object(target)).await;
                }
            }
            // A server that is shutting down ends every watch at once.
            sleep_until(opened + Duration::from_secs(1)).await;
        }
    }

    fn digest(&mut self, call: &Call<'_>, event: Event, version: &mut String) -> Result<Option<ObjectRef>, Failure> {
        if event.r#type == "ERROR" {
            let status = serde_json::from_value(event.object).map_err(|error| Failure::unreadable(call, &error))?;
            return Err(self.kubernetes.explain(call, kube::Error::Api(status)));
        }
        if let Some(reached) = event.object["metadata"]["resourceVersion"].as_str() {
            reached.clone_into(version);
        }
        Ok(match &*event.r#type {
            "ADDED" | "MODIFIED" => self.known.update(self.kind, event.object),
            "DELETED" => Some(self.known.remove(self.kind, &event.object)),
            _ => None,
        })
    }

    async fn tell(&self, change: Watched) {
        // Once nobody listens, this task is about to end.
        let _ = self.changes.send(change).await;
    }
}

#[derive(Default)]
struct Fingerprints(HashMap<ObjectRef, u64>);

impl Fingerprints {
    /// The object's address, if it is new or has changed.
    fn update(&mut self, kind: ObjectKind, object: Value) -> Option<ObjectRef> {
        let (target, print) = (ObjectRef::of(kind, &object), fingerprint(object));
        (self.0.insert(target.clone(), print) != Some(print)).then_some(target)
    }

    fn remove(&mut self, kind: ObjectKind, object: &Value) -> ObjectRef {
        let target = ObjectRef::of(kind, object);
        self.0.remove(&target);
        target
    }
}

fn fingerprint(mut object: Value) -> u64 {
    if let Value::Object(fields) = &mut object {
        // The items of a list lack the type that a watch gives them.
        fields.retain(|key, _| !matches!(&**key, "status" | "apiVersion" | "kind"));
    }
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.retain(|key, _| !matches!(&**key, "managedFields" | "resourceVersion"));
    }
    let mut hasher = DefaultHasher::new();
    object.hash(&mut hasher);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const KIND: ObjectKind = ObjectKind::Deployment;

    fn listed() -> Value {
        json!({"metadata": {"name": "a", "uid": "1", "resourceVersion": "5"}, "spec": {"replicas": 2}})
    }

    fn is_change(edit: impl Fn(&mut Value)) -> bool {
        let (mut known, mut object) = (Fingerprints::default(), listed());
        known.update(KIND, listed());
        edit(&mut object);
        known.update(KIND, object).is_some()
    }

    #[test]
    fn a_status_update_is_no_change() {
        assert!(!is_change(|object| {
            object["kind"] = json!("Deployment");
            object["status"] = json!({"readyReplicas": 1});
            object["metadata"]["resourceVersion"] = json!("6");
            object["metadata"]["managedFields"] = json!([{"manager": "kubelet"}]);
        }));
    }

    #[test]
    fn an_edit_of_the_spec_or_the_metadata_is_a_change() {
        assert!(is_change(|object| object["spec"]["replicas"] = json!(3)));
        for key in ["labels", "annotations", "uid", "deletionTimestamp"] {
            assert!(is_change(|object| object["metadata"][key] = json!("other")), "{key}");
        }
    }

    #[test]
    fn an_object_that_comes_back_unchanged_is_a_change() {
        let mut known = Fingerprints::default();
        known.update(KIND, listed());
        let gone = known.remove(KIND, &listed());
        assert_eq!(known.update(KIND, listed()), Some(gone));
    }
}
