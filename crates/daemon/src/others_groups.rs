//! Only its description tells whose a node group is, and a cluster may have many of other people's. A pass that finds
//! nothing to do therefore takes them as they were last read.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use fitout_plan::kinds::node_group::answers_about_others;
use fitout_plan::{Inventory, Plan};
use jiff::Timestamp;
use tokio::time::Instant;

const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);

#[derive(Default)]
pub struct OthersGroups {
    answers: RefCell<Inventory>,
    read: Cell<Option<Instant>>,
}

impl OthersGroups {
    /// The answers that a whole pass may start from.
    pub fn recall(&self) -> Inventory {
        if self.read.get().is_none_or(|read| read.elapsed() > KEPT_FOR) {
            self.read.set(Some(Instant::now()));
            self.answers.take();
        }
        self.answers.borrow().clone()
    }

    /// Takes in the answers of a whole pass.
    pub fn remember(&self, plan: &Plan, answers: &Inventory) {
        self.answers.replace(answers_about_others(&plan.inputs.target, answers));
    }

    /// Whether a plan may rest on remembered answers: it writes nothing, and has no complaint that they could cause.
    pub fn suffice_for(plan: &Plan, now: Timestamp) -> bool {
        let is_plain =
            |entry: &fitout_plan::Entry| entry.obstacles().next().is_none() && !entry.takes_part_in_upgrade();
        plan.permitted(now).next().is_none() && !plan.has_errors() && plan.entries.iter().all(is_plain)
    }
}
