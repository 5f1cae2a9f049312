//! The long-lived reconciler: when each stack's passes run, and what the daemon shows of them.
//!
//! It reaches AWS and the cluster only through a [`Session`], so the simulation runs it as it is.

#![deny(missing_docs)]

mod authorship;
mod budget;
mod events;
mod file_systems;
mod flapping;
mod health_watch;
mod http;
mod loops;
mod memory;
mod metrics;
mod others_groups;
mod pace;
mod reconciler;
mod reporter;
mod resource_state;
mod schedule;
mod stage_watch;
mod status;
mod worker;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use fitout_engine::{Connect, Notifier, Stages};
use fitout_plan::live::ObjectKind;
use fitout_spec::Stack;
use tokio::sync::Semaphore;

use self::budget::Budget;
use self::events::Feeds;
use self::file_systems::FileSystemLists;
pub use self::http::serve;
pub use self::status::{FileError, SharedStatus, StatusBoard};
pub use self::worker::Worker;

/// Passes over a whole stack that may start together. Their peak is what a fleet costs in memory.
const LARGE_PASSES: usize = 6;

/// What the daemon keeps of a good file.
pub struct Wanted {
    /// `REGION/CLUSTER/STACK`, which names the stack in logs and metrics.
    pub id: String,
    /// What the file asks for.
    pub stack: Arc<Stack>,
    /// Tells this version of the file from others.
    pub digest: String,
    /// The kinds to watch from the start.
    pub kinds: BTreeSet<ObjectKind>,
}

/// The flags of `fitout run` that apply to every stack.
pub struct Settings {
    /// Between looks at AWS. `None` leaves it to the daemon.
    pub interval: Option<Duration>,
    /// Report, and write nothing.
    pub dry_run: bool,
    /// A pass that takes longer is given up.
    pub pass_timeout: Duration,
    /// `None` to write without the lock.
    pub lock_timeout: Option<Duration>,
    /// Who is told of repairs, holds and failures.
    pub notifier: Notifier,
}

impl Settings {
    /// Between looks at AWS while events are not counted on.
    fn polling_interval(&self) -> Duration {
        self.interval.unwrap_or(pace::DEFAULT_INTERVAL)
    }
}

/// What the stacks of a process share.
pub struct Daemon {
    /// Where the workers post their statuses.
    pub board: Arc<StatusBoard>,
    /// The folder's stacks, also those that this process does not run.
    pub stages: Stages,
    /// As given.
    pub settings: Settings,
    connect: Connect,
    large_passes: Semaphore,
    feeds: Feeds,
    budget: Budget,
    file_systems: FileSystemLists,
}

impl Daemon {
    /// Nothing runs until a [`Worker`] is made for a stack.
    pub fn new(settings: Settings, connect: Connect, stages: Stages, board: Arc<StatusBoard>) -> Self {
        let (large_passes, feeds, budget) = (Semaphore::new(LARGE_PASSES), Feeds::default(), Budget::default());
        Self { board, stages, settings, connect, large_passes, feeds, budget, file_systems: FileSystemLists::default() }
    }
}
