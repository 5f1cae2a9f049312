//! Compares a rule that the file needs with what EventBridge has.

use std::sync::Arc;

use serde_json::Value;

use super::pattern::meaning;
use super::{Write, targets};
use crate::KindId;
use crate::core::{
    Action, Address, Assessment, Context, Cost, Edge, Health, Known, Resource, Shown, all, assess_tags, exists, some_of,
};
use crate::kinds::queue::WantedQueue;
use crate::kinds::tagged::{Naming, locate};
use crate::live::{self, RuleTarget};

/// An enabled rule that sends what matches to a queue, whose tags it shares.
pub struct WantedRule {
    pub naming: Naming,
    pub pattern: Value,
    pub queue: Arc<WantedQueue>,
}

impl WantedRule {
    /// PutRule replaces the whole rule, so it is sent back with all else as it was.
    fn assess_trigger(&self, arn: &str, live: &live::EventRule, out: &mut Assessment) {
        // A rule that is being adopted may have been meant to match more.
        let (cost, mut rule) = (out.revocation(), live.clone());
        if out.differ(cost, "pattern", Shown::of(meaning(&live.pattern)), Shown::of(meaning(&self.pattern))).is_some() {
            rule.pattern = self.pattern.clone();
        }
        if !rule.pattern.is_null() && out.differ(cost, "schedule", Shown::of(&live.schedule), Shown::Absent).is_some() {
            rule.schedule = None;
        }
        if rule != *live {
            let rule = live::EventRule { targets: Vec::new(), tags: Default::default(), ..rule };
            out.change(Action::Update, cost).run(Write::Put { arn: arn.into(), rule });
        }
        if live.state == "DISABLED" {
            out.update("state", &live.state, "ENABLED", Write::Enable { arn: arn.into() });
        }
    }
}

/// The target keeps its id, so that no event is lost or sent twice while it changes.
fn assess_target(cx: &Context, live: &live::EventRule, queue: &str, out: &mut Assessment) -> Known<()> {
    let mut own = live.targets.iter().find(|target| target.arn == queue);
    if own.is_none() {
        let judged = all(live.targets.iter().map(|target| Ok(targets::is_own(cx, target)?.then_some(target))))?;
        own = judged.into_iter().flatten().max_by_key(|target| target.id == targets::OWN_ID);
    }
    let id = own.map_or(targets::OWN_ID, |target| &target.id);
    let shown = |it: &RuleTarget| format!("{}{}", it.arn, if it.rewrites { ", with its input rewritten" } else { "" });
    if let Some(change) = out.differ(Cost::Safe, "target", Shown::of(own.map(shown)), Shown::of(queue)) {
        change.run(Write::PutTarget { arn: cx.rule_arn(&live.name), id: id.into(), target: queue.into() });
    }
    let others: Vec<_> = live.targets.iter().filter(|it| it.id != id).map(|it| it.arn.clone()).collect();
    if !others.is_empty() {
        out.notes.push(format!("it also sends to {}, which fitout leaves", some_of(&others)));
    }
    Ok(())
}

impl Resource for WantedRule {
    fn address(&self) -> Address {
        super::address(&self.naming.key)
    }

    fn outputs(&self) -> &'static [&'static str] {
        &["arn", "name"]
    }

    fn needs(&self) -> Vec<Edge> {
        vec![Edge::exists(self.queue.address())]
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let cx = &cx.in_region(self.naming.elsewhere);
        let queue = locate::<live::Queue>(cx, &self.queue.naming);
        let ((name, live), queue) = (locate::<live::EventRule>(cx, &self.naming)?, cx.queue_arn(&queue?.0));
        let (arn, tags) = (cx.rule_arn(&name), cx.target.marked(&self.naming.key, &self.queue.tags));
        let Some(live) = live else {
            out.claim(KindId::Rule, &name);
            out.create()
                .set("name", &name)
                .set("pattern", meaning(&self.pattern))
                .set("target", &queue)
                .run(Write::Create { arn: arn.clone(), pattern: self.pattern.clone(), tags })
                .run(Write::PutTarget { arn, id: targets::OWN_ID.into(), target: queue });
            return Ok(());
        };
        if !cx.may_change(&format!("the rule {name}"), &live.tags, out) {
            return Ok(());
        }
        out.claim(KindId::Rule, &name);
        assess_tags(|edit| Write::Retag { arn: arn.clone(), edit }, &live.tags, &tags, out);
        self.assess_trigger(&arn, live, out);
        out.outputs.extend([("arn", arn), ("name", name)]);
        assess_target(cx, live, &queue, out)
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        Ok(exists(locate::<live::EventRule>(cx, &self.naming)?.1.is_some()))
    }
}
