//! When a stack's next whole pass is due, if nothing else asks for one.

use std::time::Duration;

use fitout_engine::CallCounts;
use tokio::time::Instant;

use crate::budget::Budget;

/// Without `--interval`, and unless events can be counted on.
pub const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
/// While they can. It only has to catch what they miss.
const LONG_INTERVAL: Duration = Duration::from_secs(20 * 60);
/// The long interval has this much for each call to these services. With the jitter, and the looks at health, that
/// is under two a minute.
const PER_CALL: Duration = Duration::from_secs(50);
const COUNTED: [&str; 4] = ["ec2", "efs", "eks", "iam"];
/// Before the one pass that finds what was edited while events could not be counted on.
const CATCH_UP: Duration = Duration::from_secs(1);

/// A whole pass that ran to its end.
pub struct LastPass {
    pub began: Instant,
    pub account: String,
    pub calls: CallCounts,
}

/// What decides whether a stack can count on events.
#[derive(Clone, Copy)]
pub struct Circumstances {
    /// Since when every edit would have been heard of.
    pub attentive_since: Option<Instant>,
    /// Nothing differs, waits, fails or is unhealthy. The end of any of these may come with no event.
    pub is_at_rest: bool,
}

pub struct Pace {
    /// `--interval`, which nothing overrides.
    given: Option<Duration>,
    last: Option<LastPass>,
    ended: Instant,
    /// The share of the interval that is waited. Only ever less than all, so that the interval is a promise.
    jitter: f64,
    /// The pass's place in the budget, once it is due.
    booked: Option<Instant>,
    counts_on_events: bool,
    /// When a rest under the long interval ended. A repair is then given one interval to finish.
    disturbed: Option<Instant>,
}

impl Pace {
    pub fn new(given: Option<Duration>) -> Self {
        let (last, booked, counts_on_events, disturbed) = Default::default();
        Self { given, last, ended: Instant::now(), jitter: 1.0, booked, counts_on_events, disturbed }
    }

    pub fn passed(&mut self, pass: LastPass) {
        (self.last, self.ended, self.jitter) = (Some(pass), Instant::now(), 0.8 + fastrand::f64() / 5.0);
        (self.booked, self.disturbed, self.counts_on_events) = (None, None, false);
    }

    /// Whether the long interval is in force.
    pub fn counts_on_events(&self) -> bool {
        self.counts_on_events
    }

    /// The longest time between two whole passes, as things stand.
    pub fn interval(&self) -> Duration {
        let Some(last) = &self.last else { return self.given.unwrap_or(DEFAULT_INTERVAL) };
        self.nominal_interval(last).max(self.booked.map_or(Duration::ZERO, |at| at - last.began))
    }

    fn nominal_interval(&self, last: &LastPass) -> Duration {
        let calls: u64 = COUNTED.iter().filter_map(|service| last.calls.get(service)).sum();
        let long = LONG_INTERVAL.max(PER_CALL.mul_f64(calls as f64));
        self.given.unwrap_or(if self.counts_on_events { long } else { DEFAULT_INTERVAL })
    }

