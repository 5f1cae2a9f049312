//! Finding and removing the stack's access points. They stay with a file system that is retained.

use super::{Read, Write};
use crate::core::{Assessment, Context, Known, Owned, Phase, RestOfPlan, Shown, Wait, all};
use crate::kinds::file_system;
use crate::record::Memo;
use crate::{KindId, live};

pub fn survey(cx: &Context) -> Known<Vec<Owned>> {
    let each = cx.view.file_systems()?.iter().map(|parent| {
        let entry = file_system::entry_name(cx, parent);
        let Some(entry) = entry.filter(|_| cx.may_own(&Memo::AccessPointsOn(parent.id.clone()))) else {
            return Ok(Vec::new());
        };
        let points = cx.view.access_points(&parent.id)?.iter();
        let owned = points.filter_map(|it| Owned::marked(cx, KindId::AccessPoint, &it.id, &it.tags, Phase::AfterNodes));
        Ok(owned.map(|it| it.within(entry, &parent.id)).collect())
    });
    Ok(all(each)?.concat())
}

pub fn remove(cx: &Context, orphan: &Owned, rest: &RestOfPlan, out: &mut Assessment) -> Known<()> {
    let (id, file_system) = (&*orphan.id, orphan.parent.as_deref().unwrap_or_default());
    let owned = |it: &&live::AccessPoint| it.id == id && cx.target.owned_as(&it.tags).is_some();
    let (Some(parent), Some(live)) =
        (file_system::find(cx, file_system)?, cx.view.access_points(file_system)?.iter().find(owned))
    else {
        return Ok(());
    };
    out.memos.insert(Memo::AccessPointsOn(file_system.into()));
    if !rest.keeps(KindId::FileSystem, file_system) && !file_system::is_unmounted(cx, parent)? {
        let retag = |edit| Write::Retag { file_system: file_system.into(), id: id.into(), edit };
        out.retain(cx, format!("{id} stays with {file_system}"), &live.tags, retag);
    } else if let Some(user) = super::resource::user_of(cx, id)? {
        out.refuse_removal(cx, format!("{user} mounts through {id}. Delete the volume first"));
    } else if live.state == "deleting" {
        let poll = [Read::On { file_system: file_system.into() }];
        out.delete().wait(Wait::new(format!("access point {id} is deleting"), poll));
    } else {
        let op = Write::Delete { file_system: file_system.into(), id: id.into() };
        out.delete().show("id", Shown::of(id), Shown::Absent).run(op);
    }
    Ok(())
}
