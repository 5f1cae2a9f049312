//! What the daemon shows of itself. The JSON of /status is a promise to users.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fitout_engine::summary::{ChangeSummary, FORMAT_VERSION, ResourceStatus};
use fitout_plan::Pause;
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use serde::Serialize;
use serde_json::{Value, json};

use crate::events::Flow;
use crate::metrics::{self, Durations};
use crate::schedule::Loop;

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

/// Whether drift in AWS is heard of.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase", tag = "state", content = "reason")]
pub enum Events {
    #[default]
    Off,
    Starting,
    Flowing,
    Silent(String),
}

impl From<Flow> for Events {
    fn from(flow: Flow) -> Self {
        match flow {
            Flow::Off => Self::Off,
            Flow::Starting => Self::Starting,
            Flow::Flowing { .. } => Self::Flowing,
            Flow::Silent(reason) => Self::Silent(reason),
        }
    }
}

#[derive(Default)]
pub struct Counts {
    /// By loop, and by whether they went well.
    pub passes: BTreeMap<(Loop, bool), u64>,
    /// By kind, as are the repairs.
    pub drift: BTreeMap<&'static str, u64>,
    pub repairs: BTreeMap<&'static str, u64>,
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
    pub events: Events,
    /// The longest time between two whole passes, as things stand.
    pub interval_seconds: Option<u64>,
    /// `None` while that is not known.
    pub healthy: Option<bool>,
    pub unhealthy: Vec<ResourceStatus>,
    pub report_only: Option<String>,
    pub pauses: Vec<Pause>,
    pub resources: Vec<ResourceStatus>,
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
        (self.events, self.interval_seconds, self.healthy, self.unhealthy) = Default::default();
    }

    fn is_up(&self) -> bool {
        self.role == Role::Standby
            || (self.last_pass.is_some() && !self.resources.is_empty())
            || self.last_success.is_some()
    }
}

/// One stack's place on the board.
#[derive(Clone)]
pub struct SharedStatus(Arc<Mutex<StackStatus>>);

impl SharedStatus {
    /// For a stack that is yet to connect.
    pub fn new(stack: &str, file: &Path) -> Self {
        let status = StackStatus { stack: stack.into(), file: file.display().to_string(), ..StackStatus::default() };
        Self(Arc::new(Mutex::new(status)))
    }

    /// Readers of the board wait while this is held.
    pub fn lock(&self) -> MutexGuard<'_, StackStatus> {
        self.0.lock()
    }
}

/// A stack file that cannot be used.
#[derive(Serialize)]
pub struct FileError {
    /// `None` for the folder itself.
    pub file: Option<String>,
    /// The cause and the fix.
    pub message: String,
}

#[derive(Default)]
struct Posted {
    stacks: Vec<SharedStatus>,
    file_errors: Vec<FileError>,
    has_been_ready: bool,
    stopping: bool,
}

/// Each AWS service with its calls and its throttled calls so far.
pub type AwsCalls = Vec<(&'static str, u64, u64)>;

/// Every stack's status and the process's own, which the HTTP routes read.
pub struct StatusBoard {
    posted: Mutex<Posted>,
    durations: Durations,
    aws_calls: Box<dyn Fn() -> AwsCalls + Send + Sync>,
}

impl StatusBoard {
    /// `aws_calls` is asked at each scrape.
    pub fn new(aws_calls: impl Fn() -> AwsCalls + Send + Sync + 'static) -> Self {
        Self { posted: Mutex::default(), durations: metrics::durations(), aws_calls: Box::new(aws_calls) }
    }

    /// Replaces the list of stacks, and that of files that cannot be used.
    pub fn post(&self, stacks: Vec<SharedStatus>, file_errors: Vec<FileError>) {
        let mut posted = self.posted.lock();
        (posted.stacks, posted.file_errors) = (stacks, file_errors);
    }

    pub(crate) fn stack_count(&self) -> usize {
        self.posted.lock().stacks.len()
    }

    /// Makes `/readyz` fail from now on.
    pub fn stop(&self) {
        self.posted.lock().stopping = true;
    }

    /// Adds a pass to the histogram of durations.
    pub fn time_pass(&self, in_loop: Loop, took: Duration) {
        self.durations.get_or_create(&[("scope", in_loop.into())]).observe(took.as_secs_f64());
    }

    /// Once every stack has been tried and one works, so that a rollout with bad credentials stalls. It then stays
    /// ready: no outage of AWS or a cluster is mended by taking this replica away.
    pub fn is_ready(&self) -> bool {
        let mut posted = self.posted.lock();
        let tried = posted.stacks.iter().map(SharedStatus::lock).all(|it| it.is_up() || it.error.is_some());
        posted.has_been_ready |= tried && posted.stacks.iter().any(|shown| shown.lock().is_up());
        posted.has_been_ready && !posted.stopping
    }

    /// The body of `/status`.
    pub fn status(&self) -> Value {
        let posted = self.posted.lock();
        let stacks: Vec<_> = posted.stacks.iter().map(|shown| json!(*shown.lock())).collect();
        json!({ "formatVersion": FORMAT_VERSION, "stacks": stacks, "fileErrors": posted.file_errors })
    }

    /// The body of `/metrics`.
    pub fn metrics(&self) -> Result<String, std::fmt::Error> {
        let posted = self.posted.lock();
        metrics::render(&posted.stacks, posted.file_errors.len(), &self.durations, &(self.aws_calls)())
    }
}
