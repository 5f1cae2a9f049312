//! Locks, as Leases in `kube-system`.

use std::time::Duration;

use fitout_plan::{Fault, FaultKind};
use jiff::{SignedDuration, Timestamp};
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::Kubernetes;
use crate::call::{Call, Place};
use crate::failure::{Failure, found};

const DURATION: Duration = Duration::from_secs(15);
const RENEW_EVERY: Duration = Duration::from_secs(5);
/// Short of `DURATION`, so that a holder stops before another can start.
const GIVE_UP_AFTER: Duration = Duration::from_secs(10);
/// AWS refuses a signature from a clock that is further out.
const CLOCK_ERROR: Duration = Duration::from_secs(15 * 60);
/// Leaves time for a second try on a new connection.
const RENEW_TIMEOUT: Duration = Duration::from_secs(3);
const FIRST_POLL: Duration = Duration::from_millis(250);
const SLOWEST_POLL: Duration = Duration::from_secs(2);
const SETBACKS_ALLOWED: u32 = 3;

#[derive(Debug, thiserror::Error)]
pub enum LeaseError {
    #[error("the lock is held by {holder}")]
    Held { holder: String },
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// A held lock. Dropping it stops the renewals and leaves it to expire.
pub struct Lease {
    tenure: Tenure,
    lost: CancellationToken,
    renewals: AbortOnDropHandle<()>,
}

impl Lease {
    /// Fires when the lock has been taken over or deleted, or could not be renewed for 10 s.
    pub fn lost(&self) -> CancellationToken {
        self.lost.clone()
    }

    /// Deletes the Lease if it is still ours. If that fails, it expires by itself.
    pub async fn release(self) {
        drop(self.renewals);
        let name = &self.tenure.name;
        match timeout(RENEW_EVERY, self.tenure.end()).await {
            Ok(Ok(())) => {}
            Ok(Err(failure)) => tracing::warn!("lock {name} is left to expire: {}", failure.fault),
            Err(_) => tracing::warn!("lock {name} is left to expire: the cluster did not reply"),
        }
    }
}

impl Kubernetes {
    /// Takes the lock, waiting up to `patience` for another holder to release it or let it expire.
    pub async fn acquire(&self, name: &str, holder: &str, patience: Duration) -> Result<Lease, LeaseError> {
        let mut tenure = Tenure { kubernetes: self.clone(), name: name.into(), holder: holder.into(), since: None };
        let started = Instant::now();
        let (mut poll, mut setbacks, mut sighting) = (FIRST_POLL, 0, Sighting::default());
        loop {
            let asked = Instant::now();
            match tenure.take(&mut sighting).await {
                Ok(Ok(object)) => {
                    let lost = CancellationToken::new();
                    let renewals = tokio::spawn(tenure.clone().keep(object, asked, lost.clone()));
                    return Ok(Lease { tenure, lost, renewals: AbortOnDropHandle::new(renewals) });
                }
                Ok(Err(holder)) => {
                    let left = patience.saturating_sub(started.elapsed());
                    if left.is_zero() {
                        return Err(LeaseError::Held { holder });
                    }
                    setbacks = 0;
                    sleep(poll.min(left)).await;
                    poll = poll.mul_f32(1.25).min(SLOWEST_POLL);
                }
                Err(Failure { fault, .. }) => {
                    setbacks += 1;
                    match fault.kind {
                        // A rival was quicker. The next look names it.
                        FaultKind::Conflict if setbacks <= 10 * SETBACKS_ALLOWED => {}
                        FaultKind::Transient | FaultKind::Throttled if setbacks <= SETBACKS_ALLOWED => {
                            sleep(poll).await
                        }
                        _ => return Err(fault.into()),
                    }
                }
            }
        }
    }
}

/// One holder's claim. The time tells it from another claim made under the same name.
#[derive(Clone)]
struct Tenure {
    kubernetes: Kubernetes,
    name: String,
    holder: String,
    since: Option<String>,
}

impl Tenure {
    fn place(&self) -> Place<'_> {
        Place::all("coordination.k8s.io/v1", "leases").within("kube-system").named(&self.name)
    }

    fn holds(&self, lease: &Value) -> bool {
        let spec = &lease["spec"];
        spec["holderIdentity"] == *self.holder
            && self.since.as_ref().is_some_and(|since| spec["acquireTime"] == **since)
    }

