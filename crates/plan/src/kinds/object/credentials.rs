//! The IAM role that a controller has before it is adopted.

use fitout_spec::{Arn, Identity};
use fitout_workloads::Owner;
use serde_json::Value;

use super::Object;
use crate::core::{Assessment, Context, Difference, Known, Shown};
use crate::kinds::{association, role};
use crate::kube::{ObjectKind, ObjectRef};

/// The role that an account's pods get, and how. They prefer an association to an annotation.
pub fn role_of<'a>(cx: &Context<'a>, namespace: &str, account: &str) -> Known<Option<(&'a str, Identity)>> {
    let object = cx.view.object(ObjectRef::new(ObjectKind::ServiceAccount, Some(namespace), account));
    if let Some(summary) = association::summary(cx, namespace, account)?
        && let Some(live) = cx.view.association(&summary.id)?
    {
        return Ok(Some((&live.role_arn, Identity::PodIdentity)));
    }
    let annotated = object?.as_ref().and_then(|it| it["metadata"]["annotations"][role::IRSA_ANNOTATION].as_str());
    Ok(annotated.map(|arn| (arn, Identity::Irsa)))
}

impl Object {
    /// Refuses an adoption whose role the pods would never use. Returns the change of role, if they lose theirs.
    pub(super) fn check_credentials(
        &self,
        cx: &Context,
        want: &Value,
        live: &Value,
        out: &mut Assessment,
    ) -> Known<Option<Difference>> {
        let (Owner::Workload(workload), Some(role)) = (&self.owner, &self.role) else { return Ok(None) };
        let (key, namespace) = (workload.key, self.target.namespace.as_deref().unwrap_or_default());
        let [former, coming] = [live, want].map(|it| {
            role_of(cx, namespace, it["spec"]["template"]["spec"]["serviceAccountName"].as_str().unwrap_or("default"))
        });
        let wanted = role.value(cx);
        let (former, coming, wanted) = (former?, coming?, wanted?);
        let is_on_irsa = |it: &role::Account| it.owner.as_ref() == Some(&self.owner) && it.identity == Identity::Irsa;
        if let Some((arn, Identity::PodIdentity)) = coming
            && role::accounts(cx.stack).iter().any(is_on_irsa)
        {
            out.conflict = true;
            out.refuse(format!(
                "conflict: its pods get the role {arn} from a Pod Identity association, and would never use an IRSA \
                 role. Set `identity: podIdentity` and `role: {{name: {}}}` under workloads.{key}",
                Arn::name_in(arn)
            ));
            return Ok(None);
        }
        let Some((arn, _)) = former else {
            out.warnings.push(format!(
                "its service account has no role, so its pods may be using their node's. They get their own now: \
                 give workloads.{key}.role whatever else they need, such as the use of a KMS key"
            ));
            return Ok(Some(Difference { field: "role".into(), from: Shown::of("its node's"), to: role.shown(cx)? }));
        };
        if wanted.as_deref() == Some(arn) {
            return Ok(None);
        }
        out.warnings.push(format!(
            "its pods lose the role {arn} and all that it allows, such as the use of a KMS key. To keep it, set \
             `role: {{arn: {arn}}}` under workloads.{key}"
        ));
        Ok(Some(Difference { field: "role".into(), from: Shown::of(arn), to: role.shown(cx)? }))
    }
}
