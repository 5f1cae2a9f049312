//! Compares a queue that the file needs with what SQS has.

use std::time::Duration;

use super::{Read, Write, policy};
use crate::KindId;
use crate::core::document::normal;
use crate::core::{
    Action, Address, Assessment, Context, Cost, Edge, Health, Known, Resource, Shown, Step, Tags, Wait, all,
    assess_tags, exists, some_of,
};
use crate::kinds::rule;
use crate::kinds::tagged::{Naming, locate};
use crate::live::{self, QueueEncryption, QueueSetting};

/// SQS says that a change takes up to a minute to reach all its servers.
const PROPAGATION: Duration = Duration::from_secs(3 * 60);
/// EventBridge can never use this key, as its policy cannot be edited.
const KEY_OF_AWS: &str = "alias/aws/sqs";

/// A standard queue that only these rules may send to.
pub struct WantedQueue {
    pub naming: Naming,
    /// The policy names them before they exist, so they can wait for the queue.
    pub rules: Vec<Naming>,
    /// In seconds.
    pub retention: u32,
    /// Whether a delay of its messages is drift.
    pub is_prompt: bool,
    pub tags: Tags,
    /// A queue that has to be made first.
    pub after: Option<Address>,
    /// A queue without which this one is of no use, so it is not made while that cannot be read.
    pub twin: Option<Naming>,
}

impl WantedQueue {
    fn assess_policy(&self, cx: &Context, live: &live::Queue, rules: &[String], out: &mut Assessment) -> Known<()> {
        let (arn, url) = (cx.queue_arn(&live.name), cx.queue_url(&live.name));
        let wanted = policy::wanted(&arn, rules);
        if policy::meaning(&live.policy) == policy::meaning(&wanted) || out.ignores("policy") {
            return Ok(());
        }
        let is_shut_out = |it: &&live::EventRule| !rules.contains(&cx.rule_arn(&it.name)) && !cx.owns(&it.tags);
        let senders = rule::sending_to(cx, &arn)?.into_iter();
        let shut_out: Vec<_> = senders.filter(is_shut_out).map(|it| it.name.clone()).collect();
        if !shut_out.is_empty() {
            out.warnings.push(format!(
                "the new policy shuts out rules that are not the stack's: {}. To keep the policy, have `ignore` name \
                 the field `policy`",
                some_of(&shut_out)
            ));
        }
        let takes_access = !shut_out.is_empty() || policy::admits_others(&live.policy);
        out.change(Action::Update, if takes_access { out.revocation() } else { Cost::Safe })
            .show("policy", Shown::of(normal(&live.policy)), Shown::of(normal(&wanted)))
            .run(Write::Set { url, setting: QueueSetting::Policy(wanted) });
        Ok(())
    }

    fn assess_storage(&self, live: &live::Queue, url: &str, out: &mut Assessment) {
        let set = |setting| Write::Set { url: url.into(), setting };
        // A shorter time drops the messages that are older.
        let cost = if live.retention > self.retention { out.revocation() } else { Cost::Safe };
        if let Some(change) = out.differ(cost, "retention", Shown::of(live.retention), Shown::of(self.retention)) {
            change.run(set(QueueSetting::Retention(self.retention)));
        }
        if self.is_prompt && live.delay > 0 {
            out.update("delay", live.delay, 0, set(QueueSetting::NoDelay));
        }
        match &live.encryption {
            QueueEncryption::Sqs => {}
            QueueEncryption::None => out.update("encryption", (), "SQS", set(QueueSetting::SqsEncryption)),
            QueueEncryption::Kms(key) if key.ends_with(KEY_OF_AWS) => {
                out.update("encryption", key, "SQS", set(QueueSetting::SqsEncryption))
            }
            QueueEncryption::Kms(_) if out.ignores("encryption") => {}
            // Somebody chose that key, and may be bound to.
            QueueEncryption::Kms(key) => out.warnings.push(format!(
                "it keeps the KMS key {key}. Events are lost unless the key's policy lets EventBridge in and the \
                 queue's reader has kms:Decrypt. Once both hold, have `ignore` name the field `encryption`"
            )),
        }
    }
}

/// Has each change whose writes SQS has accepted wait until they show.
pub fn await_propagation(cx: &Context, url: &str, out: &mut Assessment) {
    for change in &mut out.changes {
        if matches!(&change.step, Step::Run(ops) if ops.iter().all(|op| cx.done.iter().any(|(done, _)| done == op))) {
            let wait =
                Wait::new("SQS has accepted the change, and does not show it yet", [Read::At { url: url.into() }]);
            let wait = wait.at_most(PROPAGATION);
            change.wait(if change.action == Action::Create { wait } else { wait.last() });
        }
    }
}

impl Resource for WantedQueue {
    fn address(&self) -> Address {
        super::address(&self.naming.key)
    }

    fn outputs(&self) -> &'static [&'static str] {
        &["arn", "name", "url"]
    }

    fn needs(&self) -> Vec<Edge> {
        self.after.iter().cloned().map(Edge::exists).collect()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let cx = &cx.in_region(self.naming.elsewhere);
        let rules = all(self.rules.iter().map(|it| Ok(cx.rule_arn(&locate::<live::EventRule>(cx, it)?.0))));
        let ((name, live), rules) = (locate::<live::Queue>(cx, &self.naming)?, rules?);
        let (arn, url) = (cx.queue_arn(&name), cx.queue_url(&name));
        let tags = cx.target.marked(&self.naming.key, &self.tags);
        if live.is_some_and(|live| !cx.may_change(&format!("the queue {name}"), &live.tags, out)) {
            return Ok(());
        }
        out.claim(KindId::Queue, &name);
        if let Some(live) = live {
            assess_tags(|edit| Write::Retag { url: url.clone(), edit }, &live.tags, &tags, out);
            self.assess_policy(cx, live, &rules, out)?;
            self.assess_storage(live, &url, out);
            out.outputs.extend([("arn", arn), ("name", name), ("url", url.clone())]);
        } else {
            self.twin.as_ref().map(|twin| locate::<live::Queue>(cx, twin)).transpose()?;
            let policy = policy::wanted(&arn, &rules);
            let change = out.create().set("name", &name).set("retention", self.retention).set("encryption", "SQS");
            change.set("policy", normal(&policy));
            if let Some(region) = self.naming.elsewhere {
                change.set("region", region);
            }
            let settings = vec![
                QueueSetting::Policy(policy),
                QueueSetting::Retention(self.retention),
                QueueSetting::SqsEncryption,
            ];
            change.run(Write::Create { name, url: url.clone(), settings, tags });
        }
        await_propagation(cx, &url, out);
        Ok(())
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        Ok(exists(locate::<live::Queue>(cx, &self.naming)?.1.is_some()))
    }
}
