//! Which of a stack's resources events have named.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use fitout_engine::{LateEditor, Scope};
use fitout_plan::{Address, EventName, KindId};
use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::event::Event;
use super::lead::{Lead, MEMORY};

/// An event about the cluster's own settings is one about the whole stack.
fn subject_of(address: &Address) -> Option<Address> {
    (address.kind() != KindId::Cluster).then(|| address.clone())
}

/// What recent events and repairs have left open. It outlasts a reload of the stack's file.
#[derive(Default)]
pub struct Recent {
    /// The names that a resource has lost, and when. The event of a deletion may come after a repair under a new id.
    former_names: RefCell<Vec<(Address, EventName, Instant)>>,
    /// `None` stands for the whole stack.
    leads: RefCell<BTreeMap<Option<Address>, Lead>>,
    /// The editors whose events came only after the repair.
    late_editors: RefCell<Vec<LateEditor>>,
}

/// One stack's side of a feed.
pub struct Inbox {
    /// In lower case.
    cluster: String,
    names: RefCell<BTreeMap<Address, BTreeSet<EventName>>>,
    /// When the names last changed. An event from before may have gone unrecognised.
    pub renamed: Cell<Instant>,
    recent: Rc<Recent>,
    /// What any event has named since the last whole pass, fitout's own included.
    pub mentioned: RefCell<BTreeSet<Address>>,
    /// Fires when something has come due, or the flow has changed.
    pub news: Notify,
}

impl Inbox {
    pub fn new(cluster: &str, recent: Rc<Recent>) -> Self {
        let (names, mentioned, news) = Default::default();
        Self { cluster: cluster.to_lowercase(), names, renamed: Cell::new(Instant::now()), recent, mentioned, news }
    }

    /// Takes in what events would call each resource of a pass: `None` for one that could not be read. Tells whether
    /// that is news.
    pub fn learn(&self, found: BTreeMap<Address, Option<BTreeSet<EventName>>>, is_whole: bool) -> bool {
        let (mut known, mut former) = (self.names.borrow_mut(), self.recent.former_names.borrow_mut());
        former.retain(|(_, _, lost)| lost.elapsed() < MEMORY);
        known.retain(|address, _| !is_whole || found.contains_key(address));
        let mut is_news = false;
        for (address, names) in found.into_iter().filter_map(|(address, names)| Some((address, names?))) {
            is_news |= known.get(&address).map_or(!names.is_empty(), |known| !names.is_subset(known));
            if !names.is_empty() {
                let lost = known.get(&address).into_iter().flat_map(|before| before.difference(&names));
                former.extend(lost.map(|name| (address.clone(), name.clone(), Instant::now())));
                known.insert(address, names);
            }
        }
        if is_news {
            self.renamed.set(Instant::now());
        }
        is_news
    }

    pub fn receive(&self, event: &Event) {
        // Names in EKS are unique only within a cluster.
        if event.service == "eks" && !event.names.contains(&self.cluster) {
            return;
        }
        let about_cluster = (event.service == "eks" && event.is_about_cluster).then_some(None);
        for subject in self.named_by(event).into_iter().map(Some).chain(about_cluster) {
            self.mentioned.borrow_mut().extend(subject.clone());
            if event.is_fitouts {
                continue;
            }
            self.forget_spent();
            let late = self.recent.leads.borrow_mut().entry(subject.clone()).or_insert_with(Lead::new).hear(event);
            subject.iter().for_each(|address| self.keep_late_editors(address, late.clone()));
            self.news.notify_one();
        }
    }

    fn named_by(&self, event: &Event) -> BTreeSet<Address> {
        let is_named = |it: &EventName| it.service == event.service && event.names.contains(&it.name);
        let (names, former) = (self.names.borrow(), self.recent.former_names.borrow());
        let by_present = names.iter().filter(|(_, names)| names.iter().any(is_named)).map(|(address, _)| address);
        let by_former = former.iter().filter(|(_, name, lost)| is_named(name) && lost.elapsed() < MEMORY);
        by_present.chain(by_former.map(|(address, ..)| address)).cloned().collect()
    }

    pub fn due(&self) -> Option<Instant> {
        self.recent.leads.borrow().values().filter_map(|lead| lead.due).min()
    }

    /// What is to be read now.
    pub fn take_due(&self) -> Scope {
        let (mut leads, mut subjects) = (self.recent.leads.borrow_mut(), Vec::new());
        for (subject, lead) in leads.iter_mut().filter(|(_, lead)| lead.due.is_some_and(|at| at <= Instant::now())) {
            lead.look();
            subjects.push(subject.clone());
        }
        subjects.into_iter().collect::<Option<_>>().map_or(Scope::Whole, Scope::Only)
    }

    pub fn note_repair(&self, address: &Address, pass: Range<Timestamp>, of_tags: bool) {
        self.forget_spent();
        let late = self
            .recent
            .leads
            .borrow_mut()
            .entry(subject_of(address))
            .or_insert_with(Lead::new)
            .note_repair(pass, of_tags);
        self.keep_late_editors(address, late);
    }

    fn keep_late_editors(&self, address: &Address, late: impl IntoIterator<Item = (Timestamp, String)>) {
        let editor = |(repaired, name)| LateEditor { address: address.clone(), repaired, name };
        self.recent.late_editors.borrow_mut().extend(late.into_iter().map(editor));
    }

    /// Each is given once.
    pub fn take_late_editors(&self) -> Vec<LateEditor> {
        self.recent.late_editors.take()
    }

    /// Who made a new difference in this resource, which a pass has found that began then.
    pub fn editor(&self, address: &Address, began: Instant, tags_differ: bool) -> Option<String> {
        self.recent.leads.borrow_mut().get_mut(&subject_of(address))?.editor(began, tags_differ)
    }

    fn forget_spent(&self) {
        self.recent.leads.borrow_mut().retain(|_, lead| !lead.is_spent());
    }
}
