//! Compares the security group that a file system needs with what EC2 has.

use std::collections::BTreeSet;
use std::sync::Arc;

use fitout_spec::Direction;

use super::compare::{assess_live, plan_creation};
use crate::KindId;
use crate::core::{Address, Assessment, Builder, Context, Cost, Edge, Health, Known, Resource, exists};
use crate::kinds::file_system::FileSystem;
use crate::kinds::mount_targets::Placement;
use crate::live::{self, Rule};

const NFS: i32 = 2049;
/// EC2 never changes a description, so it names nothing that can be renamed.
const DESCRIPTION: &str = "NFS access to an EFS file system, managed by fitout";

pub struct SecurityGroup {
    pub placement: Arc<Placement>,
}

/// Adds one for each file system.
pub fn declare(builder: &mut Builder) {
    let node_subnets: BTreeSet<_> = builder.stack.node_groups.values().flat_map(|it| it.subnets.clone()).collect();
    for (section, file_system) in builder.added::<FileSystem>() {
        let placement = Arc::new(Placement { file_system, node_subnets: node_subnets.clone() });
        builder.add(section, SecurityGroup { placement });
    }
}

/// Such a group belongs to the entry that names it, whatever its marks still say.
fn is_named_in_file(cx: &Context, group: &live::SecurityGroup) -> bool {
    let mut names = cx.stack.file_systems.values().filter_map(|it| it.security_group.name.as_ref());
    names.any(|name| group.name.eq_ignore_ascii_case(name))
}

impl SecurityGroup {
    /// A derived name moves past one that the group of a renamed entry still has.
    fn name(&self, cx: &Context) -> Known<String> {
        let (key, spec) = (&self.placement.file_system.key, &self.placement.file_system.spec);
        if let Some(name) = &spec.security_group.name {
            return Ok(name.clone());
        }
        let anothers = |group: &&live::SecurityGroup| {
            cx.target.owned_as(&group.tags).is_some_and(|name| !name.is_empty()) && !key.marks(cx.target, &group.tags)
        };
        let taken: Vec<_> = cx.view.marked_security_groups(&cx.target.cluster_arn)?.iter().filter(anothers).collect();
        let derived = cx.target.names().security_group(&key.name);
        let mut names = std::iter::once(derived.clone()).chain((2..).map(|attempt| format!("{derived}-{attempt}")));
        Ok(names.find(|name| taken.iter().all(|group| group.name != *name)).unwrap_or_default())
    }

    pub fn locate<'a>(&self, cx: &Context<'a>) -> Known<Option<&'a live::SecurityGroup>> {
        let (vpc, file_system) = (&cx.target.live_cluster()?.vpc_id, &self.placement.file_system);
        let marked = cx.view.marked_security_groups(&cx.target.cluster_arn)?;
        let wanted = |group: &&live::SecurityGroup| match &file_system.spec.security_group.name {
            Some(name) => group.name.eq_ignore_ascii_case(name),
            None => file_system.key.marks(cx.target, &group.tags) && !is_named_in_file(cx, group),
        };
        // A copy has the marks too, so the one with the expected name comes first.
        let name = self.name(cx)?;
        match marked.iter().filter(|group| group.vpc_id == *vpc).filter(wanted).min_by_key(|group| group.name != name) {
            Some(group) => Ok(Some(group)),
            None => Ok(cx.view.security_group_named(name, vpc)?.as_ref()),
        }
    }

    /// A borrowed file system whose own targets cover every zone has no use for a group.
    fn is_needed(&self, cx: &Context) -> Known<bool> {
        Ok(self.placement.file_system.spec.id.is_none() || !self.placement.uncovered(cx)?.is_empty())
    }

    fn rules(&self, cx: &Context) -> Known<BTreeSet<Rule>> {
        let spec = &self.placement.file_system.spec;
        let peers = [&cx.target.live_cluster()?.security_group]
            .into_iter()
            .chain(&spec.allow_cidrs)
            .chain(&spec.allow_security_groups);
        let nfs = peers.map(|peer| Rule::new(false, "tcp", Some(NFS), Some(NFS), peer));
        let extra = spec.security_group.extra_rules.iter().map(|rule| {
            Rule::new(rule.direction == Direction::Egress, &rule.protocol, rule.from_port, rule.to_port, &rule.peer)
        });
        Ok(nfs.chain(extra).collect())
    }
}

impl Resource for SecurityGroup {
    fn address(&self) -> Address {
        Address::new(KindId::SecurityGroup, &self.placement.file_system.key.name)
    }

    fn outputs(&self) -> &'static [&'static str] {
        &["id"]
    }

    fn needs(&self) -> Vec<Edge> {
        Vec::new()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let file_system = &self.placement.file_system;
        let tags = cx.target.marked(&file_system.key.name, &file_system.tags);
        let rules = self.rules(cx)?;
        let Some(live) = self.locate(cx)? else {
            if self.is_needed(cx)? {
                plan_creation(cx, self.name(cx)?, DESCRIPTION, tags, &rules, out)?;
            } else if !(file_system.spec.allow_cidrs.is_empty() && file_system.spec.allow_security_groups.is_empty()) {
                out.warnings
                    .push("allowCidrs and allowSecurityGroups do nothing: every mount target is borrowed".into());
            }
            return Ok(());
        };
        assess_live(cx, live, &tags, &rules, Cost::Safe, out)
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        Ok(exists(self.locate(cx)?.is_some() || !self.is_needed(cx)?))
    }
}
