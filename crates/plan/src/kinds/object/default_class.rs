//! Taking the default from others' StorageClasses. Nothing else of theirs is changed, and they stay theirs.

use fitout_spec::{EbsCsi, Stack};
use fitout_workloads::DEFAULT_CLASS;
use serde_json::Value;

use super::Object;
use crate::core::marks::OtherOwner;
use crate::core::{Action, Assessment, Context, Cost, Edge, Known, Shown, all};
use crate::kinds::addon;
use crate::kube::{KubeOp, ObjectKind, ObjectRef};

/// Kubernetes still heeds it.
const OLD_DEFAULT_CLASS: &str = "storageclass.beta.kubernetes.io/is-default-class";

/// The names in `takeDefaultFrom`, if the object is an EBS class.
fn takes_from<'a>(stack: &'a Stack, target: &'a ObjectRef) -> impl Iterator<Item = &'a String> {
    let is_it = |name: &str| target.kind == ObjectKind::StorageClass && name == target.name;
    stack.ebs_classes().filter(move |(name, _)| is_it(name)).flat_map(|(_, class)| &class.take_default_from)
}

/// A class that takes the default waits for what is to provision its volumes.
pub fn driver_edge(stack: &Stack, target: &ObjectRef) -> Option<Edge> {
    takes_from(stack, target).next()?;
    Some(Edge::ready(match stack.workloads.ebs_csi() {
        Some(ebs) => {
            let name = ebs.controller.name.as_deref().unwrap_or(EbsCsi::DRIVER.controller);
            super::address(&ObjectRef::new(ObjectKind::Deployment, Some(&ebs.namespace), name))
        }
        None => addon::address(EbsCsi::DRIVER.addon),
    }))
}

/// Whether the stack's class is the default, or will be once its changes are made.
fn becomes_default(own: Option<&Value>, out: &Assessment) -> bool {
    let Some(own) = own else { return !out.changes.is_empty() };
    let mut differences = out.changes.iter().flat_map(|change| &change.differences);
    match differences.find(|it| it.field.contains(DEFAULT_CLASS)) {
        Some(difference) => difference.to == Shown::of("true"),
        None => own["metadata"]["annotations"][DEFAULT_CLASS] == "true",
    }
}

impl Object {
    /// Comes after the class's own writes, in the same change, so that the cluster always has a default.
    pub(super) fn take_default(&self, cx: &Context, own: Option<&Value>, out: &mut Assessment) -> Known<()> {
        let targets =
            takes_from(cx.stack, &self.target).map(|name| ObjectRef::new(ObjectKind::StorageClass, None, name));
        for (target, live) in all(targets.map(|target| Ok((target.clone(), cx.view.object(target)?))))? {
            let field = format!("takeDefaultFrom.{}", target.name);
            let Some(live) = live.as_ref().filter(|it| !cx.target.owns_object(it) && !out.ignores(&field)) else {
                continue;
            };
            let mut object = live.clone();
            for key in [DEFAULT_CLASS, OLD_DEFAULT_CLASS] {
                if live["metadata"]["annotations"][key] == "true" {
                    object["metadata"]["annotations"][key] = "false".into();
                }
            }
            if object == *live {
                continue;
            }
            if !becomes_default(own, out) {
                out.warnings.push(format!("it is not the default itself, so {target} stays that. Check `ignore`"));
                continue;
            }
            if let OtherOwner::Stack(owner) = OtherOwner::of_object(live) {
                out.refuse(format!("{target} is the default of {owner}, which would put that back. Change it there"));
                continue;
            }
            if out.changes.is_empty() {
                out.change(Action::Update, Cost::Safe);
            }
            if let Some(change) = out.changes.last_mut() {
                change.show(field, Shown::of("default"), Shown::of("not default"));
                change.run(KubeOp::Overwrite { target, object });
            }
        }
        Ok(())
    }
}
