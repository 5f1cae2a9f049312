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
    FIRST.saturating_mul(1 << failures.min(8)).min(SLOWEST * 2).mul_f64(0.75 + fastrand::f64() / 2.0)
}
