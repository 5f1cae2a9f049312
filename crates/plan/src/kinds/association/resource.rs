//! Compares the association that a service account needs with what EKS has.

use fitout_spec::Identity;
use fitout_workloads::Source;
use serde_json::Value;

use super::Write;
use crate::KindId;
use crate::core::{
    Address, Assessment, Builder, Context, Edge, Foresight, Health, Known, Resource, Section, Shown, assess_tags,
    exists, marks, names,
};
use crate::kinds::cluster::is_caller;
use crate::kinds::role::RoleRef;
use crate::kinds::{addon, role};
use crate::live::{self, AssociationSummary, Tags};

const CREDENTIALS: &str = "/spec/template/metadata/annotations/fitout~1credentials";

pub struct Association {
    pub namespace: String,
    pub service_account: String,
    pub role: RoleRef,
    pub tags: Tags,
}

/// Adds one for each service account on Pod Identity. The account's pods then wait for it, and for the agent.
pub fn declare(builder: &mut Builder) {
    let accounts = role::accounts(builder.stack).into_iter().enumerate();
    for (at, account) in accounts.filter(|(_, account)| account.identity == Identity::PodIdentity) {
        let section = Section::Identities(at);
        let (namespace, service_account) = (account.namespace.into(), account.name.into());
        let (role, tags) = (account.declared_role(builder), builder.stack.tags.clone());
        let association = builder.add(section, Association { namespace, service_account, role, tags });
        let after = [association.address(), addon::address(addon::POD_IDENTITY_AGENT)].map(Edge::exists);
        if let Some(owner) = account.owner {
            builder.delay(&Source::RoleArn(owner), after);
        }
    }
}

/// The account's association, whoever owns it.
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
    fn address(&self) -> Address {
        Address::new(KindId::PodIdentityAssociation, &self.key())
    }

    fn outputs(&self) -> &'static [&'static str] {
        &["arn"]
    }

    /// Only the cluster knows which service account an adopted driver runs as.
    fn rests_on_cluster(&self) -> bool {
        true
    }

    fn needs(&self) -> Vec<Edge> {
        self.role.edge().into_iter().collect()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let (live, role_arn) = (self.locate(cx), self.role.eventual_arn(cx));
        let (live, role_arn) = (live?, role_arn?);
        let tags = cx.target.marked(&self.key(), &self.tags);
        super::claim(&self.key(), out);
        let mut ahead = Foresight::default();
        if cx.looks_ahead() && live.is_none_or(|live| live.role_arn != role_arn && !out.ignores("roleArn")) {
            self.role.check_for_pod_identity(cx, &mut ahead)?;
        }
        let Some(live) = live else {
            ahead.before_creation(out)?;
            let (namespace, service_account) = (self.namespace.clone(), self.service_account.clone());
            out.create().show("roleArn", Shown::Absent, Shown::output(self.role.arn(cx)?)).run(Write::Create {
                namespace,
                service_account,
                role_arn,
                tags,
            });
            return Ok(());
        };
        if let Some(addon) =
            summary(cx, &self.namespace, &self.service_account)?.and_then(|found| found.owner_arn.as_ref())
        {
            out.conflict = true;
            out.refuse(format!(
                "conflict: this association belongs to the add-on {addon}. Set its role under `addons`"
            ));
            return Ok(());
        }
        if !cx.may_change(&format!("the Pod Identity association {}", live.id), &live.tags, out) {
            return Ok(());
        }
        out.outputs.insert("arn", live.arn.clone());
        assess_tags(|edit| Write::Retag { id: live.id.clone(), arn: live.arn.clone(), edit }, &live.tags, &tags, out);
        if live.role_arn != role_arn && is_caller(cx, &live.role_arn)? {
            out.refuse(format!(
                "fitout itself runs as {}. Change this association from another identity",
                live.role_arn
            ));
        } else if ahead.allows_change(out)
            && let Some(change) =
                out.differ(out.revocation(), "roleArn", Shown::of(&live.role_arn), Shown::of(&role_arn))
        {
            change.run(Write::Update { id: live.id.clone(), role_arn });
        }
        Ok(())
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        Ok(exists(self.locate(cx)?.is_some()))
    }
}
