//! A stack file from a live cluster, written so that adopting it disrupts nothing.

mod identities;
mod node_groups;
mod roles;
mod storage;

use std::collections::BTreeSet;

use fitout_spec::{Ignore, Stack};

use crate::live::{ObjectKind, Tags};
use crate::marks::Stranger;
use crate::{Context, Impact, Known, Plan, all};

pub struct Imported {
    pub stack: Stack,
    /// What was not carried over, and why.
    pub skipped: Vec<(String, String)>,
    /// The roles and security groups that an entry has taken. One that is shared can be adopted only once.
    taken: BTreeSet<String>,
}

/// `base` names the cluster. Add-on values may hold secrets, and stay out unless `reveal` is set.
pub fn import(cx: &Context, base: &Stack, reveal: bool) -> Known<Imported> {
    let mut it = Imported { stack: base.clone(), skipped: Vec::new(), taken: BTreeSet::new() };
    it.stack.cluster.account_id = Some(cx.site.account.clone());
    all([
        it.node_groups(cx),
        it.file_systems(cx),
        it.addons(cx, reveal),
        it.service_accounts(cx),
        it.access_entries(cx),
        it.workloads(cx),
    ])?;
    Ok(it)
}

impl Imported {
    fn skip(&mut self, what: impl Into<String>, reason: impl Into<String>) {
        self.skipped.push((what.into(), reason.into()));
    }

    fn ignore(&mut self, address: &str, field: &str, reason: &str) {
        self.skip(format!("{address}: {field}"), format!("{reason}, so the file ignores it"));
        match self.stack.ignore.iter_mut().find(|ignore| ignore.resource == address) {
            Some(ignore) => ignore.fields.push(field.into()),
            None => self.stack.ignore.push(Ignore { resource: address.into(), fields: vec![field.into()] }),
        }
    }

    /// Whether no fitout stack owns it yet.
    fn is_free(&mut self, what: &str, tags: &Tags) -> bool {
        let Stranger::Stack(owner) = Stranger::of_resource(tags) else { return true };
        self.skip(what, format!("it belongs to {owner}"));
        false
    }

    /// Keeps an edit only if the stack is still valid with it.
    fn add(&mut self, what: &str, edit: impl FnOnce(&mut Stack)) -> bool {
        let mut edited = self.stack.clone();
        edit(&mut edited);
        let problem = edited.validate().iter().next().map(|(path, message)| format!("{path}: {message}"));
        match &problem {
            Some(problem) => self.skip(what, format!("a stack file cannot hold it ({problem})")),
            None => self.stack = edited,
        }
        problem.is_none()
    }

    /// Adopting a driver restarts its pods, which is for a person to choose.
    fn workloads(&mut self, cx: &Context) -> Known<()> {
        let known = [
            ("ebs-csi-node", "ebsCsi", "aws-ebs-csi-driver"),
            ("efs-csi-node", "efsCsi", "aws-efs-csi-driver"),
            ("aws-node-termination-handler", "nodeTerminationHandler", ""),
        ];
        for live in cx.view.objects(ObjectKind::DaemonSet, "")? {
            let Some((name, key, addon)) = known.iter().find(|(name, ..)| live["metadata"]["name"] == *name) else {
                continue;
            };
            let reason = match Stranger::of_object(live) {
                _ if self.stack.addons.contains_key(*addon) => continue,
                Stranger::Stack(owner) => format!("it belongs to {owner}"),
                Stranger::Tool { name, .. } => format!(
                    "{name} runs it, and adopting it restarts its pods. Add workloads.{key} when that suits you"
                ),
            };
            self.skip(format!("the workload {name}"), reason);
        }
        Ok(())
    }

    /// Ignores whatever adopting this stack would otherwise take away: what a stack file cannot say exactly.
    pub fn leave_alone(&mut self, adoption: &Plan) {
        let costly = adoption.changes().filter(|(_, change)| change.cost.impact() > Impact::Safe);
        let fields = costly.flat_map(|(entry, change)| change.differences.iter().map(|it| (&entry.address, &it.field)));
        for (address, field) in fields.collect::<BTreeSet<_>>() {
            self.ignore(address, field, "adopting it as written would change what runs");
        }
    }
}

/// The tags that a person chose, as opposed to the marks of AWS and of tools.
fn own_tags(tags: &Tags) -> Tags {
    let marks = ["aws:", "fitout:", "eks:", "kubernetes.io/", "k8s.io/", "alpha.eksctl.io/", "eksctl."];
    let chosen = |key: &str| key != "Name" && !marks.iter().any(|prefix| key.starts_with(prefix));
    tags.iter().filter(|(key, _)| chosen(key)).map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// A name for an entry, from one that AWS allowed, and unlike those that are `taken`.
fn entry_name(live: &str, taken: impl Fn(&String) -> bool) -> String {
    let words: Vec<_> = live.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let base: String = words.join("-").to_lowercase().chars().take(40).collect();
    let base = Some(base.trim_end_matches('-')).filter(|base| !base.is_empty()).unwrap_or("entry");
    [base.to_owned()]
        .into_iter()
        .chain((2..).map(|n| format!("{base}-{n}")))
        .find(|name| !taken(name))
        .unwrap_or_default()
}
