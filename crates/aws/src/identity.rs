//! Credentials, loaded once and kept fresh for both the SDKs and the token signer.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use aws_config::BehaviorVersion;
use aws_credential_types::Credentials;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, future};
use aws_sdk_sts::config::{Region, SharedHttpClient};
use fitout_plan::{Fault, FaultKind};
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};

use crate::clients::Clients;
use crate::errors::causes;
use crate::profile;
use crate::wire::subject;

const RENEW_BEFORE_EXPIRY: Duration = Duration::from_secs(5 * 60);
/// Keys in a profile carry no expiry, yet other tools rewrite them.
const REREAD_AFTER: Duration = Duration::from_secs(15 * 60);
/// Calls that fail together share one load.
const LOAD_SPACING: Duration = Duration::from_secs(2);
const RENEWAL_SPACING: Duration = Duration::from_secs(20);
const LOAD_TIMEOUT: Duration = Duration::from_secs(30);

/// Loads credentials, through the given region's STS if it needs one.
type Load = dyn Fn(String) -> BoxFuture<'static, Result<Credentials, Fault>> + Send + Sync;

pub struct Identity {
    load: Box<Load>,
    state: Mutex<State>,
    /// Held for the length of a load, so that there is one at a time.
    loading: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct State {
    held: Option<Held>,
    /// With its region, so that one stack's bad region does not fail the others.
    failed: Option<(Instant, String, Fault)>,
}

struct Held {
    credentials: Credentials,
    renew_at: SystemTime,
    /// AWS has turned them down since they were loaded.
    rejected: bool,
    /// When a rejection last caused a load.
    doubted: Option<Instant>,
}

impl Identity {
    pub fn new<F>(load: impl Fn(String) -> F + Send + Sync + 'static) -> Arc<Self>
    where
        F: Future<Output = Result<Credentials, Fault>> + Send + 'static,
    {
        Arc::new(Self {
            load: Box::new(move |region| Box::pin(load(region))),
            state: Mutex::default(),
            loading: Arc::default(),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// The credentials in hand, and whether they are due for renewal; `None` if they will not do meanwhile.
    fn in_hand(&self) -> Option<(Credentials, bool)> {
        let (state, now) = (self.state(), SystemTime::now());
        let held = state.held.as_ref().filter(|held| !held.rejected)?;
        let due = now >= held.renew_at;
        (!due || held.credentials.expiry().is_none_or(|expiry| now < expiry)).then(|| (held.credentials.clone(), due))
    }

    /// Good credentials are handed out while newer ones load, as a slow load would otherwise cost the write lock.
    pub async fn credentials(self: &Arc<Self>, region: &str) -> Result<Credentials, Fault> {
        let Some((credentials, due)) = self.in_hand() else {
            let _loading = self.loading.lock().await;
            return match self.in_hand() {
                Some((credentials, _)) => Ok(credentials),
                None => self.reload(region).await,
            };
        };
        if due && let Ok(loading) = self.loading.clone().try_lock_owned() {
            let (identity, region) = (self.clone(), region.to_owned());
            tokio::spawn(async move { (identity.reload(&region).await, loading) }.map(drop));
        }
        Ok(credentials)
    }

    async fn reload(&self, region: &str) -> Result<Credentials, Fault> {
        let failed = self.state().failed.clone();
        if let Some((_, _, fault)) =
            failed.filter(|(at, failed_in, _)| at.elapsed() < LOAD_SPACING && failed_in == region)
        {
            return Err(fault);
        }
        let loaded = (self.load)(region.to_owned()).await;
        let mut state = self.state();
        let now = SystemTime::now();
        let (credentials, renew_at) = match (loaded, &state.held) {
            (Ok(fresh), _) => {
                let renew_at = fresh.expiry().map_or(now + REREAD_AFTER, |expiry| expiry - RENEW_BEFORE_EXPIRY);
                (fresh, renew_at)
            }
            (Err(fault), Some(held)) if held.credentials.expiry().is_none_or(|expiry| now < expiry) => {
                tracing::warn!("keeping the AWS credentials in hand: {fault}");
                (held.credentials.clone(), now)
            }
            (Err(fault), _) => {
                state.failed = Some((Instant::now(), region.to_owned(), fault.clone()));
                return Err(fault);
            }
        };
        let renew_at = renew_at.max(now + RENEWAL_SPACING);
        let renew_at = credentials.expiry().map_or(renew_at, |expiry| renew_at.min(expiry.max(now + LOAD_SPACING)));
        let doubted = state.held.as_ref().and_then(|held| held.doubted);
        *state = State {
            held: Some(Held { credentials: credentials.clone(), renew_at, rejected: false, doubted }),
            failed: None,
        };
        Ok(credentials)
    }

    /// Loads again after `rejected` were turned down, and says whether that brought others.
    pub async fn replace(self: &Arc<Self>, rejected: &Credentials, region: &str) -> bool {
        if let Some(held) = &mut self.state().held
            && held.credentials == *rejected
            && held.doubted.is_none_or(|at| at.elapsed() >= LOAD_SPACING)
        {
            held.rejected = true;
            held.doubted = Some(Instant::now());
        }
        self.credentials(region).await.is_ok_and(|current| current != *rejected)
    }
}

/// The SDK's standard chain. It is built anew each time, because a chain never rereads its files.
pub async fn from_environment(http: SharedHttpClient, region: String) -> Result<Credentials, Fault> {
    let load = async {
        let loader = aws_config::defaults(BehaviorVersion::latest()).http_client(http).region(Region::new(region));
        match loader.load().await.credentials_provider() {
            Some(chain) => chain.provide_credentials().await,
            None => Err(CredentialsError::not_loaded_no_source()),
        }
    };
    let message = match tokio::time::timeout(LOAD_TIMEOUT, Box::pin(load)).await {
        Ok(Ok(credentials)) => return Ok(credentials),
        Ok(Err(CredentialsError::CredentialsNotLoaded(_))) => "no AWS credentials were found. Set AWS_PROFILE, or \
            AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or run fitout with an instance or pod role"
            .to_owned(),
        Ok(Err(error)) => profile::explain(&causes(&error)).await,
        Err(_) => format!(
            "the AWS credentials did not load within {} s. Check the profile's credential_process, and the network \
             path to STS or SSO",
            LOAD_TIMEOUT.as_secs()
        ),
    };
    Err(Fault::new(FaultKind::Unauthenticated, message))
}

pub async fn assume(base: Clients, role_arn: String) -> Result<Credentials, Fault> {
    let reply = base
        .with_live_credentials(|| async {
            let request = base.sts().assume_role().role_arn(&role_arn).role_session_name("fitout");
            Ok(base.send("sts:AssumeRole", &role_arn, Box::pin(request.send())).await?)
        })
        .await?;
    let keys = subject(reply.credentials, "sts:AssumeRole")?;
    let expiry = subject(SystemTime::try_from(keys.expiration).ok(), "sts:AssumeRole")?;
    Ok(Credentials::new(keys.access_key_id, keys.secret_access_key, Some(keys.session_token), Some(expiry), "role"))
}

/// An identity as the SDKs take it.
pub struct Provider {
    pub identity: Arc<Identity>,
    pub region: String,
}

impl std::fmt::Debug for Provider {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Provider").finish_non_exhaustive()
    }
}

impl ProvideCredentials for Provider {
    fn provide_credentials<'a>(&'a self) -> future::ProvideCredentials<'a>
    where
        Self: 'a,
    {
        future::ProvideCredentials::new(async {
            self.identity.credentials(&self.region).await.map_err(CredentialsError::provider_error)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    /// Each load gives new keys that last `life`, until `good` loads have been made.
    fn counting(life: Duration, good: u32) -> (Arc<Identity>, Arc<AtomicU32>) {
        let loads = Arc::new(AtomicU32::new(0));
        let counter = loads.clone();
        let identity = Identity::new(move |_| {
            let load = counter.fetch_add(1, Ordering::Relaxed) + 1;
            let keys = Credentials::new(format!("key{load}"), "secret", None, Some(SystemTime::now() + life), "test");
            async move { if load <= good { Ok(keys) } else { Err(Fault::invalid("no more")) } }
        });
        (identity, loads)
    }

    /// Lets the time for renewal come, and the renewal that the next call starts end.
    async fn fall_due(identity: &Arc<Identity>) {
        identity.state().held.as_mut().unwrap().renew_at = SystemTime::UNIX_EPOCH;
        let _ = identity.credentials("eu-west-1").await;
        drop(identity.loading.lock().await);
    }

    #[tokio::test]
    async fn good_credentials_are_handed_out_while_a_renewal_hangs() {
        let loads = AtomicU32::new(0);
        let identity = Identity::new(move |_| {
            let first = loads.fetch_add(1, Ordering::Relaxed) == 0;
            async move {
                if first {
                    Ok(Credentials::new("key", "secret", None, None, "test"))
                } else {
                    std::future::pending().await
                }
            }
        });
        identity.credentials("eu-west-1").await.unwrap();
        identity.state().held.as_mut().unwrap().renew_at = SystemTime::UNIX_EPOCH;
        for _ in 0..2 {
            assert_eq!(identity.credentials("eu-west-1").now_or_never().unwrap().unwrap().access_key_id(), "key");
            tokio::task::yield_now().await;
        }
    }

    #[tokio::test]
    async fn concurrent_callers_share_one_load_and_one_failure() {
        for good in [0, 1] {
            let (identity, loads) = counting(Duration::from_secs(3600), good);
            let results = futures::future::join_all((0..10).map(|_| identity.credentials("eu-west-1"))).await;
            assert!(results.iter().all(|result| result.is_ok() == (good == 1)));
            assert_eq!(loads.load(Ordering::Relaxed), 1);
        }
    }

    #[tokio::test]
    async fn credentials_are_renewed_minutes_before_they_expire() {
        let (identity, _) = counting(Duration::from_secs(3600), 2);
        let expiry = identity.credentials("eu-west-1").await.unwrap().expiry().unwrap();
        assert_eq!(identity.state().held.as_ref().unwrap().renew_at, expiry - Duration::from_secs(300));
        fall_due(&identity).await;
        assert_eq!(identity.credentials("eu-west-1").await.unwrap().access_key_id(), "key2");
    }

    #[tokio::test]
    async fn a_failed_renewal_keeps_credentials_only_while_they_are_valid() {
        for (life, kept) in [(Duration::from_secs(3600), true), (Duration::ZERO, false)] {
            let (identity, _) = counting(life, 1);
            identity.credentials("eu-west-1").await.unwrap();
            fall_due(&identity).await;
            assert_eq!(identity.credentials("eu-west-1").await.is_ok(), kept);
        }
    }

    #[tokio::test]
    async fn many_rejections_of_the_same_keys_cause_one_load() {
        let (identity, loads) = counting(Duration::from_secs(3600), 9);
        let first = identity.credentials("eu-west-1").await.unwrap();
        assert!(identity.replace(&first, "eu-west-1").await);
        assert!(identity.replace(&first, "eu-west-1").await);
        assert_eq!(loads.load(Ordering::Relaxed), 2);
    }
}
