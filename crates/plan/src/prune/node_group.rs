//! Removing a node group, which is drained first unless the whole stack goes.

use std::collections::BTreeSet;

use super::Removal;
use super::cloud::CORE_ADDONS;
use crate::change::{Assessment, Destination, Shown, Step};
use crate::kinds::node_group::drain::{self, Departure, Drain, Evictor};
use crate::kinds::node_group::{self, replace};
use crate::kinds::object;
use crate::live::{Node, Pod};
use crate::marks;
use crate::resource::Context;
use crate::view::{Known, all};

impl Removal {
    pub(super) fn node_group(&self, cx: &Context, name: &String, out: &mut Assessment) -> Known<()> {
        let Some(live) = cx.view.node_group(name)?.as_ref().filter(|it| cx.site.owned_as(&it.settings.tags).is_some())
        else {
            return Ok(());
        };
        let deletion = replace::deletion(cx, live);
        let change = out.delete().show("name", Shown::of(name), Shown::Absent);
        change.destination = Some(Destination::presence(false));
        // When the whole stack goes, its pods have nowhere to move to.
        if cx.intent.destroy.is_some() || live.status == "DELETING" {
            (change.step, change.under_way) = (deletion, true);
            return Ok(());
        }
        let nodes = node_group::nodes_of(cx, name)?;
        // Its own settings have left the file, so the other groups' speak for it.
        let anyway = cx.stack.node_groups.values().flat_map(|group| &group.update.drain_anyway).collect();
        let drain = Drain {
            departure: Departure {
                nodes: &nodes,
                successor: None,
                anyway,
                evictor: Evictor::Fitout,
                removed_first: self.removed_first(cx, &nodes)?,
            },
            sources: vec![name],
            groups: vec![name],
            target: "",
            timeout: drain::DEFAULT_TIMEOUT,
            noted_sources: Vec::new(),
        };
        out.delete().obstacles = drain.announce(cx, out)?;
        let busy = Some(deletion.clone()).filter(|step| matches!(step, Step::Wait(_)));
        drain.advance(cx, busy, deletion, out.delete())
    }

    /// The pods of the workloads and add-ons that this plan changes or removes before it comes to the group. They are
    /// judged when the drain begins, as they are by then.
    fn removed_first<'a>(&self, cx: &Context<'a>, nodes: &[&Node]) -> Known<BTreeSet<&'a String>> {
        if !cx.is_preview() {
            return Ok(BTreeSet::new());
        }
        let changing = &self.keeping.changing;
        let mut workloads = object::own_workloads(cx)?;
        workloads.retain(|(target, _)| changing.contains(&target.to_string()));
        let mut addons = cx.view.addon_names()?.iter().filter(|name| !CORE_ADDONS.contains(&name.as_str()));
        let an_addon_goes = addons.any(|name| changing.contains(&format!("Addon/{name}")));
        let goes = |pod: &&Pod| {
            let of_addon = pod.labels.get(marks::MANAGED_BY_LABEL).is_some_and(|manager| manager == "EKS");
            (an_addon_goes && of_addon) || workloads.iter().any(|(target, live)| object::runs(target, live, pod))
        };
        let pods = all(nodes.iter().map(|node| drain::pods_to_move(cx, node)))?.concat();
        Ok(pods.into_iter().filter(goes).map(|pod| &pod.uid).collect())
    }
}
