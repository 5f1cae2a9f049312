//! The SDK clients of one identity in one region, each built on first use.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use aws_config::SdkConfig;
use aws_sdk_efs::operation::update_file_system::UpdateFileSystemError;
use aws_sdk_sts::config::interceptors::{
    BeforeTransmitInterceptorContextMut, FinalizerInterceptorContextRef, InterceptorContext,
};
use aws_sdk_sts::config::retry::{ClassifyRetry, RetryAction, RetryPartition};
use aws_sdk_sts::config::{ConfigBag, Intercept, Region, RuntimeComponents, SharedCredentialsProvider};
use aws_sdk_sts::error::{BoxError, ProvideErrorMetadata, SdkError};
use fitout_engine::USER_AGENT;
use fitout_plan::{Fault, FaultKind, VERSION};
use futures::future::BoxFuture;

use crate::errors::{Failure, Refusal, THROTTLES};
use crate::identity::{Identity, Provider};

pub struct Clients {
    pub identity: Arc<Identity>,
    /// The assumed role's account; empty for the base identity, whose account only a call could tell.
    pub account: String,
    pub region: String,
    config: SdkConfig,
    meters: Meters,
    built: Built,
}

macro_rules! services {
    ($($service:ident $name:ident $sdk:ident $prefix:literal $refusals:expr;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Service { $($service),* }

        impl Service {
            pub const ALL: [Self; [$($prefix),*].len()] = [$(Self::$service),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$service => stringify!($name)),* }
            }

            /// Its table of errors.
            pub fn refusals(self) -> &'static [Refusal] {
                match self { $(Self::$service => $refusals),* }
            }

            /// The service of an IAM action.
            pub fn of(action: &str) -> Self {
                match action.split(':').next() {
                    $(Some($prefix) => Self::$service,)*
                    _ => unreachable!("{action} belongs to no service that has a client"),
                }
            }
        }

        #[derive(Default)]
        struct Built { $($name: OnceLock<$sdk::Client>),* }

        impl Clients {
            $(pub fn $name(&self) -> &$sdk::Client {
                self.built.$name.get_or_init(|| {
                    let config = $sdk::config::Builder::from(&self.config)
                        .retry_partition(RetryPartition::new(self.quota(Service::$service)))
                        .retry_classifier(Cooldown)
                        .interceptor(UserAgent)
                        .interceptor(self.meters[Service::$service as usize].clone());
                    $sdk::Client::from_conf(config.build())
                })
            })*
        }
    };
}

services! {
    Ec2 ec2 aws_sdk_ec2 "ec2" crate::ec2::REFUSALS;
    Efs efs aws_sdk_efs "elasticfilesystem" crate::efs::REFUSALS;
    Eks eks aws_sdk_eks "eks" crate::eks::REFUSALS;
    Events events aws_sdk_eventbridge "events" crate::events::REFUSALS;
    Iam iam aws_sdk_iam "iam" crate::iam::REFUSALS;
    Kms kms aws_sdk_kms "kms" &[];
    Sqs sqs aws_sdk_sqs "sqs" crate::sqs::REFUSALS;
    Ssm ssm aws_sdk_ssm "ssm" &[];
    Sts sts aws_sdk_sts "sts" &[];
    Tagging tagging aws_sdk_resourcegroupstagging "tag" &[];
}

impl Clients {
    pub fn new(config: &SdkConfig, identity: Arc<Identity>, account: &str, region: &str, meters: Meters) -> Self {
        let provider = SharedCredentialsProvider::new(Provider { identity: identity.clone(), region: region.into() });
        let config = config.to_builder().region(Region::new(region.to_owned())).credentials_provider(provider).build();
        Self { identity, account: account.into(), region: region.into(), config, meters, built: Built::default() }
    }

    /// Names what AWS throttles as one: a service in an account and, except for IAM, a region.
    pub fn quota(&self, service: Service) -> String {
        let region = if service == Service::Iam { "" } else { &self.region };
        format!("{}/{region}/{}", self.account, service.name())
    }

    pub async fn send<T, E>(
        &self,
        action: &'static str,
        resource: &str,
        request: BoxFuture<'_, Result<T, SdkError<E>>>,
    ) -> Result<T, Failure>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        request.await.map_err(|error| Failure::new(action, resource, &self.region, &error))
    }

    /// Runs `work`, and once more if AWS turned the credentials down and newer ones are to be had.
    pub async fn with_live_credentials<T, F>(&self, work: impl Fn() -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let credentials = self.identity.credentials(&self.region).await?;
        let fault = match work().await {
            Err(fault) if fault.kind == FaultKind::Unauthenticated => fault,
            result => return result,
        };
        if self.identity.replace(&credentials, &self.region).await { work().await } else { Err(fault) }
    }
}

/// EFS's day-long wait between throughput changes looks like throttling to the SDK, which would
/// retry it and slow every other call.
#[derive(Debug)]
struct Cooldown;

impl ClassifyRetry for Cooldown {
    fn name(&self) -> &'static str {
        "Cooldown"
    }

    fn classify_retry(&self, context: &InterceptorContext) -> RetryAction {
        let error = context.output_or_error().and_then(|outcome| outcome.err()?.as_operation_error()?.downcast_ref());
        match error {
            Some(UpdateFileSystemError::TooManyRequests(_)) => RetryAction::RetryForbidden,
            _ => RetryAction::NoActionIndicated,
        }
    }
}

/// Names fitout in each call, which is how the daemon tells its own in CloudTrail's events. The SDK's app id is left
/// to the user.
#[derive(Debug)]
struct UserAgent;

impl Intercept for UserAgent {
    fn name(&self) -> &'static str {
        "UserAgent"
    }

    /// The header is not signed.
    fn modify_before_transmit(
        &self,
        context: &mut BeforeTransmitInterceptorContextMut<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let headers = context.request_mut().headers_mut();
        let of_sdk = headers.get("user-agent").unwrap_or_default();
        headers.insert("user-agent", format!("{of_sdk} {USER_AGENT}{VERSION}"));
        Ok(())
    }
}

pub type Meters = [Meter; Service::ALL.len()];

/// Counts every attempt, so pages and retries too.
#[derive(Clone, Debug, Default)]
pub struct Meter {
    pub calls: Arc<AtomicU64>,
    pub throttles: Arc<AtomicU64>,
}

impl Intercept for Meter {
    fn name(&self) -> &'static str {
        "Meter"
    }

    fn read_after_attempt(
        &self,
        context: &FinalizerInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        self.calls.fetch_add(1, Ordering::Relaxed);
        // The parsed error's type is erased here, so its code is sought where each protocol puts it.
        if let Some(reply) = context.response().filter(|reply| !reply.status().is_success()) {
            let header = reply.headers().get("x-amzn-errortype").unwrap_or_default();
            let body = String::from_utf8_lossy(reply.body().bytes().unwrap_or_default());
            if THROTTLES.iter().any(|code| header.contains(code) || body.contains(code)) {
                self.throttles.fetch_add(1, Ordering::Relaxed);
            }
        }
        Ok(())
    }
}
