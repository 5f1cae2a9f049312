//! What the engine needs from AWS, the cluster and helm. All I/O sits behind these traits.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use fitout_plan::live::{Cluster, ObjectKind, ObjectRef};
use fitout_plan::{Answer, AwsOp, AwsQuery, Fault, KubeAnswer, KubeOp, KubeQuery, Receipt, RenderRequest, Rendered};
use futures::stream::BoxStream;
use serde_json::Value;

/// With the version after it, this is one word of the user agent of each call to AWS.
pub const USER_AGENT: &str = "fitout/";

/// How many calls went to each AWS service, by its name in the metrics.
pub type CallCounts = BTreeMap<&'static str, u64>;

/// Makes the planner's reads and writes in AWS.
#[async_trait]
pub trait AwsProvider: Send + Sync {
    /// The whole answer, every page of it, or a fault.
    async fn read(&self, query: &AwsQuery) -> Result<Answer, Fault>;
    /// Returns once the write is accepted. Waiting for its effect is the planner's business.
    async fn write(&self, op: &AwsOp) -> Result<Receipt, Fault>;
    /// Those that its reads and writes have taken so far. All the pages of a list count as one.
    fn calls(&self) -> CallCounts;
}

/// One delivery from a queue.
#[derive(Clone, Debug)]
pub struct Message {
    /// Whatever was sent, which need not be an event.
    pub body: String,
    /// What deletes it.
    pub receipt: String,
}

impl Message {
    /// The most that one call receives or deletes.
    pub const BATCH: usize = 10;
}

/// Reads the queues of `driftEvents`, each by its URL.
#[async_trait]
pub trait EventQueues: Send + Sync {
    /// Waits some seconds for messages. They come again unless they are acknowledged.
    async fn receive(&self, url: &str) -> Result<Vec<Message>, Fault>;
    /// Deletes those that one call has received.
    async fn acknowledge(&self, url: &str, messages: &[Message]) -> Result<(), Fault>;
    /// Makes a call that changes nothing, and whose event has the token among its parameters.
    async fn probe(&self, url: &str, token: &str) -> Result<(), Fault>;
}

/// Makes the planner's reads and writes in the cluster.
#[async_trait]
pub trait KubeProvider: Send + Sync {
    /// The whole answer, every page of it, or a fault.
    async fn read(&self, query: &KubeQuery) -> Result<KubeAnswer, Fault>;
    /// Returns once the apiserver has stored it.
    async fn write(&self, op: &KubeOp) -> Result<(), Fault>;
}

/// Renders charts.
#[async_trait]
pub trait ChartProvider: Send + Sync {
    /// The same answer for the same request, for as long as the provider lasts. Unless it `may_wait`, it reaches no
    /// network, and waits for no other caller.
    async fn render(&self, request: &RenderRequest, may_wait: bool) -> Result<Arc<Rendered>, Fault>;
}

/// The Leases in `kube-system`. Each call gives up within seconds, so that there is time for another.
#[async_trait]
pub trait Leases: Send + Sync {
    /// `None` if there is none of this name.
    async fn get_lease(&self, name: &str) -> Result<Option<Value>, Fault>;
    /// Creates it, or with a resource version updates it. Returns it as stored. A rival's write is a conflict.
    async fn put_lease(&self, lease: &Value) -> Result<Value, Fault>;
    /// A conflict if it has changed since it was read.
    async fn delete_lease(&self, lease: &Value) -> Result<(), Fault>;
}

/// What a watch reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Watched {
    /// It appeared, went, or changed in more than its status.
    Object(ObjectRef),
    /// The kind has been listed afresh: any of its objects may have changed unseen.
    Resync(ObjectKind),
    /// A watch failed and is being retried. A `Resync` follows when it is back.
    Broken(Fault),
}

/// All that a long-lived writer needs of a cluster.
#[async_trait]
pub trait ClusterApi: KubeProvider + Leases {
    /// Follows the cluster to a new endpoint or certificate authority.
    fn retarget(&self, cluster: &Cluster) -> Result<(), Fault>;
    /// Watches the objects that match a label selector, in all namespaces, until the stream is dropped.
    fn watch(&self, kinds: &[ObjectKind], selector: &str) -> BoxStream<'static, Watched>;
    /// Leaves an Event on an object.
    async fn event(&self, about: &ObjectRef, uid: Option<&str>, reason: &str, message: &str) -> Result<(), Fault>;
}

/// Signs bearer tokens for one EKS cluster.
#[async_trait]
pub trait TokenSource: Send + Sync {
    /// A token with life left in it. `rejected` is one that the apiserver has just turned down.
    async fn token(&self, rejected: Option<&str>) -> Result<String, Fault>;
}
