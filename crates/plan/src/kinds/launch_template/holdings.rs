//! The stack's launch templates, those that it borrows, and what a version names.

use crate::core::Relation::{Owns, RestsOn};
use crate::core::{Context, Holdings, Known, ThingType, all};
use crate::kinds::security_group;

pub fn holdings(_: &Context, ids: &[&str], out: &mut Holdings) -> Known<()> {
    ids.iter().for_each(|id| out.add(Owns, ThingType::LaunchTemplate, *id));
    Ok(())
}

/// Lists a template, and all without which this version of it launches no node.
pub fn rest_on(cx: &Context, id: &str, version: i64, out: &mut Holdings) -> Known<()> {
    out.add(RestsOn, ThingType::LaunchTemplate, id);
    let versions = out.if_allowed(&format!("what {id} names"), cx.view.template_versions(id))?;
    let Some(live) = versions.into_iter().flatten().find(|it| it.number == version) else { return Ok(()) };
    for key in live.data.disks.iter().filter_map(|disk| disk.kms_key.as_ref()) {
        out.add(RestsOn, ThingType::KmsKey, key);
    }
    live.data.key_name.iter().for_each(|name| out.add(RestsOn, ThingType::KeyPair, name));
    live.data.placement_group.iter().for_each(|name| out.add(RestsOn, ThingType::PlacementGroup, name));
    all(live.data.security_groups.iter().map(|group| security_group::rest_on(cx, group, out))).map(drop)
}
