//! One stack's way into AWS. Each service's folder has a file with the calls of each kind.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};
use fitout_engine::{AwsProvider, CallCounts};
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
    /// By service, in whatever region.
    calls: Arc<[AtomicU64; Service::ALL.len()]>,
    role_arn: Option<String>,
    shared: Shared,
}

struct Limit {
    stack: Semaphore,
    account: Arc<Semaphore>,
}

fn limits(clients: &Clients, shared: &Shared) -> Arc<[Limit; Service::ALL.len()]> {
    let limit = |service| Limit { stack: Semaphore::new(STACK_CALLS), account: shared.limit(clients.quota(service)) };
    Arc::new(Service::ALL.map(limit))
}

impl Aws {
    /// Makes no call beyond getting credentials.
    pub async fn connect(cluster: &str, region: &str, role_arn: Option<&str>, shared: &Shared) -> Result<Self, Fault> {
        let clients = shared.clients(region, role_arn).await;
        clients.identity.credentials(region).await?;
        Ok(Self {
            cluster: cluster.into(),
            limits: limits(&clients, shared),
            clients,
            token: Arc::default(),
            calls: Arc::default(),
            role_arn: role_arn.map(Into::into),
            shared: shared.clone(),
        })
    }

    /// The same identity in this region.
    pub(crate) async fn in_region(&self, region: &str) -> Cow<'_, Self> {
        if region == self.clients.region {
            return Cow::Borrowed(self);
        }
        let clients = self.shared.clients(region, self.role_arn.as_deref()).await;
        Cow::Owned(Self { limits: limits(&clients, &self.shared), clients, ..self.clone() })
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
            let service = Service::of(action) as usize;
            self.calls[service].fetch_add(1, Ordering::Relaxed);
            let limit = &self.limits[service];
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

    fn calls(&self) -> CallCounts {
        let counts = self.calls.iter().map(|count| count.load(Ordering::Relaxed));
        Service::ALL.iter().map(|service| service.name()).zip(counts).collect()
    }
}
