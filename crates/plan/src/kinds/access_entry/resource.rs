//! Compares an access entry in the file with what EKS has.

use std::collections::BTreeSet;

use fitout_spec::{Arn, Karpenter};

use super::Write;
use crate::KindId;
use crate::core::names::Names;
use crate::core::{
    Action, Address, Assessment, Builder, Context, Cost, Edge, Foresight, Health, Known, Resource, Section, Shown,
    assess_tags, exists, fail, merged,
};
use crate::kinds::cluster::{self, is_caller};
use crate::kinds::role::{self, Role, RoleRef};
use crate::live::{self, AccessEntrySettings, AccessPolicies, Tags};

pub struct AccessEntry {
    name: String,
    spec: fitout_spec::AccessEntry,
    /// The stack's role that has the principal's name.
    role: Option<RoleRef>,
    tags: Tags,
    /// It is for Karpenter's nodes, and the file does not name it.
    is_implied: bool,
    /// To the cluster's settings, if those are about to turn access entries on.
    after: Option<Edge>,
}

/// Adds the entries. One for a role of the stack's comes after that role.
pub fn declare(builder: &mut Builder) {
    let (stack, roles) = (builder.stack, builder.added::<Role>());
    let names = Names { region: &stack.cluster.region, cluster: &stack.cluster.name, stack: &stack.name };
    let name_of = |role: &Role| role.spec.name.clone().unwrap_or_else(|| names.role(&role.key.name));
    let after = builder.render_inputs.awaits_access_entries.then(|| Edge::exists(cluster::address(stack)));
    for (name, spec) in &stack.access_entries {
        let wanted = Arn::role_in(&spec.principal_arn).map(Arn::name_in);
        let referred = stack.origin.outputs.iter().find(|it| it.stand_in == spec.principal_arn).map(|it| &*it.address);
        let role = roles.iter().find(|(_, it)| wanted == Some(&name_of(it)) || referred == Some(it.address().as_str()));
        let (role, tags) = (role.map(|(_, role)| RoleRef::Own(role.clone())), merged(&stack.tags, &spec.tags));
        builder.add(
            Section::Access,
            AccessEntry { name: name.clone(), spec: spec.clone(), role, tags, is_implied: false, after: after.clone() },
        );
    }
    if let Some(karpenter) = stack.workloads.karpenter() {
        let principal_arn = karpenter.node_role.arn.clone().unwrap_or_default();
        let spec = fitout_spec::AccessEntry { principal_arn, type_: Some("EC2_LINUX".into()), ..Default::default() };
        let (name, role) = (Karpenter::NODES.into(), Some(role::of_karpenter_nodes(stack, karpenter)));
        builder
            .add(Section::Access, AccessEntry { name, spec, role, tags: stack.tags.clone(), is_implied: true, after });
    }
}

fn scope(namespaces: &BTreeSet<String>) -> Shown {
    if namespaces.is_empty() { Shown::of("the whole cluster") } else { Shown::of(namespaces) }
}

fn check_policies<'p>(cx: &Context, arns: impl Iterator<Item = &'p String>, ahead: &mut Foresight) -> Known<()> {
    for name in arns.filter(|_| cx.looks_ahead()).map(|arn| Arn::name_in(arn)) {
        if ahead.look("the access policies", cx.view.access_policy_names())?.is_some_and(|it| !it.contains(name)) {
            ahead.fails(format!("EKS has no access policy {name}. See `aws eks list-access-policies`"));
        }
    }
    Ok(())
}

impl AccessEntry {
    fn own_role(&self, cx: &Context) -> Option<&RoleRef> {
        let is_reference = cx.stack.origin.outputs.iter().any(|it| it.stand_in == self.spec.principal_arn);
        let is_in_stack = self.is_implied && self.spec.principal_arn.is_empty();
        self.role.as_ref().filter(|role| matches!(role, RoleRef::Own(_))).filter(|_| {
            is_in_stack || is_reference || Arn::account_in(&self.spec.principal_arn) == Some(&cx.target.account)
        })
    }

    /// EKS wants a role's path, which for one of the stack's the file need not spell out.
    fn principal(&self, cx: &Context) -> Known<String> {
        self.own_role(cx).map_or_else(|| Ok(cx.filled(&self.spec.principal_arn)), |role| role.eventual_arn(cx))
    }

    /// An entry is tied to its role's unique id, so one that outlived an earlier role of that name lets nobody in.
    fn is_stale(&self, cx: &Context, live: &live::AccessEntry) -> Known<bool> {
        if self.own_role(cx).is_none() {
            return Ok(false);
        }
        let role = cx.view.role(Arn::name_in(&live.settings.principal))?.as_ref();
        let remade = cx.did(|op| matches!(op, Write::Create { .. })).is_some();
        Ok(!remade && role.is_none_or(|role| live.created_at.as_second() < role.created_at.as_second()))
    }

