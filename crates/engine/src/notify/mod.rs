//! Tells people what unattended writers did, and could not do. No pass ever waits for it.

mod batch;
mod defuse;
mod notice;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use self::batch::Batch;
pub use self::notice::Notice;
use crate::pace::doubling;

/// Holds the URL, which is a secret.
pub const NOTIFY_URL_VARIABLE: &str = "FITOUT_NOTIFY_URL";

/// How long the first notice waits for others of the same cause.
const GATHER: Duration = Duration::from_secs(2);
/// The least time from one message to the next.
const GAP: Duration = Duration::from_secs(30);
const POST_LIMIT: Duration = Duration::from_secs(10);
const FIRST_RETRY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(300);
const FLUSH_LIMIT: Duration = Duration::from_secs(3);

/// Where messages go.
#[async_trait]
pub trait Receiver: Send + Sync {
    /// Returns once the receiver has accepted this JSON.
    async fn post(&self, body: String) -> Result<(), Undelivered>;
}

/// Why a message was not accepted.
#[derive(Clone, Debug)]
pub struct Undelivered {
    /// For the log, so it has no part of the URL.
    pub reason: String,
    /// The same message would be refused again.
    pub is_final: bool,
}

/// Merges the notices of all of a process's stacks, and posts them. The default one posts nothing.
#[derive(Clone, Default)]
pub struct Notifier(Option<Arc<Outbox>>);

#[derive(Default)]
struct Outbox {
    waiting: Mutex<Batch>,
    arrived: Notify,
    closing: CancellationToken,
    /// Fires when the last message has been tried.
    closed: CancellationToken,
    /// Fires when a message is given up.
    lost: CancellationToken,
}

impl Notifier {
    /// Posts from a task of its own.
    pub fn start(receiver: impl Receiver + 'static) -> Self {
        let outbox = Arc::new(Outbox::default());
        tokio::spawn(outbox.clone().deliver(receiver));
        Self(Some(outbox))
    }

    /// Whether there is a receiver.
    pub fn is_enabled(&self) -> bool {
        self.0.is_some()
    }

    /// Returns at once. What is news is for the caller to decide.
    pub fn tell(&self, notice: Notice) {
        let Some(outbox) = &self.0 else { return };
        outbox.waiting.lock().add(notice);
        outbox.arrived.notify_one();
    }

    /// Before the process exits: posts what waits, for 3 s at most. Tells whether every notice has been accepted.
    pub async fn flush(&self) -> bool {
        let Some(outbox) = &self.0 else { return true };
        outbox.closing.cancel();
        let is_closed = timeout(FLUSH_LIMIT, outbox.closed.cancelled()).await.is_ok();
        if !is_closed {
            tracing::warn!("the receiver of {NOTIFY_URL_VARIABLE} has not answered, so a notification may be lost");
        }
        is_closed && !outbox.lost.is_cancelled()
    }
}

impl Outbox {
    async fn deliver(self: Arc<Self>, receiver: impl Receiver) {
        let (mut not_before, mut failures) = (Instant::now(), 0);
        while self.has_more().await {
            self.closing.run_until_cancelled(sleep_until(not_before.max(Instant::now() + GATHER))).await;
            let (is_last_try, batch) = (self.closing.is_cancelled(), std::mem::take(&mut *self.waiting.lock()));
            let silent = |_| Err(Undelivered { reason: "it did not answer in time".into(), is_final: false });
            let result = timeout(POST_LIMIT, receiver.post(batch.message())).await.unwrap_or_else(silent);
            not_before = Instant::now() + GAP;
            let Err(Undelivered { reason, is_final }) = result else {
                failures = 0;
                continue;
            };
            if failures == 0 {
                tracing::warn!("cannot post to {NOTIFY_URL_VARIABLE}: {reason}");
            }
            if is_final || is_last_try {
                self.lost.cancel();
            } else {
                self.waiting.lock().put_back(batch);
                not_before = Instant::now() + doubling(FIRST_RETRY, failures, LONGEST_RETRY);
            }
            failures += 1;
        }
        self.closed.cancel();
    }

    /// Waits for a notice; false once it is closing and has none.
    async fn has_more(&self) -> bool {
        while self.waiting.lock().is_empty() {
            if self.closing.is_cancelled() {
                return false;
            }
            self.closing.run_until_cancelled(self.arrived.notified()).await;
        }
        true
    }
}
