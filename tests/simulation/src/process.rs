//! What the simulation knows of one fitout process.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use fitout_engine::CallCounts;
use fitout_plan::KubeQuery;
use fitout_spec::Stack;
use serde_json::Value;

use crate::world::{Group, Millis, SECOND};

/// The longest that a read can be behind the write that rests on it, in a process that nothing holds up.
const READ_TO_WRITE: Millis = 2 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Apply,
    Repair,
    Run,
}

impl Command {
    pub fn name(self) -> &'static str {
        match self {
            Self::Apply => "apply",
            Self::Repair => "repair",
            Self::Run => "run",
        }
    }
}

#[derive(Clone)]
pub struct StackFile {
    /// What a trace calls it.
    pub label: String,
    pub stack: Arc<Stack>,
    pub digest: String,
}

impl StackFile {
    pub fn new(label: String, document: &Value) -> Self {
        Self::from_text(label, &document.to_string())
    }

    pub fn from_text(label: String, text: &str) -> Self {
        let loaded = fitout_spec::load_str("stack", text).expect("the simulation's files are valid");
        Self { label, stack: Arc::new(loaded.stack), digest: loaded.digest }
    }

    /// Whether the file keeps this group, as far as its instance types tell.
    pub fn wants(&self, group: &Group) -> bool {
        let spec = group.entry().and_then(|entry| self.stack.node_groups.get(entry));
        spec.is_some_and(|spec| spec.instance_types == group.live.settings.instance_types)
    }
}

pub struct Process {
    /// In the trace, and in its Leases.
    pub name: String,
    pub command: Command,
    /// Its AWS identity.
    pub user: &'static str,
    /// Each with the time when it was given, oldest first. Only a daemon has several.
    pub files: Vec<(Millis, StackFile)>,
    /// When its plan was shown, for a command that shows one.
    pub planned_at: Millis,
    /// When it was frozen, or its calls were held up or failed.
    pub delays: Vec<Range<Millis>>,
    /// When the apiserver last answered each query.
    pub reads: BTreeMap<KubeQuery, Millis>,
    /// When the apiserver first refused to renew a Lease, by the resource version that was sent.
    pub refused_renewals: BTreeMap<String, Millis>,
    pub writes_left: usize,
    /// Those of its reads and writes, by service.
    pub aws_calls: CallCounts,
    /// Those to the cluster and the queues, by what they are for.
    pub other_calls: CallCounts,
}

impl Process {
    pub fn file(&self) -> &StackFile {
        &self.files.last().expect("it starts with one").1
    }

    /// A daemon finishes the write in hand when its file changes.
    pub fn files_in_hand(&self, now: Millis) -> impl Iterator<Item = &StackFile> {
        let since = self.reaction_time(now);
        let first = self.files.iter().rposition(|(given, _)| *given < since).unwrap_or(0);
        self.files[first..].iter().map(|(_, file)| file)
    }

    /// Since when it may not have noticed anything, even if it reads right before it writes.
    pub fn reaction_time(&self, now: Millis) -> Millis {
        let mut since = now.saturating_sub(READ_TO_WRITE);
        while let Some(delay) = self.delays.iter().find(|it| it.end >= since && it.start < since + READ_TO_WRITE) {
            since = delay.start.saturating_sub(READ_TO_WRITE);
            if since == 0 {
                break;
            }
        }
        since
    }

    /// Since when it cannot know of what these queries show. A read that is old, or was never made, is no excuse.
    pub fn blind_since(&self, now: Millis, shows: impl Fn(&KubeQuery) -> bool) -> Millis {
        let last_read = self.reads.iter().filter(|(query, _)| shows(query)).map(|(_, at)| *at).max();
        last_read.unwrap_or(0).max(self.reaction_time(now))
    }
}
