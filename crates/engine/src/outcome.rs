//! What a pass did, resource by resource.

use std::time::Duration;

use fitout_plan::{Action, Address, Change, Hold, Op, Receipt};
use tokio::time::Instant;

use crate::summary::Condition;

/// How a resource's turn in a pass ended. The text is the reason, for a person.
#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    /// Nothing that this run may do is left.
    Settled,
    /// Under way in AWS or the cluster, with no write of fitout's left to make.
    Started(String),
    /// To be taken up by a later pass.
    Pending(String),
    /// It waits for someone else in the cluster. No call to AWS would help.
    Stuck(String),
    /// Something that it needs is stuck.
    Queued(String),
    /// AWS will take the change only after a cooldown.
    Cooldown(String),
    /// It was to be deleted, and has turned out to be in use.
    InUse(String),
    /// Written, and not ready until there are nodes for it.
    Idle(String),
    /// Something that it needs failed.
    Blocked(String),
    /// Another writer undoes each write at once.
    Contested(String),
    /// It needs a person, or another try after a back-off.
    Failed(String),
}

impl Status {
    /// As reports show it.
    pub fn condition(&self) -> Condition {
        match self {
            Self::Settled => Condition::Done,
            Self::Started(_) => Condition::Started,
            Self::Pending(_) | Self::Stuck(_) | Self::Queued(_) => Condition::Pending,
            Self::Cooldown(_) | Self::InUse(_) => Condition::Deferred,
            Self::Idle(_) => Condition::Idle,
            Self::Blocked(_) => Condition::Blocked,
            Self::Contested(_) | Self::Failed(_) => Condition::Failed,
        }
    }

    /// `None` once it is settled.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Settled => None,
            Self::Started(reason)
            | Self::Pending(reason)
            | Self::Stuck(reason)
            | Self::Queued(reason)
            | Self::Contested(reason)
            | Self::Cooldown(reason)
            | Self::InUse(reason)
            | Self::Idle(reason)
            | Self::Blocked(reason)
            | Self::Failed(reason) => Some(reason),
        }
    }

    /// Whether the run is to exit with an error for it.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Blocked(_) | Self::Contested(_) | Self::Failed(_))
    }
}

/// One resource's part in a [`Report`](crate::Report).
#[derive(Clone, Debug)]
pub struct Outcome {
    /// Which resource.
    pub address: Address,
    /// How its turn ended.
    pub status: Status,
    /// The changes that it wrote for, as they stood just before.
    pub made: Vec<Change>,
    /// The changes that it left, and why.
    pub held: Vec<(Change, Hold)>,
    /// From when its inputs were ready.
    pub elapsed: Duration,
    pub(crate) done: Vec<(Op, Receipt)>,
    /// Its only failure is a difference that fitout refuses to resolve, which harms nothing else.
    pub(crate) usable: bool,
    /// When its writes ended, if it has yet to be seen healthy and reported as done.
    pub(crate) written_at: Option<Instant>,
}

impl Outcome {
    pub(crate) fn new(address: &Address) -> Self {
        let (made, held, done) = Default::default();
        Self {
            address: address.clone(),
            status: Status::Settled,
            made,
            held,
            elapsed: Duration::ZERO,
            done,
            usable: false,
            written_at: None,
        }
    }

    /// Notes a change once, and not the updates that merely finish a creation.
    pub(crate) fn note(&mut self, change: &Change) {
        let finishes = self.made.iter().any(|made| matches!(made.action, Action::Create | Action::Replace));
        if !finishes && !self.made.iter().any(|made| (made.action, made.cost) == (change.action, change.cost)) {
            // The operations are of no use to a report, and may be large.
            self.made.push(Change { step: fitout_plan::Step::Run(Vec::new()), undo: Vec::new(), ..change.clone() });
        }
    }
}

/// For a progress display.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// What the resource is doing or waiting for now.
    Working {
        /// Which resource.
        address: &'a Address,
        /// In words for a person.
        activity: &'a str,
    },
    /// It has no more to do for now. Sent only after a `Working` or a failure.
    Rested(&'a Outcome),
}
