//! Tells when another writer keeps undoing a repair.

use std::collections::BTreeSet;
use std::time::Duration;

use fitout_engine::doubling;
use fitout_plan::{Address, Change};
use tokio::time::Instant;

use crate::authorship::edited_fields;

/// Repairs of one field in a row that are made without delay.
const FREE_EDITS: u32 = 4;
/// A missing object is an outage, so only a writer that will clearly never stop is given way to.
const FREE_DELETIONS: u32 = 200;
/// A repair of an object that stands this long has not been undone.
const OBJECT_PEACE: Duration = Duration::from_secs(60);
/// In AWS it is longer than the minute in which other controllers look.
const EVENT_PEACE: Duration = Duration::from_secs(150);
/// Where an edit is seen at once.
const FIRST_DELAY: Duration = Duration::from_secs(2);
const LONGEST_DELAY: Duration = Duration::from_secs(600);

/// How an edit in AWS comes to be seen.
#[derive(Clone, Copy)]
pub enum Detection {
    ByEvent,
    /// At this interval.
    ByPolling(Duration),
}

/// A run of repairs to one resource, each undone soon after.
pub struct Flapping {
    /// Empty for a creation.
    fields: BTreeSet<String>,
    repairs: u32,
    repaired: Instant,
    /// The last repair has been seen undone.
    undone: bool,
    free: u32,
    peace: Duration,
    first_delay: Duration,
    pub rival: Option<String>,
}

fn fields(changes: &[Change]) -> BTreeSet<String> {
    edited_fields(changes).map(Into::into).collect()
}

impl Flapping {
    /// Notes a repair, which continues `earlier` if that one was undone.
    pub fn after(earlier: Option<Self>, address: &Address, made: &[Change], detection: Detection) -> Self {
        let (fields, is_object) = (fields(made), address.object().is_some());
        let (repairs, rival) = earlier.filter(|it| it.undone).map_or((0, None), |it| (it.repairs, it.rival));
        let (peace, first_delay) = match detection {
            _ if is_object => (OBJECT_PEACE, FIRST_DELAY),
            Detection::ByEvent => (EVENT_PEACE, FIRST_DELAY),
            Detection::ByPolling(interval) => (interval * 5 / 2, interval * 2),
        };
        Self {
            free: if is_object && fields.is_empty() { FREE_DELETIONS } else { FREE_EDITS },
            peace,
            first_delay,
            fields,
            repairs: repairs + 1,
            repaired: Instant::now(),
            undone: false,
            rival,
        }
    }

    /// Takes in what a pass found; false once the flapping is over.
    pub fn observe(&mut self, changes: &[Change]) -> bool {
        let (found, recent) = (fields(changes), self.repaired.elapsed() < self.peace);
        let same = !changes.is_empty() && (found == self.fields || !found.is_disjoint(&self.fields));
        self.undone = same && (self.undone || recent);
        self.undone || recent
    }

    /// For a rival so quick that a single pass saw it win again and again.
    pub fn escalate(&mut self) {
        (self.repairs, self.undone) = (self.repairs.max(self.free), true);
    }

    /// When the next repair may be made, if they are being slowed.
    pub fn next_repair(&self) -> Option<Instant> {
        let excess = self.repairs.checked_sub(self.free).filter(|excess| self.undone || *excess > 0)?;
        Some(self.repaired + doubling(self.first_delay, excess, LONGEST_DELAY.max(self.first_delay)))
    }

    pub fn is_undone(&self) -> bool {
        self.undone
    }

    pub fn describe(&self) -> String {
        let rival = self.rival.as_ref().map_or("another writer".into(), |name| format!("another writer, {name},"));
        let what = if self.fields.is_empty() {
            "deleting it".into()
        } else {
            format!("undoing the repair of {}", Vec::from_iter(self.fields.iter().map(String::as_str)).join(", "))
        };
        format!("{rival} keeps {what}, so repairs are slowed. Stop it, or list this under `ignore`")
    }
}

#[cfg(test)]
mod tests {
    use fitout_plan::live::{ObjectKind, ObjectRef};
    use fitout_plan::{Action, Cost, Difference, KindId, Shown};

    use super::*;

    const POLLING: Detection = Detection::ByPolling(Duration::from_secs(60));

    fn change(action: Action, field: &str) -> [Change; 1] {
        [Change {
            differences: vec![Difference { field: field.into(), from: Shown::Absent, to: Shown::Unknown }],
            ..Change::new(action, Cost::Safe)
        }]
    }

    /// How many of these drifts in a row are repaired before one has to wait.
    fn prompt_repairs(address: &Address, drifts: impl Iterator<Item = [Change; 1]>) -> usize {
        let mut flapping: Option<Flapping> = None;
        let prompt = drifts.take_while(|drift| {
            flapping.take_if(|it| !it.observe(drift));
            let waits = flapping.as_ref().is_some_and(|it| it.next_repair().is_some());
            flapping = Some(Flapping::after(flapping.take(), address, drift, POLLING));
            !waits
        });
        prompt.count()
    }

    #[test]
    fn only_the_same_repair_again_and_again_is_slowed() {
        let object = Address::from(&ObjectRef::new(ObjectKind::DaemonSet, Some("a"), "b"));
        let same = |action| (0..300).map(move |_| change(action, "a"));
        assert_eq!(prompt_repairs(&object, same(Action::Update)), 4);
        assert_eq!(prompt_repairs(&object, same(Action::Create)), 200);
        assert_eq!(prompt_repairs(&Address::new(KindId::IamRole, "a"), same(Action::Create)), 4);
        assert_eq!(prompt_repairs(&object, (0..300).map(|n| change(Action::Update, &n.to_string()))), 300);
    }
}
