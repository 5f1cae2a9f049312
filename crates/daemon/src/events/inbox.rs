//! Which of a stack's resources events have named.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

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

/// One stack's side of a feed.
pub struct Inbox {
    /// In lower case.
    cluster: String,
    names: RefCell<BTreeMap<Address, BTreeSet<EventName>>>,
    /// The names that a resource has lost, and when. The event of a deletion may come after a repair under a new id.
    former_names: RefCell<Vec<(Address, EventName, Instant)>>,
    /// When the names last changed. An event from before may have gone unrecognised.
    pub renamed: Cell<Instant>,
    /// `None` stands for the whole stack.
    leads: RefCell<BTreeMap<Option<Address>, Lead>>,
    /// What any event has named since the last whole pass, fitout's own included.
    pub mentioned: RefCell<BTreeSet<Address>>,
    /// The editors whose events came only after the repair.
    pub late_editors: RefCell<Vec<LateEditor>>,
    /// Fires when something has come due, or the flow has changed.
    pub news: Notify,
}

impl Inbox {
    pub fn new(cluster: &str) -> Self {
        let (names, former_names, leads, mentioned, late_editors, news) = Default::default();
        Self {
            cluster: cluster.to_lowercase(),
            names,
            former_names,
            renamed: Cell::new(Instant::now()),
            leads,
            mentioned,
            late_editors,
            news,
        }
    }

    /// Takes in what events would call each resource of a pass: `None` for one that could not be read. Tells whether
    /// that is news.
    pub fn learn(&self, found: BTreeMap<Address, Option<BTreeSet<EventName>>>, is_whole: bool) -> bool {
        let (mut known, mut former) = (self.names.borrow_mut(), self.former_names.borrow_mut());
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
            let late = self.leads.borrow_mut().entry(subject.clone()).or_insert_with(Lead::new).hear(event);
            self.late_editors.borrow_mut().extend(subject.zip(late).map(|(address, (repaired, name))| LateEditor {
                address,
                repaired,
                name,
            }));
            self.news.notify_one();
        }
    }

    fn named_by(&self, event: &Event) -> BTreeSet<Address> {
        let is_named = |it: &EventName| it.service == event.service && event.names.contains(&it.name);
        let (names, former) = (self.names.borrow(), self.former_names.borrow());
        let by_present = names.iter().filter(|(_, names)| names.iter().any(is_named)).map(|(address, _)| address);
        let by_former = former.iter().filter(|(_, name, lost)| is_named(name) && lost.elapsed() < MEMORY);
        by_present.chain(by_former.map(|(address, ..)| address)).cloned().collect()
    }

    pub fn due(&self) -> Option<Instant> {
        self.leads.borrow().values().filter_map(|lead| lead.due).min()
    }

    /// What is to be read now.
    pub fn take_due(&self) -> Scope {
        let (mut leads, mut subjects) = (self.leads.borrow_mut(), Vec::new());
        for (subject, lead) in leads.iter_mut().filter(|(_, lead)| lead.due.is_some_and(|at| at <= Instant::now())) {
            lead.look();
            subjects.push(subject.clone());
        }
        subjects.into_iter().collect::<Option<_>>().map_or(Scope::Whole, Scope::Only)
    }

    pub fn note_repair(&self, address: &Address, at: Timestamp, of_tags: bool) {
        self.forget_spent();
        let editor =
            self.leads.borrow_mut().entry(subject_of(address)).or_insert_with(Lead::new).note_repair(at, of_tags);
        self.late_editors.borrow_mut().extend(editor.map(|name| LateEditor {
            address: address.clone(),
            repaired: at,
            name,
        }));
    }

    /// Who made a new difference in this resource, which a pass has found that began then.
    pub fn editor(&self, address: &Address, began: Instant, tags_differ: bool) -> Option<String> {
        self.leads.borrow_mut().get_mut(&subject_of(address))?.editor(began, tags_differ)
    }

    fn forget_spent(&self) {
        self.leads.borrow_mut().retain(|_, lead| !lead.is_spent());
    }
}
