//! Answers the planner's queries.

use fitout_plan::live::{ObjectKind, ObjectRef, Pod};
use fitout_plan::{Answer, Fault, KubeQuery};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Kubernetes;
use crate::call::{Call, Place};
use crate::failure::{Failure, found};
use crate::reduce;

const PAGE_SIZE: &str = "500";

#[derive(Deserialize)]
struct Page<T> {
    metadata: PageMetadata,
    /// Required, so that no other reply reads as an empty list; but an empty list of metadata has null.
    #[serde(deserialize_with = "Option::deserialize", bound = "T: Deserialize<'de>")]
    items: Option<Vec<T>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    r#continue: String,
    resource_version: String,
}

#[derive(Deserialize)]
struct Review {
    status: Verdict,
}

#[derive(Deserialize)]
struct Verdict {
    allowed: bool,
}

impl Kubernetes {
    pub(crate) async fn answer(&self, query: &KubeQuery) -> Result<Answer, Fault> {
        Ok(match query {
            KubeQuery::Objects { kind, selector } => Answer::Objects(self.objects(*kind, selector).await?),
            KubeQuery::Object { target } => Answer::Object(self.object(target).await?),
            KubeQuery::Served { kind } => Answer::Served(self.serves(*kind).await?),
            KubeQuery::NamespaceContents { namespace } => Answer::NamespaceContents(self.contents(namespace).await?),
            KubeQuery::Nodes {} => Answer::Nodes(self.list(Call::list(Place::all("v1", "nodes")), reduce::node).await?),
            KubeQuery::Pods { namespace } => Answer::Pods(self.pods(namespace, "", "").await?),
            KubeQuery::PodsOn { node } => Answer::PodsOn(self.pods("", "", &format!("spec.nodeName={node}")).await?),
            KubeQuery::PodsLabelled { namespace, selector } => {
                Answer::PodsLabelled(self.pods(namespace, selector, "").await?)
            }
            KubeQuery::PodsOfAccount { namespace, account } => {
                Answer::PodsOfAccount(self.pods(namespace, "", &format!("spec.serviceAccountName={account}")).await?)
            }
            KubeQuery::Scale { controller } => Answer::Scale(self.scale(controller).await?),
            KubeQuery::CreationFailure { controller } => {
                Answer::CreationFailure(self.creation_failure(controller).await?)
            }
            KubeQuery::Deployments {} => Answer::Deployments(self.replicas("Deployment").await?),
            KubeQuery::StatefulSets {} => Answer::StatefulSets(self.replicas("StatefulSet").await?),
            KubeQuery::NodePools {} => Answer::NodePools(self.node_pools().await?),
            KubeQuery::Budgets {} => {
                let call = Call::list(Place::kind(ObjectKind::PodDisruptionBudget));
                Answer::Budgets(self.list(call, reduce::budget).await?)
            }
            KubeQuery::Volumes {} => {
                Answer::Volumes(self.list(Call::list(Place::kind(ObjectKind::PersistentVolume)), reduce::volume).await?)
            }
            KubeQuery::Allowed { verb, group, resource, namespace } => {
                Answer::Allowed(self.allowed(verb, group, resource, namespace).await?)
            }
        })
    }

    /// Hands over the items a page at a time, and returns the resource version of the list.
    pub(crate) async fn scan<T: DeserializeOwned>(
        &self,
        call: Call<'_>,
        mut visit: impl FnMut(T),
    ) -> Result<String, Failure> {
        let mut next = String::new();
        loop {
            let page: Page<T> = self.send(&call.clone().with("limit", PAGE_SIZE).with("continue", &next)).await?;
            page.items.into_iter().flatten().for_each(&mut visit);
            next = page.metadata.r#continue;
            if next.is_empty() {
                return Ok(page.metadata.resource_version);
            }
        }
    }

    pub(crate) async fn list<T: DeserializeOwned, Kept>(
        &self,
        call: Call<'_>,
        reduce: impl Fn(T) -> Kept,
    ) -> Result<Vec<Kept>, Failure> {
        let mut kept = Vec::new();
        self.scan(call, |item| kept.push(reduce(item))).await?;
        Ok(kept)
    }

    /// What is empty does not narrow the list.
    async fn pods(&self, namespace: &str, labels: &str, fields: &str) -> Result<Vec<Pod>, Failure> {
        let place = Place { namespace: Some(namespace).filter(|it| !it.is_empty()), ..Place::all("v1", "pods") };
        self.list(Call::list(place).with("labelSelector", labels).with("fieldSelector", fields), reduce::pod).await
    }

    async fn objects(&self, kind: ObjectKind, selector: &str) -> Result<Vec<Value>, Failure> {
        let typed = |mut object: serde_json::Map<String, Value>| {
            object.insert("apiVersion".into(), kind.api_version().into());
            object.insert("kind".into(), kind.name().into());
            Value::Object(object)
        };
        match self.list(Call::list(Place::kind(kind)).with("labelSelector", selector), typed).await {
            Err(failure) if is_unserved(kind, &failure) => Ok(Vec::new()),
            listed => listed,
        }
    }

    pub(crate) async fn object(&self, target: &ObjectRef) -> Result<Option<Value>, Failure> {
        match found(self.send(&Call::get(Place::object(target))).await) {
            Err(failure) if is_unserved(target.kind, &failure) => Ok(None),
            object => object,
        }
    }

    async fn allowed(&self, verb: &str, group: &str, resource: &str, namespace: &str) -> Result<bool, Failure> {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let place = Place::all("authorization.k8s.io/v1", "selfsubjectaccessreviews");
        let asked = json!({
            "verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace,
        });
        let review = json!({
            "apiVersion": place.api_version,
            "kind": "SelfSubjectAccessReview",
            "spec": {"resourceAttributes": asked},
        });
        Ok(self.send::<Review>(&Call::create(place, &review)).await?.status.allowed)
    }
}

pub(crate) fn is_unserved(kind: ObjectKind, failure: &Failure) -> bool {
    kind.is_custom() && failure.code() == Some(404)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_without_items_is_not_an_empty_list() {
        assert!(serde_json::from_str::<Page<Value>>(r#"{"kind": "Status", "metadata": {}}"#).is_err());
        assert!(serde_json::from_str::<Page<Value>>(r#"{"metadata": {}, "items": null}"#).is_ok());
    }
}
