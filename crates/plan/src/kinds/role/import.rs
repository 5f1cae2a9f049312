//! Importing service accounts, and any role with the policies and trust that it has.

use fitout_spec::{Addon, Arn, Identity, Role, ServiceAccount};
use serde_json::Value;

use super::IRSA_ANNOTATION;
use super::trust::{self, without_sid};
use crate::core::document::{mentions, normal, statements};
use crate::core::import::own_tags;
use crate::core::marks::OtherOwner;
use crate::core::{Context, Imported, Known, all};
use crate::kinds::object;
use crate::kube::ObjectKind;

/// The ServiceAccount objects themselves stay with whatever made them.
pub fn import(cx: &Context, into: &mut Imported) -> Known<()> {
    let (objects, summaries) = (cx.view.objects(ObjectKind::ServiceAccount, ""), cx.view.associations()?);
    let of_workloads = object::accounts_of_workloads(cx)?;
    let summaries: Vec<_> = summaries.iter().filter(|it| it.owner_arn.is_none()).collect();
    let mut found = Vec::new();
    for (summary, live) in summaries.iter().zip(all(summaries.iter().map(|it| cx.view.association(&it.id)))?) {
        let key = format!("{}/{}", summary.namespace, summary.service_account);
        if let Some(live) = live.as_ref().filter(|live| into.is_free(&format!("the service account {key}"), &live.tags))
        {
            found.push((key, live.role_arn.as_str(), Identity::PodIdentity));
        }
    }
    for object in objects? {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let key = format!("{}/{}", text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]));
        let of_addon = |(name, addon): (&String, &Addon)| {
            addon.service_account(name).is_some_and(|(namespace, name)| format!("{namespace}/{name}") == key)
        };
        let Some(arn) = object["metadata"]["annotations"][IRSA_ANNOTATION].as_str() else { continue };
        match OtherOwner::of_object(object) {
            OtherOwner::Stack(owner) => {
                into.skip(format!("the service account {key}"), format!("it belongs to {owner}"))
            }
            _ if into.stack.addons.iter().any(of_addon) || of_workloads.contains(&key) => {}
            _ if found.iter().any(|(other, ..)| *other == key) => {
                into.skip(
                    format!("the IRSA role of {key}"),
                    "the account also has a Pod Identity association, which was taken",
                );
            }
            _ => found.push((key, arn, Identity::Irsa)),
        }
    }
    found.retain(|(key, ..)| !of_workloads.contains(key));
    all(found.into_iter().map(|(key, arn, identity)| {
        let what = format!("the service account {key}");
        let role = match import_for_account(cx, into, &key, arn, identity)? {
            None if identity == Identity::Irsa => {
                into.skip(what, format!("{arn} is not a role of this account that trusts it by name"));
                return Ok(());
            }
            role => role.unwrap_or_else(|| Role { arn: Some(arn.into()), ..Role::default() }),
        };
        let account = ServiceAccount {
            create: false,
            identity: Some(identity).filter(|it| *it != Identity::Irsa),
            role,
            ..Default::default()
        };
        into.add(&what, |stack| _ = stack.service_accounts.insert(key, account));
        Ok(())
    }))?;
    Ok(())
}

/// The role of the service account `namespace/name`. `None` if it does not trust the account by
/// name: adoption would then grant a trust that the role's owner never gave.
pub fn import_for_account(
    cx: &Context,
    into: &mut Imported,
    account: &str,
    arn: &str,
    identity: Identity,
) -> Known<Option<Role>> {
    let (named, implied) = match identity {
        Identity::Irsa => (trust::subject(account), trust::for_irsa(cx.target, account, trust::DEFAULT_AUDIENCE)?),
        Identity::PodIdentity => (trust::POD_IDENTITY_PRINCIPAL.into(), trust::for_pod_identity()),
    };
    let trusts = |statement: &Value| {
        let here = identity == Identity::PodIdentity || statement["Principal"] == implied["Principal"];
        // A condition on a Pod Identity trust narrows it, and fitout's own statement would undo that.
        let narrowed = identity == Identity::PodIdentity && !statement["Condition"].is_null();
        statement["Effect"] == "Allow" && here && !narrowed && mentions(statement, &named)
    };
    let live =
        if arn.starts_with(&cx.target.iam_arn("role/")) { cx.view.role(Arn::name_in(arn))?.as_ref() } else { None };
    if !live.is_some_and(|live| statements(&normal(&live.trust)).iter().any(trusts)) {
        return Ok(None);
    }
    import_role(cx, into, arn, &implied).map(Some)
}

/// Adopted where that can be done, and borrowed otherwise. `implied` is the trust statement
/// that fitout writes by itself.
pub fn import_role(cx: &Context, into: &mut Imported, arn: &str, implied: &Value) -> Known<Role> {
    let borrowed = Role { arn: Some(arn.into()), ..Role::default() };
    if !arn.starts_with(&cx.target.iam_arn("role/")) {
        return Ok(borrowed);
    }
    let Some(live) = cx.view.role(Arn::name_in(arn))? else { return Ok(borrowed) };
    if matches!(OtherOwner::of_resource(&live.tags), OtherOwner::Stack(_)) || !into.taken.insert(live.arn.clone()) {
        return Ok(borrowed);
    }
    let of_aws = cx.target.policy_arn("");
    let extra = statements(&live.trust).into_iter().filter(|statement| without_sid(statement) != normal(implied));
    Ok(Role {
        name: Some(live.name.clone()),
        default_policies: false,
        policy_arns: live.attached.iter().map(|arn| arn.strip_prefix(&of_aws).unwrap_or(arn).into()).collect(),
        inline_policies: live.inline.clone(),
        extra_trust: extra.collect(),
        permissions_boundary: live.boundary.clone(),
        tags: own_tags(&live.tags),
        ..Role::default()
    })
}
