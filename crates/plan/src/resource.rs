//! What every kind of resource offers the planner.

use std::collections::BTreeSet;

use fitout_spec::Stack;
use jiff::Timestamp;

use crate::change::{Action, Assessment, Cost, Health, Shown};
use crate::live::Tags;
use crate::marks::{self, Stranger};
use crate::op::{AwsOp, Op, Receipt, Taggable};
use crate::record::Record;
use crate::site::Site;
use crate::view::{Known, View};

pub trait Resource: Send + Sync {
    /// `Kind/name` or `Kind/namespace/name`.
    fn address(&self) -> String;

    /// What must be settled before this is written.
    fn needs(&self) -> Vec<Edge>;

    /// Compares wanted with live. Called again after each step, so whatever prefix of its operations has
    /// run, it must yield the remainder.
    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()>;

    fn health(&self, cx: &Context) -> Known<Health>;
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub address: String,
    /// It must be healthy, and not merely written.
    pub ready: bool,
}

impl Edge {
    pub fn exists(resource: &dyn Resource) -> Self {
        Self { address: resource.address(), ready: false }
    }

    pub fn ready(resource: &dyn Resource) -> Self {
        Self { address: resource.address(), ready: true }
    }
}

/// What a run is for.
#[derive(Clone, Debug, Default)]
pub struct Intent {
    /// No person is watching: `repair` and `run`.
    pub unattended: bool,
    /// The unattended command. With the AWS identity, it tells one writer from another.
    pub command: &'static str,
    /// The digests of the files that a running leader has just had, and changed from.
    pub changed_from: BTreeSet<String>,
    pub adopt: bool,
    /// If the Kubernetes API is broken, go on with what can be done in AWS alone.
    pub cluster_optional: bool,
    /// Set for `destroy`: the file systems whose data is to go as well.
    pub destroy: Option<Vec<String>>,
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub view: &'a View<'a>,
    pub stack: &'a Stack,
    pub site: &'a Site,
    pub intent: &'a Intent,
    /// As it was when the pass began.
    pub record: &'a Record,
    pub now: Timestamp,
    /// What this resource has written in this pass.
    pub done: &'a [(Op, Receipt)],
    /// False while planning, when what is planned to go earlier still counts as gone.
    pub executing: bool,
    /// Another release of fitout set the stack up, and the file is the same: what differs comes from the release.
    pub new_release: bool,
    /// This very file is the one that a person applied last.
    pub file_is_applied: bool,
}

/// An entry's name in the file, and the one that it had before.
#[derive(Clone, Debug)]
pub(crate) struct Key {
    pub name: String,
    pub former: Option<String>,
}

impl Key {
    pub fn new(name: &str, former: Option<&String>) -> Self {
        Self { name: name.into(), former: former.cloned() }
    }

    pub fn prefixed(&self, prefix: &str) -> Self {
        Self {
            name: format!("{prefix}{}", self.name),
            former: self.former.as_ref().map(|name| format!("{prefix}{name}")),
        }
    }

    pub fn marks(&self, site: &Site, tags: &Tags) -> bool {
        site.owned_as(tags).is_some_and(|name| name == self.name || Some(name) == self.former.as_deref())
    }
}

