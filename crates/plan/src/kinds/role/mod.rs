//! IAM roles, for nodes and for service accounts.

mod node_access;
mod permissions;
pub mod trust;

use std::collections::BTreeSet;
use std::sync::Arc;

use fitout_spec::Identity;

use super::oidc_provider::OidcProvider;
use super::policies::Builtin;
use crate::change::{Assessment, Health, Shown};
use crate::document::normal;
use crate::live::{self, Tags};
use crate::names::Names;
use crate::op::{AwsOp, Taggable};
use crate::record::Claim;
use crate::resource::{Context, Edge, Key, Resource, assess_tags, exists};
use crate::view::{Known, all, refuse};

pub const IRSA_ANNOTATION: &str = "eks.amazonaws.com/role-arn";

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
    let paths: Vec<_> = match cx.record.state {
        // Without the record, only the cluster's whole path leads to the roles of a stack that was renamed.
        None => vec![cx.site.names().cluster_path()],
        Some(_) => cx.site.stack_names().map(|stack| Names { stack, ..cx.site.names() }.role_path()).collect(),
    };
    let mut names: BTreeSet<&str> = BTreeSet::new();
    for listed in all(paths.into_iter().map(|path| cx.view.roles_under(path)))? {
        names.extend(listed.iter().map(|role| role.name.as_str()));
    }
    names.extend(cx.record.known().filter_map(|claim| match claim {
        Claim::Role(name) => Some(name.as_str()),
        _ => None,
    }));
    if cx.intent.destroy.is_some() {
        // An adopted role lies outside the stack's path, and the record that lists it may be gone.
        names.extend(crate::prune::roles_in(cx.stack).filter_map(|role| role.name.as_deref()));
    }
    let roles = all(names.into_iter().map(|name| cx.view.role(name)))?.into_iter().flatten();
    // IAM ignores case, so two of the names may be one role.
    let mut seen = BTreeSet::new();
    Ok(roles.filter(|role| cx.site.owned_as(&role.tags).is_some() && seen.insert(&role.arn)).collect())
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

        trust::assess(live, trust, out);
        let (from, to) = (Shown::of(&live.boundary), Shown::of(&boundary));
        if let Some(change) = out.differ(out.revocation(), "permissionsBoundary", from, to) {
            change.run(AwsOp::SetBoundary { role, boundary });
        }
        self.assess_policies(cx, live, false, out);
        if matches!(self.trust, Trust::Nodes) && cx.site.has_access_entries() {
            node_access::assess(cx, live, out)?;
        }
        Ok(())
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        Ok(exists(self.locate(cx)?.is_some()))
    }
}
