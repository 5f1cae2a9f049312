//! What a plan may show beyond its own resources: a new cluster, a new version, a pause or an objection.

use fitout_engine::Scope;
use fitout_plan::Plan;
use tokio::time::Instant;

use super::Reconciler;
use crate::schedule::Loop;

impl Reconciler<'_> {
    /// Without a record this may be a new cluster under the old name. Only an answer that AWS gives after the
    /// record was missed can tell.
    pub(super) fn doubts_cluster(&self, plan: &Plan, in_loop: Loop) -> bool {
        let has_record = plan.inputs.record.state.is_some();
        (in_loop == Loop::Kubernetes || self.memory.had_record.replace(has_record)) && !has_record
    }

    /// A stack with nothing in AWS has no marks to tell that its cluster was replaced. A person's apply ends it.
    pub(super) fn notice_recreation(&self, plan: &mut Plan) {
        let (known, created) = (&self.memory.cluster_created, plan.inputs.target.live.as_ref().map(|it| it.created_at));
        if known.get().is_none() || plan.inputs.record.state.is_some() {
            known.set(created);
        }
        // The flag counts only while there is no record, so it also stops a pass whose record goes before a write.
        plan.cluster_may_be_new |= known.get() != created || plan.inputs.record.state.is_some();
    }

    /// When a pause or an objection comes or goes, everything is looked at again.
    pub(super) fn notice_restraints(&self, plan: &Plan, scope: &Scope, began: Instant) {
        // A quicker pass has read the record since.
        if self.record_read.get() > Some(began) {
            return;
        }
        self.record_read.set(Some(began));
        let (record, now) = (&plan.inputs.record, self.session.clock.now());
        let pauses: Vec<_> = record.active_pauses(now).cloned().collect();
        let first_end = pauses.iter().filter_map(|pause| pause.until).min();
        self.next_resume.set(first_end.map(|end| Instant::now() + end.duration_since(now).unsigned_abs()));
        let restraints = (pauses, plan.objection(record));
        self.reporter.restrained(&restraints.0, restraints.1.as_ref());
        if self.restraints.replace(restraints.clone()) != restraints && *scope != Scope::Whole {
            self.look_at_all.notify_one();
        }
    }

    /// When the control plane has moved, everything is looked at again.
    pub(super) fn notice_version(&self, plan: &Plan, scope: &Scope) {
        let version = plan.inputs.target.live.as_ref().map(|cluster| cluster.version.clone());
        if self.version.replace(version.clone()) != version && *scope != Scope::Whole {
            self.look_at_all.notify_one();
        }
    }
}
