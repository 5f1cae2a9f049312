//! Finding and removing the stack's mount targets, which only `destroy` does.

use super::Write;
use super::resource::{is_ours, until_settled};
use crate::core::{Assessment, Context, Known, Owned, Phase, RestOfPlan, Shown};
use crate::kinds::file_system;
use crate::live;
use crate::live::MountTarget;

/// A file system's targets: the stack's, and the borrowed ones.
pub fn ours_and_others<'a>(
    cx: &Context<'a>,
    live: &live::FileSystem,
) -> Known<(Vec<&'a MountTarget>, Vec<&'a MountTarget>)> {
    let groups = cx.view.marked_security_groups(&cx.target.cluster_arn)?;
    let own: Vec<_> =
        groups.iter().filter(|group| cx.target.owned_as(&group.tags).is_some()).map(|group| Some(&group.id)).collect();
    let ours = |target: &&MountTarget| {
        target.state == "deleting" || own.iter().chain([&None]).any(|group| is_ours(cx, live, target, *group))
    };
    Ok(cx.view.mount_targets(&live.id)?.iter().partition(ours))
}

pub fn survey(cx: &Context) -> Known<Vec<Owned>> {
    if !cx.intent.is_destroy() {
        return Ok(Vec::new());
    }
    let owned = cx.view.file_systems()?.iter().filter_map(|parent| {
        let address = super::address(file_system::entry_name(cx, parent)?);
        Some(Owned { unique_address: super::address(&parent.id), ..Owned::new(address, &parent.id, Phase::Mounts) })
    });
    Ok(owned.collect())
}

pub fn remove(cx: &Context, orphan: &Owned, _: &RestOfPlan, out: &mut Assessment) -> Known<()> {
    let id = &*orphan.id;
    let Some(live) = file_system::find(cx, id)? else { return Ok(()) };
    let (ours, _) = ours_and_others(cx, live)?;
    if !file_system::is_unmounted(cx, live)? {
        out.retained = (!ours.is_empty()).then(|| format!("they keep {id} mountable"));
        return Ok(());
    }
    let (ready, busy): (Vec<&MountTarget>, _) = ours.iter().partition(|it| matches!(&*it.state, "available" | "error"));
    for target in &ours {
        out.delete().show(&*target.zone, Shown::of(&target.id), Shown::Absent);
    }
    for target in &ready {
        out.delete().run(Write::Delete { file_system: id.into(), id: target.id.clone() });
    }
    if let (true, Some(target)) = (ready.is_empty(), busy.first()) {
        out.delete().wait(until_settled(id, target));
    }
    Ok(())
}
