//! Roles.

use async_trait::async_trait;
use fitout_plan::kinds::role::{Answer, Read, Write};
use fitout_plan::live::{Role, RoleSummary, Tags};
use fitout_plan::{Fault, FaultKind, Reads, Receipt, TagEdit, Writes};
use futures::future::try_join_all;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{GONE, read_tags, write_tags};
use crate::Aws;
use crate::errors::Outcome;
use crate::wire::{filled, subject, time};

#[async_trait]
impl Reads<Read> for Aws {
    type Answer = Answer;

    async fn read(&self, read: &Read) -> Result<Answer, Fault> {
        Ok(match read {
            Read::Under { path } => Answer::Under(self.roles_under(path).await?),
            Read::Named { name } => Answer::Named(self.role(name).await?),
            Read::InstanceProfiles { role } => Answer::InstanceProfiles(self.instance_profiles(role).await?),
            Read::Policy { arn } => Answer::Policy(self.has_policy(arn).await?),
        })
    }
}

#[async_trait]
impl Writes<Write> for Aws {
    async fn write(&self, write: &Write) -> Result<Receipt, Fault> {
        match write {
            Write::Create { name, path, trust, boundary, tags } => {
                self.create_role(name, path, trust, boundary.clone(), tags).await?
            }
            Write::SetTrust { role, trust } => self.set_trust(role, trust).await?,
            Write::SetBoundary { role, boundary } => self.set_boundary(role, boundary.as_deref()).await?,
            Write::AttachPolicy { role, arn } => self.attach_policy(role, arn).await?,
            Write::DetachPolicy { role, arn } => self.detach_policy(role, arn).await?,
            Write::PutInlinePolicy { role, name, document } => self.put_inline_policy(role, name, document).await?,
            Write::DeleteInlinePolicy { role, name } => self.delete_inline_policy(role, name).await?,
            Write::Delete { name } => self.delete_role(name).await?,
            Write::Retag { name, edit } => self.retag_role(name, edit).await?,
        }
        Ok(None)
    }
}

impl Aws {
    async fn roles_under(&self, path: &str) -> Result<Vec<RoleSummary>, Fault> {
        let pages = self.clients.iam().list_roles().path_prefix(path).max_items(1000).into_paginator();
        let roles = self.call("iam:ListRoles", path, pages.items().send().try_collect()).await?;
        (roles.into_iter()).map(|role| Ok(RoleSummary { trust: trust(&role)?, name: role.role_name })).collect()
    }

    pub(crate) async fn role(&self, name: &str) -> Result<Option<Role>, Fault> {
        let iam = self.clients.iam();
        let attached = iam.list_attached_role_policies().role_name(name).into_paginator().items().send();
        let inline = iam.list_role_policies().role_name(name).into_paginator().items().send();
        let (reply, attached, inline) = futures::join!(
            self.call("iam:GetRole", name, iam.get_role().role_name(name).send()),
            self.call("iam:ListAttachedRolePolicies", name, attached.try_collect()),
            self.call("iam:ListRolePolicies", name, inline.try_collect()),
        );
        let Some(reply) = reply.unless(GONE)? else { return Ok(None) };
        let role = subject(reply.role, "iam:GetRole")?;
        // Just after a create, IAM can give the role's unique id in place of its ARN.
        if !role.arn.starts_with("arn:") {
            return Err(Fault::new(FaultKind::Transient, format!("iam:GetRole on {name}: the role has no ARN yet")));
        }
        let attached = attached?.into_iter().filter_map(|policy| policy.policy_arn).collect();
        let inline = try_join_all(inline?.into_iter().map(|policy| self.inline_policy(name, policy))).await?;
        Ok(Some(Role {
            trust: trust(&role)?,
            tags: read_tags(role.tags()),
            name: role.role_name,
            arn: role.arn,
            created_at: time(Some(role.create_date)),
            boundary: role.permissions_boundary.and_then(|boundary| boundary.permissions_boundary_arn),
            attached,
            inline: inline.into_iter().flatten().collect(),
        }))
    }

    async fn inline_policy(&self, role: &str, name: String) -> Result<Option<(String, Value)>, Fault> {
        let request = self.clients.iam().get_role_policy().role_name(role).policy_name(&name);
        let reply = self.call("iam:GetRolePolicy", role, request.send()).await.unless(GONE)?;
        reply.map(|reply| Ok((name, document(&reply.policy_document, role)?))).transpose()
    }

    async fn has_policy(&self, arn: &str) -> Result<bool, Fault> {
        let request = self.clients.iam().get_policy().policy_arn(arn);
        Ok(self.call("iam:GetPolicy", arn, request.send()).await.unless(GONE)?.is_some())
    }

