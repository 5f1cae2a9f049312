//! Finding and removing the stack's file systems. One goes only when `destroy --delete-data` names it, and until then
//! it keeps all that makes it mountable.

use super::Write;
use crate::KindId;
use crate::core::{Action, Assessment, Context, Cost, Known, Owned, Phase, RestOfPlan, Shown, marks, some_of};
use crate::kinds::in_use::volumes_in_use;
use crate::kinds::mount_targets;
use crate::live::FileSystem;
use crate::record::Memo;

/// The name that the file has or had for a file system, owned or borrowed.
pub fn entry_name<'a>(cx: &Context<'a>, live: &'a FileSystem) -> Option<&'a str> {
    cx.target.owned_as(&live.tags).or_else(|| {
        cx.record.known().find_map(|memo| match memo {
            Memo::FileSystem(name, id) if *id == live.id => Some(name.as_str()),
            _ => None,
        })
    })
}

/// The one with this id, whoever owns it.
pub fn find<'a>(cx: &Context<'a>, id: &str) -> Known<Option<&'a FileSystem>> {
    Ok(cx.view.file_systems()?.iter().find(|live| live.id == id))
}

fn loses_data(cx: &Context, live: &FileSystem) -> bool {
    cx.target.owned_as(&live.tags).is_some_and(|name| cx.intent.deletes_data_of(name))
}

fn users(cx: &Context, live: &FileSystem) -> Known<Vec<String>> {
    volumes_in_use(cx, |volume| volume.handle.contains(&live.id))
}

/// Whether the stack's targets and access points on it go: with the data, or off a borrowed one that no volume uses.
pub fn is_unmounted(cx: &Context, live: &FileSystem) -> Known<bool> {
    let borrowed = cx.intent.is_destroy() && cx.target.owned_as(&live.tags).is_none();
    Ok((borrowed || loses_data(cx, live)) && users(cx, live)?.is_empty())
}

pub fn survey(cx: &Context) -> Known<Vec<Owned>> {
    let owned = cx.view.file_systems()?.iter().filter_map(|live| {
        let borrowed = cx.stack.file_systems.values().any(|spec| spec.id.as_ref() == Some(&live.id));
        Some(Owned { borrowed, ..Owned::marked(cx, KindId::FileSystem, &live.id, &live.tags, Phase::Storage)? })
    });
    Ok(owned.collect())
}

pub fn remove(cx: &Context, orphan: &Owned, _: &RestOfPlan, out: &mut Assessment) -> Known<()> {
    let id = &*orphan.id;
    let Some(live) = find(cx, id)? else { return Ok(()) };
    let Some(name) = cx.target.owned_as(&live.tags) else { return Ok(()) };
    out.outputs.insert("id", id.into());
    if !loses_data(cx, live) {
        let reason =
            format!("{id} keeps its data and stays mountable; `fitout destroy --delete-data {name}` deletes it");
        out.retain(cx, reason, &live.tags, |edit| Write::Retag { id: id.into(), edit });
        return Ok(());
    }
    let users = users(cx, live)?;
    let borrowed: Vec<_> = mount_targets::ours_and_others(cx, live)?.1.iter().map(|target| target.id.clone()).collect();
    // A restored backup may come with the tags of the original.
    let equally_marked = cx.view.file_systems()?.iter().filter(|other| cx.target.owned_as(&other.tags) == Some(name));
    let equally_marked: Vec<_> = equally_marked.map(|other| &*other.id).collect();
    if equally_marked.len() > 1 {
        let (ids, tag) = (equally_marked.join(" and "), marks::STACK);
        out.refuse_removal(
            cx,
            format!("{ids} are each marked as {name}. Take the {tag} tag off those that are to stay"),
        );
    } else if !users.is_empty() {
        out.refuse_removal(cx, format!("{id} is used by {}. Delete the volumes first", some_of(&users)));
    } else if !borrowed.is_empty() {
        out.refuse_removal(
            cx,
            format!("{id} has mount targets that others made: {}. Delete them first", some_of(&borrowed)),
        );
    } else {
        let change = out.change(Action::Delete, Cost::DataLoss).show("id", Shown::of(id), Shown::Absent);
        match &*live.state {
            "creating" | "updating" | "deleting" => change.wait(super::resource::until_available(live)),
            _ => change.run(Write::Delete { id: id.into() }),
        };
    }
    Ok(())
}
