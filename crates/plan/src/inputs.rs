//! What one pass takes as given: the stack, where it lives, its record and its graph.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fitout_spec::{Arn, Stack};
use jiff::Timestamp;

use crate::core::{
    Action, Address, Assessment, Change, Context, Cost, Fault, FaultKind, Health, Intent, Known, Leg, Op, Receipt,
    RenderInputs, Resource, TargetCluster, Unknown, UpgradeStep, View, fail, ignored_fields, is_ignored,
};
use crate::graph::Graph;
use crate::kinds::bundle::{self, BundleInputs};
use crate::kinds::controller::{self, Surroundings};
use crate::kinds::{addon, cluster, cluster_version, object};
use crate::kube::ObjectKind;
use crate::record::{Record, VERSION};

/// Read once, before any resource is assessed. A pass never changes them.
pub struct PassInputs {
    /// What the file asks for.
    pub stack: Arc<Stack>,
    /// The same before the cluster's facts were put in. The other legs of an upgrade start from it.
    pub written: Arc<Stack>,
    /// Of the stack file.
    pub digest: String,
    /// What the run is for.
    pub intent: Intent,
    /// Where the stack lives.
    pub target: TargetCluster,
    /// As it was when the pass began.
    pub record: Record,
    /// An unattended writer's command and AWS identity. It is looked up only when its file is not the current one.
    pub(crate) writer: Option<String>,
    /// Why the record could not be read, in a run that goes on without the cluster.
    pub(crate) outage: Option<Fault>,
    /// Empty for `destroy`, which makes everything an orphan.
    pub graph: Graph,
    pub(crate) render_inputs: RenderInputs,
}

/// Where a resource stands within a pass.
#[derive(Clone, Copy)]
pub struct PassProgress<'a> {
    /// The time of this assessment.
    pub now: Timestamp,
    /// What the resource has written so far.
    pub done: &'a [(Op, Receipt)],
    /// False until its inputs are ready and its turn has begun.
    pub executing: bool,
}

impl PassProgress<'_> {
    /// Before any write.
    pub fn planning(now: Timestamp) -> Self {
        Self { now, done: &[], executing: false }
    }
}

/// `None` if AWS does not say, in which case the writer brings no file back.
fn writer(command: &str, view: &View) -> Known<Option<String>> {
    let arn = match view.caller() {
        Err(Unknown::Failed(_)) => return Ok(None),
        caller => &caller?.arn,
    };
    // A role's session has another name each time.
    let role =
        arn.rsplit_once('/').filter(|_| Arn::parse(arn).and_then(Arn::assumed_role).is_some()).map(|(role, _)| role);
    Ok(Some(format!("`fitout {command}` as {}", role.unwrap_or(arn))))
}

impl PassInputs {
    /// Finds the cluster, reads the record, and compiles the graph for them.
    pub fn establish(
        stack: &Arc<Stack>,
        digest: &str,
        intent: &Intent,
        leg: &Leg,
        view: &View,
        now: Timestamp,
    ) -> Known<Self> {
        let mut inputs = Self::before_bundles(stack, digest, intent, leg, view, now)?;
        if inputs.intent.is_destroy() {
            return Ok(inputs);
        }
        if inputs.outage.is_none() {
            let cx = inputs.context(view, PassProgress::planning(now));
            inputs.render_inputs.kept_accounts = object::find_kept_accounts(&cx)?;
        }
        if bundle::is_in(&inputs.stack) && inputs.outage.is_none() {
            let mut failures = BTreeMap::new();
            if stack.workloads.controllers().next().is_some() {
                let cx = inputs.context(view, PassProgress::planning(now));
                let around = Surroundings::read(
                    &cx,
                    inputs.render_inputs.kubernetes_minor,
                    &inputs.render_inputs.default_images,
                )?;
                inputs.render_inputs.default_images.extend(around.choices());
                (inputs.stack, failures) = (Arc::new(controller::expand(&inputs.stack, &around)), around.failures);
            }
            // A chart's values may refer to outputs, which takes a graph without its objects.
            if !inputs.stack.origin.outputs.is_empty() {
                inputs.graph = inputs.compile()?;
            }
            let cx = inputs.context(view, PassProgress::planning(now));
            inputs.render_inputs.bundles = BundleInputs::read(&cx, &inputs.graph, &failures)?;
        }
        inputs.graph = inputs.compile()?;
        Ok(inputs)
    }

