//! What a person agreed to. A run does what its plan showed, and stops where it would need more.

use std::collections::{BTreeMap, BTreeSet};

use super::{Entry, Plan};
use crate::core::{Action, Address, Change, Impact};
use crate::record::{Pause, Record};

/// What the first plan of a run showed, for the legs that follow it.
#[derive(Default)]
pub struct Consent {
    shown: BTreeMap<Address, Vec<Outline>>,
    /// Those whose notes announced a safe update.
    foreseen: BTreeSet<Address>,
    /// Those that were in force, and that the person has therefore chosen to go past.
    pauses: Vec<Pause>,
}

/// As much of a change as consent goes by.
#[derive(Clone)]
struct Outline {
    action: Action,
    impact: Impact,
    subjects: BTreeSet<String>,
}

impl Outline {
    fn of(change: &Change) -> Self {
        Self { action: change.action, impact: change.cost.impact(), subjects: change.subjects.clone() }
    }

    /// Whether `change` is this one, or a safe remainder of it.
    fn covers(&self, change: &Change) -> bool {
        use Action::*;
        let impact = change.cost.impact();
        match (self.action, change.action) {
            // Once the marks are written, the rest of an adoption looks like any other change.
            (Adopt, Update) => impact <= self.impact,
            (Create | Replace | Roll, Update) | (Replace, Create) => impact == Impact::Safe,
            (shown, action) => shown == action && impact <= self.impact,
        }
    }
}

/// Whether a later leg rolls or deletes what an earlier one has made, which had no id when the plan was shown.
fn is_own_making(change: &Change, shown: &[Outline]) -> bool {
    let has_shown = |action| shown.iter().any(|it| it.action == action);
    match change.action {
        Action::Roll => has_shown(Action::Create) || (change.upgrade.is_some() && has_shown(Action::Replace)),
        Action::Delete => has_shown(Action::Create),
        _ => false,
    }
}

/// What `change` does beyond those shown for its resource; `None` if nothing.
fn excess(change: &Change, shown: &[Outline], is_announced: bool, any_subject: bool) -> Option<String> {
    let impact = change.cost.impact();
    let most = shown.iter().map(|it| it.impact).max().unwrap_or(Impact::Safe);
    let foreseen = (change.action, impact) == (Action::Update, Impact::Safe) && is_announced;
    let unseen = change.subjects.iter().find(|id| !any_subject && shown.iter().all(|it| !it.subjects.contains(*id)));
    Some(if impact > most {
        format!("it now needs a {} change, and the plan showed {} at most", impact.name(), most.name())
    } else if !foreseen && !shown.iter().any(|it| it.covers(change)) {
        format!("it now needs the action {} ({}), which the plan did not show", change.action.name(), impact.name())
    } else {
        format!("it would now affect {}, which the plan did not show", unseen?)
    })
}

impl Plan {
    /// What a person agrees to with this plan, in all its legs.
    pub fn to_consent(&self) -> Consent {
        let mut consent = Consent { pauses: self.inputs.record.pauses.clone(), ..Consent::default() };
        for (address, change) in self.changes_of_all_legs() {
            consent.shown.entry(address.clone()).or_default().push(Outline::of(change));
        }
        let foreseen = self.entries.iter().filter(|entry| entry.result.as_ref().is_ok_and(|it| it.foresees_update));
        consent.foreseen = foreseen.map(|entry| entry.address.clone()).collect();
        consent.foreseen.extend(self.itinerary.iter().flat_map(|itinerary| itinerary.foresees_update.clone()));
        consent
    }

    /// The pauses that were there when the run began.
    pub fn known_pauses(&self) -> &[Pause] {
        self.consent.as_ref().map_or(&self.inputs.record.pauses, |first| &first.pauses)
    }

    /// Why a person's run may not make this change; `None` if its plan showed it. Unattended runs go by `hold`.
    pub fn beyond_consent(&self, entry: &Entry, change: &Change) -> Option<String> {
        if self.inputs.intent.is_unattended() {
            return None;
        }
        let reason = match &self.consent {
            Some(first) => {
                let shown = first.shown.get(&entry.address).map_or(&[][..], |it| it);
                excess(change, shown, first.foreseen.contains(&entry.address), is_own_making(change, shown))
            }
            None => {
                let shown: Vec<_> = entry.changes().iter().map(Outline::of).collect();
                excess(change, &shown, entry.result.as_ref().is_ok_and(|found| found.foresees_update), false)
            }
        };
        Some(format!("{}. Plan again", reason?))
    }

    /// Why an unattended run may not go on once it has the lock back: another file has become current, in a record
    /// that was begun again and so does not hold this one as superseded. `opened` is the record as this run left it.
    pub fn displaced(&self, opened: &Record, record: &Record) -> Option<String> {
        let is_new = |file: &String| *file != self.inputs.digest && Some(file) != opened.current_file();
        (self.inputs.intent.is_unattended()
            && record.current_file().is_some_and(is_new)
            && self.objection(record).is_none())
        .then(|| "another writer has brought another file since this pass began".into())
    }

    /// Why a person's plan no longer stands, given the record as it is under the lock. `known` is the record as this
    /// run last saw it.
    pub fn overtaken(&self, known: &Record, record: &Record) -> Option<String> {
        let course = |it: &Record| (it.current_file().cloned(), it.state.as_ref().is_some_and(|state| state.destroyed));
        let own = (Some(self.inputs.digest.clone()), self.inputs.intent.is_destroy());
        let changed = record.state.is_some() && course(record) != course(known) && course(record) != own;
        (changed && !self.inputs.intent.is_unattended())
            .then(|| "another writer has changed the stack since this plan was made. Plan again".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::Cost;

    #[test]
    fn of_what_an_earlier_leg_made_only_the_roll_and_the_delete_may_have_a_new_subject() {
        let steps = [(Action::Roll, Cost::ROLL), (Action::Delete, Cost::Delete), (Action::Update, Cost::UPGRADE)];
        let refusals = |first: Change| {
            let shown = steps.iter().map(|(action, cost)| Change::new(*action, *cost)).chain([first]);
            let shown: Vec<_> = shown.map(|it| Outline::of(&it)).collect();
            steps.map(|(action, cost)| {
                let change = Change { subjects: ["another".into()].into(), ..Change::new(action, cost) };
                excess(&change, &shown, false, is_own_making(&change, &shown))
            })
        };
        let refused = || Some("it would now affect another, which the plan did not show".to_owned());
        assert_eq!(refusals(Change::new(Action::Create, Cost::Safe)), [None, None, refused()]);
        assert_eq!(refusals(Change::new(Action::Update, Cost::Safe)), [refused(), refused(), refused()]);
    }
}
