//! Roles and OIDC providers.

use aws_sdk_iam::types::Tag;
use fitout_plan::live::{OidcProvider, Role, RoleSummary, Tags};
use fitout_plan::{Fault, FaultKind};
use futures::future::try_join_all;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::Aws;
use crate::errors::Outcome;
use crate::wire::{built, filled, subject, time};

const GONE: &[&str] = &["NoSuchEntity"];

impl Aws {
    pub(crate) async fn roles_under(&self, path: &str) -> Result<Vec<RoleSummary>, Fault> {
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

    pub(crate) async fn create_role(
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

    pub(crate) async fn set_trust(&self, role: &str, trust: &Value) -> Result<(), Fault> {
        let request = self.clients.iam().update_assume_role_policy().role_name(role).policy_document(trust.to_string());
        self.call("iam:UpdateAssumeRolePolicy", role, request.send()).await.done()
    }

    pub(crate) async fn set_boundary(&self, role: &str, boundary: Option<&str>) -> Result<(), Fault> {
        let iam = self.clients.iam();
        let Some(arn) = boundary else {
            let request = iam.delete_role_permissions_boundary().role_name(role);
            return self.call("iam:DeleteRolePermissionsBoundary", role, request.send()).await.done_or(GONE);
        };
        let request = iam.put_role_permissions_boundary().role_name(role).permissions_boundary(arn);
        self.call("iam:PutRolePermissionsBoundary", role, request.send()).await.done()
    }

    pub(crate) async fn attach_policy(&self, role: &str, arn: &str) -> Result<(), Fault> {
        let request = self.clients.iam().attach_role_policy().role_name(role).policy_arn(arn);
        self.call("iam:AttachRolePolicy", role, request.send()).await.done()
    }

    pub(crate) async fn detach_policy(&self, role: &str, arn: &str) -> Result<(), Fault> {
        let request = self.clients.iam().detach_role_policy().role_name(role).policy_arn(arn);
        self.call("iam:DetachRolePolicy", role, request.send()).await.done_or(GONE)
    }

    pub(crate) async fn put_inline_policy(&self, role: &str, name: &str, document: &Value) -> Result<(), Fault> {
        let request = self.clients.iam().put_role_policy().role_name(role).policy_name(name);
        self.call("iam:PutRolePolicy", role, request.policy_document(document.to_string()).send()).await.done()
    }

    pub(crate) async fn delete_inline_policy(&self, role: &str, name: &str) -> Result<(), Fault> {
        let request = self.clients.iam().delete_role_policy().role_name(role).policy_name(name);
        self.call("iam:DeleteRolePolicy", role, request.send()).await.done_or(GONE)
    }

    pub(crate) async fn instance_profiles(&self, role: &str) -> Result<Vec<String>, Fault> {
        let pages =
            self.clients.iam().list_instance_profiles_for_role().role_name(role).into_paginator().items().send();
        let profiles = self.call("iam:ListInstanceProfilesForRole", role, pages.try_collect()).await.unless(GONE)?;
        Ok(profiles.into_iter().flatten().map(|profile| profile.instance_profile_name).collect())
    }

    pub(crate) async fn delete_role(&self, name: &str) -> Result<(), Fault> {
        let iam = self.clients.iam();
        for profile in self.instance_profiles(name).await? {
            let request = iam.remove_role_from_instance_profile().role_name(name).instance_profile_name(&profile);
            self.call("iam:RemoveRoleFromInstanceProfile", &profile, request.send()).await.done_or(GONE)?;
        }
        self.call("iam:DeleteRole", name, iam.delete_role().role_name(name).send()).await.done_or(GONE)
    }

    pub(crate) async fn tag_role(&self, name: &str, tags: &Tags) -> Result<(), Fault> {
        let request = self.clients.iam().tag_role().role_name(name).set_tags(write_tags(tags)?);
        self.call("iam:TagRole", name, request.send()).await.done()
    }

    pub(crate) async fn untag_role(&self, name: &str, keys: Vec<String>) -> Result<(), Fault> {
        let request = self.clients.iam().untag_role().role_name(name).set_tag_keys(Some(keys));
        self.call("iam:UntagRole", name, request.send()).await.done_or(GONE)
    }

    pub(crate) async fn oidc_provider_arns(&self) -> Result<Vec<String>, Fault> {
        let request = self.clients.iam().list_open_id_connect_providers();
        let reply = self.call("iam:ListOpenIDConnectProviders", "the account", request.send()).await?;
        Ok(reply.open_id_connect_provider_list.into_iter().flatten().filter_map(|entry| entry.arn).collect())
    }

    pub(crate) async fn oidc_provider(&self, arn: &str) -> Result<Option<OidcProvider>, Fault> {
        let request = self.clients.iam().get_open_id_connect_provider().open_id_connect_provider_arn(arn);
        let reply = self.call("iam:GetOpenIDConnectProvider", arn, request.send()).await.unless(GONE)?;
        Ok(reply.map(|reply| OidcProvider {
            arn: arn.into(),
            client_ids: reply.client_id_list().iter().cloned().collect(),
            tags: read_tags(reply.tags()),
        }))
    }

    pub(crate) async fn create_oidc_provider(&self, url: &str, client_id: &str, tags: &Tags) -> Result<(), Fault> {
        let request = self.clients.iam().create_open_id_connect_provider().url(url).client_id_list(client_id);
        self.call("iam:CreateOpenIDConnectProvider", url, request.set_tags(write_tags(tags)?).send()).await.done()
    }

    pub(crate) async fn add_client_id(&self, arn: &str, client_id: &str) -> Result<(), Fault> {
        let request = self.clients.iam().add_client_id_to_open_id_connect_provider();
        let request = request.open_id_connect_provider_arn(arn).client_id(client_id);
        self.call("iam:AddClientIDToOpenIDConnectProvider", arn, request.send()).await.done()
    }

    pub(crate) async fn remove_client_id(&self, arn: &str, client_id: &str) -> Result<(), Fault> {
        let request = self.clients.iam().remove_client_id_from_open_id_connect_provider();
        let request = request.open_id_connect_provider_arn(arn).client_id(client_id);
        self.call("iam:RemoveClientIDFromOpenIDConnectProvider", arn, request.send()).await.done_or(GONE)
    }

    pub(crate) async fn delete_oidc_provider(&self, arn: &str) -> Result<(), Fault> {
        let request = self.clients.iam().delete_open_id_connect_provider().open_id_connect_provider_arn(arn);
        self.call("iam:DeleteOpenIDConnectProvider", arn, request.send()).await.done_or(GONE)
    }

    pub(crate) async fn tag_oidc_provider(&self, arn: &str, tags: &Tags) -> Result<(), Fault> {
        let request = self.clients.iam().tag_open_id_connect_provider().open_id_connect_provider_arn(arn);
        self.call("iam:TagOpenIDConnectProvider", arn, request.set_tags(write_tags(tags)?).send()).await.done()
    }

    pub(crate) async fn untag_oidc_provider(&self, arn: &str, keys: Vec<String>) -> Result<(), Fault> {
        let request = self.clients.iam().untag_open_id_connect_provider().open_id_connect_provider_arn(arn);
        self.call("iam:UntagOpenIDConnectProvider", arn, request.set_tag_keys(Some(keys)).send()).await.done_or(GONE)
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

fn read_tags(tags: &[Tag]) -> Tags {
    tags.iter().map(|tag| (tag.key.clone(), tag.value.clone())).collect()
}

fn write_tags(tags: &Tags) -> Result<Option<Vec<Tag>>, Fault> {
    filled::<_, Result<_, _>>(tags.iter().map(|(key, value)| built(Tag::builder().key(key).value(value).build())))
        .transpose()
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
