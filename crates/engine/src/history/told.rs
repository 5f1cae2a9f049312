//! What a timer has announced, so that its next run does not announce it again. Losing it only causes a repeat.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::shelf::TIME_LIMIT;
use crate::notify::Notice;
use crate::session::Session;

const KEY: &str = "told";
/// Timers with different files find different things, so each file has a memory of its own.
const MOST_FILES: usize = 4;
const MOST_NOTICES: usize = 2000;
const REMIND_AFTER: SignedDuration = SignedDuration::from_hours(24);

/// The holds, failures and objection that have been announced for one file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Told {
    digest: String,
    /// When the oldest of them was.
    since: Timestamp,
    notices: BTreeSet<String>,
}

impl Told {
    pub(super) fn from_stored(stored: &str, digest: &str, now: Timestamp) -> Self {
        let holds = |it: &Self| it.digest == digest && now.duration_since(it.since).abs() < REMIND_AFTER;
        let known = parse(stored).into_iter().find(holds);
        known.unwrap_or_else(|| Self { digest: digest.into(), since: now, notices: BTreeSet::new() })
    }

    /// Whether this one is no news.
    pub fn has(&self, notice: &Notice) -> bool {
        notice.fingerprint().is_some_and(|it| self.notices.contains(&it))
    }

    /// What is to be remembered once a run's notices have all been announced; `None` if that is the same.
    pub fn after(&self, notices: &[Notice]) -> Option<Self> {
        let notices = notices.iter().filter_map(Notice::fingerprint).take(MOST_NOTICES).collect();
        (notices != self.notices).then(|| Self { notices, ..self.clone() })
    }

    pub(super) fn put_in(&self, stored: &str) -> String {
        let others = parse(stored).into_iter().filter(|it| it.digest != self.digest);
        let all = Some(self.clone()).filter(|it| !it.notices.is_empty()).into_iter().chain(others);
        serde_json::json!(Vec::from_iter(all.take(MOST_FILES))).to_string()
    }
}

fn parse(stored: &str) -> Vec<Told> {
    serde_json::from_str(stored).unwrap_or_default()
}

impl Session {
    /// What cannot be read counts as never announced.
    pub async fn told(&self, stack: &str, digest: &str) -> Told {
        let read = timeout(TIME_LIMIT, async { self.shelf(stack)?.read(KEY).await.ok()? }).await;
        Told::from_stored(&read.ok().flatten().unwrap_or_default(), digest, self.clock.now())
    }

    /// It gives up within seconds, and only logs a failure.
    pub async fn note_told(&self, stack: &str, told: &Told) {
        let Some(shelf) = self.shelf(stack) else { return };
        if let Err(fault) = shelf.update(KEY, |stored| Some(told.put_in(stored))).await {
            tracing::warn!("the next run will repeat its notifications: {}", fitout_spec::Escaped(&fault.message));
        }
    }
}
