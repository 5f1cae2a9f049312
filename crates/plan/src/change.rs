//! What a resource needs. A change carries both its differences and its operations, so that what
//! is shown and what is run have one source.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fitout_spec::Permit;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::live::Sensitive;
use crate::op::Op;
use crate::query::Query;
use crate::record::Claim;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Impact {
    Safe,
    Disruptive,
    Delete,
    DataLoss,
}

impl Impact {
    pub const ALL: [Self; 4] = [Self::Safe, Self::Disruptive, Self::Delete, Self::DataLoss];

    pub fn name(self) -> &'static str {
        match self {
            Self::Safe => "safe",
            Self::Disruptive => "disruptive",
            Self::Delete => "delete",
            Self::DataLoss => "dataLoss",
        }
    }
}

/// An impact, with what would allow it unattended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    Safe,
    /// `None` takes a person, whatever the file allows.
    Disruptive(Option<Permit>),
    Delete,
    DataLoss,
}

impl Cost {
    pub const ROLL: Self = Self::Disruptive(Some(Permit::NodeRoll));
    pub const REPLACE: Self = Self::Disruptive(Some(Permit::NodeReplace));
    pub const UPGRADE: Self = Self::Disruptive(Some(Permit::Upgrade));
    pub const ATTENDED: Self = Self::Disruptive(None);

    pub fn impact(self) -> Impact {
        match self {
            Self::Safe => Impact::Safe,
            Self::Disruptive(_) => Impact::Disruptive,
            Self::Delete => Impact::Delete,
            Self::DataLoss => Impact::DataLoss,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Create,
    Adopt,
    Update,
    Roll,
    Replace,
    Delete,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Adopt => "adopt",
            Self::Update => "update",
            Self::Roll => "roll",
            Self::Replace => "replace",
            Self::Delete => "delete",
        }
    }
}

/// One side of a difference.
#[derive(Clone, Debug, PartialEq)]
pub enum Shown {
    Absent,
    /// Known after apply.
    Unknown,
    Value(Value),
    Secret(Sensitive),
}

impl Shown {
    pub fn of(value: impl Serialize) -> Self {
        match serde_json::to_value(value) {
            Ok(Value::Null) | Err(_) => Self::Absent,
            Ok(value) => Self::Value(value),
        }
    }

    /// Another resource's output, which is unknown until that resource exists.
    pub fn output(value: Option<impl Serialize>) -> Self {
        value.map_or(Self::Unknown, Self::of)
    }

    /// As JSON, or in words. A secret shows as its digest unless it is to be revealed.
    pub fn text(&self, reveal: bool) -> String {
        match self {
            Self::Absent => "(none)".into(),
            Self::Unknown => "(known after apply)".into(),
            Self::Value(value) => value.to_string(),
            Self::Secret(secret) if reveal => Value::from(&*secret.0).to_string(),
            Self::Secret(secret) => format!("({secret:?})"),
        }
    }

    pub fn secret(value: Option<&Sensitive>) -> Self {
        value.cloned().map_or(Self::Absent, Self::Secret)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub field: String,
    pub from: Shown,
    pub to: Shown,
}

/// Waiting is a status, never an error.
#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub reason: String,
    /// What to read again.
    pub poll: Vec<Query>,
    /// No write depends on the outcome, so `--no-wait` need not see it.
    pub last: bool,
    /// Only someone else in the cluster can end it, so it is sat out without the lock and without calls to AWS.
    pub stuck: bool,
    /// How long one run waits, if not until its own deadline.
    pub limit: Option<Duration>,
}

impl Wait {
    pub fn new(reason: impl Into<String>, poll: impl IntoIterator<Item = impl Into<Query>>) -> Self {
        let poll = poll.into_iter().map(Into::into).collect();
        Self { reason: reason.into(), poll, last: false, stuck: false, limit: None }
    }

    pub fn stuck(self) -> Self {
        Self { stuck: true, ..self }
    }

    pub fn at_most(self, limit: Duration) -> Self {
        Self { limit: Some(limit), ..self }
    }

    pub fn last(self) -> Self {
        Self { last: true, ..self }
    }
}

/// The next step of a change. After each, the resource is read and assessed again.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// In order. Empty while an input is still unknown.
    Run(Vec<Op>),
    Wait(Wait),
    Fail(String),
}

