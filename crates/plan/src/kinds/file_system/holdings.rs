//! The stack's file systems and those that it borrows, with all that mounting them takes.

use crate::core::Relation::RestsOn;
use crate::core::{Context, Holdings, Known, Relation, ThingType, all};
use crate::kinds::mount_targets;
use crate::live;

pub fn holdings(cx: &Context, ids: &[&str], out: &mut Holdings) -> Known<()> {
    let found = all(ids.iter().map(|id| super::find(cx, id)))?;
    all(found.into_iter().flatten().map(|live| add(cx, live, out))).map(drop)
}

fn add(cx: &Context, live: &live::FileSystem, out: &mut Holdings) -> Known<()> {
    let id = &live.id;
    let owned = cx.stack.file_systems.values().all(|spec| spec.id.as_ref() != Some(id));
    out.add(Relation::owns_if(owned), ThingType::FileSystem, id);
    live.kms_key.iter().for_each(|key| out.add(RestsOn, ThingType::KmsKey, key));
    // A stack has no right to read the settings of one that it borrows.
    if owned && cx.view.file_system_policy(id)?.is_some() {
        out.add(Relation::Owns, ThingType::FileSystemPolicy, id);
    }
    if owned && *cx.view.backup(id)? {
        out.add(Relation::Owns, ThingType::BackupPolicy, id);
    }
    mount_targets::rest_on(cx, id, out)
}