    async fn create_role(
        &self,
        name: &str,
        path: &str,
        trust: &Value,
        boundary: Option<String>,
        tags: &Tags,
    ) -> Result<(), Fault> {
        let request = (self.clients.iam().create_role())
            .role_name(name)
            .path(path)
            .assume_role_policy_document(trust.to_string())
            .set_permissions_boundary(boundary)
            .set_tags(write_tags(tags)?);
        self.call("iam:CreateRole", name, request.send()).await.done()
    }

    async fn set_trust(&self, role: &str, trust: &Value) -> Result<(), Fault> {
        let request = self.clients.iam().update_assume_role_policy().role_name(role).policy_document(trust.to_string());
        self.call("iam:UpdateAssumeRolePolicy", role, request.send()).await.done()
    }

    async fn set_boundary(&self, role: &str, boundary: Option<&str>) -> Result<(), Fault> {
        let iam = self.clients.iam();
        let Some(arn) = boundary else {
            let request = iam.delete_role_permissions_boundary().role_name(role);
            return self.call("iam:DeleteRolePermissionsBoundary", role, request.send()).await.done_or(GONE);
        };
        let request = iam.put_role_permissions_boundary().role_name(role).permissions_boundary(arn);
        self.call("iam:PutRolePermissionsBoundary", role, request.send()).await.done()
    }

    async fn attach_policy(&self, role: &str, arn: &str) -> Result<(), Fault> {
        let request = self.clients.iam().attach_role_policy().role_name(role).policy_arn(arn);
        self.call("iam:AttachRolePolicy", role, request.send()).await.done()
    }

    async fn detach_policy(&self, role: &str, arn: &str) -> Result<(), Fault> {
        let request = self.clients.iam().detach_role_policy().role_name(role).policy_arn(arn);
        self.call("iam:DetachRolePolicy", role, request.send()).await.done_or(GONE)
    }

    async fn put_inline_policy(&self, role: &str, name: &str, document: &Value) -> Result<(), Fault> {
        // Keys are sent sorted, and IAM refuses a lone statement that comes before `Version`.
        let mut document = document.clone();
        document["Statement"] = fitout_plan::document::statements(&document).into();
        let request = self.clients.iam().put_role_policy().role_name(role).policy_name(name);
        self.call("iam:PutRolePolicy", role, request.policy_document(document.to_string()).send()).await.done()
    }

    async fn delete_inline_policy(&self, role: &str, name: &str) -> Result<(), Fault> {
        let request = self.clients.iam().delete_role_policy().role_name(role).policy_name(name);
        self.call("iam:DeleteRolePolicy", role, request.send()).await.done_or(GONE)
    }

    async fn retag_role(&self, name: &str, edit: &TagEdit) -> Result<(), Fault> {
        match edit {
            TagEdit::Set(tags) => {
                let request = self.clients.iam().tag_role().role_name(name).set_tags(write_tags(tags)?);
                self.call("iam:TagRole", name, request.send()).await.done()
            }
            TagEdit::Remove(keys) => {
                let request =
                    self.clients.iam().untag_role().role_name(name).set_tag_keys(filled(keys.iter().cloned()));
                self.call("iam:UntagRole", name, request.send()).await.done_or(GONE)
            }
        }
    }

    async fn instance_profiles(&self, role: &str) -> Result<Vec<String>, Fault> {
        let pages =
            self.clients.iam().list_instance_profiles_for_role().role_name(role).into_paginator().items().send();
        let profiles = self.call("iam:ListInstanceProfilesForRole", role, pages.try_collect()).await.unless(GONE)?;
        Ok(profiles.into_iter().flatten().map(|profile| profile.instance_profile_name).collect())
    }

    async fn delete_role(&self, name: &str) -> Result<(), Fault> {
        let iam = self.clients.iam();
        for profile in self.instance_profiles(name).await? {
            let request = iam.remove_role_from_instance_profile().role_name(name).instance_profile_name(&profile);
            self.call("iam:RemoveRoleFromInstanceProfile", &profile, request.send()).await.done_or(GONE)?;
        }
        self.call("iam:DeleteRole", name, iam.delete_role().role_name(name).send()).await.done_or(GONE)
    }
}

fn trust(role: &aws_sdk_iam::types::Role) -> Result<Value, Fault> {
    document(role.assume_role_policy_document().unwrap_or_default(), &role.role_name)
}

/// IAM percent-encodes as RFC 3986 does, so a `+` is a plus.
fn document(encoded: &str, role: &str) -> Result<Value, Fault> {
    serde_json::from_str(&percent_decode_str(encoded).decode_utf8_lossy())
        .map_err(|error| Fault::invalid(format!("IAM gave a policy of role {role} that is not JSON: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_policy_is_decoded_once_and_keeps_its_plus_signs() {
        let decoded = document("%7B%22Sid%22%3A%22a+b%2520c%20%C3%A9%22%7D", "r").unwrap();
        assert_eq!(decoded, serde_json::json!({"Sid": "a+b%20c é"}));
    }
}