    /// The same from the record alone, with no chart or set of manifests in the graph. It serves only to send the
    /// other resources' reads early. `None` where that would gain nothing.
    pub fn preliminary(
        stack: &Arc<Stack>,
        digest: &str,
        intent: &Intent,
        view: &View,
        now: Timestamp,
    ) -> Known<Option<Self>> {
        if intent.is_destroy() || !(bundle::is_in(stack) || stack.workloads.controllers().next().is_some()) {
            return Ok(None);
        }
        let mut inputs = Self::before_bundles(stack, digest, intent, &Leg::default(), view, now)?;
        inputs.graph = inputs.compile()?;
        Ok(Some(inputs))
    }

    fn before_bundles(
        stack: &Arc<Stack>,
        digest: &str,
        intent: &Intent,
        leg: &Leg,
        view: &View,
        now: Timestamp,
    ) -> Known<Self> {
        let mut target = TargetCluster::find(stack, view, intent.is_destroy())?;
        if !intent.is_destroy() {
            cluster_version::set_course(stack, leg, view, &mut target)?;
        }
        let (record, outage) = match Record::read(&target, view) {
            Err(Unknown::Failed(fault))
                if matches!(intent, Intent::Apply { cluster_optional: true, .. })
                    && fault.kind != FaultKind::Invalid =>
            {
                (Record::default(), Some(fault))
            }
            record => (record?, None),
        };
        let minor = target.live.as_ref().and_then(|live| live.minor());
        let mut default_images = fitout_workloads::default_images();
        default_images.extend(controller::defaults(stack, minor));
        if intent.is_unattended() {
            default_images.extend(record.state.iter().flat_map(|state| state.default_images.clone()));
        }
        let brings_file = record.state.as_ref().is_some_and(|state| state.current != [digest]);
        let writer = match intent {
            Intent::Unattended { command, .. } if brings_file => writer(command, view)?,
            _ => None,
        };
        let written = stack.clone();
        let (stack, digest, intent) = (target.put_facts_in(stack)?, digest.to_owned(), intent.clone());
        let has_controllers = stack.workloads.controllers().next().is_some();
        let stack = if has_controllers { Arc::new(controller::with_controllers(&stack)) } else { stack };
        let mut inputs = Self {
            stack,
            written,
            digest,
            intent,
            target,
            record,
            writer,
            outage,
            graph: Graph::default(),
            render_inputs: RenderInputs::default(),
        };
        if inputs.intent.is_destroy() {
            // Only the kinds count, as everything is an orphan.
            inputs.graph.kinds = inputs.compile()?.kinds;
            return Ok(inputs);
        }
        let cx = inputs.context(view, PassProgress::planning(now));
        inputs.render_inputs = RenderInputs {
            kubernetes_minor: minor,
            default_images,
            kept_accounts: BTreeMap::new(),
            bundles: BundleInputs::default(),
            nodes_go_first: addon::can_follow_nodes(&cx)?,
            awaits_access_entries: cluster::turns_on_access_entries(&cx),
        };
        Ok(inputs)
    }

    fn compile(&self) -> Known<Graph> {
        Graph::compile(&self.stack, &self.render_inputs)
            .or_else(|mistakes| fail(mistakes.iter().map(|it| &*it.message).collect::<Vec<_>>().join("; ")))
    }

    /// The kinds of its objects that the cluster serves, and so can be watched.
    pub fn kinds_to_watch(&self) -> BTreeSet<ObjectKind> {
        self.graph.object_kinds.iter().copied().filter(|kind| self.render_inputs.bundles.can_watch(*kind)).collect()
    }

    /// Whether there is a cluster to keep the record in, and it answers.
    pub fn has_record(&self) -> bool {
        self.target.live.is_some() && self.outage.is_none()
    }

