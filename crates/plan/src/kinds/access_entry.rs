//! EKS access entries, with their access policies.

use std::collections::BTreeSet;
use std::sync::Arc;

use fitout_spec::Stack;

use super::role::{Role, RoleRef, name_in};
use crate::change::{Action, Assessment, Cost, Health, Shown};
use crate::live::{self, AccessEntrySettings, AccessPolicies, Tags};
use crate::names::Names;
use crate::op::{AwsOp, Taggable};
use crate::record::Claim;
use crate::resource::{Context, Edge, Resource, assess_tags, exists, merged};
use crate::view::{Known, refuse};

pub struct AccessEntry {
    name: String,
    spec: fitout_spec::AccessEntry,
    /// The stack's role that has the principal's name.
    role: Option<RoleRef>,
    tags: Tags,
}

/// Whether fitout itself runs as this user or role. STS leaves a role's path out of a session's ARN.
pub fn is_caller(cx: &Context, principal: &str) -> Known<bool> {
    let caller = &cx.view.caller()?.arn;
    let role = caller.split_once(":assumed-role/").and_then(|(_, session)| session.split('/').next());
    let same_role = principal.contains(":role/") && role == Some(name_in(principal));
    Ok(caller == principal || (same_role && account(caller) == account(principal)))
}

fn account(arn: &str) -> Option<&str> {
    arn.split(':').nth(4)
}

fn scope(namespaces: &BTreeSet<String>) -> Shown {
    if namespaces.is_empty() { Shown::of("the whole cluster") } else { Shown::of(namespaces) }
}

impl AccessEntry {
    pub fn new(stack: &Stack, name: &str, spec: &fitout_spec::AccessEntry, roles: &[Arc<Role>]) -> Self {
        let names = Names { region: &stack.cluster.region, cluster: &stack.cluster.name, stack: &stack.name };
        let named = |role: &&Arc<Role>| {
            let name = role.spec.name.clone().unwrap_or_else(|| names.role(&role.key.name));
            spec.principal_arn.contains(":role/") && name == name_in(&spec.principal_arn)
        };
        let role = roles.iter().find(named).cloned().map(RoleRef::Own);
        Self { name: name.into(), spec: spec.clone(), role, tags: merged(&stack.tags, &spec.tags) }
    }

    fn own_role(&self, cx: &Context) -> Option<&RoleRef> {
        self.role.as_ref().filter(|_| account(&self.spec.principal_arn) == Some(&cx.site.account))
    }

    /// EKS wants a role's path, which for one of the stack's the file need not spell out.
    fn principal(&self, cx: &Context) -> Known<String> {
        self.own_role(cx).map_or_else(|| Ok(self.spec.principal_arn.clone()), |role| role.eventual_arn(cx))
    }

    /// An entry is tied to its role's unique id, so one that outlived an earlier role of that name lets nobody in.
    fn is_stale(&self, cx: &Context, live: &live::AccessEntry) -> Known<bool> {
        if self.own_role(cx).is_none() {
            return Ok(false);
        }
        let role = cx.view.role(name_in(&live.settings.principal))?.as_ref();
        let remade = cx.did(|op| matches!(op, AwsOp::CreateAccessEntry { .. })).is_some();
        Ok(!remade && role.is_none_or(|role| live.created_at.as_second() < role.created_at.as_second()))
    }

    fn settings(&self, principal: &str) -> AccessEntrySettings {
        AccessEntrySettings {
            principal: principal.into(),
            entry_type: self.spec.type_.clone().unwrap_or_else(|| "STANDARD".into()),
            username: self.spec.username.clone(),
            groups: self.spec.groups.clone(),
        }
    }

    fn policies(&self, cx: &Context) -> AccessPolicies {
        let arn = |name: &str| match name.starts_with("arn:") {
            true => name.to_owned(),
            false => format!("arn:{}:eks::aws:cluster-access-policy/{name}", cx.site.partition),
        };
        self.spec.policies.iter().map(|policy| (arn(&policy.name), policy.namespaces.clone())).collect()
    }

