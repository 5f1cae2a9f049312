//! What all the stacks of a process share: connections, credentials, clients and limits.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, SdkConfig};
use aws_sdk_sts::config::{IdentityCache, Region, SharedHttpClient};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::{Connector, tls};
use aws_smithy_runtime_api::client::http::{SharedHttpConnector, http_client_fn};
use fitout_spec::Arn;
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};

use crate::ca_bundle;
use crate::clients::{Clients, Meters, Service};
use crate::identity::{self, Identity};

/// Calls in flight to one service of one account.
pub const ACCOUNT_CALLS: usize = 48;
/// One stack's share of those, which leaves room for others while it is stuck.
pub const STACK_CALLS: usize = 16;

/// The certificate authorities that AWS is checked against.
type Roots = Arc<OnceCell<tls::TlsContext>>;

/// One per process.
#[derive(Clone)]
pub struct Shared(Arc<Inner>);

struct Inner {
    http: SharedHttpClient,
    config: OnceCell<SdkConfig>,
    base: Arc<Identity>,
    roles: Cache<String, Arc<Identity>>,
    clients: Cache<(Option<String>, String), Arc<Clients>>,
    limits: Cache<String, Arc<Semaphore>>,
    meters: Meters,
}

impl Default for Shared {
    fn default() -> Self {
        Self::new()
    }
}

impl Shared {
    /// It connects to nothing until a stack asks.
    pub fn new() -> Self {
        let roots = Roots::default();
        let http = http_client(roots.clone());
        let for_credentials = http.clone();
        let base = Identity::new(move |region| {
            let (http, roots) = (for_credentials.clone(), roots.clone());
            async move {
                // No call is made without credentials, so the roots are settled before the first connection.
                roots.get_or_try_init(ca_bundle::load).await?;
                identity::from_environment(http, region).await
            }
        });
        Self::over(http, base)
    }

    pub(crate) fn over(http: SharedHttpClient, base: Arc<Identity>) -> Self {
        Self(Arc::new(Inner {
            http,
            base,
            config: OnceCell::new(),
            roles: Cache::new(),
            clients: Cache::new(),
            limits: Cache::new(),
            meters: Meters::default(),
        }))
    }

    /// Each service with its calls and its throttled calls so far. Pages and retries count.
    pub fn counts(&self) -> Vec<(&'static str, u64, u64)> {
        (Service::ALL.iter().zip(&self.0.meters))
            .map(|(service, meter)| {
                (service.name(), meter.calls.load(Ordering::Relaxed), meter.throttles.load(Ordering::Relaxed))
            })
            .collect()
    }

    pub(crate) async fn clients(&self, region: &str, role_arn: Option<&str>) -> Arc<Clients> {
        let config = self.0.config.get_or_init(|| Box::pin(load_config(self.0.http.clone(), region))).await;
        self.0.clients.get((role_arn.map(Into::into), region.into()), || {
            let identity = role_arn.map_or_else(|| self.0.base.clone(), |arn| self.role(config, arn));
            let account = role_arn.and_then(Arn::account_in).unwrap_or_default();
            Arc::new(Clients::new(config, identity, account, region, self.0.meters.clone()))
        })
    }

    fn role(&self, config: &SdkConfig, arn: &str) -> Arc<Identity> {
        self.0.roles.get(arn.into(), || {
            let (config, base, meters, arn) =
                (config.clone(), self.0.base.clone(), self.0.meters.clone(), arn.to_owned());
            Identity::new(move |region| {
                identity::assume(Clients::new(&config, base.clone(), "", &region, meters.clone()), arn.clone())
            })
        })
    }

    pub(crate) fn limit(&self, quota: String) -> Arc<Semaphore> {
        self.0.limits.get(quota, || Arc::new(Semaphore::new(ACCOUNT_CALLS)))
    }
}

async fn load_config(http: SharedHttpClient, region: &str) -> SdkConfig {
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(Duration::from_secs(3))
        .operation_attempt_timeout(Duration::from_secs(15))
        .operation_timeout(Duration::from_secs(40));
    // Few and quick: the engine retries too, and reads again before it does.
    let retries = RetryConfig::adaptive()
        .with_max_attempts(3)
        .with_initial_backoff(Duration::from_millis(200))
        .with_max_backoff(Duration::from_secs(2));
    aws_config::defaults(BehaviorVersion::latest())
        .http_client(http)
        // Any region will do: it keeps the SDK from asking the instance metadata service for one.
        .region(Region::new(region.to_owned()))
        .no_credentials()
        .identity_cache(IdentityCache::no_cache())
        .timeout_config(timeouts.build())
        .retry_config(retries)
        .load()
        .await
}

/// The region of the environment or the profile, for a command that has no stack file.
pub async fn default_region() -> Option<String> {
    use aws_config::meta::region::RegionProviderChain;
    let profile = aws_config::profile::ProfileFileRegionProvider::new();
    let chain = RegionProviderChain::first_try(aws_config::environment::EnvironmentVariableRegionProvider::new())
        .or_else(profile);
    chain.region().await.map(|region| region.to_string())
}

/// One connection pool per set of timeouts. The SDK's own client parses the TLS roots again for every service client.
fn http_client(roots: Roots) -> SharedHttpClient {
    let pools = Cache::new();
    http_client_fn(move |settings, components| {
        pools.get((settings.connect_timeout(), settings.read_timeout()), || {
            let mut builder = Connector::builder().connector_settings(settings.clone());
            builder.set_sleep_impl(components.sleep_impl());
            let builder = builder.proxy_config(ProxyConfig::from_env());
            let builder = builder.tls_provider(tls::Provider::Rustls(CryptoMode::AwsLc));
            SharedHttpConnector::new(builder.tls_context(roots.get().cloned().unwrap_or_default()).build())
        })
    })
}

struct Cache<K, V>(Mutex<HashMap<K, V>>);

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, key: K, make: impl FnOnce() -> V) -> V {
        self.0.lock().entry(key).or_insert_with(make).clone()
    }
}
