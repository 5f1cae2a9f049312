//! The access entry through which a node role's nodes join the cluster. EKS makes it with the first group.

use crate::KindId;
use crate::core::{Assessment, Context, Cost, Known, Shown};
use crate::kinds::{access_entry, node_group};
use crate::live::{self, AccessEntrySettings, Tags};

/// An access entry is tied to the role's unique id, so one that outlived an earlier role of
/// this name looks right and lets no node in.
pub fn assess(cx: &Context, live: &live::Role, out: &mut Assessment) -> Known<()> {
    let principal = live.arn.clone();
    out.is_edited_through(KindId::AccessEntry, &principal);
    let settings =
        AccessEntrySettings { principal: principal.clone(), entry_type: "EC2_LINUX".into(), ..Default::default() };
    let create = access_entry::Write::Create { settings, tags: Tags::new() };
    match cx.view.access_entry(&principal)? {
        Some(entry) if entry.created_at.as_second() < live.created_at.as_second() => {
            if let Some(change) = out.differ(Cost::Safe, "accessEntry", Shown::of("stale"), Shown::of("current")) {
                change.run(access_entry::Write::Delete { principal }).run(create);
            }
        }
        None if cx.target.live_cluster()?.authentication_mode == "API" => {
            let groups = node_group::owned(cx)?;
            let running = |group: &&live::NodeGroup| matches!(&*group.status, "ACTIVE" | "DEGRADED");
            if groups.into_iter().filter(running).any(|group| group.settings.role_arn == principal) {
                out.update("accessEntry", (), "current", create);
            }
        }
        _ => {}
    }
    Ok(())
}
