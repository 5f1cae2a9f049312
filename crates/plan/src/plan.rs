//! A plan: every resource's assessment, and the rules for which changes may be made.

use std::collections::BTreeSet;
use std::sync::Arc;

use fitout_spec::Permit;
use jiff::Timestamp;

use crate::basis::Basis;
use crate::change::{Action, Assessment, Change, Cost, Impact};
use crate::fault::Fault;
use crate::names;
use crate::op::KubeOp;
use crate::prune::{self, Keeping, Owned, Rank, Removal};
use crate::query::Query;
use crate::record::{Claim, Record, VERSION};
use crate::resource::{Edge, Resource};

#[derive(Clone)]
pub struct Entry {
    pub address: String,
    pub resource: Arc<dyn Resource>,
    /// It has left the file.
    pub orphan: bool,
    pub result: Result<Assessment, Fault>,
    /// The reads that the result rests on.
    pub asked: BTreeSet<Query>,
}

impl Entry {
    pub fn changes(&self) -> &[Change] {
        self.result.as_ref().map_or(&[], |found| &found.changes)
    }

    /// What a person has to deal with.
    pub fn errors(&self) -> Vec<&str> {
        match &self.result {
            Ok(found) => found.refusals.iter().map(String::as_str).collect(),
            Err(fault) => vec![&fault.message],
        }
    }

    pub fn is_conflict(&self) -> bool {
        self.result.as_ref().is_ok_and(|found| found.conflict)
    }

    fn claims(&self) -> impl Iterator<Item = &Claim> {
        self.result.iter().flat_map(|found| &found.claims)
    }

    fn does(&self, action: Action) -> bool {
        self.changes().iter().any(|change| change.action == action)
    }
}

/// Whether a plan knows what has left the file.
#[derive(Clone, Debug)]
pub enum Pruning {
    /// The pass covers part of the stack.
    OutOfScope,
    /// A read failed, so nothing is pruned.
    Incomplete(String),
    /// The stack owns this many things.
    Complete(usize),
}

pub struct Plan {
    pub basis: Arc<Basis>,
    /// Each after all that it needs; orphans last.
    pub entries: Vec<Entry>,
    pub pruning: Pruning,
    /// Some of what the stack owns was made for an earlier cluster of this name.
    pub cluster_recreated: bool,
}

/// The removals of what is owned and no entry claims, in order.
pub fn removals(basis: &Basis, entries: &[Entry], mut owned: Vec<Owned>) -> Vec<Arc<dyn Resource>> {
    let claims: BTreeSet<_> = entries.iter().flat_map(Entry::claims).cloned().collect();
    let stack = &basis.stack;
    let installed =
        [stack.workloads.ebs_csi().map(|_| prune::EBS_DRIVER), stack.workloads.efs_csi().map(|_| prune::EFS_DRIVER)];
    let drivers = installed.into_iter().chain(stack.addons.keys().map(|name| prune::driver_of(name))).flatten();
    let keeping = Arc::new(Keeping { drivers: drivers.filter(|_| basis.intent.destroy.is_none()).collect(), claims });
    // A renamed file system is claimed under its new name before its tag has changed.
    let renamed = |claim: &Claim| matches!(claim, Claim::FileSystem(_, id) if keeping.file_system(id));
    owned.retain(|it| !keeping.claims.contains(&it.claim) && !renamed(&it.claim));
    owned.sort_by_key(|it| it.rank);

    let mut taken: BTreeSet<_> = entries.iter().map(|entry| entry.address.clone()).collect();
    let mut before: Vec<_> = entries.iter().map(|entry| Edge::exists(&*entry.resource)).collect();
    let mut removals = Vec::new();
    for peers in owned.chunk_by(|a, b| a.rank == b.rank) {
        let mut after = before.clone();
        // Pods need somewhere to go.
        if peers[0].rank == Rank::NodeGroups {
            after.extend(
                entries.iter().filter(|it| it.address.starts_with("NodeGroup/")).map(|it| Edge::ready(&*it.resource)),
            );
        }
        for it in peers {
            let address = if taken.insert(it.address.clone()) { &it.address } else { &it.unique_address }.clone();
            before.push(Edge { address: address.clone(), ready: false });
            removals.push(Arc::new(Removal {
                address,
                thing: it.thing.clone(),
                after: after.clone(),
                keeping: keeping.clone(),
            }) as _);
        }
    }
    removals
}

fn permit_name(permit: Permit) -> String {
    serde_json::json!(permit).as_str().unwrap_or_default().into()
}

impl Plan {
    pub fn changes(&self) -> impl Iterator<Item = (&Entry, &Change)> {
        self.entries.iter().flat_map(|entry| entry.changes().iter().map(move |change| (entry, change)))
    }

    pub fn impacts(&self) -> BTreeSet<Impact> {
        self.changes().map(|(_, change)| change.cost.impact()).collect()
    }

    pub fn has_errors(&self) -> bool {
        matches!(self.pruning, Pruning::Incomplete(_)) || self.entries.iter().any(|entry| !entry.errors().is_empty())
    }

    /// Stands for the file and every difference. Notes are left out, as they count pods.
    pub fn digest(&self) -> String {
        let mut parts = vec![self.basis.site.cluster_arn.clone(), self.basis.digest.clone()];
        for (entry, change) in self.changes() {
            parts.extend([&*entry.address, change.action.name(), change.cost.impact().name()].map(String::from));
            parts.extend(
                change.differences.iter().flat_map(|it| [it.field.clone(), it.from.text(false), it.to.text(false)]),
            );
        }
        names::hash(&parts.iter().map(String::as_str).collect::<Vec<_>>(), 16)
    }

