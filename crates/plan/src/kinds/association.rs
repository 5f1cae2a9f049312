//! Pod Identity associations.

use serde_json::Value;

use super::role::RoleRef;
use crate::change::{Assessment, Health, Shown};
use crate::live::{self, AssociationSummary, Tags};
use crate::op::{AwsOp, Taggable};
use crate::record::Claim;
use crate::resource::{Context, Edge, Resource, assess_tags, exists};
use crate::view::Known;
use crate::{marks, names};

const CREDENTIALS: &str = "/spec/template/metadata/annotations/fitout~1credentials";

pub struct Association {
    pub namespace: String,
    pub service_account: String,
    pub role: RoleRef,
    pub tags: Tags,
}

pub fn summary<'a>(cx: &Context<'a>, namespace: &str, name: &str) -> Known<Option<&'a AssociationSummary>> {
    Ok(cx.view.associations()?.iter().find(|found| found.namespace == namespace && found.service_account == name))
}

/// A controller restarts when its template names other credentials. On the way back to IRSA that has to wait until
/// the association is gone: new pods would prefer it, and be left with nothing when it goes.
pub fn delay_restart(cx: &Context, want: &mut Value, live: Option<&Value>, out: &mut Assessment) -> Known<()> {
    fn on_pod_identity(object: &Value) -> Option<&str> {
        object.pointer(CREDENTIALS)?.as_str().filter(|source| source.starts_with("podIdentity"))
    }
    let Some(held) = live.and_then(on_pod_identity).filter(|_| on_pod_identity(want).is_none()) else { return Ok(()) };
    let namespace = want["metadata"]["namespace"].as_str().unwrap_or_default();
    let account = want["spec"]["template"]["spec"]["serviceAccountName"].as_str().unwrap_or_default();
    if summary(cx, namespace, account)?.is_some()
        && let Some(source) = want.pointer_mut(CREDENTIALS)
    {
        *source = held.into();
        out.foresee_update("its pods are restarted onto IRSA once their Pod Identity association is gone");
        // The file's own stamp would vouch for the held value, and the restart would never come.
        let stamp = &mut want["metadata"]["annotations"][marks::STAMP];
        *stamp = names::hash(&[stamp.as_str().unwrap_or_default(), held], 16).into();
    }
    Ok(())
}

impl Association {
    fn key(&self) -> String {
        format!("{}/{}", self.namespace, self.service_account)
    }

    fn locate<'a>(&self, cx: &Context<'a>) -> Known<Option<&'a live::Association>> {
        match summary(cx, &self.namespace, &self.service_account)? {
            Some(found) => Ok(cx.view.association(&found.id)?.as_ref()),
            None => Ok(None),
        }
    }
}

impl Resource for Association {
    fn address(&self) -> String {
        format!("PodIdentityAssociation/{}", self.key())
    }

    fn needs(&self) -> Vec<Edge> {
        self.role.edge().into_iter().collect()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let (live, role_arn) = (self.locate(cx), self.role.eventual_arn(cx));
        let (live, role_arn) = (live?, role_arn?);
        let tags = cx.site.marked(&self.key(), &self.tags);
        out.claims.insert(Claim::Association(self.key()));
        let Some(live) = live else {
            let (namespace, service_account) = (self.namespace.clone(), self.service_account.clone());
            out.create()
                .show("roleArn", Shown::Absent, Shown::output(self.role.arn(cx)?))
                .run(AwsOp::CreateAssociation { namespace, service_account, role_arn, tags });
            return Ok(());
        };
        if let Some(addon) =
            summary(cx, &self.namespace, &self.service_account)?.and_then(|found| found.owner_arn.as_ref())
        {
            out.conflict = true;
            out.refusals
                .push(format!("conflict: this association belongs to the add-on {addon}. Set its role under `addons`"));
            return Ok(());
        }
        if !cx.may_change(&format!("the Pod Identity association {}", live.id), &live.tags, out) {
            return Ok(());
        }
        out.outputs.insert("arn", live.arn.clone());
        assess_tags(Taggable::Association { id: live.id.clone(), arn: live.arn.clone() }, &live.tags, &tags, out);
        if live.role_arn != role_arn && super::access_entry::is_caller(cx, &live.role_arn)? {
            out.refusals.push(format!(
                "fitout itself runs as {}. Change this association from another identity",
                live.role_arn
            ));
        } else if let Some(change) =
            out.differ(out.revocation(), "roleArn", Shown::of(&live.role_arn), Shown::of(&role_arn))
        {
            change.run(AwsOp::UpdateAssociation { id: live.id.clone(), role_arn });
        }
        Ok(())
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        Ok(exists(self.locate(cx)?.is_some()))
    }
}
