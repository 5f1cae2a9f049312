//! Removing what lives in EKS and IAM.

use super::users::{Holders, retain_for};
use super::{Removal, driver_of, some_of};
use crate::change::{Assessment, Shown, Step, Wait};
use crate::document::mentions;
use crate::kinds::access_entry::is_caller;
use crate::kinds::addon::POD_IDENTITY_AGENT;
use crate::kinds::node_group;
use crate::kinds::role::{self, IRSA_ANNOTATION, name_in};
use crate::live::{self, ObjectKind};
use crate::op::AwsOp;
use crate::query::AwsQuery;
use crate::record::Claim;
use crate::resource::Context;
use crate::view::Known;

/// Without these the cluster stops working, so they are only handed back to it.
pub const CORE_ADDONS: [&str; 3] = ["vpc-cni", "kube-proxy", "coredns"];

/// The add-on that a role's entry is for. Only a service account's entry has a slash, whatever its namespace is called.
fn addon_of(entry: &str) -> Option<&str> {
    entry.strip_prefix("addon-").filter(|_| !entry.contains('/'))
}

fn is_node_role(entry: &str) -> bool {
    (entry == "nodes" || entry.starts_with("nodes-")) && !entry.contains('/')
}

/// The groups that still need something. While planning, the stack's own count as gone by then.
fn groups_using(cx: &Context, uses: impl Fn(&live::NodeGroupSettings) -> bool) -> Known<Vec<String>> {
    let stays = |group: &&live::NodeGroup| cx.executing || cx.site.owned_as(&group.settings.tags).is_none();
    let users = node_group::in_cluster(cx)?.into_iter().filter(stays).filter(|group| uses(&group.settings));
    Ok(users.map(|group| format!("the node group {}", group.settings.name)).collect())
}

/// The add-on and the associations that hand out a role. While planning, the stack's own count as changed by then.
fn identities_using(cx: &Context, entry: &str, arn: &str) -> Known<Vec<String>> {
    let stays = |tags: &live::Tags| cx.executing || cx.site.owned_as(tags).is_none();
    let summaries: Vec<_> = cx.view.associations()?.iter().filter(|it| it.owner_arn.is_none()).collect();
    let associations = crate::all(summaries.iter().map(|it| cx.view.association(&it.id)))?;
    let mut users: Vec<_> = (summaries.iter().zip(associations))
        .filter(|(_, live)| live.as_ref().is_some_and(|live| live.role_arn == arn && stays(&live.tags)))
        .map(|(it, _)| format!("the Pod Identity association of {}/{}", it.namespace, it.service_account))
        .collect();
    if let Some(name) = addon_of(entry)
        && let Some(addon) = cx.view.addon(name)?
        && stays(&addon.tags)
        && addon.settings.role_arn.iter().chain(addon.settings.pod_identities.values()).any(|role| role == arn)
    {
        users.push(format!("the add-on {name}"));
    }
    Ok(users)
}

/// The addresses of the stack's service accounts that give this role to new pods.
fn accounts_naming(cx: &Context, arn: &str) -> Known<Vec<String>> {
    if cx.site.cluster.is_none() {
        return Ok(Vec::new());
    }
    let accounts = cx.view.objects(ObjectKind::ServiceAccount, cx.site.selector())?.iter();
    let annotated = accounts.filter(|account| account["metadata"]["annotations"][IRSA_ANNOTATION] == arn);
    Ok(annotated.map(|account| live::ObjectRef::of(ObjectKind::ServiceAccount, account).to_string()).collect())
}

pub fn template(cx: &Context, id: &str, out: &mut Assessment) -> Known<()> {
    let templates = cx.view.marked_templates(&cx.site.cluster_arn)?;
    let Some(live) = templates.iter().find(|it| it.id == id && cx.site.owned_as(&it.tags).is_some()) else {
        return Ok(());
    };
    match &groups_using(cx, |group| group.template.as_ref().is_some_and(|template| template.id == id))?[..] {
        [] => {
            _ = out
                .delete()
                .show("name", Shown::of(&live.name), Shown::Absent)
                .run(AwsOp::DeleteTemplate { id: id.into() })
        }
        users => out.retained = Some(format!("it is used by {}", some_of(users))),
    }
    Ok(())
}

pub fn access_entry(cx: &Context, principal: &str, out: &mut Assessment) -> Known<()> {
    if cx.view.access_entry(principal)?.as_ref().is_none_or(|it| cx.site.owned_as(&it.tags).is_none()) {
        return Ok(());
    }
    out.claims.insert(Claim::AccessEntry(principal.into()));
    let users = groups_using(cx, |group| group.role_arn == principal)?;
    if is_caller(cx, principal)? {
        out.retained = Some(format!("fitout itself runs as {principal}"));
    } else if !users.is_empty() {
        out.retained = Some(format!("it is used by {}", some_of(&users)));
    } else {
        let op = AwsOp::DeleteAccessEntry { principal: principal.into() };
        out.delete().show("principalArn", Shown::of(principal), Shown::Absent).run(op);
    }
    Ok(())
}

