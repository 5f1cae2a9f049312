//! Removing storage. A file system goes only when `destroy --delete-data` names it, and until then it
//! keeps all that makes it mountable.

use super::{Removal, refuse_removal, some_of, volumes_in_use};
use crate::change::{Action, Assessment, Cost, Shown, Wait};
use crate::kinds::{access_point, file_system::until_available, mount_targets};
use crate::live::{FileSystem, MountTarget, NetworkInterface, Tags};
use crate::marks;
use crate::op::{AwsOp, Taggable};
use crate::query::AwsQuery;
use crate::record::Claim;
use crate::resource::Context;
use crate::view::Known;

/// The name that the file has or had for a file system, owned or borrowed.
pub fn entry_name<'a>(cx: &Context<'a>, live: &'a FileSystem) -> Option<&'a str> {
    cx.site.owned_as(&live.tags).or_else(|| {
        cx.record.known().find_map(|claim| match claim {
            Claim::FileSystem(name, id) if *id == live.id => Some(name.as_str()),
            _ => None,
        })
    })
}

fn find<'a>(cx: &Context<'a>, id: &str) -> Known<Option<&'a FileSystem>> {
    Ok(cx.view.file_systems()?.iter().find(|live| live.id == id))
}

fn loses_data(cx: &Context, live: &FileSystem) -> bool {
    cx.site.owned_as(&live.tags).is_some_and(|name| cx.intent.destroy.iter().flatten().any(|named| named == name))
}

fn users(cx: &Context, live: &FileSystem) -> Known<Vec<String>> {
    volumes_in_use(cx, |volume| volume.handle.contains(&live.id))
}

/// Whether the stack's targets and access points on it go: with the data, or off a borrowed one that no volume uses.
fn is_unmounted(cx: &Context, live: &FileSystem) -> Known<bool> {
    let borrowed = cx.intent.destroy.is_some() && cx.site.owned_as(&live.tags).is_none();
    Ok((borrowed || loses_data(cx, live)) && users(cx, live)?.is_empty())
}

/// What is retained must follow a renamed stack, or it would be lost when `formerName` leaves the file.
fn retain(cx: &Context, reason: String, target: Taggable, tags: &Tags, out: &mut Assessment) {
    out.retained = Some(reason);
    let tag = AwsOp::Tag { target, tags: Tags::from([(marks::STACK.into(), cx.site.stack.clone())]) };
    out.update(&format!("tags.{}", marks::STACK), tags.get(marks::STACK), &cx.site.stack, tag);
}

fn split_targets<'a>(cx: &Context<'a>, live: &FileSystem) -> Known<(Vec<&'a MountTarget>, Vec<&'a MountTarget>)> {
    let groups = cx.view.marked_security_groups(&cx.site.cluster_arn)?;
    let own: Vec<_> =
        groups.iter().filter(|group| cx.site.owned_as(&group.tags).is_some()).map(|group| Some(&group.id)).collect();
    let ours = |target: &&MountTarget| {
        target.state == "deleting"
            || own.iter().chain([&None]).any(|group| mount_targets::is_ours(cx, live, target, *group))
    };
    Ok(cx.view.mount_targets(&live.id)?.iter().partition(ours))
}

pub fn file_system(cx: &Context, id: &str, out: &mut Assessment) -> Known<()> {
    let Some(live) = find(cx, id)? else { return Ok(()) };
    let Some(name) = cx.site.owned_as(&live.tags) else { return Ok(()) };
    out.outputs.insert("id", id.into());
    if !loses_data(cx, live) {
        let reason =
            format!("{id} keeps its data and stays mountable; `fitout destroy --delete-data {name}` deletes it");
        retain(cx, reason, Taggable::FileSystem { id: id.into() }, &live.tags, out);
        return Ok(());
    }
    let users = users(cx, live)?;
    let borrowed: Vec<_> = split_targets(cx, live)?.1.iter().map(|target| target.id.clone()).collect();
    // A restored backup may come with the tags of the original.
    let namesakes = cx.view.file_systems()?.iter().filter(|other| cx.site.owned_as(&other.tags) == Some(name));
    let namesakes: Vec<_> = namesakes.map(|other| &*other.id).collect();
    if namesakes.len() > 1 {
        let (ids, tag) = (namesakes.join(" and "), marks::STACK);
        refuse_removal(
            cx,
            format!("{ids} are each marked as {name}. Take the {tag} tag off those that are to stay"),
            out,
        );
    } else if !users.is_empty() {
        refuse_removal(cx, format!("{id} is used by {}. Delete the volumes first", some_of(&users)), out);
    } else if !borrowed.is_empty() {
        refuse_removal(
            cx,
            format!("{id} has mount targets that others made: {}. Delete them first", some_of(&borrowed)),
            out,
        );
    } else {
        let change = out.change(Action::Delete, Cost::DataLoss).show("id", Shown::of(id), Shown::Absent);
        match &*live.state {
            "creating" | "updating" | "deleting" => change.wait(until_available(live)),
            _ => change.run(AwsOp::DeleteFileSystem { id: id.into() }),
        };
    }
    Ok(())
}

