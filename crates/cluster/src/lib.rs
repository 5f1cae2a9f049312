//! Reads, writes, leases, watches and events through the Kubernetes API.

mod call;
mod connection;
mod discovery;
mod event;
mod failure;
mod lease;
mod read;
mod recreate;
mod reduce;
mod transport;
mod watch;
mod write;

use async_trait::async_trait;
use fitout_engine::KubeProvider;
use fitout_plan::{Answer, Fault, KubeOp, KubeQuery};

pub use connection::Kubernetes;
pub use lease::{Lease, LeaseError};
pub use watch::Change;

#[async_trait]
impl KubeProvider for Kubernetes {
    async fn read(&self, query: &KubeQuery) -> Result<Answer, Fault> {
        self.answer(query).await
    }

    async fn write(&self, op: &KubeOp) -> Result<(), Fault> {
        self.perform(op).await
    }
}
