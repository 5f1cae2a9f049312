//! Telling the stack's own targets on a rule from those that others have added.

use crate::core::{Context, Known, all, unless_denied};
use crate::kinds::tagged::Named;
use crate::live::{EventRule, Queue, RuleTarget};

/// The id of a target that fitout adds. It is a stored format.
pub const OWN_ID: &str = "fitout";

/// The rules that have this target, whoever owns them.
pub fn sending_to<'a>(cx: &Context<'a>, arn: &str) -> Known<Vec<&'a EventRule>> {
    let listed = all(cx.view.rules_targeting(arn)?.iter().map(|name| EventRule::read(cx, name)))?;
    // The list may be behind a write.
    Ok(listed.into_iter().flatten().filter(|rule| rule.targets.iter().any(|target| target.arn == arn)).collect())
}

/// Whether it has fitout's id, or leads to a queue that is the stack's or is gone. An adopted target has any id.
pub fn is_own(cx: &Context, target: &RuleTarget) -> Known<bool> {
    match target.arn.strip_prefix(&cx.queue_arn("")) {
        _ if target.id == OWN_ID => Ok(true),
        // A queue whose own policy keeps fitout out is someone else's.
        Some(name) => Ok(unless_denied(Queue::read(cx, name))?.is_ok_and(|it| it.is_none_or(|it| cx.owns(&it.tags)))),
        None => Ok(false),
    }
}

/// The ARNs of the rest.
pub fn of_others(cx: &Context, rule: &EventRule) -> Known<Vec<String>> {
    let each = rule.targets.iter().map(|target| Ok((!is_own(cx, target)?).then(|| target.arn.clone())));
    Ok(all(each)?.into_iter().flatten().collect())
}
