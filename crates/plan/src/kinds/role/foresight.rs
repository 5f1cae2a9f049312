//! Looks up the policies and roles that the file names, before a write that needs them.

use fitout_spec::Arn;

use super::declare::maker_of;
use super::{Role, RoleRef};
use crate::core::document::{statements, texts};
use crate::core::{Context, Foresight, Known, all};
use crate::live;

/// IAM's default quotas, which an account can have raised.
const ATTACHED_POLICIES: usize = 10;
const TRUST_CHARACTERS: usize = 2048;

/// Checks that a managed policy exists. AWS keeps many of its own under a path, which people leave out.
fn check_policy(cx: &Context, arn: &str, ahead: &mut Foresight) -> Known<()> {
    if ahead.look(&format!("the policy {arn}"), cx.view.has_policy(arn))? != Some(&false) {
        return Ok(());
    }
    let name = Arn::name_in(arn);
    let paths = if Arn::account_in(arn) == Some("aws") { &["", "service-role/", "job-function/"][..] } else { &[] };
    let elsewhere = all(paths.iter().map(|path| {
        let named = format!("{path}{name}");
        let exists = ahead.look(&format!("the policy {named}"), cx.view.has_policy(cx.target.policy_arn(&named)))?;
        Ok((exists == Some(&true)).then_some(named))
    }))?;
    ahead.fails(match elsewhere.into_iter().flatten().next() {
        Some(named) => format!("there is no policy {arn}. Write it as {named}"),
        None => format!("there is no policy {arn}. Check its spelling and path with `aws iam list-policies`"),
    });
    Ok(())
}

impl Role {
    /// Checks a policy that is about to be attached, or to become the boundary.
    pub(super) fn foresee_policy(&self, cx: &Context, arn: &str) -> Known<Foresight> {
        let mut ahead = Foresight::default();
        if cx.looks_ahead() && self.managed.iter().all(|own| cx.target.policy_arn(own) != arn) {
            check_policy(cx, arn, &mut ahead)?;
        }
        Ok(ahead)
    }

    /// Checks the principals that the role is to trust anew.
    pub(super) fn foresee_trust(&self, cx: &Context, live: &live::Role) -> Known<Foresight> {
        let mut ahead = Foresight::default();
        let trusting = statements(&live.trust);
        let trusted: Vec<_> = trusting.iter().flat_map(|statement| texts(&statement["Principal"]["AWS"])).collect();
        let is_due = |arn: &&str| cx.looks_ahead() && !trusted.contains(arn) && maker_of(cx.stack, arn).is_none();
        all(trusted_principals(&self.spec).filter(is_due).map(|arn| check_principal(cx, arn, &mut ahead)))?;
        Ok(ahead)
    }

    pub(super) fn foresee_creation(&self, cx: &Context, trust: &serde_json::Value) -> Known<Foresight> {
        let mut ahead = self.foresee_trust(cx, &live::Role::default())?;
        if !cx.looks_ahead() {
            return Ok(ahead);
        }
        let named = self.spec.policy_arns.iter().chain(&self.boundary);
        all(named.map(|policy| check_policy(cx, &cx.target.policy_arn(policy), &mut ahead)))?;
        if self.attached(cx).len() > ATTACHED_POLICIES {
            ahead.risks(format!(
                "IAM attaches {ATTACHED_POLICIES} policies to a role, unless that quota has been raised"
            ));
        }
        if trust.to_string().len() > TRUST_CHARACTERS {
            ahead.risks(format!(
                "IAM allows a trust policy {TRUST_CHARACTERS} characters, unless that quota has been raised"
            ));
        }
        Ok(ahead)
    }
}

/// Checks that a role of this account exists under exactly this ARN, and returns it if so.
fn check_exists<'a>(cx: &Context<'a>, arn: &str, ahead: &mut Foresight) -> Known<Option<&'a live::Role>> {
    match ahead.look(&format!("the role {arn}"), cx.view.role(Arn::name_in(arn)))? {
        Some(None) => ahead.fails(format!("there is no role {arn}. Make it first, or correct the ARN")),
        Some(Some(live)) if !live.arn.eq_ignore_ascii_case(arn) => {
            ahead.fails(format!("there is no role {arn}. Write it with its path, as {}", live.arn))
        }
        found => return Ok(found.and_then(Option::as_ref)),
    }
    Ok(None)
}

