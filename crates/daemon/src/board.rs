//! What the daemon shows of itself. The JSON of /status is a promise to users.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fitout_plan::Pause;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::ledger::Lane;
use crate::metrics::{self, Durations};
use fitout_engine::summary::{ChangeSummary, FORMAT_VERSION, Standing};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Role {
    #[default]
    Connecting,
    Standby,
    Leader,
    /// A dry run.
    Observer,
}

#[derive(Serialize)]
pub struct Repair {
    pub time: Timestamp,
    #[serde(flatten)]
    pub change: ChangeSummary,
}

#[derive(Default)]
pub struct Counts {
    /// By lane, and by whether they went well.
    pub passes: BTreeMap<(Lane, bool), u64>,
    /// By kind, as are the repairs.
    pub drift: BTreeMap<String, u64>,
    pub repairs: BTreeMap<String, u64>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StackStatus {
    pub stack: String,
    pub file: String,
    pub role: Role,
    pub error: Option<String>,
    /// Of the whole stack, as is the last success.
    pub last_pass: Option<Timestamp>,
    pub last_success: Option<Timestamp>,
    pub report_only: Option<String>,
    pub pauses: Vec<Pause>,
    pub resources: Vec<Standing>,
    pub drift: Vec<ChangeSummary>,
    pub held: Vec<ChangeSummary>,
    /// Newest first.
    pub repairs: VecDeque<Repair>,
    #[serde(skip)]
    pub counts: Counts,
}

impl StackStatus {
    pub fn forget_findings(&mut self) {
        (self.resources, self.drift, self.held, self.pauses, self.report_only) = Default::default();
    }

    fn is_up(&self) -> bool {
        self.role == Role::Standby
            || (self.last_pass.is_some() && !self.resources.is_empty())
            || self.last_success.is_some()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One stack's place on the board.
#[derive(Clone)]
pub struct Card(Arc<Mutex<StackStatus>>);

impl Card {
    pub fn new(stack: &str, file: &Path) -> Self {
        let status = StackStatus { stack: stack.into(), file: file.display().to_string(), ..StackStatus::default() };
        Self(Arc::new(Mutex::new(status)))
    }

    pub fn lock(&self) -> MutexGuard<'_, StackStatus> {
        lock(&self.0)
    }
}

#[derive(Serialize)]
pub struct FileError {
    /// `None` for the folder itself.
    pub file: Option<String>,
    pub message: String,
}

#[derive(Default)]
struct Posted {
    cards: Vec<Card>,
    file_errors: Vec<FileError>,
    has_been_ready: bool,
    stopping: bool,
}

/// Each AWS service with its calls and its throttled calls so far.
pub type AwsCalls = Vec<(&'static str, u64, u64)>;

pub struct Board {
    posted: Mutex<Posted>,
    durations: Durations,
    aws_calls: Box<dyn Fn() -> AwsCalls + Send + Sync>,
}

impl Board {
    pub fn new(aws_calls: impl Fn() -> AwsCalls + Send + Sync + 'static) -> Self {
        Self { posted: Mutex::default(), durations: metrics::durations(), aws_calls: Box::new(aws_calls) }
    }

    pub fn post(&self, cards: Vec<Card>, file_errors: Vec<FileError>) {
        let mut posted = lock(&self.posted);
        (posted.cards, posted.file_errors) = (cards, file_errors);
    }

    pub fn stop(&self) {
        lock(&self.posted).stopping = true;
    }

    pub fn time_pass(&self, lane: Lane, took: Duration) {
        self.durations.get_or_create(&[("scope", lane.name())]).observe(took.as_secs_f64());
    }

    /// Once every stack has been tried and one works, so that a rollout with bad credentials stalls. It then stays
    /// ready: no outage of AWS or a cluster is mended by taking this replica away.
    pub fn is_ready(&self) -> bool {
        let mut posted = lock(&self.posted);
        let tried = posted.cards.iter().map(Card::lock).all(|it| it.is_up() || it.error.is_some());
        posted.has_been_ready |= tried && posted.cards.iter().any(|card| card.lock().is_up());
        posted.has_been_ready && !posted.stopping
    }

    pub fn status(&self) -> Value {
        let posted = lock(&self.posted);
        let stacks: Vec<_> = posted.cards.iter().map(|card| json!(*card.lock())).collect();
        json!({ "formatVersion": FORMAT_VERSION, "stacks": stacks, "fileErrors": posted.file_errors })
    }

    pub fn metrics(&self) -> Result<String, std::fmt::Error> {
        let posted = lock(&self.posted);
        metrics::render(&posted.cards, posted.file_errors.len(), &self.durations, &(self.aws_calls)())
    }
}
