//! Finding and removing a provider that the stack made.

use std::collections::BTreeSet;

use super::Write;
use crate::KindId;
use crate::core::document::mentions;
use crate::core::{Assessment, Context, Known, Owned, Phase, RestOfPlan, Shown, all, some_of};
use crate::kinds::cluster::is_caller;
use crate::kinds::role;

pub fn survey(cx: &Context) -> Known<Vec<Owned>> {
    let mut arns = BTreeSet::new();
    if cx.target.live.is_some() {
        arns.insert(cx.target.oidc_provider_arn()?);
    }
    if cx.intent.is_destroy() {
        // The issuer of a cluster that is gone cannot be asked for. Only the region's EKS issuers can be the stack's,
        // and the printed policy allows reading no others.
        let of_region = format!("eks.{}.", cx.target.region);
        arns.extend(cx.view.oidc_provider_arns()?.iter().filter(|arn| arn.contains(&of_region)).cloned());
    }
    let providers = all(arns.iter().map(|arn| cx.view.oidc_provider(arn)))?.into_iter().flatten();
    Ok(providers.filter_map(|it| Owned::marked(cx, KindId::OidcProvider, &it.arn, &it.tags, Phase::Trust)).collect())
}

/// Deleting a provider silently breaks every role that trusts it.
pub fn remove(cx: &Context, orphan: &Owned, rest: &RestOfPlan, out: &mut Assessment) -> Known<()> {
    let arn = &*orphan.id;
    if cx.view.oidc_provider(arn)?.as_ref().is_none_or(|it| cx.target.owned_as(&it.tags).is_none()) {
        return Ok(());
    }
    // Only the stack's own roles are read one by one: its policy may allow no more.
    let (all, own) = (cx.view.roles_under("/"), role::owned(cx));
    let (all, own) = (all?, own?);
    let mut users = Vec::new();
    for listed in all {
        let stays = match own.iter().find(|role| role.name == listed.name) {
            None => mentions(&listed.trust, arn),
            Some(role) => {
                let kept = cx.executing || rest.keeps(KindId::IamRole, &role.name);
                let entry = cx.target.owned_as(&role.tags).unwrap_or_default();
                mentions(&role.trust, arn)
                    && (kept
                        || is_caller(cx, &role.arn)?
                        || role::is_guarded(cx, rest, role, entry, &mut Assessment::default())?)
            }
        };
        users.extend(stays.then(|| format!("the role {}", listed.name)));
    }
    if users.is_empty() {
        out.delete().show("arn", Shown::of(arn), Shown::Absent).run(Write::Delete { arn: arn.into() });
    } else {
        out.retained = Some(format!("it is trusted by {}", some_of(&users)));
    }
    Ok(())
}
