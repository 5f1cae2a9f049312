//! Removing Kubernetes objects.

use serde_json::Value;

use super::{Removal, refuse_removal, some_of};
use crate::change::Assessment;
use crate::kinds::object;
use crate::live::{ObjectKind, ObjectRef};
use crate::marks;
use crate::op::KubeOp;
use crate::resource::Context;
use crate::view::Known;

/// The claim that is bound to this object, if it is a PersistentVolume.
pub fn claim_on(cx: &Context, target: &ObjectRef) -> Known<Option<String>> {
    if target.kind != ObjectKind::PersistentVolume {
        return Ok(None);
    }
    let volume = cx.view.volumes()?.iter().find(|volume| volume.name == target.name);
    Ok(volume.and_then(|volume| volume.claim.as_ref()).map(|claim| format!("the claim {claim}")))
}

/// What Kubernetes or the stack's workloads put in a namespace by themselves.
fn is_by_product(object: &Value) -> bool {
    let (kind, metadata) = (object["kind"].as_str().unwrap_or_default(), &object["metadata"]);
    let name = metadata["name"].as_str().unwrap_or_default();
    // Such a child's parent is in the namespace too, and speaks for it.
    let of_workload =
        |owner: &Value| ["Deployment", "ReplicaSet", "DaemonSet"].iter().any(|kind| owner["kind"] == *kind);
    matches!(
        (kind, name),
        ("Event" | "PodMetrics", _) | ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt")
    ) || (kind == "Lease" && name.ends_with("-csi-aws-com"))
        || metadata["ownerReferences"].as_array().is_some_and(|owners| owners.iter().any(of_workload))
}

impl Removal {
    pub(super) fn object(&self, cx: &Context, target: &ObjectRef, out: &mut Assessment) -> Known<()> {
        let Some(live) = object::find(cx, target)?.filter(|live| cx.site.owns_object(live)) else { return Ok(()) };
        let metadata = &live["metadata"];
        if !metadata["deletionTimestamp"].is_null() {
            out.delete().wait(object::until_gone(cx, target));
            return Ok(());
        }
        if self.guards_driver(cx, metadata["labels"][marks::PART_LABEL].as_str().unwrap_or_default(), out)? {
            return Ok(());
        }
        if let Some(claim) = claim_on(cx, target)? {
            refuse_removal(cx, format!("{claim} is bound to this volume. Delete the claim first"), out);
            return Ok(());
        }
        if target.kind == ObjectKind::Namespace {
            let address = |it: &Value| {
                let (kind, name) =
                    (it["kind"].as_str().unwrap_or_default(), it["metadata"]["name"].as_str().unwrap_or_default());
                format!("{kind}/{}/{name}", target.name)
            };
            let goes = |it: &Value| {
                cx.site.owns_object(it) && !self.keeping.claims.contains(&crate::Claim::Listed(address(it)))
            };
            let contents = cx.view.namespace_contents(&target.name)?.iter();
            let staying: Vec<_> = contents.filter(|it| !is_by_product(it) && !goes(it)).map(address).collect();
            if !staying.is_empty() {
                let fix = format!("Move them, or take the label {} off the namespace to keep it", marks::STACK_LABEL);
                refuse_removal(cx, format!("the namespace still holds {}. {fix}", some_of(&staying)), out);
                return Ok(());
            }
        }
        out.delete().run(KubeOp::Delete { target: target.clone(), uid: object::uid(live) });
        Ok(())
    }
}
