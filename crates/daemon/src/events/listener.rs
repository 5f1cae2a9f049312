//! What events mean to one stack's passes: it joins the feed, keeps the inbox up with the plans, and reads the stack's
//! own queues if it has any.

use std::cell::OnceCell;
use std::rc::Rc;

use fitout_engine::{EventQueues, LateEditor, Report, Scope};
use fitout_plan::kinds::drift_events::queue_urls;
use fitout_plan::{Action, Address, Change};
use fitout_spec::Stack;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::Instant;

use super::feed::{Feed, Feeds, Flow};
use super::inbox::{Inbox, Recent};
use super::reader;
use crate::authorship::edited_fields;

const NO_QUEUES: &str = "the queues of `driftEvents` are not in place";

fn touch_tags(changes: &[Change]) -> bool {
    edited_fields(changes).any(|field| field.starts_with("tags."))
}

pub struct Listener {
    inbox: Rc<Inbox>,
    /// From the first pass on, which tells the account.
    feed: OnceCell<Rc<Feed>>,
    has_key: bool,
    urls: watch::Sender<Option<Vec<String>>>,
}

impl Listener {
    pub fn new(stack: &Stack, recent: Rc<Recent>) -> Self {
        let (inbox, has_key) = (Rc::new(Inbox::new(&stack.cluster.name, recent)), stack.drift_events.is_some());
        Self { inbox, feed: OnceCell::new(), has_key, urls: watch::Sender::new(None) }
    }

    pub fn flow(&self) -> Flow {
        match self.feed.get().map(|feed| feed.flow()) {
            None if self.has_key => Flow::Starting,
            Some(Flow::Off) if self.has_key && self.urls.borrow().is_some() => Flow::Starting,
            Some(Flow::Off) if self.has_key => Flow::Silent(NO_QUEUES.into()),
            flow => flow.unwrap_or_default(),
        }
    }

    /// Since when every edit of the stack's resources would have been heard of and recognised.
    pub fn attentive_since(&self) -> Option<Instant> {
        let Flow::Flowing { since } = self.flow() else { return None };
        Some(since.max(self.inbox.renamed.get()))
    }

    /// Ends when something has come due, or the flow has changed.
    pub async fn news(&self) {
        self.inbox.news.notified().await;
    }

    pub fn due(&self) -> Option<Instant> {
        self.inbox.due()
    }

    /// What events have named, and is to be read now.
    pub fn take_due(&self) -> Scope {
        self.inbox.take_due()
    }

    /// Who made these new differences, as far as events tell.
    pub fn editor(&self, address: &Address, changes: &[Change], began: Instant) -> Option<String> {
        self.inbox.editor(address, began, touch_tags(changes))
    }

    /// The editors whose events came only after the repair. Each is given once.
    pub fn take_late_editors(&self) -> Vec<LateEditor> {
        self.inbox.take_late_editors()
    }

    /// For drift that a pass has found while the stack was counting on events.
    pub fn expected_events_for(&self, drifted: &[Address]) {
        let is_unannounced =
            |it: &Address| it.kind().service() == Some("iam") && !self.inbox.mentioned.borrow().contains(it);
        if let Some(feed) = self.feed.get().filter(|_| drifted.iter().any(is_unannounced)) {
            feed.doubt_iam();
        }
    }

    /// Takes in a pass that reached AWS. Tells whether a whole one should follow, as others may refer to what it made.
    pub fn learn(&self, feeds: &Feeds, report: &Report, scope: &Scope, began: Timestamp) -> bool {
        let (plan, is_whole) = (&report.after, *scope == Scope::Whole);
        self.feed.get_or_init(|| feeds.join(&plan.inputs.target.account, &plan.inputs.target.region, &self.inbox));
        let in_file = plan.entries.iter().filter(|entry| !entry.orphan);
        let is_news = self.inbox.learn(in_file.map(|it| (it.address.clone(), it.event_names())).collect(), is_whole);
        for outcome in report.outcomes.iter().filter(|it| !it.made.is_empty() && it.address.object().is_none()) {
            self.inbox.note_repair(&outcome.address, began..report.ended, touch_tags(&outcome.made));
        }
        if is_whole {
            self.inbox.mentioned.take();
        }
        let urls = queue_urls(plan);
        if (is_whole || urls.is_some()) && *self.urls.borrow() != urls {
            self.urls.send_replace(urls);
        }
        let has_created =
            report.made().any(|(it, made)| made.action == Action::Create && it.address.object().is_none());
        !is_whole && (is_news || has_created) && self.flow() != Flow::Off
    }

    /// Reads the stack's own queues, whenever it has them. Never ends.
    pub async fn read_queues(&self, api: &dyn EventQueues, stack: &str) {
        let mut changes = self.urls.subscribe();
        loop {
            let urls = changes.borrow_and_update().clone();
            let reading = async {
                match self.feed.get().zip(urls) {
                    Some((feed, urls)) => Box::pin(reader::read(feed, api, &urls, stack)).await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                _ = changes.changed() => {}
                () = reading => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use fitout_plan::{Cost, Difference, Shown};

    use super::*;

    #[test]
    fn a_name_with_tag_in_it_is_no_tag() {
        let is_tag = |field: &str| {
            let differences = vec![Difference { field: field.into(), from: Shown::Absent, to: Shown::Unknown }];
            touch_tags(&[Change { differences, ..Change::new(Action::Update, Cost::Safe) }])
        };
        assert_eq!(["tags.Team", "inlinePolicies.staging", "labels.tags.a"].map(is_tag), [true, false, false]);
    }
}
