//! How often to look again.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(50);
const SLOWEST: Duration = Duration::from_secs(5);

/// A twentieth of the time waited so far, so that polling adds at most that to a wait of any length.
pub fn next_poll(waited: Duration) -> Duration {
    (waited / 20).clamp(FIRST, SLOWEST)
}

/// Doubles with each failure, with jitter so that resources that failed together do not retry together.
pub fn next_retry(failures: u32) -> Duration {
    doubling(FIRST, failures, SLOWEST * 2)
}

/// `first`, doubled `times` up to `longest`, less some jitter.
pub fn doubling(first: Duration, times: u32, longest: Duration) -> Duration {
    first.saturating_mul(1 << times.min(20)).min(longest).mul_f64(1.0 - fastrand::f64() / 10.0)
}
