//! `driftEvents`: a queue and a rule that collect the account's writes, in the cluster's region and in IAM's.
//!
//! It is no kind of its own. The pair in IAM's region is made last and removed first, so the one at home always tells
//! whether there is anything to look for there. A stack without the key therefore never calls another region.

mod pattern;

use fitout_spec::Stack;

use crate::core::{Builder, Context, Known, Owned, Section, Tags, partition};
use crate::kinds::queue::{self, WantedQueue};
use crate::kinds::rule::WantedRule;
use crate::kinds::tagged::{self, Naming};
use crate::live::{EventRule, Queue};
use crate::plan::Plan;

/// The names of each pair in addresses and marks. They are a stored format.
const HOME: &str = "drift-events";
const FOR_IAM: &str = "drift-events/iam";

/// In seconds. It outlasts a change of leader, whose first pass reads everything anyway.
const RETENTION: u32 = 300;
/// More than any depth within one region.
const DEPTH_ELSEWHERE: u32 = 2;

/// IAM's region, unless that is the cluster's own.
fn elsewhere(stack: &Stack) -> Option<&'static str> {
    Some(partition::of(&stack.cluster.region).iam_region).filter(|region| *region != stack.cluster.region)
}

/// One for each pair, that at home first.
pub(crate) fn namings(stack: &Stack) -> Vec<Naming> {
    let is_in_file = stack.drift_events.is_some();
    let naming = |key: &str, elsewhere| Naming { key: key.into(), given: None, elsewhere, is_in_file };
    [naming(HOME, None)].into_iter().chain(elsewhere(stack).map(|region| naming(FOR_IAM, Some(region)))).collect()
}

pub(crate) fn declare_queues(builder: &mut Builder) {
    let namings = namings(builder.stack);
    for naming in namings.iter().filter(|naming| naming.is_in_file) {
        let (after, twin) = match naming.elsewhere {
            Some(_) => (Some(queue::address(HOME)), None),
            None => (None, namings.get(1).cloned()),
        };
        let (naming, rules, tags) = (naming.clone(), vec![naming.clone()], builder.stack.tags.clone());
        builder.add(
            Section::Access,
            WantedQueue { naming, rules, retention: RETENTION, is_prompt: true, tags, after, twin },
        );
    }
}

pub(crate) fn declare_rules(builder: &mut Builder) {
    for naming in namings(builder.stack) {
        let Some(queue) = builder.get::<WantedQueue>(&queue::address(&naming.key)) else { continue };
        let pattern = if naming.elsewhere.is_some() { pattern::for_iam() } else { pattern::at_home() };
        builder.add(Section::Access, WantedRule { naming, pattern, queue });
    }
}

/// Surveys the cluster's region, and IAM's if the stack may have something there. Such a thing's parent is that region.
pub(crate) fn in_each_region(cx: &Context, survey: impl Fn(&Context) -> Known<Vec<Owned>>) -> Known<Vec<Owned>> {
    let mut found = survey(cx)?;
    if let Some(region) = elsewhere(cx.stack)
        && (cx.stack.drift_events.is_some() || has_any_at_home(cx)?)
    {
        let there = survey(&cx.in_region(Some(region)))?.into_iter();
        found.extend(there.map(|it| Owned { parent: Some(region.into()), depth: it.depth + DEPTH_ELSEWHERE, ..it }));
    }
    Ok(found)
}

fn has_any_at_home(cx: &Context) -> Known<bool> {
    let is_for_drift = |tags: &Tags| cx.target.owned_as(tags) == Some(HOME);
    let (queues, rules) = (tagged::owned::<Queue>(cx), tagged::owned::<EventRule>(cx));
    Ok(queues?.iter().any(|it| is_for_drift(&it.tags)) || rules?.iter().any(|it| is_for_drift(&it.tags)))
}

/// The URLs of the queues that the file asks for. `None` unless the plan has found each of them, and as the stack's.
pub fn queue_urls(plan: &Plan) -> Option<Vec<String>> {
    let url = |naming: Naming| {
        let address = queue::address(&naming.key);
        let entry = plan.entries.iter().find(|entry| naming.is_in_file && entry.address == address)?;
        entry.result.as_ref().ok()?.outputs.get("url").cloned()
    };
    namings(&plan.inputs.stack).into_iter().map(url).collect()
}
