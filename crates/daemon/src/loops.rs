//! When a stack's passes run. The AWS loop polls and follows events; the Kubernetes loop follows watches and calls no
//! AWS API, so nothing slow in AWS holds it up.

use std::collections::BTreeSet;
use std::time::Duration;

use fitout_engine::{Scope, Watched, doubling};
use fitout_plan::live::ObjectKind;
use fitout_plan::{Address, Record, marks};
use futures::StreamExt;
use futures::stream::{BoxStream, FuturesUnordered, SelectAll};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use crate::reconciler::Reconciler;
use crate::resource_state::SLOW_PASS;
use crate::schedule::Loop;

/// The least time between two looks at a cluster whose watches keep failing.
const RELOCATE_EVERY: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_KUBERNETES_RETRY: Duration = Duration::from_secs(30);

/// Until the reconciler is stopped.
pub async fn run(reconciler: &Reconciler<'_>) {
    let broken = Notify::new();
    let relocate = async {
        loop {
            broken.notified().await;
            if let Err(fault) = Box::pin(reconciler.session.relocate(&reconciler.wanted.stack)).await {
                tracing::debug!(stack = reconciler.wanted.id, "{fault}");
            }
            sleep(RELOCATE_EVERY).await;
        }
    };
    let (stages, stage) = (&reconciler.daemon.stages, reconciler.wanted.stack.stage());
    let follow_stages = reconciler.stage_watch.follow(stages, stage, &reconciler.look_at_all);
    let errands = async {
        tokio::join!(
            relocate,
            follow_stuck(reconciler),
            follow_stages,
            follow_health(reconciler),
            read_queues(reconciler)
        )
    };
    let errands = reconciler.stop.run_until_cancelled(errands);
    tokio::join!(aws(reconciler), kubernetes(reconciler, &broken), errands);
}

/// Asks the cluster about what is stuck, and wakes the AWS loop only when that has come free.
async fn follow_stuck(reconciler: &Reconciler<'_>) {
    loop {
        let due = reconciler.schedule.borrow().next_look_at_stuck();
        tokio::select! {
            biased;
            () = until(due) => Box::pin(reconciler.look_at_stuck()).await,
            () = reconciler.stuck_rescheduled.notified() => {}
        }
    }
}

async fn follow_health(reconciler: &Reconciler<'_>) {
    loop {
        tokio::select! {
            biased;
            () = reconciler.health.rescheduled.notified() => {}
            () = until(reconciler.health.next_look(reconciler.daemon.board.stack_count())) => {
                Box::pin(reconciler.look_at_health()).await;
            }
        }
    }
}

/// A dry run reads none, as a message goes to one reader only.
async fn read_queues(reconciler: &Reconciler<'_>) {
    if let Some(api) = reconciler.session.queues.as_ref().filter(|_| !reconciler.daemon.settings.dry_run) {
        reconciler.listener.read_queues(&**api, &reconciler.wanted.id).await;
    }
}

async fn until(due: Option<Instant>) {
    match due {
        Some(due) => sleep_until(due).await,
        None => std::future::pending().await,
    }
}

async fn aws(reconciler: &Reconciler<'_>) {
    let (mut retry, mut failures) = (None, 0);
    loop {
        reconciler.stop.run_until_cancelled(Box::pin(reconciler.name_late_editors())).await;
        // After a failed pass, the next one is whole and covers whatever is due.
        let unless_failing = |due: Option<Instant>| until(due.filter(|_| retry.is_none()));
        let follow_up = reconciler.schedule.borrow().due(Loop::Aws);
        let poll = reconciler.next_poll();
        let scope = tokio::select! {
            biased;
            () = reconciler.stop.cancelled() => return,
            () = reconciler.look_at_all.notified() => Scope::Whole,
            () = until(retry) => Scope::Whole,
            () = unless_failing(Some(poll)) => match reconciler.next_poll() {
                poll if poll <= Instant::now() => Scope::Whole,
                _ => continue,
            },
            () = unless_failing(reconciler.next_resume.get()) => Scope::Whole,
            () = unless_failing(reconciler.listener.due()) => {
                reconciler.listener.take_due().and(reconciler.schedule.borrow().unsettled())
            }
            () = unless_failing(follow_up) => reconciler.schedule.borrow().unsettled(),
            () = reconciler.listener.news() => continue,
            () = reconciler.rescheduled(Loop::Aws).notified() => continue,
        };
        if Box::pin(reconciler.pass(Loop::Aws, &scope)).await {
            (retry, failures) = (None, 0);
            if scope == Scope::Whole {
                reconciler.surveyed.cancel();
            }
        } else {
            let longest = reconciler.daemon.settings.polling_interval();
            retry = Some(Instant::now() + doubling(FIRST_RETRY, failures, longest));
            failures += 1;
        }
    }
}

