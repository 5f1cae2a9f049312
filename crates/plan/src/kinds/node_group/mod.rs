//! Managed node groups.
//!
//! An entry in the file has one or more generations in EKS. The current one is that whose fixed
//! fields match the file; any other is drained and deleted. Each assessment looks at what is there
//! and names the next step, so a run can be killed anywhere and the file reverted at any time.

mod config;
pub(crate) mod drain;
mod generation;
pub(crate) mod replace;
mod roll;
mod successor;
mod template;
pub(crate) mod user_data;

use std::cmp::Reverse;
use std::collections::BTreeSet;

use self::config::Part;
use self::drain::cordon;
use super::role::{RoleRef, name_in};
use crate::change::{Assessment, Health, Step, Wait};
use crate::live::{self, Node, Tags};
use crate::op::AwsOp;
use crate::query::{AwsQuery, KubeQuery, Query};
use crate::record::Claim;
use crate::resource::{Context, Edge, Key, Resource};
use crate::view::{Known, all, refuse};

pub struct NodeGroup {
    pub key: Key,
    pub spec: fitout_spec::NodeGroup,
    pub role: RoleRef,
    /// Whether the file says which role to use. If not, an adopted group keeps its own.
    pub names_role: bool,
    pub after: Vec<Edge>,
    /// The fields that `ignore` names. They count when telling generations apart, which health does too.
    pub ignored: Vec<String>,
    pub tags: Tags,
}

/// Every managed node group of the cluster, whoever owns it.
pub fn in_cluster<'a>(cx: &Context<'a>) -> Known<Vec<&'a live::NodeGroup>> {
    if cx.site.cluster.is_none() {
        return Ok(Vec::new());
    }
    let groups = all(cx.view.node_group_names()?.iter().map(|name| cx.view.node_group(name)))?;
    Ok(groups.into_iter().flatten().collect())
}

pub fn owned<'a>(cx: &Context<'a>) -> Known<Vec<&'a live::NodeGroup>> {
    let mut groups = in_cluster(cx)?;
    groups.retain(|group| cx.site.owned_as(&group.settings.tags).is_some());
    Ok(groups)
}

/// A managed group, or one that eksctl runs itself.
fn group_of(node: &Node) -> Option<&String> {
    ["eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name"].iter().find_map(|label| node.labels.get(*label))
}

pub fn nodes_of<'a>(cx: &Context<'a>, group: &str) -> Known<Vec<&'a Node>> {
    Ok(cx.view.nodes()?.iter().filter(|node| group_of(node).is_some_and(|name| name == group)).collect())
}

/// Waits for the group's status to change, and gives the reasons that EKS has for it.
pub fn until_settled(group: &live::NodeGroup) -> Wait {
    let name = &group.settings.name;
    let reason = [format!("node group {name} is {}", group.status)].into_iter().chain(group.issues.clone());
    Wait::new(reason.collect::<Vec<_>>().join(": "), [AwsQuery::NodeGroup { name: name.clone() }])
}

/// A wait for at least `wanted` Ready nodes; `None` once they are there.
fn until_nodes_ready(cx: &Context, group: &live::NodeGroup, wanted: i32) -> Known<Option<Wait>> {
    let name = &group.settings.name;
    let nodes = nodes_of(cx, name)?;
    let ready = nodes.iter().filter(|node| node.ready).count();
    if ready as i32 >= wanted {
        return Ok(None);
    }
    let mut reason = format!("node group {name} has {ready} of {wanted} nodes Ready");
    if let Some(node) = nodes.iter().find(|node| !node.ready) {
        reason += &format!(": {} is not Ready", node.name);
    }
    let poll: [Query; 2] = [KubeQuery::Nodes {}.into(), AwsQuery::NodeGroup { name: name.clone() }.into()];
    Ok(Some(Wait::new(reason, poll)))
}

/// What keeps an update of this group from starting: EKS takes one at a time, and its status can lag,
/// so one that this pass started is followed by its id.
fn obstacle(cx: &Context, group: &live::NodeGroup) -> Known<Option<Step>> {
    let name = &group.settings.name;
    let updates = |op: &AwsOp| match op {
        AwsOp::ConfigureNodeGroup { name: of, .. } | AwsOp::RollNodeGroup { name: of, .. } => of == name,
        _ => false,
    };
    if let Some(Some(id)) = cx.did(updates) {
        let update = cx.view.node_group_update(name, id)?;
        let poll = [
            AwsQuery::NodeGroupUpdate { name: name.clone(), id: id.clone() },
            AwsQuery::NodeGroup { name: name.clone() },
        ];
        match &*update.status {
            "Successful" => {}
            "InProgress" => {
                return Ok(Some(Step::Wait(Wait::new(
                    format!("update {id} of node group {name} is in progress"),
                    poll,
                ))));
            }
            _ => return Ok(Some(Step::Fail(roll::explain(name, update)))),
        }
    }
    Ok(matches!(&*group.status, "CREATING" | "UPDATING").then(|| Step::Wait(until_settled(group))))
}

/// An entry's generations, sorted out.
struct Generations<'a> {
    current: Option<&'a live::NodeGroup>,
    /// Oldest first, those that are being deleted included.
    old: Vec<&'a live::NodeGroup>,
}

