//! What the engine needs from AWS and from the cluster. All I/O sits behind these traits.

use async_trait::async_trait;
use fitout_plan::{Answer, AwsOp, AwsQuery, Fault, KubeOp, KubeQuery, Receipt};

#[async_trait]
pub trait AwsProvider: Send + Sync {
    /// The whole answer, every page of it, or a fault.
    async fn read(&self, query: &AwsQuery) -> Result<Answer, Fault>;
    /// Returns once the write is accepted. Waiting for its effect is the planner's business.
    async fn write(&self, op: &AwsOp) -> Result<Receipt, Fault>;
}

#[async_trait]
pub trait KubeProvider: Send + Sync {
    /// The whole answer, every page of it, or a fault.
    async fn read(&self, query: &KubeQuery) -> Result<Answer, Fault>;
    async fn write(&self, op: &KubeOp) -> Result<(), Fault>;
}

/// Signs bearer tokens for one EKS cluster.
#[async_trait]
pub trait TokenSource: Send + Sync {
    /// A token with life left in it. `rejected` is one that the apiserver has just turned down.
    async fn token(&self, rejected: Option<&str>) -> Result<String, Fault>;
}
