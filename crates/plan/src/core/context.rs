//! All that a resource may know while it is assessed.

use fitout_spec::{Stack, map_text};
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::marks::OtherOwner;
use super::{
    Action, Address, Assessment, Cost, Intent, Known, Op, Part, Receipt, Shown, Tags, TargetCluster, View, marks,
};
use crate::record::{Memo, Record};

/// What each function of a kind is given. It is made anew for every assessment.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// What is live.
    pub view: &'a View<'a>,
    /// What the file asks for.
    pub stack: &'a Stack,
    /// Where the stack lives.
    pub target: &'a TargetCluster,
    /// Where queues and rules are sought: the cluster's region, but for [`Self::in_region`].
    pub region: &'a str,
    /// What the run is for.
    pub intent: &'a Intent,
    /// As it was when the pass began.
    pub record: &'a Record,
    /// The planner reads no clock.
    pub now: Timestamp,
    /// What this resource has written in this pass.
    pub done: &'a [(Op, Receipt)],
    /// False while planning, when what is planned to go earlier still counts as gone.
    pub executing: bool,
    /// Another release of fitout set the stack up, and the file is the same: what differs comes from the release.
    pub new_release: bool,
    /// This very file is the one that a person applied last.
    pub file_is_applied: bool,
    /// Each stand-in that this resource refers to, with the output that it stands for, as far as those are known.
    pub outputs: &'a [(&'a str, String)],
}

impl<'a> Context<'a> {
    /// The same for queues and rules that lie `elsewhere`, or with `None` in the cluster's region.
    pub(crate) fn in_region(&self, elsewhere: Option<&'a str>) -> Self {
        Self { region: elsewhere.unwrap_or(&self.target.region), ..*self }
    }

    /// Settings from the file, with the outputs that they refer to put in.
    pub(crate) fn filled<T: Serialize + DeserializeOwned + Clone>(&self, settings: &T) -> T {
        if self.outputs.is_empty() {
            return settings.clone();
        }
        let put_in = |text: String, (stand_in, value): &(&str, String)| text.replace(stand_in, value);
        map_text(settings, &|text| self.outputs.iter().fold(text.into(), put_in))
    }

    /// The record as it was last read, which may be later than the pass began.
    pub(crate) fn current_record(&self) -> Known<Record> {
        Record::read(self.target, self.view)
    }

    /// Whether this is a plan that a person will read, or that checks an upgrade. Unattended plans are made again and
    /// again while a change is held, so they leave pods unread until the change is carried out.
    pub(crate) fn is_preview(&self) -> bool {
        !self.executing && (!self.intent.is_unattended() || self.target.is_foreseen())
    }

    /// The receipt of this resource's latest write in this pass that `matches`.
    pub(crate) fn did<W: Part<Op>>(&self, matches: impl Fn(&W) -> bool) -> Option<&Receipt> {
        self.done.iter().rev().find(|(op, _)| W::of(op).is_some_and(&matches)).map(|(_, receipt)| receipt)
    }

    /// Whether a survey has to look everywhere, as the record is lost or everything is to go. Otherwise what costs a
    /// read for each one in the cluster is found through the record.
    pub(crate) fn searches_all(&self) -> bool {
        self.record.state.is_none() || self.intent.is_destroy()
    }

    /// Whether a survey has to look at what this memo would lead to.
    pub(crate) fn may_own(&self, memo: &Memo) -> bool {
        self.searches_all() || self.record.known().any(|known| known == memo)
    }

    /// Whether something that the file asks for is the stack's. One mark that was removed is drift, as long as the
    /// others all agree. Pruning never goes by this: it takes every mark.
    pub(crate) fn owns(&self, tags: &Tags) -> bool {
        let (cluster, stack) = (tags.get(marks::CLUSTER), tags.get(marks::STACK));
        let one_lost = match (cluster, stack) {
            (Some(cluster), None) => *cluster == self.target.cluster_arn,
            (None, Some(stack)) => *stack == self.target.stack,
            _ => false,
        };
        let made_here = tags.get(marks::CLUSTER_CREATED).cloned() == self.target.cluster_created();
        self.target.owned_as(tags).is_some()
            || (one_lost && made_here && tags.contains_key(marks::NAME) && self.has_applied())
    }

    /// A stack that has never written has lost no marks.
    pub(crate) fn has_applied(&self) -> bool {
        self.record.state.as_ref().is_some_and(|state| !state.destroyed)
    }

    /// Whether the stack may change this resource: it owns it, or is adopting it. If not, notes the conflict.
    pub(crate) fn may_change(&self, what: &str, tags: &Tags, out: &mut Assessment) -> bool {
        self.owns(tags) || self.may_adopt(what, &OtherOwner::of_resource(tags), out)
    }

    pub(crate) fn may_adopt(&self, what: &str, owner: &OtherOwner, out: &mut Assessment) -> bool {
        let fix = match owner {
            OtherOwner::Tool { name, release } if self.intent.adopts() => {
                out.adopting = true;
                out.change(Action::Adopt, Cost::Safe).show("owner", Shown::of(name), Shown::of("fitout"));
                out.notes.push(format!("so that its former owner does not remove it later, {release}"));
                return true;
            }
            OtherOwner::Tool { .. } => "Take it over with --adopt, or choose another name",
            OtherOwner::Stack(_) => {
                "Another stack's resources are never adopted: remove it there, or choose another name"
            }
        };
        out.conflict = true;
        out.refuse(format!("conflict: {what} exists and belongs to {}. {fix}", owner.name()));
        false
    }
}

/// Whether `ignore` names the whole resource.
pub(crate) fn is_ignored(stack: &Stack, address: &str) -> bool {
    stack.ignore.iter().any(|ignore| ignore.resource == address && ignore.fields.is_empty())
}

/// The fields of the resource that `ignore` names.
pub(crate) fn ignored_fields(stack: &Stack, address: &Address) -> Vec<String> {
    let rules = stack.ignore.iter().filter(|ignore| ignore.resource == address.as_str());
    rules.flat_map(|ignore| ignore.fields.clone()).collect()
}
