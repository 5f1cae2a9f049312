//! The nodes that take the place of others, in a replacement or a roll: what they will be like, and what they lack.

use std::collections::BTreeSet;
use std::time::Duration;

use fitout_spec::Arn;

use super::drain::place::Place;
use super::drain::{self, Departure, Drain, Evictor, places};
use super::replace::Leaving;
use super::template::{self, Wanted};
use super::{NodeGroup, in_cluster, template_fields};
use crate::core::{Assessment, Change, Context, Destination, Difference, Known, Shown, marks};
use crate::kinds::network::subnets;
use crate::kinds::role::RoleRef;
use crate::live::{self, Node, NodeGroupSettings};

impl NodeGroup {
    /// The emptying of these nodes, under this entry's settings.
    pub(super) fn departure<'a>(
        &'a self,
        nodes: &'a [&'a Node],
        successor: Option<Place>,
        evictor: Evictor,
    ) -> Departure<'a> {
        Departure {
            nodes,
            successor,
            anyway: self.spec.update.drain_anyway.iter().collect(),
            evictor,
            removed_first: BTreeSet::new(),
        }
    }

    /// The nodes that this entry makes with these settings, once its labels and taints are as the file has them.
    pub(super) fn new_nodes(&self, cx: &Context, settings: &NodeGroupSettings, like: &[&Node]) -> Known<Option<Place>> {
        if !cx.executing && !cx.is_preview() {
            return Ok(None);
        }
        let mut settings = NodeGroupSettings { taints: self.taints(), ..settings.clone() };
        settings.labels.retain(|key, _| !marks::lists(&settings.tags, marks::LABEL_KEYS, key));
        settings.labels.extend(self.labels());
        let (mut place, spec) = (places::of_group(cx, &settings)?, &self.spec);
        if spec.launch_template.is_some()
            || !spec.scripts.is_empty()
            || spec.node_config.contains_key("kubelet")
            || !spec.bottlerocket.is_empty()
        {
            place.inherit(like);
        }
        Ok(Some(place))
    }

    pub(super) fn drain_timeout(&self) -> Duration {
        self.spec.update.drain_timeout.unwrap_or(drain::DEFAULT_TIMEOUT)
    }

    /// The drain of what is leaving, towards a generation with these settings.
    pub(super) fn drain<'a>(
        &'a self,
        cx: &Context,
        leaving: &'a Leaving,
        successor: &'a NodeGroupSettings,
    ) -> Known<Drain<'a>> {
        Ok(Drain {
            departure: self.departure(&leaving.nodes, self.new_nodes(cx, successor, &leaving.nodes)?, Evictor::Fitout),
            sources: leaving.serving.iter().map(|group| &group.settings.name).chain(leaving.foreign).collect(),
            groups: leaving.all_names().chain([&successor.name]).collect(),
            target: &successor.name,
            timeout: self.drain_timeout(),
            noted_sources: Vec::new(),
        })
    }

    /// Stands for all that the file fixes in a generation.
    pub(super) fn destination(&self, cx: &Context) -> Known<Destination> {
        let fixed = (self.generation_name(cx, 0), self.role.eventual_arn(cx)?, &self.spec.launch_template);
        Ok(Destination::new("generation", fixed))
    }

    /// Shows all else in which a successor differs. The file need not ask for it, as what it leaves open is chosen anew.
    pub(super) fn show_successor(
        &self,
        cx: &Context,
        old: &live::NodeGroup,
        new: &NodeGroupSettings,
        template: &Wanted,
        change: &mut Change,
    ) -> Known<()> {
        let have = &old.settings;
        let mut show = |field: &str, from, to| {
            if change.differences.iter().all(|it| it.field != field) {
                change.show(field, from, to);
            }
        };
        if new.ami_type.is_some() {
            let version = new.version.as_ref().unwrap_or(&cx.target.live_cluster()?.version);
            show("version", Shown::of(&have.version), Shown::of(version));
            show("ami.type", Shown::of(&have.ami_type), Shown::of(&new.ami_type));
        }
        show("subnets", Shown::of(&have.subnets), Shown::of(&new.subnets));
        if Arn::name_in(&have.role_arn) != Arn::name_in(&new.role_arn) {
            show("role", Shown::of(&have.role_arn), Shown::of(&new.role_arn));
        }
        let differences = template_fields::differences(&self.spec, &template::data_of(cx, old)?, &template.data);
        for Difference { field, from, to } in differences {
            if !field.starts_with("instanceTags.") {
                show(&field, from, to);
            }
        }
        Ok(())
    }

    /// Says what the successor lacks that the pods may count on.
    pub(super) fn compare_successor(
        &self,
        cx: &Context,
        leaving: &Leaving,
        successor: &NodeGroupSettings,
        out: &mut Assessment,
    ) -> Known<()> {
        if leaving.size > successor.scaling.max {
            out.warnings.push(format!(
                "scaling.max is {}, below the {} nodes that run now",
                successor.scaling.max, leaving.size
            ));
        }
        let zones: Vec<_> = subnets::by_ids(cx, &successor.subnets)?.iter().map(|subnet| &subnet.zone).collect();
        let used = leaving.nodes.iter().filter_map(|node| node.labels.get("topology.kubernetes.io/zone"));
        for zone in used.filter(|zone| !zones.contains(zone)).collect::<BTreeSet<_>>() {
            out.warnings
                .push(format!("the successor has no subnet in {zone}, and EBS volumes cannot leave their zone"));
        }
        let foreign = in_cluster(cx)?.into_iter().find(|group| Some(&group.settings.name) == leaving.foreign);
        for old in foreign.into_iter().chain(leaving.running()) {
            let name = &old.settings.name;
            for (key, value) in &old.settings.labels {
                let ours = marks::lists(&old.settings.tags, marks::LABEL_KEYS, key) || key == super::NODE_GROUP_LABEL;
                if !ours && successor.labels.get(key) != Some(value) {
                    out.warnings.push(format!("the successor lacks the label {key}={value} of {name}"));
                }
            }
            if Arn::name_in(&old.settings.role_arn) == Arn::name_in(&successor.role_arn) {
                continue;
            }
            let Some(theirs) = cx.view.role(Arn::name_in(&old.settings.role_arn))? else { continue };
            let ours = match &self.role {
                RoleRef::Own(role) => role.attached(cx),
                RoleRef::Borrowed { arn, .. } => {
                    cx.view.role(Arn::name_in(arn))?.iter().flat_map(|role| role.attached.clone()).collect()
                }
            };
            for policy in theirs.attached.difference(&ours).chain(theirs.inline.keys()) {
                out.warnings.push(format!("the successor's role lacks the policy {policy} of {name}"));
            }
        }
        Ok(())
    }
}
