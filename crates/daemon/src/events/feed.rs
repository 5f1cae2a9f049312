//! The events of one account and region, which all the stacks that this process leads there share.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use tokio::sync::{Mutex, Notify};
use tokio::time::Instant;

use super::event::Event;
use super::inbox::Inbox;

const IAM_UNRECORDED: &str = "an edit in IAM came with no event. Have the trail include global service events";

/// Whether an edit would be heard of.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Flow {
    /// No stack reads a queue.
    #[default]
    Off,
    /// The first probe is on its way.
    Starting,
    /// Every probe since then has come back.
    Flowing { since: Instant },
    /// With the reason.
    Silent(String),
}

/// Each feed, for as long as a stack has it.
#[derive(Default)]
pub struct Feeds(RefCell<BTreeMap<(String, String), Weak<Feed>>>);

impl Feeds {
    pub(super) fn join(&self, account: &str, region: &str, inbox: &Rc<Inbox>) -> Rc<Feed> {
        let mut feeds = self.0.borrow_mut();
        let slot = feeds.entry((account.into(), region.into())).or_default();
        let feed = slot.upgrade().unwrap_or_default();
        *slot = Rc::downgrade(&feed);
        feed.inboxes.borrow_mut().retain(|inbox| inbox.strong_count() > 0);
        feed.inboxes.borrow_mut().push(Rc::downgrade(inbox));
        feed
    }
}

#[derive(Default)]
pub struct Feed {
    inboxes: RefCell<Vec<Weak<Inbox>>>,
    flow: RefCell<Flow>,
    /// Every queue gets every event, so one stack reads at a time, and the others that have queues wait for this.
    pub turn: Mutex<()>,
    /// The stacks that have queues.
    pub readers: Cell<usize>,
    /// Asks for a probe now.
    pub in_doubt: Notify,
    /// A probe cannot tell whether the trail records IAM. An edit that came unannounced can.
    misses_iam: Cell<bool>,
}

impl Feed {
    pub fn flow(&self) -> Flow {
        self.flow.borrow().clone()
    }

    pub fn is_flowing(&self) -> bool {
        matches!(*self.flow.borrow(), Flow::Flowing { .. })
    }

    /// Tells every stack, if it is news.
    pub fn set_flow(&self, flow: Flow) {
        if self.flow.replace(flow.clone()) != flow {
            self.inboxes.borrow().iter().filter_map(Weak::upgrade).for_each(|inbox| inbox.news.notify_one());
        }
    }

    /// Takes in how a round of probes ended.
    pub fn note_probes(&self, result: Result<(), String>) {
        match result {
            Err(reason) => self.set_flow(Flow::Silent(reason)),
            Ok(()) if self.misses_iam.get() => self.set_flow(Flow::Silent(IAM_UNRECORDED.into())),
            Ok(()) if self.is_flowing() => {}
            Ok(()) => self.set_flow(Flow::Flowing { since: Instant::now() }),
        }
    }

    /// Stops counting on events until one comes from IAM, as that of the repair does if only one was lost.
    pub fn doubt_iam(&self) {
        self.misses_iam.set(true);
        self.in_doubt.notify_one();
    }

    pub fn deliver(&self, event: &Event) {
        if event.service == "iam" && self.misses_iam.replace(false) {
            self.in_doubt.notify_one();
        }
        // The trail may have been off for a moment between two probes.
        if event.service == "cloudtrail" && self.is_flowing() {
            self.set_flow(Flow::Flowing { since: Instant::now() });
        }
        self.inboxes.borrow().iter().filter_map(Weak::upgrade).for_each(|inbox| inbox.receive(event));
    }
}
