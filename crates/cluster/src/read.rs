//! Answers the planner's queries.

use fitout_plan::live::{ObjectKind, ObjectRef, Pod};
use fitout_plan::{Fault, KubeAnswer, KubeQuery};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::call::{Call, Place};
use crate::failure::{Failure, found};
use crate::{Kubernetes, reduce};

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
    pub(crate) async fn answer(&self, query: &KubeQuery) -> Result<KubeAnswer, Fault> {
        Ok(match query {
            KubeQuery::Objects { kind, selector } => KubeAnswer::Objects(self.objects(*kind, selector).await?),
            KubeQuery::Object { target } => KubeAnswer::Object(self.object(target).await?),
            KubeQuery::Served { kind } => KubeAnswer::Served(self.serves(*kind).await?),
            KubeQuery::Apis {} => KubeAnswer::Apis(self.apis().await?),
            KubeQuery::NamespaceContents { namespace } => {
                KubeAnswer::NamespaceContents(self.contents(namespace).await?)
            }
            KubeQuery::Nodes {} => {
                KubeAnswer::Nodes(self.list(Call::list(Place::all("v1", "nodes")), reduce::node).await?)
            }
            KubeQuery::Pods { namespace } => KubeAnswer::Pods(self.pods(namespace, "", "").await?),
            KubeQuery::PodsOn { node } => {
                KubeAnswer::PodsOn(self.pods("", "", &format!("spec.nodeName={node}")).await?)
            }
            KubeQuery::PodsLabelled { namespace, selector } => {
                KubeAnswer::PodsLabelled(self.pods(namespace, selector, "").await?)
            }
            KubeQuery::PodsOfAccount { namespace, account } => KubeAnswer::PodsOfAccount(
                self.pods(namespace, "", &format!("spec.serviceAccountName={account}")).await?,
            ),
            KubeQuery::Scale { controller } => KubeAnswer::Scale(self.scale(controller).await?),
            KubeQuery::CreationFailure { controller } => {
                KubeAnswer::CreationFailure(self.creation_failure(controller).await?)
            }
            KubeQuery::Deployments {} => KubeAnswer::Deployments(self.replicas("Deployment").await?),
            KubeQuery::StatefulSets {} => KubeAnswer::StatefulSets(self.replicas("StatefulSet").await?),
            KubeQuery::NodePools {} => KubeAnswer::NodePools(self.node_pools().await?),
            KubeQuery::Budgets {} => {
                let call = Call::list(Place::kind(ObjectKind::PodDisruptionBudget));
                KubeAnswer::Budgets(self.list(call, reduce::budget).await?)
            }
            KubeQuery::Volumes {} => KubeAnswer::Volumes(
                self.list(Call::list(Place::kind(ObjectKind::PersistentVolume)), reduce::volume).await?,
            ),
            KubeQuery::Allowed { verb, group, resource, namespace } => {
                KubeAnswer::Allowed(self.allowed(verb, group, resource, namespace).await?)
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
            object.insert("kind".into(), kind.kind().into());
            Value::Object(object)
        };
        match self.list(Call::list(Place::listing(kind)).with("labelSelector", selector), typed).await {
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
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;
    use std::time::Duration;

    use super::*;
    use crate::connection::Server;

    const BUSY: (&str, &str) = ("429 Too Many Requests\r\nRetry-After: 1", "Too many requests");

    /// A server that gives these replies in turn, and then the paths that it was asked for.
    fn scripted(replies: &'static [(&str, &str)]) -> (Kubernetes, std::thread::JoinHandle<Vec<String>>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut config = kube::Config::new(format!("http://{}", listener.local_addr().unwrap()).parse().unwrap());
        let server = std::thread::spawn(move || {
            let answer = |(head, body): &(&str, &str)| {
                let mut stream = listener.accept().unwrap().0;
                let lines = BufReader::new(&stream).lines().map(Result::unwrap);
                let request: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                write!(stream, "HTTP/1.1 {head}\r\nConnection: close\r\n\r\n{body}").unwrap();
                request[0].split(' ').nth(1).unwrap().to_owned()
            };
            replies.iter().map(answer).collect()
        });
        config.default_retry = false;
        (Kubernetes::at(Server::Kubeconfig { path: "test".into(), config: config.into() }).unwrap(), server)
    }

    #[tokio::test]
    async fn a_list_goes_on_from_the_page_at_which_the_server_was_busy() {
        let (cluster, server) = scripted(&[
            ("200 OK", r#"{"metadata": {"continue": "next"}, "items": [{"metadata": {"name": "a"}}]}"#),
            BUSY,
            ("503 Service Unavailable", ""),
            ("200 OK", r#"{"metadata": {}, "items": [{"metadata": {"name": "b"}}]}"#),
        ]);
        let names: Vec<_> = cluster.pods("", "", "").await.unwrap().into_iter().map(|pod| pod.name).collect();
        assert_eq!(names, ["a", "b"]);
        let (first, second) = ("/api/v1/pods?limit=500", "/api/v1/pods?limit=500&continue=next");
        assert_eq!(server.join().unwrap(), [first, second, second, second]);
    }

    #[tokio::test]
    async fn the_pause_is_as_long_as_the_server_asks_and_a_write_is_not_sent_again() {
        let (cluster, server) = scripted(&[BUSY]);
        let failure = cluster.submit(Call::create(Place::all("v1", "pods"), &json!({}))).await.unwrap_err();
        assert_eq!(failure.pause_before_retry(0), Some(Duration::from_secs(1)));
        assert_eq!(server.join().unwrap().len(), 1);
    }

    #[test]
    fn a_reply_without_items_is_not_an_empty_list() {
        assert!(serde_json::from_str::<Page<Value>>(r#"{"kind": "Status", "metadata": {}}"#).is_err());
        assert!(serde_json::from_str::<Page<Value>>(r#"{"metadata": {}, "items": null}"#).is_ok());
    }
}
