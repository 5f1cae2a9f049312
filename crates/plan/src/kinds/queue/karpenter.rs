//! Karpenter's interruption queue.

use fitout_spec::{ControllerKind, Stack};

use super::WantedQueue;
use crate::core::document::mentions;
use crate::core::{Assessment, Builder, Context, Known, RestOfPlan, Section, marks};
use crate::kinds::tagged::{self, Naming};
use crate::kinds::{object, rule};
use crate::kube::ObjectKind;
use crate::live;

/// The queue's name in its address and its marks. Those of its rules begin with it.
pub const KARPENTER: &str = ControllerKind::Karpenter.facts().part;

/// An instance ends two minutes after its warning, so an older message is of no use.
const RETENTION: u32 = 300;

pub fn naming(stack: &Stack) -> Naming {
    let given = stack.workloads.karpenter.as_ref().and_then(|it| it.queue.name.clone());
    Naming { key: KARPENTER.into(), given, elsewhere: None, is_in_file: stack.workloads.karpenter().is_some() }
}

/// Adds the queue if the file has Karpenter.
pub fn declare(builder: &mut Builder) {
    let stack = builder.stack;
    if stack.workloads.karpenter().is_some() {
        let (naming, rules) = (naming(stack), rule::namings_for_karpenter(stack));
        let tags = stack.tags.clone();
        builder.add(
            Section::Access,
            WantedQueue { naming, rules, retention: RETENTION, is_prompt: false, tags, after: None, twin: None },
        );
    }
}

/// The name that Karpenter's queue has, or will have.
pub fn name_for_karpenter(cx: &Context) -> Known<String> {
    match naming(cx.stack) {
        Naming { given: Some(name), .. } => Ok(name),
        naming => Ok(tagged::locate::<live::Queue>(cx, &naming)?.0),
    }
}

/// The Deployments of Karpenter that still need an orphan, which was made for `entry` and has this name in AWS.
/// While the file has Karpenter, another has taken its place, and only a Deployment that names it needs it.
pub fn controllers_using(
    cx: &Context,
    rest: &RestOfPlan,
    entry: &str,
    name: &str,
    out: &mut Assessment,
) -> Known<Vec<String>> {
    if entry.split('/').next() != Some(KARPENTER) {
        return Ok(Vec::new());
    }
    let is_replaced = cx.stack.workloads.karpenter().is_some() && !cx.intent.is_destroy();
    let mut users = Vec::new();
    for (target, live) in object::own_workloads(cx)? {
        let is_karpenter =
            target.kind == ObjectKind::Deployment && live["metadata"]["annotations"][marks::CONTROLLER] == KARPENTER;
        let (needs_it, address) = (!is_replaced || mentions(&live["spec"], name), object::address(&target));
        if is_karpenter && needs_it && (cx.executing || !rest.goes_first(&address, out)) {
            users.push(address.to_string());
        }
    }
    Ok(users)
}
