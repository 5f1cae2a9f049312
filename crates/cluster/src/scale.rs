//! Reads of what controllers want: the replicas of a workload, and the nodes that an autoscaler may add.

use fitout_plan::live::{Controller, NodePool, Replicas, Scale};
use fitout_plan::selector_query;
use serde_json::Value;

use crate::Kubernetes;
use crate::call::{Call, Place};
use crate::failure::{Failure, found};

const NODE_POOLS: (&str, &str) = ("karpenter.sh/v1", "nodepools");

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn count(value: &Value) -> usize {
    value.as_u64().unwrap_or(0) as usize
}

impl Kubernetes {
    pub(crate) async fn scale(&self, controller: &Controller) -> Result<Scale, Failure> {
        let Some(plural) = self.scalable_resource(controller).await? else { return Ok(Scale::Unknown) };
        let mut place =
            Place::all(&controller.api_version, &plural).within(&controller.namespace).named(&controller.name);
        // A Deployment is read whole, which takes no further right and tells why its pods are refused.
        place.subresource = (!controller.is("Deployment")).then_some("scale");
        let live: Value = match found(self.send(&Call::get(place)).await) {
            Ok(Some(live)) => live,
            Ok(None) => return Ok(Scale::Gone),
            Err(failure) if failure.has_no_replicas() => return Ok(Scale::Unknown),
            Err(failure) => return Err(failure),
        };
        let (spec, status) = (&live["spec"], &live["status"]);
        let is_refusal = |it: &&Value| it["type"] == "ReplicaFailure" && it["status"] == "True";
        Ok(Scale::Wants {
            replicas: count(&spec["replicas"]),
            selector: status["selector"].as_str().map_or_else(|| selector_query(&spec["selector"]), Into::into),
            refusal: items(&status["conditions"]).find(is_refusal).map(|it| text(&it["message"]).into()),
            node_name: spec["template"]["spec"]["nodeName"].as_str().map(Into::into),
        })
    }

    /// The plural of the controller's kind, if that has a scale subresource.
    async fn scalable_resource(&self, controller: &Controller) -> Result<Option<String>, Failure> {
        if ["Deployment", "ReplicaSet", "StatefulSet"].iter().any(|kind| controller.is(kind)) {
            return Ok(Some(format!("{}s", controller.kind.to_lowercase())));
        }
        let resources = self.served_resources(&controller.api_version).await?;
        let own = resources.iter().find(|it| it.kind == controller.kind && it.namespaced && !it.name.contains('/'));
        let scales = |plural: &String| resources.iter().any(|it| it.name == format!("{plural}/scale"));
        Ok(own.map(|it| it.name.clone()).filter(scales))
    }

    pub(crate) async fn creation_failure(&self, controller: &Controller) -> Result<Option<String>, Failure> {
        let Controller { kind, namespace, name, .. } = controller;
        let fields = format!("reason=FailedCreate,involvedObject.kind={kind},involvedObject.name={name}");
        let call = Call::list(Place::all("v1", "events").within(namespace)).with("fieldSelector", &fields);
        let events = self.list(call, |it: Value| [&it["lastTimestamp"], &it["message"]].map(|it| text(it).to_owned()));
        Ok(events.await?.into_iter().max().map(|[_, message]| message))
    }

    /// Every Deployment or StatefulSet.
    pub(crate) async fn replicas(&self, kind: &str) -> Result<Vec<Replicas>, Failure> {
        let reduce = |live: Value| {
            let [namespace, name] = ["namespace", "name"].map(|field| text(&live["metadata"][field]).into());
            let containers = items(&live["spec"]["template"]["spec"]["containers"]);
            Replicas {
                controller: Controller { api_version: "apps/v1".into(), kind: kind.into(), namespace, name },
                wanted: count(&live["spec"]["replicas"]),
                ready: count(&live["status"]["readyReplicas"]),
                images: containers.map(|it| text(&it["image"]).into()).collect(),
            }
        };
        self.list(Call::list(Place::all("apps/v1", &format!("{}s", kind.to_lowercase()))), reduce).await
    }

    /// Discovery comes first, as RBAC denies the list even where there is no such kind.
    pub(crate) async fn node_pools(&self) -> Result<Option<Vec<NodePool>>, Failure> {
        let (api_version, plural) = NODE_POOLS;
        if self.served_resources(api_version).await?.iter().all(|it| it.name != plural) {
            return Ok(None);
        }
        self.list(Call::list(Place::all(api_version, plural)), crate::reduce::node_pool).await.map(Some)
    }
}