    /// Why an unattended writer may only report, given the record as it now is.
    pub fn objection(&self, record: &Record) -> Option<String> {
        record.objection(&self.basis.digest).or_else(|| {
            (self.cluster_recreated && record.state.is_none())
                .then(|| "the cluster was recreated under the same name; `fitout apply` sets up the new one".into())
        })
    }

    /// Why an unattended writer may not make this change now; `None` if it may, or a person is there.
    pub fn hold(&self, entry: &Entry, change: &Change, record: &Record, now: Timestamp) -> Option<String> {
        if !self.basis.intent.unattended {
            return None;
        }
        let paused = || record.pause_on(&entry.address, now).map(ToString::to_string);
        if let Some(reason) = self.objection(record).or_else(paused).or_else(|| change.needs_person.clone()) {
            return Some(reason);
        }
        let unattended = &self.basis.stack.unattended;
        let permit = match change.cost {
            Cost::Safe => return None,
            Cost::Disruptive(Some(permit)) => permit,
            Cost::Delete => Permit::Delete,
            Cost::Disruptive(None) | Cost::DataLoss => return Some("only a person's `fitout apply` does this".into()),
        };
        if !unattended.allow.contains(&permit) {
            return Some(format!("`unattended.allow` does not list {}", permit_name(permit)));
        }
        let closed = !change.under_way && unattended.window.as_ref().is_some_and(|window| !window.contains(now));
        let pruning = if entry.orphan { self.hold_pruning(&entry.address, now) } else { None };
        pruning.or_else(|| closed.then(|| "it is outside `unattended.window`".into()))
    }

    fn orphans(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.orphan && entry.does(Action::Delete))
    }

    fn hold_pruning(&self, address: &str, now: Timestamp) -> Option<String> {
        let unattended = &self.basis.stack.unattended;
        let orphans = self.orphans().count();
        // A node group and its template are one removal, so two is never "most of the stack".
        let most = matches!(self.pruning, Pruning::Complete(owned) if orphans > 2 && orphans * 2 > owned);
        if orphans > unattended.prune_limit || most {
            let bound = if most {
                "most of the stack".into()
            } else {
                format!("more than `unattended.pruneLimit` ({})", unattended.prune_limit)
            };
            return Some(format!(
                "{orphans} resources left the file at once, which is {bound}. If that is meant, run `fitout apply`"
            ));
        }
        let since = self.basis.record.state.as_ref().and_then(|state| state.orphans.get(address)).unwrap_or(&now);
        let due = since.saturating_add(unattended.prune_after).unwrap_or(Timestamp::MAX);
        (now < due).then(|| format!("its grace period ends at {due:.0}"))
    }

    /// The changes that this run would make.
    pub fn permitted(&self, now: Timestamp) -> impl Iterator<Item = (&Entry, &Change)> {
        self.changes().filter(move |(entry, change)| self.hold(entry, change, &self.basis.record, now).is_none())
    }

    /// The writes that bring `record` in line with this plan; none when it already is.
    pub fn record_ops(&self, record: &Record, now: Timestamp) -> Vec<KubeOp> {
        let (basis, site) = (&*self.basis, &self.basis.site);
        let by_person = !basis.intent.unattended;
        let held = self.objection(record).is_some() || record.pause_on("", now).is_some();
        // Part of a stack says too little to begin a record with.
        let partial = matches!(self.pruning, Pruning::OutOfScope) && record.state.is_none();
        if site.cluster.is_none() || partial || (!by_person && held) {
            return Vec::new();
        }
        let mut state = record.state.clone().unwrap_or_default();
        state.use_file(&basis.digest, by_person);
        state.destroyed = basis.intent.destroy.is_some();
        if !state.destroyed {
            state.kept_accounts.clone_from(&basis.circumstances.kept_accounts);
            if by_person || record.state.is_none() {
                state.default_images.clone_from(&basis.circumstances.default_images);
                state.defaults_from = VERSION.into();
            }
        }
        if matches!(self.pruning, Pruning::Complete(_)) && self.entries.iter().all(|entry| entry.result.is_ok()) {
            // What destroy is still to remove may be reachable only through what the record knows.
            if !(state.destroyed && self.orphans().next().is_some()) {
                state.known.clear();
            }
            let since = |address: &String| state.orphans.get(address).copied().unwrap_or(now);
            state.orphans = self.orphans().map(|entry| (entry.address.clone(), since(&entry.address))).collect();
        }
        state.known.extend(
            self.entries.iter().flat_map(Entry::claims).filter(|claim| !matches!(claim, Claim::Listed(_))).cloned(),
        );
        for entry in self.entries.iter().filter(|entry| entry.result.is_ok()) {
            if basis.is_ignored(&entry.address) && entry.does(Action::Create) {
                state.unfinished.insert(entry.address.clone());
            } else if entry.changes().is_empty() {
                state.unfinished.remove(&entry.address);
            }
        }

        let mut ops = Vec::new();
        let new_writer = state.version != VERSION && (by_person || self.permitted(now).next().is_some());
        if Some(&state) != record.state.as_ref() || new_writer || record.inherited {
            ops.push(state.write_op(&site.stack));
        }
        if let Some(former) = site.former_stack.as_ref().filter(|_| record.inherited) {
            for pause in &record.pauses {
                ops.push(Record::pause_op(&site.stack, pause.resource.as_deref(), Some(pause)));
                ops.push(Record::pause_op(former, pause.resource.as_deref(), None));
            }
            ops.push(
                crate::record::State { renamed_to: Some(site.stack.clone()), ..Default::default() }.write_op(former),
            );
        }
        ops
    }
}
