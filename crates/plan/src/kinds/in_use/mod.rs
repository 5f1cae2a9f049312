//! The guards that removals share: nothing goes while a pod, a volume or a node group uses it.

mod pods;
mod volumes;

pub use pods::{Holders, guards_pods, guards_workloads};
pub use volumes::{driver_of, guards_driver, volumes_in_use};

use crate::core::{Context, Known};
use crate::kinds::node_group;
use crate::live;

/// The groups that still need something. While planning, the stack's own count as gone by then.
pub fn groups_using(cx: &Context, uses: impl Fn(&live::NodeGroupSettings) -> bool) -> Known<Vec<String>> {
    let stays = |group: &&live::NodeGroup| cx.executing || cx.target.owned_as(&group.settings.tags).is_none();
    let users = node_group::in_cluster(cx)?.into_iter().filter(stays).filter(|group| uses(&group.settings));
    Ok(users.map(|group| format!("the node group {}", group.settings.name)).collect())
}
