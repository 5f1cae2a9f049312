//! What looking at one resource found, and the ways in which a kind adds to it.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::{Action, Address, Change, Claim, Context, Cost, Op, Shown, Step, TagEdit, Tags, Wait, marks, some_of};
use crate::KindId;
use crate::record::{Memo, NoteUpdate};

/// All that looking at one resource found. Its changes differ in cost, so that a held one does not
/// keep a safe one from being made.
#[derive(Clone, Debug, Default)]
pub struct Assessment {
    /// What would bring the resource in line, at most one for each action and cost.
    pub changes: Vec<Change>,
    /// Differences that fitout will not or cannot resolve.
    pub refusals: Vec<String>,
    /// Something of this name belongs to another owner.
    pub conflict: bool,
    /// What may go wrong, although it stops nothing.
    pub warnings: Vec<String>,
    /// Why one of its changes is likely to fail. They are warnings that `doctor` shows too.
    pub risks: Vec<String>,
    /// What a reader of the plan should know.
    pub notes: Vec<String>,
    /// Why something that left the file stays.
    pub retained: Option<String>,
    /// Why this reader cannot compare it. That is a warning to a plan, and stops a writer.
    pub unchecked: Option<String>,
    /// Ids and ARNs for the user, by name.
    pub outputs: BTreeMap<&'static str, String>,
    /// The live things that it stands for, which are therefore no orphans.
    pub(crate) claims: BTreeSet<Claim>,
    /// Other things, an edit of which may change this resource.
    pub(crate) edited_through: BTreeSet<Claim>,
    /// What the record is to remember of those that it claims.
    pub(crate) memos: BTreeSet<Memo>,
    /// What the record is to hold of a chart or a set of manifests.
    pub(crate) note_update: Option<NoteUpdate>,
    /// The node groups that it is to empty, whose drain notes therefore stay in the record.
    pub(crate) draining: BTreeSet<String>,
    /// The node group that is to stay, so that a note of its drain is out of date.
    pub(crate) in_service: Option<String>,
    /// The resources whose changes must come first. While one of them is held, so is this.
    pub(crate) rests_on: BTreeSet<Address>,
    /// A note announces a safe update that falls due only once other changes are made.
    pub(crate) foresees_update: bool,
    /// Why the control plane cannot move past this resource.
    pub(crate) blocks_upgrade: Vec<String>,
    /// How many nodes its changes drain, and how many pods they move. Only a preview counts them.
    pub(crate) moves: (usize, usize),
    /// Something that the pass took as given has changed, so another has to follow.
    pub(crate) outdates_pass: bool,
    pub(crate) ignored: Vec<String>,
    pub(crate) adopting: bool,
}

impl Assessment {
    /// The change with this action and cost, begun if need be.
    pub(crate) fn change(&mut self, action: Action, cost: Cost) -> &mut Change {
        let action = if self.adopting && action == Action::Update { Action::Adopt } else { action };
        let at = self.changes.iter().position(|change| (change.action, change.cost) == (action, cost));
        let at = at.unwrap_or_else(|| {
            self.changes.push(Change::new(action, cost));
            self.changes.len() - 1
        });
        &mut self.changes[at]
    }

    pub(crate) fn create(&mut self) -> &mut Change {
        self.change(Action::Create, Cost::Safe)
    }

    pub(crate) fn delete(&mut self) -> &mut Change {
        self.change(Action::Delete, Cost::Delete)
    }

    /// Says that this resource stands for a live thing, so that pruning leaves it.
    pub(crate) fn claim(&mut self, kind: KindId, id: &str) {
        self.claims.insert(Claim { kind, id: id.into() });
    }

    /// Has an event that names this thing count as one for the resource. Its claims of its own kind do already.
    pub(crate) fn is_edited_through(&mut self, kind: KindId, id: &str) {
        self.edited_through.insert(Claim { kind, id: id.into() });
    }

    /// Notes a difference that fitout will not resolve. The resource's other changes, what needs it, and pruning all
    /// go on. To stop those too, return [`fail`](super::fail).
    pub(crate) fn refuse(&mut self, reason: impl Into<String>) {
        self.refusals.push(reason.into());
    }

    /// To a person this is an error. A timer holds it like any other delete that it may not make.
    pub(crate) fn refuse_removal(&mut self, cx: &Context, reason: String) {
        if cx.intent.is_unattended() {
            let change = self.delete();
            change.needs_person = Some(reason.clone());
            change.step = Step::Fail(reason);
        } else {
            self.refuse(reason);
        }
    }

    /// Keeps an orphan if it has users, and says whether it has.
    pub(crate) fn retain_for(&mut self, users: &[String]) -> bool {
        if !users.is_empty() {
            self.retained = Some(format!("it is used by {}", some_of(users)));
        }
        !users.is_empty()
    }

    /// Keeps an orphan for good. It must follow a renamed stack, or it would be lost when `formerName` leaves the file.
    pub(crate) fn retain<W: Into<Op>>(
        &mut self,
        cx: &Context,
        reason: String,
        tags: &Tags,
        retag: impl Fn(TagEdit) -> W,
    ) {
        self.retained = Some(reason);
        let edit = TagEdit::Set(Tags::from([(marks::STACK.into(), cx.target.stack.clone())]));
        self.update(&format!("tags.{}", marks::STACK), tags.get(marks::STACK), &cx.target.stack, retag(edit));
    }

    /// Whether `ignore` names this field, or one that holds it.
    pub(crate) fn ignores(&self, field: &str) -> bool {
        self.ignored.iter().any(|ignored| {
            field.strip_prefix(ignored.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        })
    }

    /// Notes a difference and returns the change that is to resolve it; `None` if there is none, or it is ignored.
    pub(crate) fn differ(&mut self, cost: Cost, field: &str, from: Shown, to: Shown) -> Option<&mut Change> {
        (from != to && !self.ignores(field)).then(|| self.change(Action::Update, cost).show(field, from, to))
    }

    /// A safe difference, and the operation that resolves it.
    pub(crate) fn update(&mut self, field: &str, from: impl Serialize, to: impl Serialize, op: impl Into<Op>) {
        if let Some(change) = self.differ(Cost::Safe, field, Shown::of(from), Shown::of(to)) {
            change.run(op);
        }
    }

    /// What taking access away costs: nothing when it undoes a hand edit, but the former owner's access was meant.
    pub(crate) fn revocation(&self) -> Cost {
        if self.adopting { Cost::ATTENDED } else { Cost::Safe }
    }

    /// Something that an addition by hand, or an earlier file, left.
    pub(crate) fn revoke(&mut self, field: &str, from: impl Serialize, op: impl Into<Op>) {
        if let Some(change) = self.differ(self.revocation(), field, Shown::of(from), Shown::Absent) {
            change.run(op);
        }
    }

    /// Announces a safe update that falls due once other changes are made, so that a person's consent covers it.
    pub(crate) fn foresee_update(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
        self.foresees_update = true;
    }

    /// Makes every change that is noted so far wait.
    pub(crate) fn wait(&mut self, wait: &Wait) {
        for change in &mut self.changes {
            change.wait(wait.clone());
        }
    }

    /// Whether it has neither a change nor a refusal.
    pub fn is_settled(&self) -> bool {
        self.changes.is_empty() && self.refusals.is_empty()
    }
}
