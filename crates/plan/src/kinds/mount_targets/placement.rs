//! Which zones need a mount target, and the subnet that each goes in.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::core::{Context, Known, fail, foreseen};
use crate::kinds::file_system::FileSystem;
use crate::kinds::network::subnets;
use crate::live::{MountTarget, Subnet};

/// Where a file system must be reachable.
pub struct Placement {
    pub file_system: Arc<FileSystem>,
    /// The subnets that the file's node groups name.
    pub node_subnets: BTreeSet<String>,
}

impl Placement {
    /// The subnets that a target could go in, by zone.
    pub(super) fn candidates<'a>(&self, cx: &Context<'a>) -> Known<BTreeMap<&'a str, Vec<&'a Subnet>>> {
        let named = &self.file_system.spec.subnets;
        let subnets = if named.is_empty() {
            [subnets::by_ids(cx, &self.node_subnets)?, subnets::of_cluster(cx)?].concat()
        } else {
            foreseen(subnets::by_ids(cx, named))?
        };
        let mut zones: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for subnet in subnets {
            zones.entry(subnet.zone.as_str()).or_default().push(subnet);
        }
        if let Some((zone, both)) = zones.iter().find(|(_, subnets)| subnets.len() > 1 && !named.is_empty()) {
            let (first, second) = (&both[0].id, &both[1].id);
            return fail(format!(
                "{first} and {second} are both in {zone}, which takes one mount target. Keep one in `subnets`"
            ));
        }
        if let Some(only) = self.file_system.locate(cx)?.and_then(|live| live.zone.as_deref()) {
            zones.retain(|zone, _| *zone == only);
        }
        Ok(zones)
    }

    fn targets<'a>(&self, cx: &Context<'a>) -> Known<&'a [MountTarget]> {
        match self.file_system.id(cx)? {
            Some(id) => Ok(cx.view.mount_targets(id)?),
            None => Ok(&[]),
        }
    }

    /// The zones that lack a target, with the subnets that it could go in.
    pub fn uncovered<'a>(&self, cx: &Context<'a>) -> Known<BTreeMap<&'a str, Vec<&'a Subnet>>> {
        let (zones, targets) = (self.candidates(cx), self.targets(cx));
        let (mut zones, targets) = (zones?, targets?);
        zones.retain(|zone, _| targets.iter().all(|target| target.zone != *zone));
        Ok(zones)
    }

    /// A private subnet if the zone has one, and a node group's before the control plane's.
    pub(super) fn choose<'a>(&self, cx: &Context, candidates: &[&'a Subnet]) -> Known<&'a Subnet> {
        if candidates.len() > 1 {
            for subnet in candidates {
                if subnets::is_private(cx, subnet)? {
                    return Ok(subnet);
                }
            }
        }
        Ok(candidates[0])
    }
}
