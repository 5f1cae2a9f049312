//! The security group that opens SSH to a node group's nodes.

use std::collections::BTreeSet;
use std::sync::Arc;

use ipnet::IpNet;

use super::compare::{assess_live, plan_creation};
use crate::KindId;
use crate::core::{
    Address, Assessment, Builder, Context, Cost, Edge, Health, Key, Known, Resource, Section, Tags, exists, merged,
};
use crate::live::{self, Rule};

/// Begins the entry's name in marks and addresses. No file system's name has a slash.
pub const PREFIX: &str = "ssh/";
const PORT: i32 = 22;
const DESCRIPTION: &str = "SSH access to the nodes of a group, managed by fitout";

pub struct SshGroup {
    key: Key,
    rules: BTreeSet<Rule>,
    tags: Tags,
}

/// Adds the group, if the entry has `sshFrom`.
pub fn declare_for_ssh(builder: &mut Builder, entry: &Key, spec: &fitout_spec::NodeGroup) -> Option<Arc<SshGroup>> {
    let rules: BTreeSet<_> = spec.ssh_from.iter().map(|peer| Rule::new(false, "tcp", Some(PORT), None, peer)).collect();
    let (key, tags) = (entry.prefixed(PREFIX), merged(&builder.stack.tags, &spec.tags));
    (!rules.is_empty()).then(|| builder.add(Section::Nodes, SshGroup { key, rules, tags }))
}

impl SshGroup {
    /// It moves past a name that the group of a renamed entry still has.
    fn name(&self, cx: &Context) -> Known<String> {
        let marked = cx.view.marked_security_groups(&cx.target.cluster_arn)?;
        let names = cx.target.names();
        let derived =
            names.derive(&format!("fitout-{}-{}-{}", names.cluster, names.stack, self.key.name), &self.key.name, 250);
        let is_anothers = |name: &String| {
            let entry = marked.iter().find(|it| it.name == *name).and_then(|it| cx.target.owned_as(&it.tags));
            entry.is_some_and(|entry| !entry.is_empty() && entry != self.key.name)
        };
        let mut attempts = (1..).map(|attempt| format!("{derived}-{attempt}").to_lowercase());
        Ok(attempts.find(|name| !is_anothers(name)).unwrap_or_default())
    }

    /// Whether the file lets in a source that the group does not. One without any is still being made.
    fn widens(&self, live: &live::SecurityGroup) -> bool {
        let open: Vec<_> = live.rules.iter().filter(|rule| !rule.egress).map(|rule| &rule.peer).collect();
        let holds = |outer: &String, inner: &String| match (outer.parse::<IpNet>(), inner.parse::<IpNet>()) {
            (Ok(outer), Ok(inner)) => outer.contains(&inner),
            _ => outer == inner,
        };
        !open.is_empty() && self.rules.iter().any(|rule| !open.iter().any(|peer| holds(peer, &rule.peer)))
    }

    pub fn locate<'a>(&self, cx: &Context<'a>) -> Known<Option<&'a live::SecurityGroup>> {
        let (vpc, name) = (&cx.target.live_cluster()?.vpc_id, self.name(cx)?);
        let marked = cx.view.marked_security_groups(&cx.target.cluster_arn)?.iter();
        let own = marked.filter(|group| group.vpc_id == *vpc && self.key.marks(cx.target, &group.tags));
        // A copy has the marks too, so the one with the expected name comes first.
        match own.min_by_key(|group| group.name != name) {
            Some(group) => Ok(Some(group)),
            None => Ok(cx.view.security_group_named(name, vpc)?.as_ref()),
        }
    }
}

impl Resource for SshGroup {
    fn address(&self) -> Address {
        Address::new(KindId::SecurityGroup, &self.key.name)
    }

    fn outputs(&self) -> &'static [&'static str] {
        &["id"]
    }

    fn needs(&self) -> Vec<Edge> {
        Vec::new()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let tags = cx.target.marked(&self.key.name, &self.tags);
        match self.locate(cx)? {
            Some(live) => {
                // Putting back what a person applied is repair.
                let cost = if self.widens(live) && !cx.file_is_applied { Cost::ATTENDED } else { Cost::Safe };
                assess_live(cx, live, &tags, &self.rules, cost, out)
            }
            None => plan_creation(cx, self.name(cx)?, DESCRIPTION, tags, &self.rules, out),
        }
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        Ok(exists(self.locate(cx)?.is_some()))
    }
}
