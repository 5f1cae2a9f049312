//! Reads a stack's queues into a feed, and proves that events arrive.
//!
//! A missing trail, a disabled rule and a quiet account all look the same from a queue. So the reader makes a *probe*
//! in each queue's region, a call that changes nothing, and waits for its event.

use std::cell::RefCell;
use std::time::Duration;

use fitout_engine::{EventQueues, Message, doubling};
use fitout_plan::Fault;
use fitout_spec::Escaped;
use futures::StreamExt;
use futures::future::{join_all, try_join_all};
use futures::stream::FuturesUnordered;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::event::Event;
use super::feed::{Feed, Flow};

/// With the wait for an answer, this is the longest that a silence goes unnoticed: one minute.
const PROBE_EVERY: Duration = Duration::from_secs(30);
const SILENT_AFTER: Duration = Duration::from_secs(30);
/// Delivery is best effort, so one lost probe proves nothing.
const REPEAT_AFTER: Duration = Duration::from_secs(10);
/// The receives under way at once while a queue has a backlog.
const MOST_RECEIVES: usize = 4;
const FIRST_RETRY: Duration = Duration::from_secs(1);

/// Never ends. `stack` names the reader in the log.
pub async fn read(feed: &Feed, api: &dyn EventQueues, urls: &[String], stack: &str) {
    let _reader = Reader::join(feed);
    loop {
        let _turn = feed.turn.lock().await;
        let _on_duty = OnDuty(feed);
        let queues: Vec<_> = urls.iter().map(|url| Queue::new(feed, api, url)).collect();
        tokio::select! {
            biased;
            _ = join_all(queues.iter().map(Queue::receive)) => {}
            () = keep_probing(feed, &queues, stack) => {}
        }
    }
}

/// Counts a stack among those that have queues.
struct Reader<'a>(&'a Feed);

impl<'a> Reader<'a> {
    fn join(feed: &'a Feed) -> Self {
        if feed.readers.replace(feed.readers.get() + 1) == 0 {
            feed.set_flow(Flow::Starting);
        }
        Self(feed)
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        if self.0.readers.replace(self.0.readers.get() - 1) == 1 {
            self.0.set_flow(Flow::Off);
        }
    }
}

/// What one stack's probes have shown does not hold for the next one's queues.
struct OnDuty<'a>(&'a Feed);

impl Drop for OnDuty<'_> {
    fn drop(&mut self) {
        if self.0.is_flowing() {
            self.0.set_flow(Flow::Starting);
        }
    }
}

/// Ends when these queues are silent and another stack's can be tried.
async fn keep_probing(feed: &Feed, queues: &[Queue<'_>], stack: &str) {
    loop {
        let result = try_join_all(queues.iter().map(Queue::probe)).await.map(drop);
        let (before, has_failed) = (feed.flow(), result.is_err());
        feed.note_probes(result);
        match (before, feed.flow()) {
            (Flow::Silent(_), Flow::Silent(_)) | (Flow::Flowing { .. }, Flow::Flowing { .. }) => {}
            (_, Flow::Silent(why)) => tracing::warn!(stack, "no drift events, so AWS is polled: {}", Escaped(&why)),
            _ => tracing::info!(stack, "drift events flow"),
        }
        let _ = timeout(PROBE_EVERY, feed.in_doubt.notified()).await;
        if has_failed && feed.readers.get() > 1 {
            return;
        }
    }
}

struct Queue<'a> {
    feed: &'a Feed,
    api: &'a dyn EventQueues,
    url: &'a str,
    /// The token of the probes that are out, and what fires when one is back. Late ones do not count.
    awaited: RefCell<Option<String>>,
    answered: Notify,
    /// Why the last receive failed.
    fault: RefCell<Option<Fault>>,
}

impl<'a> Queue<'a> {
    fn new(feed: &'a Feed, api: &'a dyn EventQueues, url: &'a str) -> Self {
        Self { feed, api, url, awaited: RefCell::default(), answered: Notify::new(), fault: RefCell::default() }
    }

    /// Never ends.
    async fn receive(&self) {
        let (mut under_way, mut failures) = (FuturesUnordered::from_iter([self.receive_once()]), 0);
        while let Some(result) = under_way.next().await {
            let wanted = if result.as_ref().is_ok_and(|count| *count == Message::BATCH) { MOST_RECEIVES } else { 1 };
            failures = if result.is_ok() { 0 } else { failures + 1 };
            if result.as_ref().is_err_and(|fault| !fault.kind.is_retryable()) && self.feed.is_flowing() {
                self.feed.in_doubt.notify_one();
            }
            self.fault.replace(result.err());
            if failures > 0 && under_way.is_empty() {
                sleep(doubling(FIRST_RETRY, failures - 1, REPEAT_AFTER)).await;
            }
            under_way.extend((under_way.len()..wanted).map(|_| self.receive_once()));
        }
    }

    /// Returns how many messages came.
    async fn receive_once(&self) -> Result<usize, Fault> {
        let messages = self.api.receive(self.url).await?;
        for event in messages.iter().filter_map(|message| Event::parse(&message.body)) {
            if self.awaited.borrow_mut().take_if(|token| event.names.contains(token)).is_some() {
                self.answered.notify_waiters();
            }
            self.feed.deliver(&event);
        }
        if !messages.is_empty() {
            self.api.acknowledge(self.url, &messages).await?;
        }
        Ok(messages.len())
    }

    /// Whether a call in the queue's region comes back as an event in time; if not, why.
    async fn probe(&self) -> Result<(), String> {
        let (token, answered) = (format!("fitout-probe-{:016x}", fastrand::u64(..)), self.answered.notified());
        self.awaited.replace(Some(token.clone()));
        let mut failed = None;
        let keep_sending = async {
            loop {
                match self.api.probe(self.url, &token).await {
                    Err(fault) if !fault.kind.is_retryable() => return Err(fault.message),
                    result => failed = result.err(),
                }
                sleep(REPEAT_AFTER).await;
            }
        };
        tokio::select! {
            biased;
            () = answered => return Ok(()),
            () = sleep(SILENT_AFTER) => {}
            refused = keep_sending => return refused,
        }
        Err(self.fault.borrow().clone().or(failed).map_or_else(|| self.unanswered(), |fault| fault.message))
    }

    fn unanswered(&self) -> String {
        let (url, seconds) = (self.url, SILENT_AFTER.as_secs());
        format!(
            "a test call did not reach {url} within {seconds} s. That needs a trail that logs writes in the queue's region, and the rule and queue as fitout makes them"
        )
    }
}
