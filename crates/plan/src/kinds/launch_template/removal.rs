//! Finding and removing the stack's launch templates. One stays while a node group runs it.

use super::Write;
use crate::core::{Assessment, Context, Known, Owned, Phase, RestOfPlan, Shown};
use crate::kinds::in_use::groups_using;
use crate::{KindId, live};

pub fn survey(cx: &Context) -> Known<Vec<Owned>> {
    let templates = cx.view.marked_templates(&cx.target.cluster_arn)?.iter();
    let owned =
        |it: &live::LaunchTemplate| Owned::marked(cx, KindId::LaunchTemplate, &it.id, &it.tags, Phase::AfterNodes);
    Ok(templates.filter_map(owned).collect())
}

pub fn remove(cx: &Context, orphan: &Owned, _: &RestOfPlan, out: &mut Assessment) -> Known<()> {
    let (id, templates) = (&orphan.id, cx.view.marked_templates(&cx.target.cluster_arn)?);
    let Some(live) = templates.iter().find(|it| it.id == *id && cx.target.owned_as(&it.tags).is_some()) else {
        return Ok(());
    };
    let users = groups_using(cx, |group| group.template.as_ref().is_some_and(|template| template.id == *id))?;
    if !out.retain_for(&users) {
        out.delete().show("name", Shown::of(&live.name), Shown::Absent).run(Write::Delete { id: id.clone() });
    }
    Ok(())
}