impl NodeGroup {
    fn own_generations<'a>(&self, cx: &Context<'a>) -> Known<Vec<&'a live::NodeGroup>> {
        let mut groups = in_cluster(cx)?;
        groups.retain(|group| self.key.marks(cx.site, &group.settings.tags));
        Ok(groups)
    }

    /// A group that has one of this entry's names, and is not marked as this entry's.
    fn namesake<'a>(&self, cx: &Context<'a>, has_generations: bool) -> Known<Option<&'a live::NodeGroup>> {
        let names = match &self.spec.name {
            Some(name) => vec![name.clone()],
            None if has_generations => Vec::new(),
            None => vec![self.key.name.clone(), self.generation_name(cx, 0)],
        };
        Ok(in_cluster(cx)?.into_iter().find(|group| {
            let (name, tags) = (&group.settings.name, &group.settings.tags);
            let another_entry =
                self.spec.name.is_none() && cx.site.owned_as(tags).is_some_and(|entry| !entry.is_empty());
            // A later generation of a named group, which has lost a mark.
            let unmarked = self.spec.name.as_ref().is_some_and(|stem| generation::is_generation_of(name, stem))
                && tags.get(crate::marks::NAME).is_none_or(|entry| *entry == self.key.name)
                && tags.contains_key(crate::marks::TAG_KEYS);
            (names.contains(name) || (unmarked && !has_generations))
                && self.spec.replaces.as_ref() != Some(name)
                && !self.key.marks(cx.site, tags)
                && !another_entry
        }))
    }

    fn sort_out<'a>(&self, cx: &Context<'a>, mut groups: Vec<&'a live::NodeGroup>) -> Known<Generations<'a>> {
        // Of failed attempts, the newest speaks for all.
        let failed_at =
            |group: &live::NodeGroup| (group.status == "CREATE_FAILED").then_some(Reverse(group.created_at));
        groups.sort_by_key(|group| (failed_at(group), group.created_at));
        let mismatches = all(groups.iter().map(|group| self.mismatches(cx, group)))?;
        let fits = |at: &usize| mismatches[*at].is_empty() && !groups[*at].status.starts_with("DELET");
        let current = (0..groups.len()).find(fits).map(|at| groups.remove(at));
        Ok(Generations { current, old: groups })
    }

    fn subnets(&self, cx: &Context) -> Known<BTreeSet<String>> {
        if self.spec.subnets.is_empty() {
            return super::subnets::for_nodes(cx, &self.spec.zones);
        }
        Ok(super::subnets::by_ids(cx, &self.spec.subnets)?.iter().map(|subnet| subnet.id.clone()).collect())
    }
}

impl Resource for NodeGroup {
    fn address(&self) -> String {
        format!("NodeGroup/{}", self.key.name)
    }

    fn needs(&self) -> Vec<Edge> {
        self.role.edge().into_iter().chain(self.after.clone()).collect()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let _ = (cx.view.marked_templates(&cx.site.cluster_arn), cx.view.nodes(), self.role.arn(cx));
        let mut groups = self.own_generations(cx)?;
        if let Some(namesake) = self.namesake(cx, !groups.is_empty())? {
            let (name, tags) = (&namesake.settings.name, &namesake.settings.tags);
            if let Some(entry) = cx.site.owned_as(tags).filter(|entry| !entry.is_empty()) {
                return refuse(format!(
                    "the node group {name} belongs to the entry {entry}. To rename that, set formerName: {entry}"
                ));
            }
            if !cx.may_change(&format!("the node group {name}"), tags, out) {
                return Ok(());
            }
            groups.push(namesake);
        }
        for group in &groups {
            out.claims.insert(Claim::Listed(group.arn.clone()));
            self.assess_marks(cx, group, out)?;
        }
        let generations = self.sort_out(cx, groups)?;
        match generations.current {
            Some(failed) if failed.status == "CREATE_FAILED" => self.assess_failed(cx, failed, &generations, out)?,
            Some(current) => {
                let leaving = self.leaving(cx, &generations.old, out)?;
                out.in_service = Some(current.settings.name.clone());
                out.outputs.insert("name", current.settings.name.clone());
                out.outputs.insert("arn", current.arn.clone());
                out.outputs
                    .extend(current.settings.template.as_ref().map(|template| ("launchTemplate", template.id.clone())));
                // An adopted group may run on a role that nothing else in the file names.
                out.claims.insert(Claim::Role(name_in(&current.settings.role_arn).into()));
                cordon::assess_uncordon(&self.wanted_nodes(cx, current)?, out);
                let part = if leaving.is_empty() { Part::Alone } else { Part::TakingOver };
                self.assess_config(cx, current, part, out)?;
                self.assess_roll(cx, current, &generations.old, out)?;
                self.assess_handover(cx, current, &leaving, out)?;
            }
            None => self.assess_creation(cx, &self.leaving(cx, &generations.old, out)?, out)?,
        }
        // A replacement may be held for weeks, and the group that serves meanwhile is kept in repair.
        if cx.intent.unattended
            && generations.current.is_none_or(|group| group.status == "CREATE_FAILED")
            && let Some(serving) = generations.old.iter().find(|group| replace::runs(group))
        {
            self.assess_config(cx, serving, Part::Outgoing, out)?;
        }
        self.assess_spare_templates(cx, generations.current.is_none(), out)
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        let generations = self.sort_out(cx, self.own_generations(cx)?)?;
        let Some(group) = generations.current.or(generations.old.first().copied()) else { return Ok(Health::Missing) };
        Ok(match obstacle(cx, group)? {
            Some(Step::Wait(wait)) => Health::Pending(wait),
            Some(Step::Fail(reason)) => Health::Failed(reason),
            _ if group.status != "ACTIVE" || !group.issues.is_empty() => Health::Failed(until_settled(group).reason),
            _ => {
                let wanted = group.settings.scaling.desired.unwrap_or_default();
                until_nodes_ready(cx, group, wanted)?.map_or(Health::Ready, Health::Pending)
            }
        })
    }
}
