//! Questions to the cluster between passes. They write nothing.

use fitout_engine::summary::ResourceStatus;
use fitout_plan::kinds::node_group::reads_of_own_groups;
use fitout_plan::{Fault, PassProgress};
use tokio::time::{Instant, timeout_at};

use super::Reconciler;
use crate::resource_state::Stuck;
use crate::schedule::Loop;

impl Reconciler<'_> {
    /// Hands each resource that is no longer stuck to the AWS loop.
    pub async fn look_at_stuck(&self) {
        let (stuck, store) = (self.schedule.borrow_mut().take_stuck(), self.cluster_store());
        for (address, Stuck { inputs, resource, .. }) in stuck {
            let progress = || PassProgress { now: store.now(), done: &[], executing: true };
            let found = store.ask(|view| inputs.assess(&*resource, view, progress())).await;
            if !found.is_ok_and(|found| found.changes.iter().any(|change| change.stuck_on().is_some())) {
                self.schedule.borrow_mut().unstick(&address);
                self.rescheduled(Loop::Aws).notify_one();
            }
        }
    }

    /// Asks the cluster how the resources are. AWS is asked only about one that newly looks unhealthy and, under the
    /// long interval, about a node group now and then.
    pub async fn look_at_health(&self) {
        let store = self.session.store(true, self.memory.aws_answers.borrow().clone());
        let look = async {
            let inputs = self.establish(&store).await?;
            if self.pace.borrow().counts_on_events() {
                let groups = reads_of_own_groups(&inputs.target, &self.memory.aws_answers.borrow());
                if let Some(group) = self.health.group_to_read(&groups) {
                    // The periodic passes make room for it.
                    self.daemon.budget.book(&inputs.target.account, &[("eks", 1)].into());
                    store.refresh([&group], store.tick()).await;
                }
            }
            Ok(self.health.look(&store, &inputs).await)
        };
        self.take_health(Instant::now() + self.daemon.settings.pass_timeout, look).await;
        self.memory.aws_answers.borrow_mut().extend(store.newly_read_aws_answers());
        self.rescheduled(Loop::Aws).notify_one();
    }

    pub(super) async fn take_health(
        &self,
        deadline: Instant,
        look: impl Future<Output = Result<Vec<ResourceStatus>, Fault>>,
    ) {
        let Some(found) = self.stop.run_until_cancelled(timeout_at(deadline, Box::pin(look))).await else { return };
        let unhealthy = found.ok().and_then(Result::ok);
        if unhealthy.is_none() {
            self.health.lose_sight();
        }
        self.reporter.examined(unhealthy);
    }
}
