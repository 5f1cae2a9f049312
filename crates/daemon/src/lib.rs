//! The long-lived reconciler: when each stack's passes run, and what the daemon shows of them.
//!
//! It reaches AWS and the cluster only through a [`Session`], so the simulation runs it as it is.

mod board;
mod http;
mod journal;
mod lanes;
mod ledger;
mod line;
mod memory;
mod metrics;
mod pass;
mod rivals;
mod worker;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use fitout_engine::Session;
use fitout_plan::Fault;
use fitout_plan::live::ObjectKind;
use fitout_spec::Stack;
use futures::future::LocalBoxFuture;
use tokio::sync::Semaphore;

pub use self::board::{Board, Card, FileError};
pub use self::http::serve;
pub use self::worker::Worker;

/// Passes over a whole stack that may start together. Their peak is what a fleet costs in memory.
const LARGE_PASSES: usize = 6;

/// What the daemon keeps of a good file.
pub struct Wanted {
    pub id: String,
    pub stack: Arc<Stack>,
    pub digest: String,
    /// The kinds to watch.
    pub kinds: BTreeSet<ObjectKind>,
}

pub struct Settings {
    /// Between looks at AWS.
    pub interval: Duration,
    pub dry_run: bool,
    pub pass_timeout: Duration,
    /// `None` to write without the lock.
    pub lock_timeout: Option<Duration>,
}

/// Opens a stack's connections.
pub type Connect = Box<dyn Fn(Arc<Stack>) -> LocalBoxFuture<'static, Result<Session, Fault>>>;

/// What the stacks of a process share.
pub struct Daemon {
    pub board: Arc<Board>,
    settings: Settings,
    connect: Connect,
    large_passes: Semaphore,
}

impl Daemon {
    pub fn new(settings: Settings, connect: Connect, board: Arc<Board>) -> Self {
        Self { board, settings, connect, large_passes: Semaphore::new(LARGE_PASSES) }
    }
}
