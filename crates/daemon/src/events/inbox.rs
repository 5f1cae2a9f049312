//! Which of a stack's resources events have named, when each is to be read again, and who edited it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fitout_engine::{Scope, doubling};
use fitout_plan::{Address, EventName, KindId};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::event::Event;

/// A read may lag the event, so it is repeated this long after.
const SECOND_LOOK: Duration = Duration::from_secs(2);
const LAST_LOOK: Duration = Duration::from_secs(10);
/// After this many events in a row that led to nothing, the looks at a resource are spaced out.
const FREE_LOOKS: u32 = 3;
const FIRST_GAP: Duration = Duration::from_secs(1);
const LONGEST_GAP: Duration = Duration::from_secs(30);
/// A lead is forgotten this long after its last look.
const MEMORY: Duration = Duration::from_secs(60);
const EDITORS_NAMED: usize = 3;

/// What recent events say of one resource.
struct Lead {
    due: Option<Instant>,
    heard: Instant,
    looked: Option<Instant>,
    /// An event has come since the last look.
    is_new: bool,
    /// The looks at new events since one led to a repair.
    fruitless: u32,
    /// Of the new events, and of those that the last look was for.
    new_editors: BTreeSet<String>,
    editors: BTreeSet<String>,
}

impl Lead {
    fn new() -> Self {
        let (due, looked, is_new, fruitless, new_editors, editors) = Default::default();
        Self { due, heard: Instant::now(), looked, is_new, fruitless, new_editors, editors }
    }

    /// No earlier than its back-off allows.
    fn make_due(&mut self, at: Option<Instant>) {
        let gap = self.fruitless.checked_sub(FREE_LOOKS).map(|excess| doubling(FIRST_GAP, excess, LONGEST_GAP));
        let earliest = self.looked.zip(gap).map(|(looked, gap)| looked + gap);
        self.due = at.and(at.max(earliest));
    }

    fn hear(&mut self, editor: Option<&String>) {
        self.heard = Instant::now();
        if !std::mem::replace(&mut self.is_new, true) {
            self.make_due(Some(self.heard));
        }
        if self.new_editors.len() < EDITORS_NAMED {
            self.new_editors.extend(editor.cloned());
        }
    }

    fn look(&mut self) {
        let now = Instant::now();
        self.looked = Some(now);
        if std::mem::take(&mut self.is_new) {
            (self.editors, self.fruitless) = (std::mem::take(&mut self.new_editors), self.fruitless + 1);
        }
        self.make_due([SECOND_LOOK, LAST_LOOK].map(|delay| self.heard + delay).into_iter().find(|at| *at > now));
    }

    /// A pass has repaired the resource. The last look stays, for a second edit that the read has not shown yet.
    fn bear_fruit(&mut self) {
        self.fruitless = 0;
        self.make_due(if self.is_new { Some(Instant::now()) } else { self.due.and(Some(self.heard + LAST_LOOK)) });
    }

    fn take_editor(&mut self) -> Option<String> {
        let editors = if self.editors.is_empty() { &mut self.new_editors } else { &mut self.editors };
        Some(Vec::from_iter(std::mem::take(editors)).join(", ")).filter(|names| !names.is_empty())
    }

    fn is_spent(&self) -> bool {
        self.due.is_none() && self.looked.is_some_and(|looked| looked.elapsed() > MEMORY)
    }
}

/// An event about the cluster's own settings is one about the whole stack.
fn subject_of(address: &Address) -> Option<Address> {
    (address.kind() != KindId::Cluster).then(|| address.clone())
}

/// One stack's side of a feed.
pub struct Inbox {
    /// In lower case.
    cluster: String,
    names: RefCell<BTreeMap<Address, BTreeSet<EventName>>>,
    /// When the names last changed. An event from before may have gone unrecognised.
    pub renamed: Cell<Instant>,
    /// `None` stands for the whole stack.
    leads: RefCell<BTreeMap<Option<Address>, Lead>>,
    /// Fires when something has come due, or the flow has changed.
    pub news: Notify,
}

impl Inbox {
    pub fn new(cluster: &str) -> Self {
        let (names, leads, news) = Default::default();
        Self { cluster: cluster.to_lowercase(), names, renamed: Cell::new(Instant::now()), leads, news }
    }

    /// Takes in what events would call each resource of a pass: `None` for one that could not be read. Tells whether
    /// that is news.
    pub fn learn(&self, found: BTreeMap<Address, Option<BTreeSet<EventName>>>, is_whole: bool) -> bool {
        let mut known = self.names.borrow_mut();
        known.retain(|address, _| !is_whole || found.contains_key(address));
        let mut is_news = false;
        for (address, names) in found.into_iter().filter_map(|(address, names)| Some((address, names?))) {
            is_news |= known.get(&address).map_or(!names.is_empty(), |known| !names.is_subset(known));
            if !names.is_empty() {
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
        let is_named = |it: &EventName| it.service == event.service && event.names.contains(&it.name);
        let names = self.names.borrow();
        let named = names.iter().filter(|(_, names)| names.iter().any(is_named)).map(|(it, _)| Some(it.clone()));
        for subject in named.chain((event.service == "eks" && event.is_about_cluster).then_some(None)) {
            self.forget_spent();
            self.leads.borrow_mut().entry(subject).or_insert_with(Lead::new).hear(event.editor.as_ref());
            self.news.notify_one();
        }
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

    /// Whether an event has lately named this resource.
    pub fn has_heard_of(&self, address: &Address) -> bool {
        self.forget_spent();
        self.leads.borrow().contains_key(&Some(address.clone()))
    }

    pub fn note_repair(&self, address: &Address) {
        self.leads.borrow_mut().get_mut(&subject_of(address)).into_iter().for_each(Lead::bear_fruit);
    }

    /// Who edited a resource that differs. Each editor is named once.
    pub fn take_editor(&self, address: &Address) -> Option<String> {
        self.forget_spent();
        self.leads.borrow_mut().get_mut(&subject_of(address))?.take_editor()
    }

    fn forget_spent(&self) {
        self.leads.borrow_mut().retain(|_, lead| !lead.is_spent());
    }
}
