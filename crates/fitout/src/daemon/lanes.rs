//! When a stack's passes run. The AWS lane polls; the Kubernetes lane follows watches and calls no AWS API, so
//! nothing slow in AWS holds it up.

use std::collections::BTreeSet;
use std::time::Duration;

use fitout_cluster::Change;
use fitout_engine::Scope;
use fitout_plan::live::ObjectKind;
use fitout_plan::{Record, marks};
use futures::{FutureExt, Stream, StreamExt};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::ledger::{Lane, doubling};
use super::pass::Term;

/// The least time between two looks at a cluster whose watches keep failing.
const RELOCATE_EVERY: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_KUBERNETES_RETRY: Duration = Duration::from_secs(30);

/// Until the term is stopped.
pub async fn run(term: &Term<'_>) {
    let (surveyed, broken) = (CancellationToken::new(), Notify::new());
    let relocate = async {
        loop {
            broken.notified().await;
            if let Err(fault) = Box::pin(term.session.relocate(&term.wanted.stack)).await {
                tracing::debug!(stack = term.wanted.id, "{fault}");
            }
            sleep(RELOCATE_EVERY).await;
        }
    };
    tokio::join!(aws(term, &surveyed), kubernetes(term, &surveyed, &broken), term.stop.run_until_cancelled(relocate));
}

async fn until(due: Option<Instant>) {
    match due {
        Some(due) => sleep_until(due).await,
        None => std::future::pending().await,
    }
}

async fn aws(term: &Term<'_>, surveyed: &CancellationToken) {
    let interval = term.daemon.interval;
    let (mut poll, mut failures) = (Instant::now(), 0);
    loop {
        // After a failed pass, the next one is whole and covers whatever is due.
        let follow_up = term.ledger.borrow().due(Lane::Aws).filter(|_| failures == 0);
        let scope = tokio::select! {
            biased;
            () = term.stop.cancelled() => return,
            () = term.look_at_all.notified() => Scope::Whole,
            () = sleep_until(poll) => Scope::Whole,
            () = until(term.next_resume.get().filter(|_| failures == 0)) => Scope::Whole,
            () = until(follow_up) => term.ledger.borrow().unsettled(),
            () = term.rescheduled(Lane::Aws).notified() => continue,
        };
        let began = Instant::now();
        if Box::pin(term.pass(Lane::Aws, &scope)).await {
            failures = 0;
            if scope == Scope::Whole {
                surveyed.cancel();
                // Only ever early, so that the interval is a promise. A slow pass still leaves a rest.
                poll = (began + interval.mul_f64(0.8 + fastrand::f64() / 5.0)).max(Instant::now() + interval / 2);
            }
        } else {
            poll = Instant::now() + doubling(FIRST_RETRY, failures, interval);
            failures += 1;
        }
    }
}

fn watch(term: &Term<'_>) -> impl Stream<Item = Change> + use<> {
    let (stack, mut kinds) = (&term.wanted.stack, term.wanted.kinds.clone());
    kinds.insert(ObjectKind::ConfigMap);
    let selector = marks::selector(&stack.name, stack.former_name.as_deref());
    let changes = term.session.kube.as_ref().map(|kube| kube.changes(&Vec::from_iter(kinds), &selector));
    futures::stream::iter(changes).flatten().chain(futures::stream::pending())
}

async fn kubernetes(term: &Term<'_>, surveyed: &CancellationToken, broken: &Notify) {
    let mut changes = std::pin::pin!(watch(term));
    // This lane works from what AWS last answered, and leaves a new file's order of work to the first whole pass.
    if term.stop.run_until_cancelled(surveyed.cancelled()).await.is_none() {
        return;
    }
    let record = Record::target(&term.wanted.stack.name).to_string();
    let (mut dirty, mut retry, mut failures) = (BTreeSet::new(), None, 0);
    loop {
        let due = retry.or(term.ledger.borrow().due(Lane::Kubernetes));
        let mut next = tokio::select! {
            biased;
            () = term.stop.cancelled() => return,
            change = changes.next() => change,
            () = until(due) => None,
            () = term.rescheduled(Lane::Kubernetes).notified() => continue,
        };
        let mut news = next.is_none();
        while let Some(change) = next {
            news |= !matches!(change, Change::Broken(_));
            match change {
                Change::Object(target) => _ = dirty.insert(target.to_string()),
                Change::Resync(ObjectKind::ConfigMap) => {
                    dirty.extend(term.ledger.borrow().of_kind(ObjectKind::ConfigMap).chain([record.clone()]));
                }
                Change::Resync(kind) => dirty.extend(term.ledger.borrow().of_kind(kind)),
                Change::Broken(fault) => {
                    tracing::debug!(stack = term.wanted.id, "{fault}");
                    broken.notify_one();
                }
            }
            next = changes.next().now_or_never().flatten();
        }
        if !news {
            continue;
        }
        // Every pass reads the record, even one that covers nothing else.
        let record_changed = dirty.contains(&record);
        let scope = term.ledger.borrow().for_kubernetes(&dirty);
        if (scope.is_empty() && !record_changed) || Box::pin(term.pass(Lane::Kubernetes, &Scope::Only(scope))).await {
            (dirty, retry, failures) = (BTreeSet::new(), None, 0);
        } else {
            retry = Some(Instant::now() + doubling(FIRST_RETRY, failures, SLOWEST_KUBERNETES_RETRY));
            failures += 1;
        }
    }
}
