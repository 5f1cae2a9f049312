//! Importing the access points of imported file systems, but for those that the CSI driver has made.

use fitout_spec::AccessPoint;

use crate::core::import::entry_name;
use crate::core::{Context, Imported, Known};
use crate::kinds::file_system;
use crate::{KindId, live};

pub fn import(cx: &Context, into: &mut Imported) -> Known<()> {
    for parent in into.entries_of(KindId::FileSystem) {
        for live in cx.view.access_points(&parent.id)?.iter().filter(|live| !live.is_made_by_driver()) {
            let (what, spec) = (format!("the access point {}", live.id), describe(&live.settings));
            let others = &into.stack.file_systems[&parent.name].access_points;
            let is_twin =
                |it: &AccessPoint| AccessPoint { permissions: spec.permissions.clone(), ..it.clone() } == spec;
            let name = entry_name(live.tags.get("Name").unwrap_or(&live.settings.path), |it| others.contains_key(it));
            if others.values().any(is_twin) {
                into.skip(what, "another has the same path and user");
            } else if into.is_free(&what, &live.tags) {
                file_system::edit_imported(into, &parent, &what, |entry| _ = entry.access_points.insert(name, spec));
            }
        }
    }
    Ok(())
}

fn describe(live: &live::AccessPointSettings) -> AccessPoint {
    let id = |id: i64| u32::try_from(id).ok();
    AccessPoint {
        path: live.path.clone(),
        uid: live.user.and_then(|(uid, _)| id(uid)),
        gid: live.user.and_then(|(_, gid)| id(gid)),
        secondary_gids: live.secondary_gids.iter().copied().filter_map(id).collect(),
        permissions: live.creation.as_ref().map(|(.., mode)| mode.clone()).filter(|_| live.user.is_some()),
        ..AccessPoint::default()
    }
}
