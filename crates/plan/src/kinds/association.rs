//! Pod Identity associations.

use serde_json::Value;

use super::role::RoleRef;
use crate::change::{Assessment, Health, Shown};
use crate::live::{self, AssociationSummary, Tags};
use crate::op::{AwsOp, Taggable};
use crate::record::Claim;
use crate::resource::{Context, Edge, Resource, assess_tags, exists};
use crate::view::Known;

const KIND: &str = "PodIdentityAssociation";
/// On a pod template whose pods get their role from Pod Identity. A stored format.
const IDENTITY_MARK: &str = "fitout/identity";

pub struct Association {
    pub namespace: String,
    pub service_account: String,
    pub role: RoleRef,
    pub tags: Tags,
}

pub fn summary<'a>(cx: &Context<'a>, namespace: &str, name: &str) -> Known<Option<&'a AssociationSummary>> {
    Ok(cx.view.associations()?.iter().find(|found| found.namespace == namespace && found.service_account == name))
}

/// Credentials are injected when a pod is made, so a controller has to restart when its identity changes, and
/// this mark sees to that. It stays as long as the association does, which new pods would prefer to IRSA.
pub fn mark_pods(cx: &Context, needs: &[Edge], want: &mut Value, live: Option<&Value>) -> Known<()> {
    let Some(account) = want["spec"]["template"]["spec"]["serviceAccountName"].as_str() else { return Ok(()) };
    let namespace = want["metadata"]["namespace"].as_str().unwrap_or_default();
    let wanted = needs.iter().any(|edge| edge.address == format!("{KIND}/{namespace}/{account}"));
    let marked =
        live.is_some_and(|live| live["spec"]["template"]["metadata"]["annotations"][IDENTITY_MARK].is_string());
    if wanted || (marked && summary(cx, namespace, account)?.is_some()) {
        want["spec"]["template"]["metadata"]["annotations"][IDENTITY_MARK] = "podIdentity".into();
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
        format!("{KIND}/{}", self.key())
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
