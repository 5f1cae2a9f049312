//! Sorts an entry's generations out, and hands each part of the comparison to its module.

use std::cmp::Reverse;
use std::sync::Arc;

use fitout_spec::Arn;

use super::config::Part;
use super::degraded::Successor;
use super::drain::cordon;
use super::{
    degraded, generation, in_cluster, replace, until_free_for_update, until_nodes_ready, until_settled, user_data,
};
use crate::KindId;
use crate::core::{
    Address, Assessment, Builder, Context, Edge, Health, Key, Known, Mistake, Resource, Section, Step, all, fail,
    foreseen, ignored_fields, marks, merged,
};
use crate::kinds::role::RoleRef;
use crate::kinds::security_group::{self, SshGroup};
use crate::kinds::{addon, role};
use crate::live::{self, Tags};

pub struct NodeGroup {
    pub key: Key,
    pub spec: fitout_spec::NodeGroup,
    pub role: RoleRef,
    /// Whether the file says which role to use. If not, an adopted group keeps its own.
    pub names_role: bool,
    /// The security group for `sshFrom`.
    pub ssh: Option<Arc<SshGroup>>,
    pub after: Vec<Edge>,
    /// The fields that `ignore` names. They count when telling generations apart, which health does too.
    pub ignored: Vec<String>,
    pub tags: Tags,
}

/// Adds the groups, each after its role and the add-ons that its nodes need.
pub fn declare(builder: &mut Builder) {
    let stack = builder.stack;
    let addons =
        stack.addons.keys().filter(|name| addon::comes_before_nodes(name) && !builder.render_inputs.nodes_go_first);
    let after: Vec<_> = addons.map(|name| Edge::exists(addon::address(name))).collect();
    for (name, spec) in &stack.node_groups {
        if let Err(message) = user_data::render(spec, &live::Cluster::default()) {
            builder.mistakes.push(Mistake { path: vec!["nodeGroups".into(), name.clone()], message });
        }
        let key = Key::new(name, spec.former_name.as_ref());
        let group = NodeGroup {
            role: role::declare_for_nodes(builder, &key, spec),
            ssh: security_group::declare_for_ssh(builder, &key, spec),
            key,
            spec: spec.clone(),
            names_role: spec.role.is_some() || stack.node_role.arn.is_some() || stack.node_role.name.is_some(),
            after: after.clone(),
            ignored: ignored_fields(stack, &super::address(name)),
            tags: merged(&stack.tags, &spec.tags),
        };
        builder.add(Section::Nodes, group);
    }
}

/// An entry's generations, sorted out.
pub struct Generations<'a> {
    pub current: Option<&'a live::NodeGroup>,
    /// Oldest first, those that are being deleted included.
    pub old: Vec<&'a live::NodeGroup>,
}