impl Removal {
    pub(super) fn addon(&self, cx: &Context, name: &str, out: &mut Assessment) -> Known<()> {
        let Some(live) = cx.view.addon(name)?.as_ref().filter(|it| cx.site.owned_as(&it.tags).is_some()) else {
            return Ok(());
        };
        out.claims.insert(Claim::Addon(name.into()));
        if self.guards_driver(cx, name, out)? {
            return Ok(());
        }
        if name == POD_IDENTITY_AGENT {
            let mut users = Vec::new();
            for summary in cx.view.associations()? {
                let Some(it) = cx.view.association(&summary.id)? else { continue };
                // While planning, the stack's own count as gone by then, unless pods will keep them.
                let goes = match cx.site.owned_as(&it.tags).filter(|_| !cx.executing) {
                    Some(account) => !self.guards_association(cx, account, &mut Assessment::default())?,
                    None => false,
                };
                let addon = summary.owner_arn.as_ref().and_then(|arn| arn.rsplit('/').nth(1));
                let addon = addon.map(|name| Ok::<_, crate::Unknown>((name, cx.view.addon(name)?))).transpose()?;
                let addon_goes = addon.is_some_and(|(name, live)| {
                    // One that stays in the file is moving off Pod Identity, or the agent would stay too.
                    !(cx.executing && self.keeping.claims.contains(&Claim::Addon(name.into())))
                        && live.iter().all(|it| cx.site.owned_as(&it.tags).is_some())
                });
                if !(goes || addon_goes) || is_caller(cx, &it.role_arn)? {
                    users.push(format!("{}/{}", summary.namespace, summary.service_account));
                }
            }
            if !users.is_empty() {
                out.retained = Some(format!("Pod Identity is still used by {}", some_of(&users)));
                return Ok(());
            }
        }
        let kept_because = match name {
            _ if CORE_ADDONS.contains(&name) => Some("the cluster cannot do without it"),
            "snapshot-controller" => Some("every VolumeSnapshot would go with its CRDs"),
            _ if live.status == "CREATE_FAILED" => Some("it may have failed on objects that others run"),
            _ => None,
        };
        out.notes.extend(kept_because.map(|why| format!("EKS stops managing it, and it keeps running: {why}")));
        let preserve = kept_because.is_some();
        if preserve && (live.settings.role_arn.is_some() || !live.settings.pod_identities.is_empty()) {
            out.warnings.push("its pods lose their role. Take `role` off the add-on and apply that first".into());
        }
        let poll = [AwsQuery::Addon { name: name.into() }, AwsQuery::Associations {}];
        let wait = Wait::new(format!("add-on {name} is {}", live.status), poll);
        let deleted_now = cx.did(|op| matches!(op, AwsOp::DeleteAddon { .. })).is_some();
        out.delete().step = match &*live.status {
            "CREATING" | "UPDATING" | "DELETING" => Step::Wait(wait),
            "DELETE_FAILED" if deleted_now || cx.intent.unattended => {
                Step::Fail(format!("{}: {}", wait.reason, live.issues.join("; ")))
            }
            _ => Step::run(AwsOp::DeleteAddon { name: name.into(), preserve }),
        };
        Ok(())
    }

    pub(super) fn association(&self, cx: &Context, id: &str, out: &mut Assessment) -> Known<()> {
        let Some(live) = cx.view.association(id)? else { return Ok(()) };
        let Some(account) = cx.site.owned_as(&live.tags) else { return Ok(()) };
        out.claims.insert(Claim::Association(account.into()));
        if is_caller(cx, &live.role_arn)? {
            out.retained = Some(format!("fitout itself runs as {}", live.role_arn));
        } else if !self.guards_driver(cx, account, out)? && !self.guards_association(cx, account, out)? {
            out.delete()
                .show("roleArn", Shown::of(&live.role_arn), Shown::Absent)
                .run(AwsOp::DeleteAssociation { id: id.into() });
        }
        Ok(())
    }

