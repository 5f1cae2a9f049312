//! IAM roles, for nodes and for service accounts.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fitout_spec::Identity;
use serde_json::{Value, json};

use super::oidc_provider::OidcProvider;
use super::policies::Builtin;
use crate::change::{Assessment, Cost, Health, Shown};
use crate::document::{document, mentions, normal, statements};
use crate::live::{self, AccessEntrySettings, ObjectKind, ObjectRef, Tags};
use crate::names::Names;
use crate::op::{AwsOp, Taggable};
use crate::record::Claim;
use crate::resource::{Context, Edge, Key, Resource, assess_tags, exists};
use crate::view::{Known, all, refuse};

pub const IRSA_ANNOTATION: &str = "eks.amazonaws.com/role-arn";
const POD_IDENTITY_PRINCIPAL: &str = "pods.eks.amazonaws.com";
/// The name of the inline policy that `policy` in the file becomes.
const OWN_POLICY: &str = "fitout";

pub enum Trust {
    Nodes,
    Account { namespace: String, name: String, identity: Identity, provider: Arc<OidcProvider> },
}

pub struct Role {
    pub key: Key,
    pub spec: fitout_spec::Role,
    pub trust: Trust,
    /// AWS's policies that come with the role's job.
    pub managed: Vec<&'static str>,
    pub builtins: Vec<Builtin>,
    pub boundary: Option<String>,
    pub tags: Tags,
}

/// A role of the stack's, or one that the file borrows.
#[derive(Clone)]
pub enum RoleRef {
    Own(Arc<Role>),
    Borrowed(String),
}

impl RoleRef {
    /// `None` until the role exists.
    pub fn arn(&self, cx: &Context) -> Known<Option<String>> {
        match self {
            Self::Own(role) => Ok(role.locate(cx)?.map(|live| live.arn.clone())),
            Self::Borrowed(arn) => Ok(Some(arn.clone())),
        }
    }

    /// The ARN that it has or will have, so that putting a deleted role back changes nothing that names it.
    pub fn eventual_arn(&self, cx: &Context) -> Known<String> {
        Ok(match (self.arn(cx)?, self) {
            (Some(arn), _) => arn,
            (None, Self::Own(role)) => {
                cx.site.iam_arn(&format!("role{}{}", cx.site.names().role_path(), role.name(cx)))
            }
            (None, Self::Borrowed(arn)) => arn.clone(),
        })
    }

    pub fn edge(&self) -> Option<Edge> {
        match self {
            Self::Own(role) => Some(Edge::exists(&**role)),
            Self::Borrowed(_) => None,
        }
    }
}

pub fn name_in(arn: &str) -> &str {
    arn.rsplit('/').next().unwrap_or(arn)
}

/// The stack's roles: those under its path, and those that adoption or a rename left elsewhere.
pub fn owned<'a>(cx: &Context<'a>) -> Known<Vec<&'a live::Role>> {
    let paths = cx.site.stack_names().map(|stack| Names { stack, ..cx.site.names() }.role_path());
    let mut names: BTreeSet<&str> = BTreeSet::new();
    for listed in all(paths.map(|path| cx.view.roles_under(path)))? {
        names.extend(listed.iter().map(|role| role.name.as_str()));
    }
    names.extend(cx.record.known().filter_map(|claim| match claim {
        Claim::Role(name) => Some(name.as_str()),
        _ => None,
    }));
    let roles = all(names.into_iter().map(|name| cx.view.role(name)))?;
    Ok(roles.into_iter().flatten().filter(|role| cx.site.owned_as(&role.tags).is_some()).collect())
}

impl Role {
    fn name(&self, cx: &Context) -> String {
        self.spec.name.clone().unwrap_or_else(|| cx.site.names().role(&self.key.name))
    }