impl Context<'_> {
    /// The record as it was last read, which may be later than the pass began.
    pub(crate) fn current_record(&self) -> Known<Record> {
        Record::read(self.site, self.view)
    }

    /// Whether this is the plan that a person will read. Unattended plans are made again and again while a change
    /// is held, so they leave pods unread until the change is carried out.
    pub(crate) fn is_preview(&self) -> bool {
        !self.executing && !self.intent.unattended
    }

    /// The receipt of the latest AWS write in this pass that `matches`.
    pub(crate) fn did(&self, matches: impl Fn(&AwsOp) -> bool) -> Option<&Receipt> {
        self.done.iter().rev().find(|(op, _)| matches!(op, Op::Aws(op) if matches(op))).map(|(_, receipt)| receipt)
    }

    /// Whether something that the file asks for is the stack's. One mark that was removed is drift, as long as the
    /// others all agree. Pruning never goes by this: it takes every mark.
    pub(crate) fn owns(&self, tags: &Tags) -> bool {
        let (cluster, stack) = (tags.get(marks::CLUSTER), tags.get(marks::STACK));
        let one_lost = match (cluster, stack) {
            (Some(cluster), None) => *cluster == self.site.cluster_arn,
            (None, Some(stack)) => *stack == self.site.stack,
            _ => false,
        };
        let made_here = tags.get(marks::CLUSTER_CREATED).cloned() == self.site.cluster_created();
        self.site.owned_as(tags).is_some()
            || (one_lost && made_here && tags.contains_key(marks::NAME) && self.has_applied())
    }

    /// A stack that has never written has lost no marks.
    pub(crate) fn has_applied(&self) -> bool {
        self.record.state.as_ref().is_some_and(|state| !state.destroyed)
    }

    /// Whether the stack may change this resource: it owns it, or is adopting it. If not, notes the conflict.
    pub(crate) fn may_change(&self, what: &str, tags: &Tags, out: &mut Assessment) -> bool {
        self.owns(tags) || self.may_adopt(what, &Stranger::of_resource(tags), out)
    }

    pub(crate) fn may_adopt(&self, what: &str, owner: &Stranger, out: &mut Assessment) -> bool {
        let fix = match owner {
            Stranger::Tool { name, release } if self.intent.adopt => {
                out.adopting = true;
                out.change(Action::Adopt, Cost::Safe).show("owner", Shown::of(name), Shown::of("fitout"));
                out.notes.push(format!("so that its former owner does not remove it later, {release}"));
                return true;
            }
            Stranger::Tool { .. } => "Take it over with --adopt, or choose another name",
            Stranger::Stack(_) => {
                "Another stack's resources are never adopted: remove it there, or choose another name"
            }
        };
        out.conflict = true;
        out.refusals.push(format!("conflict: {what} exists and belongs to {}. {fix}", owner.name()));
        false
    }
}

/// Restores the wanted tags, and removes those that fitout set and the file no longer has.
pub(crate) fn assess_tags(target: Taggable, have: &Tags, want: &Tags, out: &mut Assessment) {
    let field = |key: &str| format!("tags.{key}");
    let mut keys = BTreeSet::new();
    for (key, value) in have {
        let left = !want.contains_key(key) && marks::lists(have, marks::TAG_KEYS, key);
        if left && out.differ(Cost::Safe, &field(key), Shown::of(value), Shown::Absent).is_some() {
            keys.insert(key.clone());
        }
    }
    let mut tags = Tags::new();
    for (key, value) in want.iter().filter(|(key, value)| have.get(*key) != Some(value)) {
        // The lists of keys are bookkeeping that would only clutter the plan.
        let bookkeeping = [marks::TAG_KEYS, marks::LABEL_KEYS].contains(&key.as_str());
        if bookkeeping || out.differ(Cost::Safe, &field(key), Shown::of(have.get(key)), Shown::of(value)).is_some() {
            tags.insert(key.clone(), value.clone());
        }
    }
    // Removal goes first: the list of keys must outlive the tags that it names.
    if !keys.is_empty() {
        out.change(Action::Update, Cost::Safe).run(AwsOp::Untag { target: target.clone(), keys });
    }
    if !tags.is_empty() {
        let change = out.change(Action::Update, Cost::Safe);
        if change.differences.is_empty() {
            for (key, value) in &tags {
                change.show(field(key), Shown::of(have.get(key)), Shown::of(value));
            }
        }
        change.run(AwsOp::Tag { target, tags });
    }
}

/// The stack's tags, overridden by an entry's own.
pub(crate) fn merged(stack: &Tags, own: &Tags) -> Tags {
    stack.iter().chain(own).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// The health of something that is healthy once it exists.
pub(crate) fn exists(found: bool) -> Health {
    if found { Health::Ready } else { Health::Missing }
}
