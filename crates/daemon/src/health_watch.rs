//! Whether a stack's resources work. Every whole pass tells. Between those that lie far apart, the cluster is asked.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use fitout_engine::Store;
use fitout_engine::summary::ResourceStatus;
use fitout_plan::{Address, PassInputs, Query};
use tokio::sync::Notify;
use tokio::time::Instant;

const LOOK_EVERY: Duration = Duration::from_secs(60);
/// A large fleet's looks lie further apart, so that the process makes two a second.
const PER_STACK: Duration = Duration::from_millis(500);
/// A stack that has just become unhealthy is looked at this much more often, as it is likely to recover soon.
const HASTE: u32 = 12;

#[derive(Default)]
pub struct HealthWatch {
    looked: Cell<Option<Instant>>,
    /// `None` while that is not known.
    unhealthy: RefCell<Option<BTreeSet<Address>>>,
    unhealthy_since: Cell<Option<Instant>>,
    /// The looks made under the long interval.
    turn: Cell<usize>,
    pub rescheduled: Notify,
}

impl HealthWatch {
    pub fn is_healthy(&self) -> bool {
        self.unhealthy.borrow().as_ref().is_some_and(BTreeSet::is_empty)
    }

    /// `None` before the first look, which is a whole pass's. `stacks` is how many the process has.
    pub fn next_look(&self, stacks: usize) -> Option<Instant> {
        let every = LOOK_EVERY.max(PER_STACK * stacks as u32);
        let sooner = self.unhealthy_since.get().map(|since| (since.elapsed() / 4).clamp(every / HASTE, every));
        Some(self.looked.get()? + sooner.unwrap_or(every))
    }

    /// Only EKS knows that a node group is degraded, and sends no event. So every second look reads one group again,
    /// each in turn.
    pub fn group_to_read(&self, groups: &[Query]) -> Option<Query> {
        let turn = self.turn.replace(self.turn.get() + 1);
        groups.get((turn / 2).checked_rem(groups.len())?).filter(|_| turn % 2 == 1).cloned()
    }

    /// The resources that are not healthy.
    pub async fn look(&self, store: &Store, inputs: &PassInputs) -> Vec<ResourceStatus> {
        let known = self.unhealthy.borrow().clone().unwrap_or_default();
        let found = Box::pin(fitout_engine::unhealthy(store, inputs, &known)).await;
        self.note(Some(found.iter().map(|it| it.address.clone()).collect()));
        found
    }

    /// For a look that could not be made.
    pub fn lose_sight(&self) {
        self.note(None);
    }

    fn note(&self, unhealthy: Option<BTreeSet<Address>>) {
        self.unhealthy.replace(unhealthy);
        let since = self.unhealthy_since.get().unwrap_or_else(Instant::now);
        self.unhealthy_since.set((!self.is_healthy()).then_some(since));
        self.looked.set(Some(Instant::now()));
        self.rescheduled.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use fitout_plan::kinds::node_group::Read;

    use super::*;

    #[test]
    fn every_second_look_reads_one_group_and_each_has_its_turn() {
        let (watch, groups) = (HealthWatch::default(), ["a", "b"].map(|it| Read::Named { name: it.into() }.into()));
        let turns = [(); 6].map(|()| watch.group_to_read(&groups).map(|read| read == groups[0]));
        assert_eq!(turns, [None, Some(true), None, Some(false), None, Some(true)]);
        assert_eq!([watch.group_to_read(&[]), watch.group_to_read(&[])], [None, None]);
    }
}
