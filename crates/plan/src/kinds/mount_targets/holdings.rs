//! The stack's mount targets, and those of others that its pods mount through.

use crate::core::Relation::{Owns, RestsOn};
use crate::core::{Context, Holdings, Known, ThingType, all};
use crate::kinds::security_group;

pub fn holdings(_: &Context, ids: &[&str], out: &mut Holdings) -> Known<()> {
    ids.iter().for_each(|id| out.add(Owns, ThingType::MountTarget, *id));
    Ok(())
}

/// Lists every target of a file system, with its security groups.
pub fn rest_on(cx: &Context, file_system: &str, out: &mut Holdings) -> Known<()> {
    let targets = cx.view.mount_targets(file_system)?;
    targets.iter().for_each(|target| out.add(RestsOn, ThingType::MountTarget, &target.id));
    let groups = targets.iter().flat_map(|target| target.groups.iter().flatten());
    all(groups.map(|group| security_group::rest_on(cx, group, out))).map(drop)
}
