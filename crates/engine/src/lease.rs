//! Leases in `kube-system`, which serve as the write lock and to choose a leader.

use std::sync::Arc;
use std::time::Duration;

use fitout_plan::{Fault, FaultKind};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::clock::Clock;
use crate::provider::Leases;

/// How a Lease is kept. Both kinds outlast a stall of the apiserver of 10 s.
#[derive(Clone, Copy)]
pub struct Terms {
    duration: Duration,
    renew_every: Duration,
    /// Short of `duration`, so that a holder stops before another can start.
    give_up_after: Duration,
}

impl Terms {
    /// Its margin leaves a write that is on its way time to land.
    pub const WRITE_LOCK: Self = Self::in_seconds(20, 2, 17);
    /// A leader writes only under the write lock, so a quick takeover matters more than a margin.
    pub const LEADERSHIP: Self = Self::in_seconds(15, 3, 14);

    const fn in_seconds(duration: u64, renew_every: u64, give_up_after: u64) -> Self {
        Self {
            duration: Duration::from_secs(duration),
            renew_every: Duration::from_secs(renew_every),
            give_up_after: Duration::from_secs(give_up_after),
        }
    }
}

/// How late a renewal may be before writes wait for it.
const LEEWAY: Duration = Duration::from_secs(1);
/// AWS refuses a signature from a clock that is further out.
const CLOCK_ERROR: Duration = Duration::from_secs(15 * 60);
const RELEASE_WITHIN: Duration = Duration::from_secs(5);
const FIRST_POLL: Duration = Duration::from_millis(250);
const SLOWEST_POLL: Duration = Duration::from_secs(2);
const SETBACKS_ALLOWED: u32 = 3;

/// Why a Lease was not taken.
#[derive(Debug, thiserror::Error)]
pub enum LeaseError {
    /// Another holder kept it for as long as this one would wait.
    #[error("the lock is held by {holder}")]
    Held {
        /// As it names itself.
        holder: String,
    },
    /// A call to the cluster failed.
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// A process that may hold Leases.
#[derive(Clone)]
pub struct Candidate {
    /// The cluster that keeps them.
    pub api: Arc<dyn Leases>,
    /// Stamps the renewals.
    pub clock: Clock,
    /// How others are told of it.
    pub holder: String,
}

/// The last renewal that the apiserver confirmed.
#[derive(Clone, Copy)]
struct Renewal {
    asked: Instant,
    /// The same by the time of day, which unlike the other clock runs on while a machine is suspended.
    asked_at: Timestamp,
    confirmed: Instant,
}

/// A held Lease. Dropping it stops the renewals and leaves it to expire.
pub struct Lease {
    tenure: Tenure,
    renewed: watch::Receiver<Renewal>,
    lost: CancellationToken,
    renewals: AbortOnDropHandle<()>,
}

impl Lease {
    /// Fires when the Lease has been taken over or deleted, or could not be renewed in time.
    pub fn lost(&self) -> &CancellationToken {
        &self.lost
    }

    /// Whether it is known to be held at this instant. After a freeze it is not, until it has been renewed.
    pub fn is_live(&self) -> bool {
        let Renewal { asked, asked_at, confirmed } = *self.renewed.borrow();
        let age = asked.elapsed().max(self.tenure.candidate.clock.now().duration_since(asked_at).unsigned_abs());
        let Terms { give_up_after, renew_every, .. } = self.tenure.terms;
        !self.lost.is_cancelled() && age < give_up_after && confirmed.elapsed() < renew_every + LEEWAY
    }

    /// Waits for a renewal if one is due. False once the Lease is lost.
    pub async fn until_live(&self) -> bool {
        let mut renewed = self.renewed.clone();
        while !self.is_live() {
            if !matches!(self.lost.run_until_cancelled(renewed.changed()).await, Some(Ok(()))) {
                return false;
            }
        }
        true
    }

