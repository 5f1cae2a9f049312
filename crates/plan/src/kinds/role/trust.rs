//! Who may assume a role.

use fitout_spec::Identity;
use serde_json::{Value, json};

use super::{IRSA_ANNOTATION, Role, Trust};
use crate::change::{Assessment, Cost, Shown};
use crate::document::{document, mentions, normal, statements};
use crate::kinds::association;
use crate::live::{self, ObjectKind, ObjectRef};
use crate::op::AwsOp;
use crate::resource::Context;
use crate::view::Known;

const POD_IDENTITY_PRINCIPAL: &str = "pods.eks.amazonaws.com";

fn service(principal: &str, actions: &[&str]) -> Value {
    json!({ "Effect": "Allow", "Principal": { "Service": principal }, "Action": actions })
}

impl Role {
    pub(super) fn trust(&self, cx: &Context, live: Option<&live::Role>, out: &mut Assessment) -> Known<Value> {
        let mut wanted = Vec::new();
        match &self.trust {
            Trust::Nodes => wanted.push(service(&cx.site.ec2_principal(), &["sts:AssumeRole"])),
            Trust::Account { namespace, name, identity, provider } => {
                let (issuer, provider_arn) = (cx.site.issuer()?, cx.site.oidc_provider_arn()?);
                let trusts = |text: &str| live.filter(|role| mentions(&role.trust, text));
                let keeps_irsa = match (identity, trusts(&provider_arn)) {
                    (Identity::Irsa, _) => true,
                    (Identity::PodIdentity, None) => false,
                    (Identity::PodIdentity, Some(role)) => still_uses_irsa(cx, namespace, name, &role.arn, out)?,
                };
                if keeps_irsa {
                    wanted.push(json!({
                        "Effect": "Allow",
                        "Principal": { "Federated": provider_arn },
                        "Action": "sts:AssumeRoleWithWebIdentity",
                        "Condition": { "StringEquals": {
                            format!("{issuer}:sub"): format!("system:serviceaccount:{namespace}:{name}"),
                            format!("{issuer}:aud"): provider.audience,
                        } },
                    }));
                }
                let associated = || Ok::<_, crate::Unknown>(association::summary(cx, namespace, name)?.is_some());
                if *identity == Identity::PodIdentity || (trusts(POD_IDENTITY_PRINCIPAL).is_some() && associated()?) {
                    wanted.push(service(POD_IDENTITY_PRINCIPAL, &["sts:AssumeRole", "sts:TagSession"]));
                }
            }
        }
        wanted.extend(self.spec.extra_trust.iter().cloned());
        Ok(document(wanted))
    }
}

pub fn assess(live: &live::Role, trust: Value, out: &mut Assessment) {
    let wanted: Vec<_> = statements(&trust).iter().map(without_sid).collect();
    let narrows = statements(&live.trust).iter().any(|statement| !wanted.contains(&without_sid(statement)));
    let cost = if narrows { out.revocation() } else { Cost::Safe };
    if let Some(change) = out.differ(cost, "trust", Shown::of(normal(&live.trust)), Shown::of(normal(&trust))) {
        change.run(AwsOp::SetTrust { role: live.name.clone(), trust });
    }
}

/// Credentials are injected when a pod is made, so the old trust has to outlive the old pods.
fn still_uses_irsa(cx: &Context, namespace: &str, name: &str, role_arn: &str, out: &mut Assessment) -> Known<bool> {
    let account = cx.view.object(ObjectRef::new(ObjectKind::ServiceAccount, Some(namespace), name));
    let pods = cx.view.pods(namespace)?;
    let annotated =
        account?.as_ref().is_some_and(|account| account["metadata"]["annotations"][IRSA_ANNOTATION] == role_arn);
    let users = pods.iter().filter(|pod| !pod.finished && pod.irsa_role.as_deref() == Some(role_arn)).count();
    if users > 0 {
        out.notes
            .push(format!("keeps its IRSA trust while {users} pod(s) in {namespace} use it; restart them to finish"));
    }
    Ok(annotated || users > 0)
}

fn without_sid(statement: &Value) -> Value {
    let mut statement = normal(statement);
    statement.as_object_mut().map(|fields| fields.remove("Sid"));
    statement
}
