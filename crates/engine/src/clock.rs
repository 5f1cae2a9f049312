//! The time of day. Waits go by tokio's clock, and this is what stamps and deadlines in the cluster go by.

use std::sync::Arc;

use jiff::Timestamp;

/// Tells the time of day. The simulation brings its own.
#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> Timestamp + Send + Sync>);

impl Clock {
    /// One that asks `now`.
    pub fn new(now: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self(Arc::new(now))
    }

    /// The machine's own.
    pub fn system() -> Self {
        Self::new(Timestamp::now)
    }

    /// The time of day.
    pub fn now(&self) -> Timestamp {
        self.0()
    }
}
