//! An account's queues and rules, and the trail that feeds them. A rule takes every event of its region, whatever its
//! pattern.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use fitout_engine::Message;
use fitout_plan::Fault;
use fitout_plan::kinds::{queue, rule};
use fitout_plan::live::{EventRule, Queue, QueueEncryption, QueueSetting, RuleTarget};
use serde_json::Value;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::aws::{at, ensure_new, retag};
use super::{Millis, SECOND};

/// As the real client asks.
const LONG_POLL: Duration = Duration::from_secs(20);
const HIDDEN_FOR: Duration = Duration::from_secs(5);

/// How events fare on their way to a queue.
#[derive(Clone)]
pub struct Delivery {
    pub delay: Range<Millis>,
    /// The shares that never arrive, and that arrive twice.
    pub lost: f64,
    pub repeated: f64,
}

impl Default for Delivery {
    fn default() -> Self {
        Self { delay: SECOND..3 * SECOND, lost: 0.0, repeated: 0.0 }
    }
}

struct Letter {
    message: Message,
    visible: Instant,
}

struct Mailbox {
    live: Queue,
    letters: Vec<Letter>,
}

#[derive(Default)]
pub struct Trail {
    /// Until then, it records nothing.
    pub stopped_until: Option<Instant>,
    pub delivery: Delivery,
    /// By ARN, as are the rules.
    queues: BTreeMap<String, Mailbox>,
    pub rules: BTreeMap<String, EventRule>,
    sent: u64,
    arrived: Arc<Notify>,
}

/// The worlds of one account have the same one.
#[derive(Clone, Default)]
pub struct SharedTrail(Arc<Mutex<Trail>>);

/// The region in an ARN.
pub(super) fn region_of(arn: &str) -> &str {
    arn.split(':').nth(3).expect("it is an ARN")
}

pub(super) fn queue_arn(url: &str) -> String {
    let [_, _, host, account, name] = url.split('/').collect::<Vec<_>>()[..] else { panic!("{url} is no queue's") };
    format!("arn:aws:sqs:{}:{account}:{name}", host.split('.').nth(1).unwrap_or_default())
}

fn last_part(arn: &str) -> String {
    arn.rsplit('/').next().unwrap_or_default().into()
}

fn configure(queue: &mut Queue, setting: QueueSetting) {
    match setting {
        QueueSetting::Policy(policy) => queue.policy = policy,
        QueueSetting::Retention(seconds) => queue.retention = seconds,
        QueueSetting::NoDelay => queue.delay = 0,
        QueueSetting::SqsEncryption => queue.encryption = QueueEncryption::Sqs,
    }
}

impl SharedTrail {
    pub fn lock(&self) -> MutexGuard<'_, Trail> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A long poll.
    pub async fn receive(&self, url: &str) -> Result<Vec<Message>, Fault> {
        let (deadline, arrived) = (Instant::now() + LONG_POLL, self.lock().arrived.clone());
        loop {
            let (messages, next) = self.lock().take(url)?;
            if !messages.is_empty() || Instant::now() >= deadline {
                return Ok(messages);
            }
            let _ = timeout_at(next.map_or(deadline, |next| next.min(deadline)), arrived.notified()).await;
        }
    }
}

impl Trail {
    /// Sends a message to the targets of a region's rules.
    pub fn publish(&mut self, region: &str, body: &str, rng: &mut fastrand::Rng) {
        if self.stopped_until.is_some_and(|until| Instant::now() < until) {
            return;
        }
        let rules = self.rules.iter().filter(|(arn, rule)| region_of(arn) == region && rule.state == "ENABLED");
        for target in rules.flat_map(|(_, rule)| &rule.targets) {
            let Some(queue) = self.queues.get_mut(&target.arn) else { continue };
            let Delivery { delay, lost, repeated } = &self.delivery;
            let copies = if rng.f64() < *lost { 0 } else { 1 + usize::from(rng.f64() < *repeated) };
            for _ in 0..copies {
                self.sent += 1;
                let message = Message { body: body.into(), receipt: self.sent.to_string() };
                let visible = Instant::now() + Duration::from_millis(rng.u64(delay.clone()));
                queue.letters.push(Letter { message, visible });
            }
        }
        self.arrived.notify_waiters();
    }

