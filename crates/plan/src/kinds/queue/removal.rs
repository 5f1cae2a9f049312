//! Finding and removing the stack's queues. One stays while a controller reads it or a rule fills it.

use super::resource::await_propagation;
use super::{Write, controllers_using};
use crate::core::{Assessment, Context, Known, Owned, Phase, RestOfPlan, Shown, some_of};
use crate::kinds::tagged::{self, Named};
use crate::kinds::{drift_events, rule};
use crate::{KindId, live};

pub fn survey(cx: &Context) -> Known<Vec<Owned>> {
    drift_events::in_each_region(cx, |cx| {
        let queues = tagged::owned::<live::Queue>(cx)?.into_iter();
        Ok(queues.filter_map(|it| Owned::marked(cx, KindId::Queue, &it.name, &it.tags, Phase::AfterNodes)).collect())
    })
}

pub fn remove(cx: &Context, orphan: &Owned, rest: &RestOfPlan, out: &mut Assessment) -> Known<()> {
    let cx = &cx.in_region(orphan.parent.as_deref());
    let (name, url) = (&*orphan.id, cx.queue_url(&orphan.id));
    let Some(live) = live::Queue::read(cx, name)? else { return Ok(()) };
    let Some(entry) = cx.target.owned_as(&live.tags) else { return Ok(()) };
    let mut users = controllers_using(cx, rest, entry, name, out)?;
    for sender in rule::sending_to(cx, &cx.queue_arn(name))? {
        if cx.executing || !rule::stops_sending(cx, rest, sender, out)? {
            users.push(format!("the rule {}", sender.name));
        }
    }
    if users.is_empty() {
        out.delete().show("name", Shown::of(name), Shown::Absent).run(Write::Delete { url: url.clone() });
    } else {
        let retag = |edit| Write::Retag { url: url.clone(), edit };
        out.retain(cx, format!("it is used by {}", some_of(&users)), &live.tags, retag);
    }
    await_propagation(cx, &url, out);
    Ok(())
}
