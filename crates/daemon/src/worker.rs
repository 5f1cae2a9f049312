//! One stack's life: connect, wait for its Lease, lead.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use fitout_engine::{Lease, LeaseError, Session, Terms, doubling};
use fitout_plan::{Fault, names};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::memory::Memory;
use crate::reconciler::Reconciler;
use crate::reporter::Reporter;
use crate::status::{Role, SharedStatus};
use crate::{Daemon, Wanted, loops};

const SLOWEST_RETRY: Duration = Duration::from_secs(15);
/// Longer than a Lease lasts, so that one stamped by a fast clock is seen to stand still.
const STANDBY_PATIENCE: Duration = Duration::from_secs(600);

/// The task that looks after one stack.
pub struct Worker {
    daemon: Rc<Daemon>,
    wanted: watch::Receiver<Arc<Wanted>>,
    reporter: Reporter,
    stop: CancellationToken,
}

impl Worker {
    /// It follows `wanted` through new versions of the file, and reports in `shown`.
    pub fn new(
        daemon: Rc<Daemon>,
        wanted: watch::Receiver<Arc<Wanted>>,
        shown: SharedStatus,
        stop: CancellationToken,
    ) -> Self {
        let reporter = Reporter::new(shown, daemon.settings.notifier.clone());
        Self { daemon, wanted, reporter, stop }
    }

    /// Returns after the stop, once the writes in hand are finished and the Lease is released.
    pub async fn run(mut self) {
        let (daemon, stack) = (self.daemon.clone(), self.wanted.borrow().stack.clone());
        let open = async || (daemon.connect)(stack.clone()).await;
        let Some(session) = self.persist(open).await else { return };
        let memory = Memory::default();
        while !self.stop.is_cancelled() {
            let mut failed_before = false;
            let elect = async || {
                // The endpoint or its CA may be what has changed.
                if std::mem::replace(&mut failed_before, true) {
                    session.relocate(&stack).await?;
                }
                self.elect(&session, &stack.name).await
            };
            let Some(lease) = self.persist(elect).await else { return };
            self.reporter.role(if daemon.settings.dry_run { Role::Observer } else { Role::Leader }, None);
            let lost = lease.as_ref().map(Lease::lost).cloned().unwrap_or_default();
            memory.begin_leading();
            while !self.stop.is_cancelled() && !lost.is_cancelled() {
                self.lead(&session, &memory, &lost).await;
            }
            match lease {
                Some(_) if lost.is_cancelled() => self.reporter.role(Role::Connecting, None),
                Some(lease) => lease.release().await,
                None => {}
            }
        }
    }

    /// Tries until it works; `None` once stopped.
    async fn persist<T>(&self, mut attempt: impl AsyncFnMut() -> Result<T, Fault>) -> Option<T> {
        let (mut failures, mut woken) = (0, self.wanted.clone());
        loop {
            woken.mark_unchanged();
            match self.stop.run_until_cancelled(Box::pin(attempt())).await? {
                Ok(value) => return Some(value),
                Err(fault) => self.reporter.disconnected(&fault.message),
            }
            let delay = doubling(Duration::from_secs(1), failures, SLOWEST_RETRY);
            let _ = self.stop.run_until_cancelled(tokio::time::timeout(delay, woken.changed())).await?;
            failures += 1;
        }
    }

    /// Waits until this replica is the active one. A dry run needs no Lease.
    async fn elect(&self, session: &Session, stack: &str) -> Result<Option<Lease>, Fault> {
        let Some(locker) = session.locker.as_ref().filter(|_| !self.daemon.settings.dry_run) else { return Ok(None) };
        let mut patience = Duration::ZERO;
        loop {
            match locker.candidate.acquire(&names::leader_lease(stack), Terms::LEADERSHIP, patience).await {
                Ok(lease) => return Ok(Some(lease)),
                Err(LeaseError::Held { holder }) => self.reporter.role(Role::Standby, Some(&holder)),
                Err(LeaseError::Fault(fault)) => return Err(fault),
            }
            patience = STANDBY_PATIENCE;
        }
    }

    /// Reconciles one version of the file. Its passes end before the next version's begin, so the two never fight.
    async fn lead(&mut self, session: &Session, memory: &Memory, lost: &CancellationToken) {
        let (wanted, stop) = (self.wanted.borrow_and_update().clone(), self.stop.child_token());
        memory.take_file(&wanted.digest);
        let reconciler = Reconciler::new(&self.daemon, session, &wanted, memory, &self.reporter, stop.clone());
        let end = async {
            tokio::select! {
                biased;
                _ = self.wanted.changed() => {}
                () = lost.cancelled() => {}
                () = stop.cancelled() => {}
            }
            stop.cancel();
        };
        tokio::join!(loops::run(&reconciler), end);
    }
}
