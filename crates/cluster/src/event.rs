//! Kubernetes Events, so that `kubectl describe` shows what fitout did to an object.

use fitout_plan::Fault;
use fitout_plan::live::ObjectRef;
use jiff::Timestamp;
use serde_json::json;

use crate::Kubernetes;
use crate::call::{Call, FIELD_MANAGER, Place};

const MESSAGE_BYTES: usize = 1024;

impl Kubernetes {
    pub(crate) async fn create_event(
        &self,
        about: &ObjectRef,
        uid: Option<&str>,
        reason: &str,
        message: &str,
    ) -> Result<(), Fault> {
        let now = Timestamp::now().strftime("%FT%TZ").to_string();
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": format!("fitout.{:016x}", fastrand::u64(..))},
            "involvedObject": {
                "apiVersion": about.kind.api_version(),
                "kind": about.kind.kind(),
                "namespace": about.namespace,
                "name": about.name,
                "uid": uid,
            },
            "type": "Normal",
            "reason": reason,
            "message": message[..message.floor_char_boundary(MESSAGE_BYTES)],
            "source": {"component": FIELD_MANAGER},
            "reportingComponent": FIELD_MANAGER,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        // The apiserver takes events about cluster-scoped objects in `default` only.
        let place = Place::all("v1", "events").within(about.namespace.as_deref().unwrap_or("default"));
        Ok(self.submit(Call::create(place, &event)).await?)
    }
}
