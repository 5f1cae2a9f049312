//! Importing the queue that Karpenter reads, with the rules that fill it.

use fitout_spec::InterruptionQueue;

use crate::core::{Context, Imported, Known, unless_denied};
use crate::kinds::rule;
use crate::kinds::tagged::Named;
use crate::live;

/// The `queue` of an imported Karpenter, whose values name this one.
pub fn import_for_karpenter(cx: &Context, into: &mut Imported, queue_name: &str) -> Known<InterruptionQueue> {
    let what = format!("the queue {queue_name}");
    let senders = unless_denied(rule::sending_to(cx, &cx.queue_arn(queue_name)));
    match unless_denied(live::Queue::read(cx, queue_name))? {
        Ok(Some(live)) if !into.is_free(&what, &live.tags) => return Ok(InterruptionQueue::default()),
        Ok(Some(_)) => {}
        // The name stays in both cases, since another would restart Karpenter.
        Ok(None) => into.skip(&what, "Karpenter names it and it does not exist, so `apply` will make it"),
        Err(denial) => into.skip(format!("the settings of {what}"), denial.message),
    }
    let mut queue = InterruptionQueue { name: Some(queue_name.into()), ..InterruptionQueue::default() };
    let senders = senders?.unwrap_or_else(|denial| {
        into.skip(format!("the rules that send to {what}"), denial.message);
        Vec::new()
    });
    for live in senders {
        let what = format!("the rule {}", live.name);
        match rule::interruption_of(&live.pattern) {
            _ if !into.is_free(&what, &live.tags) => {}
            None => into.skip(what, "its pattern is not that of exactly one of Karpenter's events"),
            Some(key) if queue.rules.contains_key(key) => into.skip(what, format!("another rule is for {key} too")),
            Some(key) => _ = queue.rules.insert(key.into(), live.name.clone()),
        }
    }
    Ok(queue)
}
