//! When a stack's passes run. The AWS lane polls; the Kubernetes lane follows watches and calls no AWS API, so
//! nothing slow in AWS holds it up.

use std::collections::BTreeSet;
use std::time::Duration;

use fitout_engine::{Scope, Watched, doubling};
use fitout_plan::live::ObjectKind;
use fitout_plan::{Record, marks};
use futures::stream::FuturesUnordered;
use futures::{Stream, StreamExt};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use crate::ledger::Lane;
use crate::line::SLOW_PASS;
use crate::pass::Term;

/// The least time between two looks at a cluster whose watches keep failing.
const RELOCATE_EVERY: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_KUBERNETES_RETRY: Duration = Duration::from_secs(30);

/// Until the term is stopped.
pub async fn run(term: &Term<'_>) {
    let broken = Notify::new();
    let relocate = async {
        loop {
            broken.notified().await;
            if let Err(fault) = Box::pin(term.session.relocate(&term.wanted.stack)).await {
                tracing::debug!(stack = term.wanted.id, "{fault}");
            }
            sleep(RELOCATE_EVERY).await;
        }
    };
    let errands = term.stop.run_until_cancelled(futures::future::join(relocate, follow_stuck(term)));
    tokio::join!(aws(term), kubernetes(term, &broken), errands);
}

/// Asks the cluster about what is stuck, and wakes the AWS lane only when that has come free.
async fn follow_stuck(term: &Term<'_>) {
    loop {
        let due = term.ledger.borrow().next_look_at_stuck();
        tokio::select! {
            biased;
            () = until(due) => Box::pin(term.look_at_stuck()).await,
            () = term.stuck_rescheduled.notified() => {}
        }
    }
}

async fn until(due: Option<Instant>) {
    match due {
        Some(due) => sleep_until(due).await,
        None => std::future::pending().await,
    }
}

async fn aws(term: &Term<'_>) {
    let interval = term.daemon.settings.interval;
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
                term.surveyed.cancel();
                // Only ever early, so that the interval is a promise. A slow pass still leaves a rest.
                poll = (began + interval.mul_f64(0.8 + fastrand::f64() / 5.0)).max(Instant::now() + interval / 2);
            }
        } else {
            poll = Instant::now() + doubling(FIRST_RETRY, failures, interval);
            failures += 1;
        }
    }
}

fn watch(term: &Term<'_>) -> impl Stream<Item = Watched> + use<> {
    let (stack, mut kinds) = (&term.wanted.stack, term.wanted.kinds.clone());
    kinds.insert(ObjectKind::ConfigMap);
    let selector = marks::selector(&stack.name, stack.former_name.as_deref());
    let changes = term.session.cluster.as_ref().map(|api| api.watch(&Vec::from_iter(kinds), &selector));
    futures::stream::iter(changes).flatten().chain(futures::stream::pending())
}

/// Passes follow one another, so that triggers merge. One that is slow, as on a webhook that hangs, keeps only its own
/// objects waiting.
async fn kubernetes(term: &Term<'_>, broken: &Notify) {
    let mut changes = std::pin::pin!(watch(term));
    // This lane works from what AWS last answered, and leaves a new file's order of work to the first whole pass.
    if term.stop.run_until_cancelled(term.surveyed.cancelled()).await.is_none() {
        return;
    }
    let record = Record::target(&term.wanted.stack.name).to_string();
    let (mut dirty, mut running) = (BTreeSet::<String>::new(), FuturesUnordered::new());
    let (mut not_before, mut failures) = (Instant::now(), 0);
    loop {
        let scope = term.ledger.borrow().for_kubernetes(&dirty);
        // Every pass reads the record, even one that covers nothing else.
        let has_work = !scope.is_empty() || dirty.contains(&record);
        let due = if has_work { Some(not_before) } else { term.ledger.borrow().due(Lane::Kubernetes) };
        tokio::select! {
            biased;
            () = term.stop.cancelled() => break,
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
                dirty.extend(touched_by(term, change, &record, broken));
            }
            () = term.rescheduled(Lane::Kubernetes).notified() => {}
            () = until(due.map(|due| due.max(not_before))) => {
                let scope = Scope::Only(term.ledger.borrow().for_kubernetes(&dirty));
                let triggers = dirty.extract_if(.., |address| !term.ledger.borrow().is_claimed(address)).collect();
                running.push(Box::pin(async move { (triggers, term.pass(Lane::Kubernetes, &scope).await) }));
                not_before = Instant::now() + SLOW_PASS;
            }
        }
    }
    // The writes in hand are finished.
    running.count().await;
}

/// The addresses that are worth a look after this news from a watch.
fn touched_by(term: &Term<'_>, change: Watched, record: &str, broken: &Notify) -> Vec<String> {
    match change {
        Watched::Object(target) => vec![target.to_string()],
        Watched::Resync(kind) => {
            let record = (kind == ObjectKind::ConfigMap).then(|| record.into());
            term.ledger.borrow().of_kind(kind).chain(record).collect()
        }
        Watched::Broken(fault) => {
            tracing::debug!(stack = term.wanted.id, "{fault}");
            broken.notify_one();
            Vec::new()
        }
    }
}