    /// When to make the next whole pass, or to ask again: one that is due has yet to find its place in the budget.
    pub fn next(&mut self, now: Circumstances, budget: &Budget) -> Instant {
        let Some(last) = &self.last else { return self.ended };
        let is_covered = self.given.is_none() && now.attentive_since.is_some_and(|since| since < last.began);
        if std::mem::replace(&mut self.counts_on_events, is_covered && now.is_at_rest) && !now.is_at_rest {
            self.disturbed = Some(Instant::now());
        }
        let interval = self.nominal_interval(last);
        let due = if self.given.is_none() && now.attentive_since.is_some() && now.is_at_rest && !is_covered {
            self.ended + CATCH_UP
        } else {
            let from = self.disturbed.filter(|_| is_covered && !now.is_at_rest).unwrap_or(last.began);
            // A slow pass still leaves a rest.
            (from + interval.mul_f64(self.jitter)).max(self.ended + interval / 2)
        };
        if self.given.is_some() || (due > Instant::now() && self.booked.is_none()) {
            return due;
        }
        *self.booked.get_or_insert_with(|| budget.book(&last.account, &last.calls))
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{advance, sleep_until};

    use super::*;

    const POLLING: Circumstances = Circumstances { attentive_since: None, is_at_rest: true };

    fn pass(account: &str, iam: u64) -> LastPass {
        LastPass { began: Instant::now(), account: account.into(), calls: [("iam", iam), ("sts", 1)].into() }
    }

    /// The whole passes that a stack makes in an hour.
    async fn passes(given: Option<Duration>, account: &str, iam: u64, now: Circumstances, budget: &Budget) -> u64 {
        let (mut pace, end, mut count) = (Pace::new(given), Instant::now() + Duration::from_secs(3600), 0);
        pace.passed(pass(account, iam));
        loop {
            match pace.next(now, budget) {
                due if due > end => return count,
                due if due > Instant::now() => sleep_until(due).await,
                _ => {
                    pace.passed(pass(account, iam));
                    count += 1;
                }
            }
        }
    }

    async fn flowing() -> Circumstances {
        let attentive_since = Some(Instant::now());
        advance(Duration::from_secs(1)).await;
        Circumstances { attentive_since, is_at_rest: true }
    }

    #[tokio::test(start_paused = true)]
    async fn a_stack_at_rest_under_events_makes_at_most_three_calls_in_two_minutes() {
        for calls in [5, 28, 60] {
            let made = passes(None, "a", calls, flowing().await, &Budget::default()).await * calls;
            assert!((1..=90).contains(&made), "{made} calls in an hour");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn without_events_or_rest_it_polls_each_minute_and_a_given_interval_is_kept() {
        let (budget, restless) = (Budget::default(), Circumstances { is_at_rest: false, ..flowing().await });
        for now in [POLLING, restless] {
            assert!((60..=75).contains(&passes(None, "a", 28, now, &budget).await));
        }
        let given = Some(Duration::from_secs(10));
        assert!((360..=450).contains(&passes(given, "a", 500, flowing().await, &budget).await));
    }

    #[tokio::test(start_paused = true)]
    async fn a_fleet_keeps_to_the_budget_of_its_account_and_slows_no_other() {
        let budget = Budget::default();
        let fleet = futures::future::join_all((0..100).map(|_| passes(None, "a", 12, POLLING, &budget)));
        let (fleet, other) = tokio::join!(fleet, passes(None, "b", 12, POLLING, &budget));
        let calls = fleet.iter().sum::<u64>() * 12;
        assert!((17_000..=5 * 3600).contains(&calls), "{calls}");
        assert!(fleet.iter().all(|count| *count >= 14), "{fleet:?}");
        assert!(other >= 60, "{other}");
    }

    #[tokio::test(start_paused = true)]
    async fn events_are_counted_on_only_after_a_pass_that_began_while_they_flowed() {
        let (mut pace, budget) = (Pace::new(None), Budget::default());
        pace.passed(pass("a", 28));
        let now = flowing().await;
        assert_eq!((pace.next(now, &budget), pace.counts_on_events()), (Instant::now(), false));
        pace.passed(pass("a", 28));
        assert!(pace.next(now, &budget) > Instant::now() + LONG_INTERVAL / 2);

        advance(Duration::from_secs(300)).await;
        let repairing = pace.next(Circumstances { is_at_rest: false, ..now }, &budget) - Instant::now();
        assert!((48..=60).contains(&repairing.as_secs()), "{repairing:?}");
        assert!(pace.next(now, &budget) > Instant::now() + DEFAULT_INTERVAL);
        assert_eq!(pace.next(POLLING, &budget), Instant::now());
    }
}