/// Checks that a role or a user exists under exactly this ARN. Another account's cannot be looked up.
pub fn check_principal(cx: &Context, arn: &str, ahead: &mut Foresight) -> Known<()> {
    if Arn::account_in(arn) != Some(&cx.target.account) {
        return Ok(());
    }
    if Arn::role_in(arn).is_some() {
        check_exists(cx, arn, ahead)?;
    } else if let Some(found) = ahead.look(&format!("the user {arn}"), cx.view.user_arn(Arn::name_in(arn)))?
        && found.as_deref() != Some(arn)
    {
        let fix = found.as_ref().map_or("Make it first, or correct the ARN".into(), |arn| format!("Write it as {arn}"));
        ahead.fails(format!("there is no user {arn}. {fix}"));
    }
    Ok(())
}

/// The roles and users that `extraTrust` names.
pub(super) fn trusted_principals(role: &fitout_spec::Role) -> impl Iterator<Item = &str> {
    let named = role.extra_trust.iter().flat_map(|statement| texts(&statement["Principal"]["AWS"]));
    named.filter(|arn| arn.contains(":role/") || arn.contains(":user/"))
}

impl RoleRef {
    /// Checks that a borrowed role of this account exists, and returns it if so. One that the stack makes is taken on
    /// trust until it is written.
    pub(super) fn look_up<'a>(&self, cx: &Context<'a>, ahead: &mut Foresight) -> Known<Option<&'a live::Role>> {
        let Self::Borrowed { arn, maker } = self else { return Ok(None) };
        if Arn::account_in(arn) != Some(&cx.target.account)
            || (maker.is_some() && (!cx.executing || cx.view.role(Arn::name_in(arn))?.is_none()))
        {
            return Ok(None);
        }
        check_exists(cx, arn, ahead)
    }

    /// The same for a role that is handed to EKS.
    pub fn check_for_eks<'a>(&self, cx: &Context<'a>, ahead: &mut Foresight) -> Known<Option<&'a live::Role>> {
        if let Self::Borrowed { arn, .. } = self
            && Arn::account_in(arn) != Some(&cx.target.account)
        {
            ahead.fails(format!(
                "EKS takes only a role of the cluster's account, and {arn} is of another. Use one of {}",
                cx.target.account
            ));
        }
        self.look_up(cx, ahead)
    }

    /// Checks that a borrowed role can be handed to this service, and returns it if it exists.
    pub fn check_borrowed<'a>(
        &self,
        cx: &Context<'a>,
        service: &str,
        actions: &[&str],
        ahead: &mut Foresight,
    ) -> Known<Option<&'a live::Role>> {
        let Some(live) = self.check_for_eks(cx, ahead)? else { return Ok(None) };
        let mut trusting = statements(&live.trust);
        trusting.retain(|it| it["Effect"] == "Allow" && texts(&it["Principal"]["Service"]).contains(&service));
        let allowed: Vec<_> = trusting.iter().flat_map(|statement| texts(&statement["Action"])).collect();
        let is_allowed = |action: &&str| allowed.iter().any(|it| it.contains('*') || it.eq_ignore_ascii_case(action));
        if !actions.iter().all(is_allowed) {
            ahead.fails(format!(
                "the role {} does not trust {service}. Allow it {} in the role's trust policy",
                live.arn,
                actions.join(" and ")
            ));
        }
        Ok(Some(live))
    }

    /// The same for a role that pods are to get through Pod Identity.
    pub fn check_for_pod_identity(&self, cx: &Context, ahead: &mut Foresight) -> Known<()> {
        let actions = ["sts:AssumeRole", "sts:TagSession"];
        self.check_borrowed(cx, super::trust::POD_IDENTITY_PRINCIPAL, &actions, ahead).map(drop)
    }
}
