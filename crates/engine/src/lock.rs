//! The write lock. AWS cannot turn a deposed writer away, so every write is fenced by the writer itself.

use std::pin::pin;
use std::sync::{Arc, Weak};
use std::task::Poll;
use std::time::Duration;

use fitout_plan::{Fault, TargetCluster, names};
use futures::future::{join_all, poll_fn};
use tokio::sync::Mutex;

use crate::lease::{Candidate, Lease, LeaseError, Terms};

/// Why a plan was not carried out.
#[derive(Clone, Debug, thiserror::Error)]
pub enum WriteError {
    /// Another writer kept the lock.
    #[error("{holder} is writing to this stack. Try again, or wait longer with --lock-timeout")]
    Locked {
        /// As it names itself.
        holder: String,
    },
    /// A call failed, or the plan no longer stands.
    #[error(transparent)]
    Fault(#[from] Fault),
}

/// The Leases of a stack's names; none for a run without the lock.
#[derive(Default)]
pub(crate) struct Fence(Vec<Lease>);

impl Fence {
    pub fn is_lost(&self) -> bool {
        self.0.iter().any(|lease| lease.lost().is_cancelled())
    }

    /// Lets a write go on only while the lock is known to be held; `None` if it is lost first. The check comes before
    /// each poll, so it also stops the later calls of one operation, and an SDK's own retries.
    pub async fn guard<T>(&self, write: impl Future<Output = T>) -> Option<T> {
        let mut write = pin!(write);
        loop {
            for lease in &self.0 {
                lease.until_live().await.then_some(())?;
            }
            let while_live = poll_fn(|context| match self.0.iter().all(Lease::is_live) {
                true => write.as_mut().poll(context).map(Some),
                false => Poll::Ready(None),
            });
            if let Some(result) = while_live.await {
                return Some(result);
            }
        }
    }

    async fn release(self) {
        join_all(self.0.into_iter().map(Lease::release)).await;
    }
}

/// Takes one stack's write lock for a process, whose passes share it.
pub struct Locker {
    /// This process, which also stands for leader under that name.
    pub candidate: Candidate,
    held: Mutex<Weak<Fence>>,
}

impl Locker {
    /// It takes nothing until a run has something to write.
    pub fn new(candidate: Candidate) -> Self {
        Self { candidate, held: Mutex::default() }
    }

    /// A renamed stack takes its former name's lock too.
    pub(crate) async fn take(&self, target: &TargetCluster, patience: Duration) -> Result<Arc<Fence>, WriteError> {
        let mut held = self.held.lock().await;
        if let Some(fence) = held.upgrade().filter(|fence| !fence.is_lost()) {
            return Ok(fence);
        }
        let mut fence = Fence::default();
        for stack in target.stack_names() {
            match self.candidate.acquire(&names::write_lock(stack), Terms::WRITE_LOCK, patience).await {
                Ok(lease) => fence.0.push(lease),
                Err(error) => {
                    fence.release().await;
                    return Err(match error {
                        LeaseError::Held { holder } => WriteError::Locked { holder },
                        LeaseError::Fault(fault) => fault.into(),
                    });
                }
            }
        }
        let fence = Arc::new(fence);
        *held = Arc::downgrade(&fence);
        Ok(fence)
    }

    /// The last pass to give it back releases it.
    pub(crate) async fn give_back(&self, fence: Arc<Fence>) {
        let _exclusive = self.held.lock().await;
        if let Some(fence) = Arc::into_inner(fence) {
            fence.release().await;
        }
    }
}