impl NodeGroup {
    fn own_generations<'a>(&self, cx: &Context<'a>) -> Known<Vec<&'a live::NodeGroup>> {
        let mut groups = in_cluster(cx)?;
        groups.retain(|group| self.key.marks(cx.target, &group.settings.tags));
        Ok(groups)
    }

    /// A group that has one of this entry's names, and is not marked as this entry's.
    fn group_with_its_name<'a>(&self, cx: &Context<'a>, has_generations: bool) -> Known<Option<&'a live::NodeGroup>> {
        let names = match &self.spec.name {
            Some(name) => vec![name.clone()],
            None if has_generations => Vec::new(),
            None => vec![self.key.name.clone(), self.generation_name(cx, 0)],
        };
        Ok(in_cluster(cx)?.into_iter().find(|group| {
            let (name, tags) = (&group.settings.name, &group.settings.tags);
            let another_entry =
                self.spec.name.is_none() && cx.target.owned_as(tags).is_some_and(|entry| !entry.is_empty());
            // A later generation of a named group, which has lost a mark.
            let unmarked = self.spec.name.as_ref().is_some_and(|stem| generation::is_generation_of(name, stem))
                && tags.get(marks::NAME).is_none_or(|entry| *entry == self.key.name)
                && tags.contains_key(marks::TAG_KEYS);
            (names.contains(name) || (unmarked && !has_generations))
                && self.spec.replaces.as_ref() != Some(name)
                && !self.key.marks(cx.target, tags)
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
        let mut current = None;
        for at in (0..groups.len()).filter(fits) {
            let later: Vec<_> = (at + 1..groups.len()).filter(|&later| replace::runs(groups[later])).collect();
            let successor = match later.iter().any(fits) {
                true => Successor::Fitting,
                false if later.is_empty() => Successor::None,
                false => Successor::Unfit,
            };
            if !self.gives_way(cx, groups[at], successor)? {
                current = Some(groups.remove(at));
                break;
            }
        }
        Ok(Generations { current, old: groups })
    }
}

impl Resource for NodeGroup {
    fn address(&self) -> Address {
        super::address(&self.key.name)
    }

    fn outputs(&self) -> &'static [&'static str] {
        &["arn", "name"]
    }

    fn provides_nodes(&self) -> bool {
        true
    }

    fn needs(&self) -> Vec<Edge> {
        let ssh = self.ssh.as_ref().map(|group| Edge::exists(group.address()));
        self.role.edge().into_iter().chain(ssh).chain(self.after.clone()).collect()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let _ = (cx.view.marked_templates(&cx.target.cluster_arn), cx.view.nodes(), self.role.arn(cx));
        let mut groups = self.own_generations(cx)?;
        if let Some(unmarked_group) = self.group_with_its_name(cx, !groups.is_empty())? {
            let (name, tags) = (&unmarked_group.settings.name, &unmarked_group.settings.tags);
            if let Some(entry) = cx.target.owned_as(tags).filter(|entry| !entry.is_empty()) {
                return fail(format!(
                    "the node group {name} belongs to the entry {entry}. To rename that, set formerName: {entry}"
                ));
            }
            if !cx.may_change(&format!("the node group {name}"), tags, out) {
                return Ok(());
            }
            groups.push(unmarked_group);
        }
        for group in &groups {
            out.claim(KindId::NodeGroup, &group.settings.name);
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
                if let Some(template) = &current.settings.template {
                    out.outputs.insert("launchTemplate", template.id.clone());
                    out.is_edited_through(KindId::LaunchTemplate, &template.id);
                }
                // An adopted group may run on a role that nothing else in the file names.
                role::claim(Arn::name_in(&current.settings.role_arn), out);
                cordon::assess_uncordon(&self.wanted_nodes(cx, current)?, out);
                let part = if leaving.is_empty() { Part::Alone } else { Part::TakingOver };
                self.assess_config(cx, current, part, out)?;
                self.note_foreign_ssh(cx, current, out)?;
                self.assess_roll(cx, current, &generations.old, out)?;
                self.assess_handover(cx, current, &leaving, out)?;
            }
            None if generations.old.is_empty() => {
                foreseen(self.assess_creation(cx, &self.leaving(cx, &[], out)?, out))?
            }
            None => self.assess_creation(cx, &self.leaving(cx, &generations.old, out)?, out)?,
        }
        // A replacement may be held for weeks, and the group that serves meanwhile is kept in repair.
        if cx.intent.is_unattended()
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
        Ok(match until_free_for_update(cx, group)? {
            Some(Step::Wait(wait)) => Health::Pending(wait),
            Some(Step::Fail(reason)) => Health::Failed(reason),
            _ if group.status == "DEGRADED" => Health::Degraded(degraded::explain(group)),
            _ if group.status != "ACTIVE" || !group.issues.is_empty() => Health::Failed(until_settled(group).reason),
            _ => {
                let wanted = group.settings.scaling.desired.unwrap_or_default();
                until_nodes_ready(cx, group, wanted)?.map_or(Health::Ready, Health::Pending)
            }
        })
    }
}