    /// The messages to be had now, and when the next one is.
    fn take(&mut self, url: &str) -> Result<(Vec<Message>, Option<Instant>), Fault> {
        let (letters, now) = (&mut at(&mut self.queues, &queue_arn(url))?.letters, Instant::now());
        let visible = letters.iter_mut().filter(|it| it.visible <= now).take(Message::BATCH);
        let messages = visible.map(|letter| {
            letter.visible = now + HIDDEN_FOR;
            letter.message.clone()
        });
        Ok((messages.collect(), letters.iter().map(|it| it.visible).min()))
    }

    pub fn acknowledge(&mut self, url: &str, messages: &[Message]) -> Result<(), Fault> {
        let letters = &mut at(&mut self.queues, &queue_arn(url))?.letters;
        letters.retain(|letter| messages.iter().all(|it| it.receipt != letter.message.receipt));
        Ok(())
    }

    /// The messages that have arrived and that nobody has taken.
    pub fn backlog(&self) -> usize {
        self.queues.values().flat_map(|it| &it.letters).filter(|it| it.visible <= Instant::now()).count()
    }

    pub(super) fn tagged(&self, key: &str, value: &String, region: &str) -> Vec<String> {
        let queues = self.queues.iter().map(|(arn, it)| (arn, &it.live.tags));
        let all = queues.chain(self.rules.iter().map(|(arn, it)| (arn, &it.tags)));
        let found = all.filter(|(arn, tags)| tags.get(key) == Some(value) && region_of(arn) == region);
        found.map(|(arn, _)| arn.clone()).collect()
    }

    pub(super) fn read_queue(&self, queue::Read::At { url }: &queue::Read) -> queue::Answer {
        queue::Answer::At(self.queues.get(&queue_arn(url)).map(|it| it.live.clone()))
    }

    pub(super) fn read_rule(&self, read: &rule::Read) -> rule::Answer {
        match read {
            rule::Read::Named { arn } => rule::Answer::Named(self.rules.get(arn).cloned()),
            rule::Read::Targeting { arn } => {
                let rules = self.rules.values().filter(|rule| rule.targets.iter().any(|it| it.arn == *arn));
                rule::Answer::Targeting(rules.map(|rule| rule.name.clone()).collect())
            }
        }
    }

    pub(super) fn write_queue(&mut self, write: queue::Write) -> Result<(), Fault> {
        use queue::Write as W;
        match write {
            W::Create { name, url, settings, tags } => {
                ensure_new(!self.queues.contains_key(&queue_arn(&url)), &name)?;
                let (policy, retention, encryption) = (Value::Null, 345_600, QueueEncryption::None);
                let mut live = Queue { name, policy, retention, delay: 0, encryption, tags };
                settings.into_iter().for_each(|setting| configure(&mut live, setting));
                self.queues.insert(queue_arn(&url), Mailbox { live, letters: Vec::new() });
            }
            W::Set { url, setting } => configure(&mut at(&mut self.queues, &queue_arn(&url))?.live, setting),
            W::Retag { url, edit } => retag(&mut at(&mut self.queues, &queue_arn(&url))?.live.tags, edit),
            W::Delete { url } => _ = self.queues.remove(&queue_arn(&url)),
        }
        Ok(())
    }

    pub(super) fn write_rule(&mut self, write: rule::Write) -> Result<(), Fault> {
        use rule::Write as W;
        match write {
            W::Create { arn, pattern, tags } => {
                ensure_new(!self.rules.contains_key(&arn), &arn)?;
                let (name, state) = (last_part(&arn), "ENABLED".into());
                self.rules.insert(arn, EventRule { name, pattern, state, tags, ..EventRule::default() });
            }
            W::Put { arn, rule } => {
                let live = at(&mut self.rules, &arn)?;
                *live = EventRule { targets: live.targets.clone(), tags: live.tags.clone(), ..rule };
            }
            W::Enable { arn } => at(&mut self.rules, &arn)?.state = "ENABLED".into(),
            W::PutTarget { arn, id, target } => {
                let targets = &mut at(&mut self.rules, &arn)?.targets;
                targets.retain(|it| it.id != id);
                targets.push(RuleTarget { id, arn: target, rewrites: false });
            }
            W::RemoveTargets { arn, ids } => at(&mut self.rules, &arn)?.targets.retain(|it| !ids.contains(&it.id)),
            W::Retag { arn, edit } => retag(&mut at(&mut self.rules, &arn)?.tags, edit),
            W::Delete { arn } => _ = self.rules.remove(&arn),
        }
        Ok(())
    }
}
