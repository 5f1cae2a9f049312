//! Finding and removing the stack's rules. One stays while a controller needs it, or it has another's target.

use super::{Write, targets};
use crate::core::{Assessment, Context, Known, Owned, Phase, RestOfPlan, Shown, some_of};
use crate::kinds::{drift_events, queue, tagged};
use crate::{KindId, live};

pub fn survey(cx: &Context) -> Known<Vec<Owned>> {
    drift_events::in_each_region(cx, |cx| {
        let rules = tagged::owned::<live::EventRule>(cx)?.into_iter();
        let owned = rules.filter_map(|it| Owned::marked(cx, KindId::Rule, &it.name, &it.tags, Phase::AfterNodes));
        // They go before their queues.
        Ok(owned.map(|it| Owned { depth: 1, ..it }).collect())
    })
}

pub fn remove(cx: &Context, orphan: &Owned, rest: &RestOfPlan, out: &mut Assessment) -> Known<()> {
    let cx = &cx.in_region(orphan.parent.as_deref());
    let (name, arn) = (&*orphan.id, cx.rule_arn(&orphan.id));
    let Some(live) = cx.view.rule(&arn)? else { return Ok(()) };
    let Some(entry) = cx.target.owned_as(&live.tags) else { return Ok(()) };
    let (users, others) = (queue::controllers_using(cx, rest, entry, name, out)?, targets::of_others(cx, live)?);
    let retag = |edit| Write::Retag { arn: arn.clone(), edit };
    if !users.is_empty() {
        out.retain(cx, format!("it is used by {}", some_of(&users)), &live.tags, retag);
    } else if !others.is_empty() {
        let reason = format!("it also sends to {}. Take that off the rule first", some_of(&others));
        out.retain(cx, reason, &live.tags, retag);
    } else {
        let change = out.delete().show("name", Shown::of(name), Shown::Absent);
        if !live.targets.is_empty() {
            let (ids, arns): (_, Vec<_>) = live.targets.iter().map(|it| (it.id.clone(), &it.arn)).unzip();
            change.show("targets", Shown::of(arns), Shown::Absent).run(Write::RemoveTargets { arn: arn.clone(), ids });
        }
        change.run(Write::Delete { arn });
    }
    Ok(())
}

/// Whether the plan removes this rule, or sends it to another queue. If so, the removal in `out` rests on that.
pub fn stops_sending(cx: &Context, rest: &RestOfPlan, rule: &live::EventRule, out: &mut Assessment) -> Known<bool> {
    let Some(entry) = cx.target.owned_as(&rule.tags) else { return Ok(false) };
    let may_stop = rest.keeps(KindId::Rule, &rule.name) || targets::of_others(cx, rule)?.is_empty();
    let address = super::address(if entry.is_empty() { &rule.name } else { entry });
    Ok(may_stop && rest.goes_first(&address, out))
}