    fn foresee_creation(&self, cx: &Context, principal: &str) -> Known<Foresight> {
        let mut ahead = Foresight::default();
        if let Some(problem) = self.spec.username_problem() {
            ahead.fails(format!("username: {problem}"));
        }
        if cx.looks_ahead() && self.own_role(cx).is_none() {
            role::check_principal(cx, principal, &mut ahead)?;
        }
        check_policies(cx, self.policies(cx).keys(), &mut ahead)?;
        Ok(ahead)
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
            false => format!("arn:{}:eks::aws:cluster-access-policy/{name}", cx.target.partition),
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
            out.refuse(format!(
                "this would take access from {principal}, as which fitout runs. Apply it from another identity"
            ));
            return Ok(());
        }
        let mut ahead = Foresight::default();
        let is_new =
            |arn: &&String| !have.contains_key(*arn) && !out.ignores(&format!("policies.{}", Arn::name_in(arn)));
        check_policies(cx, wanted.keys().filter(is_new), &mut ahead)?;
        // A mistyped policy may be meant to take the place of one that works.
        if !ahead.allows_change(out) {
            return Ok(());
        }
        for (arn, namespaces) in &wanted {
            let cost =
                if have.get(arn).is_some_and(|scope| narrows(arn, scope)) { out.revocation() } else { Cost::Safe };
            let from = have.get(arn).map_or(Shown::Absent, scope);
            if let Some(change) = out.differ(cost, &format!("policies.{}", Arn::name_in(arn)), from, scope(namespaces))
            {
                let (principal, arn, namespaces) = (principal.clone(), arn.clone(), namespaces.clone());
                change.run(Write::AssociatePolicy { principal, arn, namespaces });
            }
        }
        if let Some(problem) = self.spec.username_problem().filter(|_| renamed && !out.ignores("username")) {
            out.refuse(format!("username: {problem}"));
        } else if standard {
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
                out.change(Action::Update, cost).run(Write::Update { settings });
            }
        }
        for (arn, namespaces) in have.iter().filter(|(arn, _)| !wanted.contains_key(*arn)) {
            let field = format!("policies.{}", Arn::name_in(arn));
            if let Some(change) = out.differ(out.revocation(), &field, scope(namespaces), Shown::Absent) {
                change.run(Write::DisassociatePolicy { principal: principal.clone(), arn: arn.clone() });
            }
        }
        Ok(())
    }
}

impl Resource for AccessEntry {
    fn address(&self) -> Address {
        Address::new(KindId::AccessEntry, &self.name)
    }

    fn outputs(&self) -> &'static [&'static str] {
        &["arn"]
    }

    fn referring_settings(&self) -> serde_json::Value {
        serde_json::json!(self.spec.principal_arn)
    }

    fn needs(&self) -> Vec<Edge> {
        self.role.iter().filter_map(RoleRef::edge).chain(self.after.clone()).collect()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        if !cx.target.has_access_entries() && !cluster::turns_on_access_entries(cx) {
            return fail(format!(
                "the cluster does not use access entries. Set `cluster.authenticationMode: API_AND_CONFIG_MAP`, or run \
                 `aws eks update-cluster-config --name {} --access-config authenticationMode=API_AND_CONFIG_MAP`",
                cx.target.cluster_name
            ));
        }
        let principal = self.principal(cx)?;
        let settings = self.settings(&principal);
        let tags = cx.target.marked(&self.name, &self.tags);
        super::claim(&principal, out);
        // Until the mode has changed there are none, and EKS refuses to be asked.
        let can_ask = cx.target.has_access_entries() || cluster::as_last_read(cx)?.has_access_entries();
        out.rests_on.extend((!can_ask).then(|| cluster::address(cx.stack)));
        let found = can_ask.then(|| (cx.view.access_entry(&principal), cx.view.access_policies(&principal)));
        let Some((live, policies)) =
            found.and_then(|(live, policies)| Some((live.map(Option::as_ref).transpose()?, policies)))
        else {
            self.foresee_creation(cx, &principal)?.before_creation(out)?;
            let change = out.create().set("principalArn", &principal).set("type", &settings.entry_type);
            change
                .set("username", &settings.username)
                .set("groups", Some(&settings.groups).filter(|groups| !groups.is_empty()));
            change.run(Write::Create { settings, tags });
            for (arn, namespaces) in self.policies(cx) {
                change.show(format!("policies.{}", Arn::name_in(&arn)), Shown::Absent, scope(&namespaces));
                change.run(Write::AssociatePolicy { principal: principal.clone(), arn, namespaces });
            }
            return Ok(());
        };
        let live = live?;
        // A borrowed role may be let in already, as a node group's is by EKS.
        let is_for_borrowed = self.is_implied && self.own_role(cx).is_none();
        if is_for_borrowed && !cx.owns(&live.tags) && live.settings.entry_type == settings.entry_type {
            out.outputs.insert("arn", live.arn.clone());
            return Ok(());
        }
        if !cx.may_change(&super::describe(&principal), &live.tags, out) {
            return Ok(());
        }
        out.outputs.insert("arn", live.arn.clone());
        assess_tags(
            |edit| Write::Retag { principal: principal.clone(), arn: live.arn.clone(), edit },
            &live.tags,
            &tags,
            out,
        );
        if self.is_stale(cx, live)? && !is_caller(cx, &principal)? {
            out.change(Action::Replace, Cost::Safe)
                .show("principalArn", Shown::of("a deleted role of this name"), Shown::of(&principal))
                .run(Write::Delete { principal });
            return Ok(());
        }
        if live.settings.entry_type == settings.entry_type || out.ignores("type") {
            return self.assess_access(cx, live, policies?, out);
        }
        if is_caller(cx, &principal)? {
            return fail(format!(
                "a new type means a new entry, and fitout runs as {principal}. Apply it from another identity"
            ));
        }
        out.change(Action::Replace, Cost::ATTENDED)
            .show("type", Shown::of(&live.settings.entry_type), Shown::of(&settings.entry_type))
            .run(Write::Delete { principal });
        Ok(())
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        Ok(exists(cx.view.access_entry(self.principal(cx)?)?.is_some()))
    }
}
