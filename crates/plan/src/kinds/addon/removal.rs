//! Finding and removing the stack's add-ons.

use fitout_spec::Arn;

use super::{Read, Write};
use crate::KindId;
use crate::core::{Assessment, Context, Known, Op, Owned, Phase, Query, RestOfPlan, Step, Unknown, Wait, all, some_of};
use crate::kinds::association;
use crate::kinds::cluster::is_caller;
use crate::kinds::in_use::guards_driver;
use crate::live::{self, Issue};
use crate::record::Memo;

pub fn survey(cx: &Context) -> Known<Vec<Owned>> {
    if cx.target.live.is_none() {
        return Ok(Vec::new());
    }
    let each = cx.view.addon_names()?.iter().filter(|name| cx.may_own(&Memo::Addon((*name).clone()))).map(|name| {
        let phase = if super::comes_before_nodes(name) { Phase::AfterNodes } else { Phase::Objects };
        Ok(cx.view.addon(name)?.as_ref().and_then(|it| Owned::marked(cx, KindId::Addon, name, &it.tags, phase)))
    });
    Ok(all(each)?.into_iter().flatten().collect())
}

pub fn remove(cx: &Context, orphan: &Owned, rest: &RestOfPlan, out: &mut Assessment) -> Known<()> {
    let name = &*orphan.id;
    let Some(live) = cx.view.addon(name)?.as_ref().filter(|it| cx.target.owned_as(&it.tags).is_some()) else {
        return Ok(());
    };
    super::claim(name, out);
    if guards_driver(cx, name, out)? {
        return Ok(());
    }
    let users = if name == super::POD_IDENTITY_AGENT { accounts_on_pod_identity(cx, rest)? } else { Vec::new() };
    if !users.is_empty() {
        out.retained = Some(format!("Pod Identity is still used by {}", some_of(&users)));
        return Ok(());
    }
    let kept_because = match name {
        _ if super::is_essential(name) => Some("the cluster cannot do without it"),
        "snapshot-controller" => Some("every VolumeSnapshot would go with its CRDs"),
        _ if live.status == "CREATE_FAILED" => Some("it may have failed on objects that others run"),
        _ => None,
    };
    out.notes.extend(kept_because.map(|why| format!("EKS stops managing it, and it keeps running: {why}")));
    let preserve = kept_because.is_some();
    if preserve && (live.settings.role_arn.is_some() || !live.settings.pod_identities.is_empty()) {
        let loss = "its pods lose their role. Take `role` off the add-on and apply that first";
        out.warnings.push(loss.into());
        out.delete().needs_person = super::is_essential(name).then(|| loss.into());
    }
    let poll = [Query::from(Read::Named { name: name.into() }), association::Read::All {}.into()];
    let wait = Wait::new(format!("add-on {name} is {}", live.status), poll);
    let deleted_now = cx.did(|op| matches!(op, Write::Delete { .. })).is_some();
    out.delete().step = match &*live.status {
        "DELETING" if preserve && !leftovers(cx, live)?.is_empty() => Step::Run(leftovers(cx, live)?),
        "CREATING" | "UPDATING" | "DELETING" => Step::Wait(wait),
        "DELETE_FAILED" if deleted_now || cx.intent.is_unattended() => {
            Step::Fail(format!("{}: {}", wait.reason, Issue::list(&live.issues)))
        }
        _ => deletion(cx, name, live, preserve)?,
    };
    Ok(())
}

/// The associations go second, so that an add-on which cannot be deleted keeps its credentials.
pub fn deletion(cx: &Context, name: &str, live: &live::Addon, preserve: bool) -> Known<Step> {
    let mut ops = vec![Write::Delete { name: name.into(), preserve }.into()];
    if preserve {
        ops.extend(leftovers(cx, live)?);
    }
    Ok(Step::Run(ops))
}

/// Deletes the associations that `preserve` leaves. They are unmarked, and would block a later add-on of this name.
fn leftovers(cx: &Context, live: &live::Addon) -> Known<Vec<Op>> {
    if live.settings.pod_identities.is_empty() {
        return Ok(Vec::new());
    }
    let own = cx.view.associations()?.iter().filter(|it| it.owner_arn.as_ref() == Some(&live.arn));
    Ok(own.map(|it| association::Write::Delete { id: it.id.clone() }.into()).collect())
}

/// The service accounts that will still need the agent.
fn accounts_on_pod_identity(cx: &Context, rest: &RestOfPlan) -> Known<Vec<String>> {
    let mut users = Vec::new();
    for summary in cx.view.associations()? {
        let Some(it) = cx.view.association(&summary.id)? else { continue };
        // While planning, the stack's own count as gone by then, unless pods will keep them.
        let goes = match cx.target.owned_as(&it.tags).filter(|_| !cx.executing) {
            Some(account) => !association::is_guarded(cx, rest, account, &mut Assessment::default())?,
            None => false,
        };
        let addon = summary.owner_arn.as_ref().and_then(|arn| Arn::parse(arn)?.resource.split('/').nth(2));
        let addon = addon.map(|name| Ok::<_, Unknown>((name, cx.view.addon(name)?))).transpose()?;
        let addon_goes = addon.is_some_and(|(name, live)| {
            // One that stays in the file is moving off Pod Identity, or the agent would stay too.
            !(cx.executing && rest.keeps(KindId::Addon, name))
                && live.iter().all(|it| cx.target.owned_as(&it.tags).is_some())
        });
        if !(goes || addon_goes) || is_caller(cx, &it.role_arn)? {
            users.push(format!("{}/{}", summary.namespace, summary.service_account));
        }
    }
    Ok(users)
}
