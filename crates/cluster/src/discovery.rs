//! The reads that have to ask the apiserver which kinds it has.

use std::collections::BTreeSet;

use fitout_plan::live::{Api, Apis, ObjectKind};
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Kubernetes;
use crate::call::{Call, Place};
use crate::failure::Failure;

const CALLS_AT_ONCE: usize = 8;
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
/// Every group's kinds in one reply, which the apiserver gives even while an aggregated API is down.
const ALL_KINDS: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                         application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";

#[derive(Deserialize)]
struct Discovery {
    items: Vec<Group>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    metadata: Value,
    /// Best first.
    versions: Vec<Version>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Version {
    version: String,
    freshness: String,
    resources: Vec<Resource>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Resource {
    resource: String,
    response_kind: Value,
    scope: String,
    verbs: Option<BTreeSet<String>>,
}

impl Resource {
    /// `None` for one whose objects are not stored.
    fn api(self, api_version: &str) -> Option<Api> {
        let is_stored =
            ["list", "create"].iter().all(|verb| self.verbs.as_ref().is_some_and(|verbs| verbs.contains(*verb)));
        let kind = self.response_kind["kind"].as_str().filter(|_| is_stored)?.into();
        Some(Api {
            api_version: api_version.into(),
            kind,
            plural: self.resource,
            namespaced: self.scope == "Namespaced",
        })
    }
}

impl Kubernetes {
    pub(crate) async fn apis(&self) -> Result<Apis, Failure> {
        let call = |root: &str| Call { uri: root.into(), accept: ALL_KINDS, ..Call::get(Place::all("", "")) };
        let (core, rest) = (call("/api"), call("/apis"));
        let (core, rest) = futures::try_join!(self.send::<Discovery>(&core), self.send::<Discovery>(&rest))?;
        let mut apis = Apis::default();
        for group in core.items.into_iter().chain(rest.items) {
            let prefix = group.metadata["name"].as_str().filter(|name| !name.is_empty()).map(|name| format!("{name}/"));
            for Version { version, freshness, resources } in group.versions {
                let api_version = format!("{}{version}", prefix.as_deref().unwrap_or_default());
                apis.kinds.extend(resources.into_iter().filter_map(|resource| resource.api(&api_version)));
                apis.unavailable.extend((freshness == "Stale").then(|| api_version.clone()));
                apis.versions.insert(api_version);
            }
        }
        Ok(apis)
    }

    pub(crate) async fn serves(&self, kind: ObjectKind) -> Result<bool, Failure> {
        Ok(self.served_resources(kind.api_version()).await?.iter().any(|resource| resource.name == kind.plural()))
    }

    /// None if the cluster lacks the API version.
    pub(crate) async fn served_resources(&self, api_version: &str) -> Result<Vec<APIResource>, Failure> {
        match self.resources(api_version).await {
            Err(failure) if failure.code() == Some(404) => Ok(Vec::new()),
            resources => resources,
        }
    }

    /// Each item is `{apiVersion, kind, metadata}`.
    pub(crate) async fn contents(&self, namespace: &str) -> Result<Vec<Value>, Failure> {
        let groups: APIGroupList = self.send(&Call::get(Place::all("", ""))).await?;
        // Every version, best first, as a kind may be missing from the one that its group prefers.
        let versions = groups.groups.into_iter().flat_map(|group| group.versions).map(|version| version.group_version);
        let versions: Vec<_> = std::iter::once("v1".to_owned()).chain(versions).collect();
        let served = gather(versions.iter().map(|version| self.resources(version).boxed()).collect()).await?;

        let mut seen = BTreeSet::new();
        let mut lists = Vec::new();
        for (version, resources) in versions.iter().zip(&served) {
            for resource in resources {
                let place = Place::all(version, &resource.name).within(namespace);
                let listable = resource.namespaced && resource.verbs.iter().any(|verb| verb == "list");
                if listable && !resource.name.contains('/') && seen.insert(place.resource()) {
                    let call = Call { accept: METADATA_ONLY, ..Call::list(place) };
                    lists.push(self.list(call, move |item| summary(version, &resource.kind, item)).boxed());
                }
            }
        }
        Ok(gather(lists).await?.into_iter().flatten().collect())
    }

    async fn resources(&self, api_version: &str) -> Result<Vec<APIResource>, Failure> {
        Ok(self.send::<APIResourceList>(&Call::get(Place::all(api_version, ""))).await?.resources)
    }
}

async fn gather<T: Send>(calls: Vec<BoxFuture<'_, Result<T, Failure>>>) -> Result<Vec<T>, Failure> {
    stream::iter(calls).buffered(CALLS_AT_ONCE).try_collect().boxed().await
}

fn summary(api_version: &str, kind: &str, mut item: serde_json::Map<String, Value>) -> Value {
    let mut metadata = item.remove("metadata").unwrap_or_default();
    // This annotation repeats a Secret's data.
    if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}