    /// Deletes the Lease if it is still ours. If that fails, it expires by itself.
    pub async fn release(self) {
        drop(self.renewals);
        let name = &self.tenure.name;
        match timeout(RELEASE_WITHIN, self.tenure.end()).await {
            Ok(Ok(())) => {}
            Ok(Err(fault)) => tracing::warn!("lock {name} is left to expire: {fault}"),
            Err(_) => tracing::warn!("lock {name} is left to expire: the cluster did not reply"),
        }
    }
}

impl Candidate {
    /// Takes the Lease, waiting up to `patience` for another holder to release it or let it expire.
    pub async fn acquire(&self, name: &str, terms: Terms, patience: Duration) -> Result<Lease, LeaseError> {
        let mut tenure = Tenure { candidate: self.clone(), name: name.into(), terms, since: None };
        let started = Instant::now();
        let (mut poll, mut setbacks, mut sighting) = (FIRST_POLL, 0, Sighting::default());
        loop {
            let (asked, asked_at) = (Instant::now(), self.clock.now());
            match tenure.take(&mut sighting).await {
                Ok(Ok(object)) => {
                    let (sender, renewed) = watch::channel(Renewal { asked, asked_at, confirmed: Instant::now() });
                    let lost = CancellationToken::new();
                    let renewals = tokio::spawn(tenure.clone().keep(object, sender, lost.clone()));
                    return Ok(Lease { tenure, renewed, lost, renewals: AbortOnDropHandle::new(renewals) });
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
                Err(fault) => {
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
    candidate: Candidate,
    name: String,
    terms: Terms,
    since: Option<String>,
}

impl Tenure {
    fn holds(&self, lease: &Value) -> bool {
        let spec = &lease["spec"];
        spec["holderIdentity"] == *self.candidate.holder
            && self.since.as_ref().is_some_and(|since| spec["acquireTime"] == **since)
    }

    /// The Lease as written, or who holds it.
    async fn take(&mut self, sighting: &mut Sighting) -> Result<Result<Value, String>, Fault> {
        let Candidate { api, clock, holder: name } = &self.candidate;
        let live = api.get_lease(&self.name).await?;
        // It is ours already if the reply to an earlier try was lost.
        if let Some(live) = live.as_ref().filter(|live| !self.holds(live))
            && let Some(holder) = holder(live, self.terms, clock.now(), sighting.unchanged_for(live))
        {
            return Ok(Err(holder.into()));
        }
        let now = micro_time(clock.now());
        let mut lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": self.name, "labels": {"app.kubernetes.io/managed-by": "fitout"}},
            "spec": {
                "holderIdentity": name,
                "leaseDurationSeconds": self.terms.duration.as_secs(),
                "acquireTime": now,
                "renewTime": now,
            },
        });
        if let Some(live) = live {
            lease["metadata"]["uid"] = live["metadata"]["uid"].clone();
            lease["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
        }
        self.since = Some(now);
        api.put_lease(&lease).await.map(Ok)
    }

    async fn keep(self, mut lease: Value, renewed: watch::Sender<Renewal>, lost: CancellationToken) {
        let why = loop {
            let last = renewed.borrow().asked;
            sleep_until(last + self.terms.renew_every).await;
            match timeout_at(last + self.terms.give_up_after, self.renew(&mut lease)).await {
                Ok(Some(renewal)) => _ = renewed.send_replace(renewal),
                Ok(None) => break "it was taken over or deleted",
                Err(_) => break "it could not be renewed in time",
            }
        };
        tracing::warn!("lost lock {}: {why}", self.name);
        lost.cancel();
    }

    /// Tries until it has renewed, or until the Lease is no longer ours.
    async fn renew(&self, lease: &mut Value) -> Option<Renewal> {
        loop {
            let (asked, asked_at) = (Instant::now(), self.candidate.clock.now());
            lease["spec"]["renewTime"] = micro_time(asked_at).into();
            match self.candidate.api.put_lease(lease).await {
                Ok(renewed) => {
                    *lease = renewed;
                    return Some(Renewal { asked, asked_at, confirmed: Instant::now() });
                }
                Err(fault) if fault.kind == FaultKind::Conflict => {
                    if let Ok(live) = self.look().await {
                        *lease = live?;
                    }
                }
                Err(fault) => tracing::debug!("{fault}"),
            }
            sleep(FIRST_POLL).await;
        }
    }

    /// The Lease, if it is still ours.
    async fn look(&self) -> Result<Option<Value>, Fault> {
        Ok(self.candidate.api.get_lease(&self.name).await?.filter(|live| self.holds(live)))
    }

    async fn end(&self) -> Result<(), Fault> {
        while let Some(live) = self.look().await? {
            match self.candidate.api.delete_lease(&live).await {
                // A last renewal may have been on its way.
                Err(fault) if fault.kind == FaultKind::Conflict => {}
                deleted => return deleted,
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
fn holder(lease: &Value, terms: Terms, now: Timestamp, unchanged_for: Duration) -> Option<&str> {
    let spec = &lease["spec"];
    let holder = spec["holderIdentity"].as_str().filter(|holder| !holder.is_empty())?;
    let duration = spec["leaseDurationSeconds"].as_u64().map_or(terms.duration, Duration::from_secs);
    let renewed = spec["renewTime"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
    let age = renewed.map_or(SignedDuration::ZERO, |renewed| now.duration_since(renewed).max(SignedDuration::ZERO));
    let overdue = age.unsigned_abs().checked_sub(duration);
    let stale = overdue.is_some_and(|overdue| unchanged_for >= terms.give_up_after || overdue >= CLOCK_ERROR);
    (!stale && unchanged_for < duration).then_some(holder)
}

fn micro_time(time: Timestamp) -> String {
    format!("{time:.6}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_held(identity: &str, renewed: &str, watched_for: u64) -> bool {
        let renewed = format!("2026-01-01T00:{renewed}.000000Z");
        let lease = json!({"spec": {"holderIdentity": identity, "leaseDurationSeconds": 20, "renewTime": renewed}});
        holder(&lease, Terms::WRITE_LOCK, "2026-01-01T00:01:00Z".parse().unwrap(), Duration::from_secs(watched_for))
            .is_some()
    }

    #[test]
    fn a_lease_expires_twenty_seconds_after_its_renewal() {
        assert!(is_held("a", "00:41", 17));
        assert!(!is_held("a", "00:40", 17));
    }

    #[test]
    fn a_fast_clock_takes_no_lease_that_is_still_being_renewed() {
        assert!(is_held("a", "00:00", 16));
        let abandoned = json!({"spec": {"holderIdentity": "a", "renewTime": "2026-01-01T00:00:00.000000Z"}});
        assert_eq!(
            holder(&abandoned, Terms::WRITE_LOCK, "2026-01-01T00:15:20Z".parse().unwrap(), Duration::ZERO),
            None
        );
    }

    #[test]
    fn a_lease_without_a_holder_is_free() {
        assert!(!is_held("", "01:00", 0));
    }

    #[test]
    fn a_lease_stamped_in_the_future_expires_once_it_has_been_seen_to_stand_still() {
        assert!(is_held("a", "59:00", 19));
        assert!(!is_held("a", "59:00", 20));
    }
}