impl Step {
    pub fn run(op: impl Into<Op>) -> Self {
        Self::Run(vec![op.into()])
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub action: Action,
    pub cost: Cost,
    pub differences: Vec<Difference>,
    pub step: Step,
    /// Run if the change fails or times out.
    pub undo: Vec<Op>,
    /// Why this change takes a person, although its cost alone might not.
    pub needs_person: Option<String>,
    /// Begun in an earlier pass, so a closed window does not stop it halfway.
    pub under_way: bool,
    /// It drains nodes, which only one resource may do at a time.
    pub moves_pods: bool,
    /// Its safety rests on pods, so what it read from the cluster is read again just before each write.
    pub fresh_reads: bool,
    /// Until then, a write that may yet succeed is tried again, in this pass or a later one, and nothing is undone.
    pub retry_until: Option<Timestamp>,
    /// Why it would take an app down or could not finish. While there are any, it does not begin.
    pub obstacles: Vec<String>,
    /// The ids of the live things that it disrupts or deletes. A person's consent covers these and no others.
    pub subjects: BTreeSet<String>,
    /// Where it takes a node group, so that a group that goes back and forth can be told.
    pub destination: Option<Destination>,
}

/// A setting that a change gives a node group. The record stores it.
#[derive(Clone, Debug, PartialEq, Serialize, serde::Deserialize)]
pub struct Destination {
    /// Which setting, such as `generation`.
    pub aspect: String,
    /// A hash of its value.
    pub value: String,
}

impl Destination {
    pub fn new(aspect: &str, value: impl Serialize) -> Self {
        Self { aspect: aspect.into(), value: crate::names::hash(&[&serde_json::json!(value).to_string()], 12) }
    }

    /// The group's creation, or its removal.
    pub fn presence(present: bool) -> Self {
        Self::new("presence", present)
    }
}

impl Change {
    /// With no differences and nothing to run yet.
    pub fn new(action: Action, cost: Cost) -> Self {
        Self {
            action,
            cost,
            differences: Vec::new(),
            step: Step::Run(Vec::new()),
            undo: Vec::new(),
            needs_person: None,
            under_way: false,
            moves_pods: false,
            fresh_reads: false,
            retry_until: None,
            obstacles: Vec::new(),
            subjects: BTreeSet::new(),
            destination: None,
        }
    }

    /// What it waits for, if only someone else in the cluster can end that.
    pub fn stuck_on(&self) -> Option<&Wait> {
        if let Step::Wait(wait @ Wait { stuck: true, .. }) = &self.step { Some(wait) } else { None }
    }

    /// Adds an operation. A change that is waiting or has failed stays so.
    pub fn run(&mut self, op: impl Into<Op>) -> &mut Self {
        if let Step::Run(ops) = &mut self.step {
            ops.push(op.into());
        }
        self
    }

    pub fn show(&mut self, field: impl Into<String>, from: Shown, to: Shown) -> &mut Self {
        if from != to {
            self.differences.push(Difference { field: field.into(), from, to });
        }
        self
    }

    /// Shows a field of something new.
    pub fn set(&mut self, field: impl Into<String>, value: impl Serialize) -> &mut Self {
        self.show(field, Shown::Absent, Shown::of(value))
    }

    pub fn wait(&mut self, wait: Wait) -> &mut Self {
        self.step = Step::Wait(wait);
        self
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Health {
    Ready,
    Pending(Wait),
    /// Not ready, and waiting will not help until there are nodes for it.
    Idle(String),
    Failed(String),
    Missing,
}

/// All that looking at one resource found. Its changes differ in cost, so that a held one does not
/// keep a safe one from being made.
#[derive(Clone, Debug, Default)]
pub struct Assessment {
    pub changes: Vec<Change>,
    /// Differences that fitout will not or cannot resolve.
    pub refusals: Vec<String>,
    /// Something of this name belongs to another owner.
    pub conflict: bool,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    /// Why something that left the file stays.
    pub retained: Option<String>,
    pub outputs: BTreeMap<&'static str, String>,
    /// The live things that it stands for, which are therefore no orphans.
    pub claims: BTreeSet<Claim>,
    /// The node groups that it is to empty, whose drain notes therefore stay in the record.
    pub(crate) draining: BTreeSet<String>,
    /// The node group that is to stay, so that a note of its drain is out of date.
    pub(crate) in_service: Option<String>,
    /// The resources whose changes must come first. While one of them is held, so is this.
    pub(crate) rests_on: BTreeSet<String>,
    /// A note announces a safe update that falls due only once other changes are made.
    pub(crate) foresees_update: bool,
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

    pub fn is_settled(&self) -> bool {
        self.changes.is_empty() && self.refusals.is_empty()
    }
}
