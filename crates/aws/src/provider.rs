//! One stack's way into AWS. Each service's folder has a file with the calls of each kind.

use std::sync::Arc;

use async_trait::async_trait;
use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};
use fitout_engine::AwsProvider;
use fitout_plan::{Answer, AwsOp, AwsQuery, Fault, Receipt};
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::Shared;
use crate::clients::{Clients, Service};
use crate::errors::Failure;
use crate::shared::STACK_CALLS;
use crate::token::Token;

/// One cluster in one region.
#[derive(Clone)]
pub struct Aws {
    pub(crate) cluster: String,
    pub(crate) clients: Arc<Clients>,
    pub(crate) token: Arc<Mutex<Option<Token>>>,
    limits: Arc<[Limit; Service::ALL.len()]>,
}

struct Limit {
    stack: Semaphore,
    account: Arc<Semaphore>,
}

impl Aws {
    /// Makes no call beyond getting credentials.
    pub async fn connect(cluster: &str, region: &str, role_arn: Option<&str>, shared: &Shared) -> Result<Self, Fault> {
        let clients = shared.clients(region, role_arn).await;
        clients.identity.credentials(region).await?;
        let limits = Service::ALL
            .map(|service| Limit { stack: Semaphore::new(STACK_CALLS), account: shared.limit(clients.quota(service)) });
        Ok(Self { cluster: cluster.into(), clients, token: Arc::default(), limits: Arc::new(limits) })
    }

    /// Sends one request, or all the pages of one. `action` is its name in IAM.
    pub(crate) fn call<'a, T, E>(
        &'a self,
        action: &'static str,
        resource: &'a str,
        request: impl Future<Output = Result<T, SdkError<E>>> + Send + 'a,
    ) -> impl Future<Output = Result<T, Failure>> + Send + 'a
    where
        T: 'a,
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        // The SDKs' futures are large, and would otherwise be part of every caller's.
        let request = Box::pin(request) as futures::future::BoxFuture<'a, _>;
        async move {
            let limit = &self.limits[Service::of(action) as usize];
            let _own = limit.stack.acquire().await;
            let _shared = limit.account.acquire().await;
            tracing::debug!(action, resource, "calling AWS");
            self.clients.send(action, resource, request).await
        }
    }
}

#[async_trait]
impl AwsProvider for Aws {
    async fn read(&self, query: &AwsQuery) -> Result<Answer, Fault> {
        self.clients.with_live_credentials(|| query.send_to(self)).await
    }

    async fn write(&self, op: &AwsOp) -> Result<Receipt, Fault> {
        self.clients.with_live_credentials(|| op.send_to(self)).await
    }
}