    fn assess_access(
        &self,
        cx: &Context,
        live: &live::AccessEntry,
        have: &AccessPolicies,
        out: &mut Assessment,
    ) -> Known<()> {
        let principal = &live.settings.principal;
        let (wanted, settings) = (self.policies(cx), self.settings(principal));
        let standard = live.settings.entry_type == "STANDARD";
        let narrows = |arn: &String, namespaces: &BTreeSet<String>| {
            wanted
                .get(arn)
                .is_none_or(|want| !want.is_empty() && (namespaces.is_empty() || !want.is_superset(namespaces)))
        };
        let loses_groups = standard && !settings.groups.is_superset(&live.settings.groups);
        let renamed = settings.username.is_some() && settings.username != live.settings.username;
        if (loses_groups || renamed || have.iter().any(|(arn, scope)| narrows(arn, scope))) && is_caller(cx, principal)?
        {
            out.refusals.push(format!(
                "this would take access from {principal}, as which fitout runs. Apply it from another identity"
            ));
            return Ok(());
        }
        for (arn, namespaces) in &wanted {
            let cost =
                if have.get(arn).is_some_and(|scope| narrows(arn, scope)) { out.revocation() } else { Cost::Safe };
            let from = have.get(arn).map_or(Shown::Absent, scope);
            if let Some(change) = out.differ(cost, &format!("policies.{}", name_in(arn)), from, scope(namespaces)) {
                let (principal, arn, namespaces) = (principal.clone(), arn.clone(), namespaces.clone());
                change.run(AwsOp::AssociateAccessPolicy { principal, arn, namespaces });
            }
        }
        if standard {
            let username = settings.username.clone().or_else(|| live.settings.username.clone());
            let cost = if loses_groups || renamed { out.revocation() } else { Cost::Safe };
            let mut settings = AccessEntrySettings { username, ..settings };
            if out.differ(cost, "groups", Shown::of(&live.settings.groups), Shown::of(&settings.groups)).is_none() {
                settings.groups.clone_from(&live.settings.groups);
            }
            if out.differ(cost, "username", Shown::of(&live.settings.username), Shown::of(&settings.username)).is_none()
            {
                settings.username.clone_from(&live.settings.username);
            }
            if settings != live.settings {
                out.change(Action::Update, cost).run(AwsOp::UpdateAccessEntry { settings });
            }
        }
        for (arn, namespaces) in have.iter().filter(|(arn, _)| !wanted.contains_key(*arn)) {
            let field = format!("policies.{}", name_in(arn));
            if let Some(change) = out.differ(out.revocation(), &field, scope(namespaces), Shown::Absent) {
                change.run(AwsOp::DisassociateAccessPolicy { principal: principal.clone(), arn: arn.clone() });
            }
        }
        Ok(())
    }
}

impl Resource for AccessEntry {
    fn address(&self) -> String {
        format!("AccessEntry/{}", self.name)
    }

    fn needs(&self) -> Vec<Edge> {
        self.role.iter().filter_map(RoleRef::edge).collect()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        if !cx.site.has_access_entries() {
            return refuse(format!(
                "the cluster does not use access entries. Run `aws eks update-cluster-config --name {} --access-config \
                 authenticationMode=API_AND_CONFIG_MAP`",
                cx.site.cluster_name
            ));
        }
        let principal = self.principal(cx)?;
        let settings = self.settings(&principal);
        let tags = cx.site.marked(&self.name, &self.tags);
        out.claims.insert(Claim::AccessEntry(principal.clone()));
        let (live, policies) = (cx.view.access_entry(&principal), cx.view.access_policies(&principal));
        let Some(live) = live? else {
            let change = out.create().set("principalArn", &principal).set("type", &settings.entry_type);
            change
                .set("username", &settings.username)
                .set("groups", Some(&settings.groups).filter(|groups| !groups.is_empty()));
            change.run(AwsOp::CreateAccessEntry { settings, tags });
            for (arn, namespaces) in self.policies(cx) {
                change.show(format!("policies.{}", name_in(&arn)), Shown::Absent, scope(&namespaces));
                change.run(AwsOp::AssociateAccessPolicy { principal: principal.clone(), arn, namespaces });
            }
            return Ok(());
        };
        if !cx.may_change(&format!("the access entry for {principal}"), &live.tags, out) {
            return Ok(());
        }
        out.outputs.insert("arn", live.arn.clone());
        assess_tags(
            Taggable::AccessEntry { principal: principal.clone(), arn: live.arn.clone() },
            &live.tags,
            &tags,
            out,
        );
        if self.is_stale(cx, live)? && !is_caller(cx, &principal)? {
            out.change(Action::Replace, Cost::Safe)
                .show("principalArn", Shown::of("a deleted role of this name"), Shown::of(&principal))
                .run(AwsOp::DeleteAccessEntry { principal });
            return Ok(());
        }
        if live.settings.entry_type == settings.entry_type || out.ignores("type") {
            return self.assess_access(cx, live, policies?, out);
        }
        if is_caller(cx, &principal)? {
            return refuse(format!(
                "a new type means a new entry, and fitout runs as {principal}. Apply it from another identity"
            ));
        }
        out.change(Action::Replace, Cost::ATTENDED)
            .show("type", Shown::of(&live.settings.entry_type), Shown::of(&settings.entry_type))
            .run(AwsOp::DeleteAccessEntry { principal });
        Ok(())
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        Ok(exists(cx.view.access_entry(self.principal(cx)?)?.is_some()))
    }
}