/// Starts a watch of each of these kinds.
fn watch(reconciler: &Reconciler<'_>, kinds: &[ObjectKind]) -> Option<BoxStream<'static, Watched>> {
    let stack = &reconciler.wanted.stack;
    let selector = marks::selector(&stack.name, stack.former_name.as_deref());
    reconciler.session.cluster.as_ref().map(|api| api.watch(kinds, &selector))
}

/// Passes follow one another, so that triggers merge. One that is slow, as on a webhook that hangs, keeps only its own
/// objects waiting.
async fn kubernetes(reconciler: &Reconciler<'_>, broken: &Notify) {
    let mut kinds = reconciler.kinds.subscribe();
    let mut watched = kinds.borrow_and_update().clone();
    let mut changes = SelectAll::from_iter(watch(reconciler, &Vec::from_iter(watched.iter().copied())));
    // This loop works from what AWS last answered, and leaves a new file's order of work to the first whole pass.
    if reconciler.stop.run_until_cancelled(reconciler.surveyed.cancelled()).await.is_none() {
        return;
    }
    let record = Address::from(&Record::target(&reconciler.wanted.stack.name));
    let (mut dirty, mut running) = (BTreeSet::<Address>::new(), FuturesUnordered::new());
    let (mut not_before, mut failures) = (Instant::now(), 0);
    loop {
        let scope = reconciler.schedule.borrow().for_kubernetes(&dirty);
        // Every pass reads the record, even one that covers nothing else.
        let has_work = !scope.is_empty() || dirty.contains(&record);
        let due = if has_work { Some(not_before) } else { reconciler.schedule.borrow().due(Loop::Kubernetes) };
        tokio::select! {
            biased;
            () = reconciler.stop.cancelled() => break,
            Some((triggers, ended)) = running.next() => if ended {
                (not_before, failures) = (Instant::now(), 0);
            } else {
                dirty.extend::<BTreeSet<_>>(triggers);
                not_before = Instant::now() + doubling(FIRST_RETRY, failures, SLOWEST_KUBERNETES_RETRY);
                failures += 1;
            },
            Some(change) = changes.next() => {
                if running.is_empty() && !matches!(change, Watched::Broken(_)) {
                    not_before = Instant::now();
                }
                dirty.extend(touched_by(reconciler, change, &record, broken));
            }
            Ok(()) = kinds.changed() => {
                let new: Vec<_> = kinds.borrow_and_update().iter().copied().filter(|kind| watched.insert(*kind)).collect();
                changes.extend(watch(reconciler, &new));
            }
            () = reconciler.rescheduled(Loop::Kubernetes).notified() => {}
            () = until(due.map(|due| due.max(not_before))) => {
                let scope = Scope::Only(reconciler.schedule.borrow().for_kubernetes(&dirty));
                let triggers = dirty.extract_if(.., |address| !reconciler.schedule.borrow().is_reserved(address)).collect();
                running.push(Box::pin(async move { (triggers, reconciler.pass(Loop::Kubernetes, &scope).await) }));
                not_before = Instant::now() + SLOW_PASS;
            }
        }
    }
    // The writes in hand are finished.
    running.count().await;
}

/// The addresses that are worth a look after this news from a watch.
fn touched_by(reconciler: &Reconciler<'_>, change: Watched, record: &Address, broken: &Notify) -> Vec<Address> {
    match change {
        Watched::Object(target) => vec![Address::from(&target)],
        Watched::Resync(kind) => {
            let record = record.object().is_some_and(|it| it.kind == kind).then(|| record.clone());
            reconciler.schedule.borrow().of_kind(kind).chain(record).collect()
        }
        Watched::Broken(fault) => {
            tracing::debug!(stack = reconciler.wanted.id, "{fault}");
            broken.notify_one();
            Vec::new()
        }
    }
}
