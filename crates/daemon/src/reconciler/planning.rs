//! How a pass comes by its plan, and what it leaves for the next to start from.

use std::rc::Rc;
use std::sync::Arc;

use fitout_engine::{Report, Scope, Store};
use fitout_plan::{Fault, Intent, Inventory, PassInputs, Plan};
use jiff::Timestamp;

use super::Reconciler;
use crate::Wanted;
use crate::others_groups::OthersGroups;
use crate::schedule::Loop;

impl Reconciler<'_> {
    pub(super) async fn plan(&self, in_loop: Loop, scope: &Scope) -> Result<(Rc<Store>, Plan), Fault> {
        let recalled = if *scope == Scope::Whole { self.others_groups.recall() } else { Inventory::new() };
        let store = Rc::new(match in_loop {
            Loop::Aws => {
                let located = self.session.relocate(&self.wanted.stack).await?;
                self.session.store(true, recalled.clone().into_iter().chain(located).collect())
            }
            Loop::Kubernetes => self.cluster_store(),
        });
        if in_loop == Loop::Aws {
            self.in_flight.replace(Rc::downgrade(&store));
        }
        let mut plan = fitout_engine::plan(&store, self.establish(&store).await?, scope).await;
        if !recalled.is_empty() && !OthersGroups::suffice_for(&plan, store.now()) {
            store.refresh(recalled.keys(), store.tick()).await;
            plan = fitout_engine::plan(&store, self.establish(&store).await?, scope).await;
        }
        Ok((store, plan))
    }

    pub(super) async fn establish(&self, store: &Store) -> Result<Arc<PassInputs>, Fault> {
        let Wanted { stack, digest, .. } = self.wanted;
        let changed_from = self.memory.changed_from.borrow().clone();
        let intent = Intent::Unattended { command: "run", changed_from };
        let inputs = fitout_engine::establish(store, stack, digest, &intent).await?;
        self.kinds
            .send_if_modified(|kinds| inputs.kinds_to_watch().into_iter().filter(|it| kinds.insert(*it)).count() > 0);
        Ok(inputs)
    }

    /// A store that reaches only the cluster, and has AWS's latest answers.
    pub(super) fn cluster_store(&self) -> Store {
        let mut answers = self.memory.aws_answers.borrow().clone();
        answers.extend(self.in_flight.borrow().upgrade().iter().flat_map(|store| store.aws_answers()));
        self.session.store(false, answers)
    }

    /// The control plane moves only in a whole pass, as no other can tell that the rest of the stack is ready.
    pub(super) async fn foresee(&self, store: &Store, plan: &mut Plan, scope: &Scope) {
        if self.daemon.settings.dry_run || !fitout_engine::is_upgrade_next(store, plan).await {
            return;
        }
        match scope {
            Scope::Whole => fitout_engine::foresee_upgrade(store, plan).await,
            Scope::Only(_) => self.look_at_all.notify_one(),
        }
    }

    /// Keeps what a pass has learnt from AWS, for the passes and the events that follow.
    pub(super) fn remember(&self, store: &Store, report: &Report, scope: &Scope, began: Timestamp) {
        let (mut answers, read) = (self.memory.aws_answers.borrow_mut(), store.aws_answers());
        if *scope == Scope::Whole {
            self.others_groups.remember(&report.after, &read);
            if !report.failed() {
                answers.clear();
            }
        }
        answers.extend(read);
        let target = &report.after.inputs.target;
        self.daemon.file_systems.share(&target.account, &target.region, &mut answers);
        if self.listener.learn(&self.daemon.feeds, report, scope, began) && !self.daemon.settings.dry_run {
            self.look_at_all.notify_one();
        }
    }
}
