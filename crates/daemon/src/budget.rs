//! Keeps the periodic passes of all the stacks in an account within a rate of calls to each service. AWS's quotas are
//! the account's, and its other users need them too.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use fitout_engine::CallCounts;
use tokio::time::Instant;

/// Five calls a second.
const PER_CALL: Duration = Duration::from_millis(200);

/// For each account and service, when the calls that were let through so far are paid off.
#[derive(Default)]
pub struct Budget(RefCell<BTreeMap<(String, &'static str), Instant>>);

impl Budget {
    /// Books the calls of one pass, and tells when it may begin. First come, first served.
    pub fn book(&self, account: &str, calls: &CallCounts) -> Instant {
        let (mut paid_off, now) = (self.0.borrow_mut(), Instant::now());
        let mut begins = now;
        for (service, count) in calls.iter().filter(|(_, count)| **count > 0) {
            let free = paid_off.entry((account.into(), *service)).or_insert(now);
            begins = begins.max(*free);
            *free = now.max(*free) + PER_CALL.mul_f64(*count as f64);
        }
        begins
    }
}