    /// Whether this writer may bring its superseded file back: it superseded the file itself, or is a leader whose
    /// file has just changed from the current one. Neither holds once another file has become current mid-pass.
    pub(crate) fn may_restore(&self, record: &Record) -> bool {
        let own_doing = self.writer.is_some() && record.writers.superseded_by.get(&self.digest) == self.writer.as_ref();
        let current = record.current_file().filter(|current| self.record.current_file() == Some(current));
        let has_left =
            |file| matches!(&self.intent, Intent::Unattended { changed_from, .. } if changed_from.contains(file));
        current.is_some_and(|current| own_doing || has_left(current))
    }

    /// The record as it was last read, which may be later than the pass began.
    pub fn current_record(&self, view: &View) -> Known<Record> {
        if self.has_record() { Record::read(&self.target, view) } else { Ok(Record::default()) }
    }

    /// For one assessment.
    pub fn context<'a>(&'a self, view: &'a View<'a>, progress: PassProgress<'a>) -> Context<'a> {
        Context {
            view,
            stack: &self.stack,
            target: &self.target,
            region: &self.target.region,
            intent: &self.intent,
            record: &self.record,
            now: progress.now,
            done: progress.done,
            executing: progress.executing,
            outputs: &[],
            new_release: self.is_new_release(),
            file_is_applied: (self.record.state.as_ref()).is_some_and(|state| {
                !state.rebuilt && !self.record.writers.brought && state.current.first() == Some(&self.digest)
            }),
        }
    }

    /// Another release of fitout set the stack up, and the file is one that has been used before.
    pub(crate) fn is_new_release(&self) -> bool {
        let state = self.record.state.as_ref();
        state.is_some_and(|state| state.defaults_from != VERSION && state.current.contains(&self.digest))
    }

    /// Whether `ignore` names the whole resource.
    pub fn is_ignored(&self, address: &Address) -> bool {
        is_ignored(&self.stack, address.as_str())
    }

    /// Has a resource compare itself with what is live, and takes out what `ignore` names.
    pub fn assess(&self, resource: &dyn Resource, view: &View, progress: PassProgress) -> Known<Assessment> {
        let address = resource.address();
        if let Some(fault) = self.outage.as_ref().filter(|_| resource.rests_on_cluster()) {
            return Err(fault.clone().into());
        }
        let mut out = Assessment { ignored: ignored_fields(&self.stack, &address), ..Assessment::default() };
        let cx = self.context(view, progress);
        resource.assess(&cx, &mut out)?;
        if resource.follows_cluster() && cx.upgrade().is_some() {
            for change in out.changes.iter_mut().filter(|it| [Cost::UPGRADE, Cost::ROLL].contains(&it.cost)) {
                change.upgrade.get_or_insert(UpgradeStep::CatchUp);
            }
        }
        // An ignored resource is still made, and made whole.
        let unfinished = !progress.done.is_empty()
            || self.record.state.as_ref().is_some_and(|state| state.unfinished.contains(address.as_str()));
        let is_ignored = self.is_ignored(&address) || resource.part_of().is_some_and(|whole| self.is_ignored(&whole));
        if is_ignored && !unfinished && !out.conflict && !self.intent.is_destroy() {
            if self.graph.get(address.as_str()).is_none() && !out.is_settled() {
                out.retained = Some("`ignore` names it".into());
            }
            out.changes.retain(|change| change.action == Action::Create);
            out.refusals.clear();
        }
        // Any resource may refer to the version, and a group or an add-on is also made for it.
        let is_made_for_version = resource.follows_cluster() || resource.provides_nodes();
        let counts_on_version =
            |change: &Change| change.cost != Cost::Safe || (is_made_for_version && change.action == Action::Create);
        if out.changes.iter().any(counts_on_version) {
            self.target.ensure_version_is_certain()?;
        }
        Ok(out)
    }

    /// Asks a resource whether it works.
    pub fn health(&self, resource: &dyn Resource, view: &View, progress: PassProgress) -> Known<Health> {
        resource.health(&self.context(view, progress))
    }
}