pub fn mount_targets(cx: &Context, id: &str, out: &mut Assessment) -> Known<()> {
    let Some(live) = find(cx, id)? else { return Ok(()) };
    let (ours, _) = split_targets(cx, live)?;
    if !is_unmounted(cx, live)? {
        out.retained = (!ours.is_empty()).then(|| format!("they keep {id} mountable"));
        return Ok(());
    }
    let (ready, busy): (Vec<&MountTarget>, _) = ours.iter().partition(|it| matches!(&*it.state, "available" | "error"));
    for target in &ours {
        out.delete().show(&*target.zone, Shown::of(&target.id), Shown::Absent);
    }
    for target in &ready {
        out.delete().run(AwsOp::DeleteMountTarget { file_system: id.into(), id: target.id.clone() });
    }
    if let (true, Some(target)) = (ready.is_empty(), busy.first()) {
        out.delete().wait(mount_targets::until_settled(id, target));
    }
    Ok(())
}

impl Removal {
    pub(super) fn access_point(&self, cx: &Context, file_system: &str, id: &str, out: &mut Assessment) -> Known<()> {
        let owned = |it: &&crate::live::AccessPoint| it.id == id && cx.site.owned_as(&it.tags).is_some();
        let (Some(parent), Some(live)) =
            (find(cx, file_system)?, cx.view.access_points(file_system)?.iter().find(owned))
        else {
            return Ok(());
        };
        out.claims.insert(Claim::AccessPointsOn(file_system.into()));
        if !self.keeping.file_system(file_system) && !is_unmounted(cx, parent)? {
            let target = Taggable::AccessPoint { file_system: file_system.into(), id: id.into() };
            retain(cx, format!("{id} stays with {file_system}"), target, &live.tags, out);
        } else if let Some(user) = access_point::user_of(cx, id)? {
            refuse_removal(cx, format!("{user} mounts through {id}. Delete the volume first"), out);
        } else if live.state == "deleting" {
            let poll = [AwsQuery::AccessPoints { file_system: file_system.into() }];
            out.delete().wait(Wait::new(format!("access point {id} is deleting"), poll));
        } else {
            let op = AwsOp::DeleteAccessPoint { file_system: file_system.into(), id: id.into() };
            out.delete().show("id", Shown::of(id), Shown::Absent).run(op);
        }
        Ok(())
    }

    pub(super) fn security_group(&self, cx: &Context, id: &str, out: &mut Assessment) -> Known<()> {
        let groups = cx.view.marked_security_groups(&cx.site.cluster_arn)?;
        let Some(live) = groups.iter().find(|it| it.id == id && cx.site.owned_as(&it.tags).is_some()) else {
            return Ok(());
        };
        let mut reasons = Vec::new();
        for interface in cx.view.interfaces_in(id)? {
            reasons.extend(self.stays_because(cx, interface, out)?);
        }
        reasons.dedup();
        if reasons.is_empty() {
            // EC2 refuses until the interfaces that are on their way out have gone.
            out.delete().show("id", Shown::of(id), Shown::Absent).run(AwsOp::DeleteSecurityGroup { id: id.into() });
        } else {
            let target = Taggable::SecurityGroup { id: id.into() };
            retain(cx, format!("{id} {}", some_of(&reasons)), target, &live.tags, out);
        }
        Ok(())
    }

    /// Why an interface keeps its security group; `None` if it is a mount target that goes, or gets another group.
    fn stays_because(&self, cx: &Context, interface: &NetworkInterface, out: &mut Assessment) -> Known<Option<String>> {
        let in_use = format!("is in use by {} ({})", interface.id, interface.description);
        let Some(of_target) = interface.description.strip_prefix("EFS mount target for ") else {
            return Ok(Some(in_use));
        };
        let id = of_target.split(' ').next().unwrap_or_default();
        let Some(parent) = find(cx, id)? else { return Ok(None) };
        let targets = cx.view.mount_targets(id)?;
        let target = targets.iter().find(|target| of_target.contains(&target.id) && target.state != "deleting");
        let Some(target) = target else { return Ok(None) };
        let Some(name) = entry_name(cx, parent) else { return Ok(Some(in_use)) };
        let moves = self.keeping.claims.contains(&Claim::MountTarget(target.id.clone()));
        if moves || (is_unmounted(cx, parent)? && split_targets(cx, parent)?.0.iter().any(|it| it.id == target.id)) {
            return Ok(None);
        }
        if !self.keeping.file_system(id) {
            out.claims.insert(Claim::FileSystem(name.into(), id.into()));
        }
        Ok(Some(format!("keeps {id} mountable")))
    }
}
