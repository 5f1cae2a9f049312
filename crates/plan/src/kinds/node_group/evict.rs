//! Emptying one node within its pods' disruption budgets, and seeing those pods run again.

use std::time::Duration;

use super::cordon::{self, Evicting, Progress};
use super::drain::is_past;
use crate::change::{Step, Wait};
use crate::live::{Budget, Node, Pod};
use crate::op::KubeOp;
use crate::query::KubeQuery;
use crate::resource::Context;
use crate::selector::selects;
use crate::view::{Known, all};

/// A controller whose pods are all Ready, but fewer than before, has after this long been scaled down.
const SCALED_DOWN_AFTER: Duration = Duration::from_secs(30);

/// A node's pods, without those that belong to the node or have ended.
pub fn tenants<'a>(cx: &Context<'a>, node: &Node) -> Known<Vec<&'a Pod>> {
    let stays =
        |pod: &Pod| pod.finished || pod.mirror || pod.controller.as_ref().is_some_and(|it| it.kind == "DaemonSet");
    Ok(cx.view.pods("")?.iter().filter(|pod| pod.node.as_ref() == Some(&node.name) && !stays(pod)).collect())
}

/// fitout moves its own pod last: were that left without a place, nothing would lift the cordons.
pub fn is_fitout(pod: &Pod) -> bool {
    pod.labels.get("app.kubernetes.io/name").is_some_and(|name| name == "fitout")
}

pub fn covers(budget: &Budget, pod: &Pod) -> bool {
    budget.namespace == pod.namespace && selects(&budget.selector, &pod.labels)
}

pub fn budgets_of<'a>(cx: &Context<'a>, pod: &Pod) -> Known<Vec<&'a Budget>> {
    Ok(cx.view.budgets()?.iter().filter(|budget| covers(budget, pod)).collect())
}

pub fn blocked(pod: &Pod, budget: &Budget) -> String {
    let (namespace, pod, budget) = (&pod.namespace, &pod.name, &budget.name);
    format!(
        "pod {namespace}/{pod} cannot be evicted: the PodDisruptionBudget {namespace}/{budget} allows no disruption"
    )
}

/// A controller's pods that are neither ending nor ended.
fn siblings<'a>(cx: &Context<'a>, controller: &str) -> Known<Vec<&'a Pod>> {
    let alive = |pod: &&Pod| {
        !pod.terminating && !pod.finished && pod.controller.as_ref().is_some_and(|it| it.uid == controller)
    };
    Ok(cx.view.pods("")?.iter().filter(alive).collect())
}

fn count_ready(cx: &Context, controller: &str) -> Known<usize> {
    Ok(siblings(cx, controller)?.iter().filter(|pod| pod.ready).count())
}

/// Notes what is on the node, to be compared with later.
pub fn begin(cx: &Context, node: &Node, pods: &[&Pod]) -> Known<Step> {
    let controllers = pods.iter().filter_map(|pod| pod.controller.as_ref()).filter(|it| it.kind != "Job");
    let ready = all(controllers.map(|it| Ok((it.uid.clone(), count_ready(cx, &it.uid)?))))?.into_iter().collect();
    let pods = pods.iter().map(|pod| pod.uid.clone()).collect();
    Ok(Step::run(cordon::note(node, &Progress::Evicting(Evicting { since: cx.now, pods, ready }))))
}

/// What keeps a node from being done.
#[derive(Default)]
struct Delays<'a> {
    /// Those that a person could act on.
    causes: Vec<String>,
    /// The controllers that have fewer Ready pods than before.
    short: Vec<&'a String>,
}

fn delays<'a>(cx: &Context, node: &Node, state: &'a Evicting, ending: bool, overdue: bool) -> Known<Delays<'a>> {
    let mut delays = Delays::default();
    for (controller, before) in &state.ready {
        if count_ready(cx, controller)? >= *before {
            continue;
        }
        match siblings(cx, controller)?.into_iter().find(|pod| !pod.ready) {
            Some(pod) => {
                let trouble = pod.trouble.as_deref().or(overdue.then_some("it is starting"));
                let (namespace, name, node) = (&pod.namespace, &pod.name, &node.name);
                let cause = |trouble| format!("pod {namespace}/{name} is not Ready after leaving {node}: {trouble}");
                delays.causes.extend(trouble.map(cause));
            }
            None if !ending && (overdue || is_past(cx, state.since, SCALED_DOWN_AFTER)) => continue,
            None => {}
        }
        delays.short.push(controller);
    }
    Ok(delays)
}

/// `timeout` is how long the node may go without an eviction.
pub fn next_step(cx: &Context, node: &Node, state: &Evicting, timeout: Duration) -> Known<Step> {
    // A pod that came later tolerates the cordon, and would come back as often as it was evicted.
    let (ending, mut staying): (Vec<_>, Vec<_>) =
        tenants(cx, node)?.into_iter().filter(|pod| state.pods.contains(&pod.uid)).partition(|pod| pod.terminating);
    staying.sort_by_key(|pod| is_fitout(pod));
    let overdue = is_past(cx, state.since, timeout);
    let Delays { mut causes, short } = delays(cx, node, state, !ending.is_empty(), overdue)?;
    for pod in &staying {
        let exhausted = budgets_of(cx, pod)?.into_iter().find(|budget| budget.disruptions_allowed < 1);
        // The apiserver may let an unready pod go although its budget is spent.
        if let Some(budget) = exhausted.filter(|_| pod.ready || overdue) {
            causes.push(blocked(pod, budget));
            continue;
        }
        // Even with no budget, the last replica waits for those that left before it.
        let controller = pod.controller.as_ref().map(|it| &it.uid).filter(|uid| short.contains(uid));
        let last_replica = pod.ready && controller.map(|uid| count_ready(cx, uid)).transpose()? == Some(1);
        let too_soon = is_fitout(pod) && !(short.is_empty() && is_fitout(staying[0]));
        if last_replica || too_soon {
            continue;
        }
        // An eviction that the budget may refuse is no progress.
        return Ok(if exhausted.is_none() && is_past(cx, state.since, timeout / 2) {
            Step::run(cordon::note(node, &Progress::Evicting(Evicting { since: cx.now, ..state.clone() })))
        } else {
            Step::run(KubeOp::Evict { namespace: pod.namespace.clone(), name: pod.name.clone(), uid: pod.uid.clone() })
        });
    }
    if staying.is_empty() && ending.is_empty() && short.is_empty() {
        return Ok(Step::run(cordon::note(node, &Progress::Done)));
    }
    let stuck = ending.first().filter(|_| overdue);
    causes.extend(stuck.map(|pod| format!("pod {}/{} is still terminating", pod.namespace, pod.name)));
    causes.truncate(3);
    let reason = if causes.is_empty() { format!("the pods of {} are moving", node.name) } else { causes.join("; ") };
    let poll = [KubeQuery::Nodes {}, KubeQuery::Pods { namespace: String::new() }, KubeQuery::Budgets {}];
    Ok(if overdue { Step::Fail(reason) } else { Step::Wait(Wait::new(reason, poll)) })
}