    /// The Lease as written, or who holds it.
    async fn take(&mut self, sighting: &mut Sighting) -> Result<Result<Value, String>, Failure> {
        let live: Option<Value> = found(self.kubernetes.send(&Call::get(self.place())).await)?;
        // It is ours already if the reply to an earlier try was lost.
        if let Some(live) = live.as_ref().filter(|live| !self.holds(live))
            && let Some(holder) = holder(live, Timestamp::now(), sighting.unchanged_for(live))
        {
            return Ok(Err(holder.into()));
        }
        let now = micro_time();
        self.since = Some(now.clone());
        let mut lease = json!({
            "apiVersion": self.place().api_version,
            "kind": "Lease",
            "metadata": {"name": self.name, "labels": {"app.kubernetes.io/managed-by": "fitout"}},
            "spec": {
                "holderIdentity": self.holder,
                "leaseDurationSeconds": DURATION.as_secs(),
                "acquireTime": now,
                "renewTime": now,
            },
        });
        let call = match live {
            Some(live) => {
                lease["metadata"]["uid"] = live["metadata"]["uid"].clone();
                lease["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
                Call::update(self.place(), &lease)
            }
            None => Call::create(self.place(), &lease),
        };
        self.kubernetes.send_within(RENEW_EVERY, &call).await.map(Ok)
    }

    async fn keep(self, mut lease: Value, mut renewed: Instant, lost: CancellationToken) {
        let why = loop {
            sleep_until(renewed + RENEW_EVERY).await;
            let deadline = renewed + GIVE_UP_AFTER;
            match timeout_at(deadline, self.renew(&mut lease)).await {
                Ok(Some(at)) => renewed = at,
                Ok(None) => break "it was taken over or deleted",
                Err(_) => break "it could not be renewed in time",
            }
        };
        tracing::warn!("lost lock {}: {why}", self.name);
        lost.cancel();
    }

    /// Tries until it has renewed, and returns as of when; or until the Lease is no longer ours.
    async fn renew(&self, lease: &mut Value) -> Option<Instant> {
        loop {
            let asked = Instant::now();
            lease["spec"]["renewTime"] = micro_time().into();
            match self.kubernetes.send_within(RENEW_TIMEOUT, &Call::update(self.place(), lease)).await {
                Ok(renewed) => {
                    *lease = renewed;
                    return Some(asked);
                }
                Err(failure) if failure.is_conflict() => {
                    if let Ok(live) = self.look().await {
                        *lease = live?;
                    }
                }
                Err(failure) => tracing::debug!("{}", failure.fault),
            }
            sleep(FIRST_POLL).await;
        }
    }

    /// The Lease, if it is still ours.
    async fn look(&self) -> Result<Option<Value>, Failure> {
        let live = found(self.kubernetes.send_within(RENEW_TIMEOUT, &Call::get(self.place())).await)?;
        Ok(live.filter(|live| self.holds(live)))
    }

    async fn end(&self) -> Result<(), Failure> {
        while let Some(Value::Object(live)) = self.look().await? {
            let metadata = live.get("metadata").unwrap_or(&Value::Null);
            let unchanged = json!({"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]});
            let call = Call::delete(self.place(), &json!({"preconditions": unchanged}));
            match self.kubernetes.send::<IgnoredAny>(&call).await {
                // A last renewal may have been on its way.
                Err(failure) if failure.is_conflict() => {}
                deleted => return deleted.map(drop),
            }
        }
        Ok(())
    }
}

/// When a waiter first saw the present renewal, by its own clock.
#[derive(Default)]
struct Sighting(Option<(Value, Instant)>);

impl Sighting {
    fn unchanged_for(&mut self, lease: &Value) -> Duration {
        self.0.take_if(|(spec, _)| *spec != lease["spec"]);
        self.0.get_or_insert_with(|| (lease["spec"].clone(), Instant::now())).1.elapsed()
    }
}

/// Who holds a Lease that has not expired. Two machines' clocks may differ, so an old stamp counts only once the
/// Lease has stood still for as long as a holder goes on without renewing, or is older than any clock error.
fn holder(lease: &Value, now: Timestamp, unchanged_for: Duration) -> Option<&str> {
    let spec = &lease["spec"];
    let holder = spec["holderIdentity"].as_str().filter(|holder| !holder.is_empty())?;
    let duration = spec["leaseDurationSeconds"].as_u64().map_or(DURATION, Duration::from_secs);
    let renewed = spec["renewTime"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
    let age = renewed.map_or(SignedDuration::ZERO, |renewed| now.duration_since(renewed).max(SignedDuration::ZERO));
    let overdue = age.unsigned_abs().checked_sub(duration);
    let stale = overdue.is_some_and(|overdue| unchanged_for >= GIVE_UP_AFTER || overdue >= CLOCK_ERROR);
    (!stale && unchanged_for < duration).then_some(holder)
}

fn micro_time() -> String {
    format!("{:.6}", Timestamp::now())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_held(identity: &str, renewed: &str, watched_for: u64) -> bool {
        let renewed = format!("2026-01-01T00:{renewed}.000000Z");
        let lease = json!({"spec": {"holderIdentity": identity, "leaseDurationSeconds": 15, "renewTime": renewed}});
        holder(&lease, "2026-01-01T00:01:00Z".parse().unwrap(), Duration::from_secs(watched_for)).is_some()
    }

    #[test]
    fn a_lease_expires_fifteen_seconds_after_its_renewal() {
        assert!(is_held("a", "00:46", 10));
        assert!(!is_held("a", "00:45", 10));
    }

    #[test]
    fn a_fast_clock_takes_no_lease_that_is_still_being_renewed() {
        assert!(is_held("a", "00:00", 9));
        let abandoned = json!({"spec": {"holderIdentity": "a", "renewTime": "2026-01-01T00:00:00.000000Z"}});
        assert_eq!(holder(&abandoned, "2026-01-01T00:15:15Z".parse().unwrap(), Duration::ZERO), None);
    }

    #[test]
    fn a_lease_without_a_holder_is_free() {
        assert!(!is_held("", "01:00", 0));
    }

    #[test]
    fn a_lease_stamped_in_the_future_expires_once_it_has_been_seen_to_stand_still() {
        assert!(is_held("a", "59:00", 14));
        assert!(!is_held("a", "59:00", 15));
    }
}
