//! Taking the default from others' StorageClasses. Nothing else of theirs is changed, and they stay theirs.

use fitout_workloads::DEFAULT_CLASS;

use super::Object;
use crate::core::marks::OtherOwner;
use crate::core::{Action, Assessment, Context, Cost, Known, Shown, all};
use crate::kube::{KubeOp, ObjectKind, ObjectRef};

/// Kubernetes still heeds it.
const OLD_DEFAULT_CLASS: &str = "storageclass.beta.kubernetes.io/is-default-class";

impl Object {
    /// Comes after the class's own writes, in the same change, so that the cluster always has a default.
    pub(super) fn take_default(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let is_it = |name: &str| self.target.kind == ObjectKind::StorageClass && name == self.target.name;
        let Some((_, class)) = cx.stack.ebs_classes().find(|(name, _)| is_it(name)) else { return Ok(()) };
        let targets = class.take_default_from.iter().map(|name| ObjectRef::new(ObjectKind::StorageClass, None, name));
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
