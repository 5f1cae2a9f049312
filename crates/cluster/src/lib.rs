//! Reads, writes, leases, watches and events through the Kubernetes API.

#![deny(missing_docs)]

mod call;
mod connection;
mod discovery;
mod event;
mod failure;
mod leases;
mod proxy;
mod read;
mod recreate;
mod reduce;
mod scale;
mod transport;
mod watch;
mod write;

use async_trait::async_trait;
pub use connection::Kubernetes;
use fitout_engine::{ClusterApi, KubeProvider, Watched};
use fitout_plan::live::{Cluster, ObjectKind, ObjectRef};
use fitout_plan::{Fault, KubeAnswer, KubeOp, KubeQuery};
use futures::StreamExt;
use futures::stream::BoxStream;

#[async_trait]
impl KubeProvider for Kubernetes {
    async fn read(&self, query: &KubeQuery) -> Result<KubeAnswer, Fault> {
        self.answer(query).await
    }

    async fn write(&self, op: &KubeOp) -> Result<(), Fault> {
        self.perform(op).await
    }
}

#[async_trait]
impl ClusterApi for Kubernetes {
    fn retarget(&self, cluster: &Cluster) -> Result<(), Fault> {
        self.follow(cluster)
    }

    fn watch(&self, kinds: &[ObjectKind], selector: &str) -> BoxStream<'static, Watched> {
        self.changes(kinds, selector).boxed()
    }

    async fn event(&self, about: &ObjectRef, uid: Option<&str>, reason: &str, message: &str) -> Result<(), Fault> {
        self.create_event(about, uid, reason, message).await
    }
}