    fn locate<'a>(&self, cx: &Context<'a>) -> Known<Option<&'a live::Role>> {
        let named = cx.view.role(self.name(cx))?.as_ref();
        if self.spec.name.is_some() || named.is_some_and(|role| self.key.marks(cx.site, &role.tags)) {
            return Ok(named);
        }
        let mut candidates = owned(cx)?;
        if matches!(self.trust, Trust::Nodes) && cx.record.state.is_none() {
            // Without the record, only the groups that run on a renamed or adopted role lead to it.
            let groups = super::node_group::owned(cx)?;
            candidates.extend(
                all(groups.iter().map(|group| cx.view.role(name_in(&group.settings.role_arn))))?.into_iter().flatten(),
            );
        }
        match (candidates.into_iter().find(|role| self.key.marks(cx.site, &role.tags)), named) {
            (Some(role), _) => Ok(Some(role)),
            (None, Some(role)) if cx.site.owned_as(&role.tags).is_some_and(|name| !name.is_empty()) => refuse(format!(
                "the name {} still belongs to a role that was renamed in the file. Set role.name for this one",
                role.name
            )),
            (None, named) => Ok(named),
        }
    }

    fn trust(&self, cx: &Context, live: Option<&live::Role>, out: &mut Assessment) -> Known<Value> {
        let service = |principal: &str, actions: &[&str]| json!({ "Effect": "Allow", "Principal": { "Service": principal }, "Action": actions });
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
                let associated =
                    || Ok::<_, crate::Unknown>(super::association::summary(cx, namespace, name)?.is_some());
                if *identity == Identity::PodIdentity || (trusts(POD_IDENTITY_PRINCIPAL).is_some() && associated()?) {
                    wanted.push(service(POD_IDENTITY_PRINCIPAL, &["sts:AssumeRole", "sts:TagSession"]));
                }
            }
        }
        wanted.extend(self.spec.extra_trust.iter().cloned());
        Ok(document(wanted))
    }

    pub fn attached(&self, cx: &Context) -> BTreeSet<String> {
        let named = self.managed.iter().copied().chain(self.spec.policy_arns.iter().map(String::as_str));
        named.map(|policy| cx.site.policy_arn(policy)).collect()
    }

    fn assess_policies(&self, cx: &Context, live: &live::Role, creating: bool, out: &mut Assessment) {
        let role = || live.name.clone();
        let add = |out: &mut Assessment, field: &str, from: Shown, to: Shown, op: AwsOp| {
            let cost = if from == Shown::Absent { Cost::Safe } else { out.revocation() };
            if creating {
                out.create().show(field, from, to).run(op);
            } else if let Some(change) = out.differ(cost, field, from, to) {
                change.run(op);
            }
        };
        let attached = self.attached(cx);
        for arn in attached.difference(&live.attached) {
            add(
                out,
                "policyArns",
                Shown::Absent,
                Shown::of(arn),
                AwsOp::AttachPolicy { role: role(), arn: arn.clone() },
            );
        }
        let presets: Vec<_> = self.spec.presets.iter().copied().map(Builtin::Preset).collect();
        let mut inline: BTreeMap<String, Value> = self.spec.inline_policies.clone();
        inline.extend(
            self.builtins.iter().chain(&presets).map(|policy| (policy.name().into(), policy.document(cx.site))),
        );
        inline.extend(self.spec.policy.clone().map(|policy| (OWN_POLICY.into(), policy)));
        for (name, document) in &inline {
            let (from, to) = (Shown::of(live.inline.get(name).map(normal)), Shown::of(normal(document)));
            let op = AwsOp::PutInlinePolicy { role: role(), name: name.clone(), document: document.clone() };
            add(out, &format!("inlinePolicies.{name}"), from, to, op);
        }
        for arn in live.attached.difference(&attached) {
            out.revoke("policyArns", arn, AwsOp::DetachPolicy { role: role(), arn: arn.clone() });
        }
        for (name, document) in live.inline.iter().filter(|(name, _)| !inline.contains_key(*name)) {
            let op = AwsOp::DeleteInlinePolicy { role: role(), name: name.clone() };
            out.revoke(&format!("inlinePolicies.{name}"), normal(document), op);
        }
    }

    /// An access entry is tied to the role's unique id, so one that outlived an earlier role of
    /// this name looks right and lets no node in.
    fn assess_access_entry(cx: &Context, live: &live::Role, out: &mut Assessment) -> Known<()> {
        let principal = live.arn.clone();
        let settings =
            AccessEntrySettings { principal: principal.clone(), entry_type: "EC2_LINUX".into(), ..Default::default() };
        let create = AwsOp::CreateAccessEntry { settings, tags: Tags::new() };
        match cx.view.access_entry(&principal)? {
            Some(entry) if entry.created_at.as_second() < live.created_at.as_second() => {
                if let Some(change) = out.differ(Cost::Safe, "accessEntry", Shown::of("stale"), Shown::of("current")) {
                    change.run(AwsOp::DeleteAccessEntry { principal }).run(create);
                }
            }
            None if cx.site.live_cluster()?.authentication_mode == "API" => {
                let groups = super::node_group::owned(cx)?;
                let running = |group: &&live::NodeGroup| matches!(&*group.status, "ACTIVE" | "DEGRADED");
                if groups.into_iter().filter(running).any(|group| group.settings.role_arn == principal) {
                    out.update("accessEntry", (), "current", create);
                }
            }
            _ => {}
        }
        Ok(())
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

impl Resource for Role {
    fn address(&self) -> String {
        format!("IamRole/{}", self.key.name)
    }

    fn needs(&self) -> Vec<Edge> {
        match &self.trust {
            Trust::Account { identity: Identity::Irsa, provider, .. } => vec![Edge::exists(&**provider)],
            _ => Vec::new(),
        }
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        let live = self.locate(cx)?;
        let trust = self.trust(cx, live, out)?;
        let boundary = self.boundary.as_ref().map(|policy| cx.site.policy_arn(policy));
        let tags = cx.site.marked(&self.key.name, &self.tags);
        let Some(live) = live else {
            let (name, path) = (self.name(cx), cx.site.names().role_path());
            out.claims.insert(Claim::Role(name.clone()));
            out.create().set("name", &name).set("trust", normal(&trust)).set("permissionsBoundary", &boundary);
            out.create().run(AwsOp::CreateRole { name: name.clone(), path, trust, boundary, tags });
            self.assess_policies(cx, &live::Role { name, ..Default::default() }, true, out);
            return Ok(());
        };
        if !cx.may_change(&format!("the IAM role {}", live.name), &live.tags, out) {
            return Ok(());
        }
        let role = live.name.clone();
        out.claims.insert(Claim::Role(role.clone()));
        out.outputs.insert("arn", live.arn.clone());
        assess_tags(Taggable::Role { name: role.clone() }, &live.tags, &tags, out);

        let wanted: Vec<_> = statements(&trust).iter().map(without_sid).collect();
        let narrows = statements(&live.trust).iter().any(|statement| !wanted.contains(&without_sid(statement)));
        let cost = if narrows { out.revocation() } else { Cost::Safe };
        if let Some(change) = out.differ(cost, "trust", Shown::of(normal(&live.trust)), Shown::of(normal(&trust))) {
            change.run(AwsOp::SetTrust { role: role.clone(), trust });
        }
        let (from, to) = (Shown::of(&live.boundary), Shown::of(&boundary));
        if let Some(change) = out.differ(out.revocation(), "permissionsBoundary", from, to) {
            change.run(AwsOp::SetBoundary { role, boundary });
        }
        self.assess_policies(cx, live, false, out);
        if matches!(self.trust, Trust::Nodes) && cx.site.has_access_entries() {
            Self::assess_access_entry(cx, live, out)?;
        }
        Ok(())
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        Ok(exists(self.locate(cx)?.is_some()))
    }
}

fn without_sid(statement: &Value) -> Value {
    let mut statement = normal(statement);
    statement.as_object_mut().map(|fields| fields.remove("Sid"));
    statement
}