    fn guards_association(&self, cx: &Context, account: &str, out: &mut Assessment) -> Known<bool> {
        let Some((namespace, name)) = account.split_once('/') else { return Ok(false) };
        // An account that moves to IRSA gets pods without Pod Identity only once the association is gone.
        let stays = self.keeping.claims.contains(&Claim::Listed(format!("ServiceAccount/{account}")))
            || (cx.intent.destroy.is_none() && cx.stack.service_accounts.contains_key(account));
        if stays {
            if driver_of(account).is_none() {
                out.notes.push(format!("running pods of {account} lose these credentials; restart any that stay"));
            }
            return Ok(false);
        }
        Ok(self.guards_workloads(cx, namespace, name, out)?
            || self.guards_pods(cx, Holders::of_account(cx, namespace, name, |pod| pod.pod_identity)?, None, out)?)
    }

    fn guards_role<'a>(
        &self,
        cx: &Context<'a>,
        live: &live::Role,
        entry: &'a str,
        out: &mut Assessment,
    ) -> Known<bool> {
        let addon = addon_of(entry).map(|name| format!("Addon/{name}"));
        self.guards_pods(cx, Holders::of_role(cx, live, entry)?, addon.as_deref(), out)
    }

    /// Notes the changes that will free a role, so that its removal is held while they are.
    fn note_releases(&self, cx: &Context, live: &live::Role, entry: &str, out: &mut Assessment) -> Known<()> {
        let groups = node_group::owned(cx)?.into_iter().filter(|group| group.settings.role_arn == live.arn);
        let groups = groups.filter_map(|group| Some(format!("NodeGroup/{}", cx.site.owned_as(&group.settings.tags)?)));
        let addon = addon_of(entry).map(|name| format!("Addon/{name}"));
        for address in groups.chain(addon).chain(accounts_naming(cx, &live.arn)?) {
            self.goes_first(&address, out);
        }
        Ok(())
    }

    pub(super) fn role(&self, cx: &Context, name: &str, out: &mut Assessment) -> Known<()> {
        let Some(live) = cx.view.role(name)? else { return Ok(()) };
        let Some(entry) = cx.site.owned_as(&live.tags) else { return Ok(()) };
        out.claims.insert(Claim::Role(name.into()));
        if self.guards_driver(cx, entry, out)? {
            return Ok(());
        }
        let mut users = groups_using(cx, |group| name_in(&group.role_arn) == name)?;
        if cx.executing {
            users.extend(accounts_naming(cx, &live.arn)?);
        }
        if cx.site.cluster.is_some() && !is_node_role(entry) {
            users.extend(identities_using(cx, entry, &live.arn)?);
        }
        if is_node_role(entry) {
            // EKS names the profiles of managed groups so. Any other runs nodes that are someone else's.
            let profiles = cx.view.instance_profiles(name)?.iter().filter(|profile| !profile.starts_with("eks-"));
            users.extend(profiles.map(|profile| format!("the instance profile {profile}")));
        }
        if is_caller(cx, &live.arn)? {
            users.push("fitout itself".into());
        }
        self.note_releases(cx, live, entry, out)?;
        if retain_for(&users, out) || self.guards_role(cx, live, entry, out)? {
            return Ok(());
        }
        // EKS leaves a node role's access entry behind, where it would lock out a later role of this name.
        let has_entry =
            is_node_role(entry) && cx.site.has_access_entries() && cx.view.access_entry(&live.arn)?.is_some();
        let change = out.delete().show("name", Shown::of(name), Shown::Absent);
        if has_entry {
            change.run(AwsOp::DeleteAccessEntry { principal: live.arn.clone() });
        }
        for arn in &live.attached {
            change.run(AwsOp::DetachPolicy { role: name.into(), arn: arn.clone() });
        }
        for policy in live.inline.keys() {
            change.run(AwsOp::DeleteInlinePolicy { role: name.into(), name: policy.clone() });
        }
        change.run(AwsOp::DeleteRole { name: name.into() });
        Ok(())
    }

    /// Deleting a provider silently breaks every role that trusts it.
    pub(super) fn oidc_provider(&self, cx: &Context, arn: &str, out: &mut Assessment) -> Known<()> {
        if cx.view.oidc_provider(arn)?.as_ref().is_none_or(|it| cx.site.owned_as(&it.tags).is_none()) {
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
                    let kept = cx.executing || self.keeping.claims.contains(&Claim::Role(role.name.clone()));
                    let entry = cx.site.owned_as(&role.tags).unwrap_or_default();
                    mentions(&role.trust, arn)
                        && (kept
                            || is_caller(cx, &role.arn)?
                            || self.guards_role(cx, role, entry, &mut Assessment::default())?)
                }
            };
            users.extend(stays.then(|| format!("the role {}", listed.name)));
        }
        match &users[..] {
            [] => {
                _ = out
                    .delete()
                    .show("arn", Shown::of(arn), Shown::Absent)
                    .run(AwsOp::DeleteOidcProvider { arn: arn.into() })
            }
            users => out.retained = Some(format!("it is trusted by {}", some_of(users))),
        }
        Ok(())
    }
}
