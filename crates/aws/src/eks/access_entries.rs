//! Access entries.

use std::collections::BTreeSet;

use async_trait::async_trait;
use aws_sdk_eks::types::{AccessScope, AccessScopeType};
use fitout_plan::kinds::access_entry::{Answer, Read, Write};
use fitout_plan::live::{AccessEntry, AccessEntrySettings, AccessPolicies, Tags};
use fitout_plan::{Fault, Reads, Receipt, Writes};

use super::{GONE, read_map, write_map};
use crate::Aws;
use crate::errors::Outcome;
use crate::wire::{filled, subject, text, time};

#[async_trait]
impl Reads<Read> for Aws {
    type Answer = Answer;

    async fn read(&self, read: &Read) -> Result<Answer, Fault> {
        Ok(match read {
            Read::User { name } => Answer::User(self.user_arn(name).await?),
            Read::Principals {} => Answer::Principals(self.access_entry_principals().await?),
            Read::PolicyNames {} => Answer::PolicyNames(self.access_policy_names().await?),
            Read::For { principal } => Answer::For(self.access_entry(principal).await?),
            Read::Policies { principal } => Answer::Policies(self.access_policies(principal).await?),
        })
    }
}

#[async_trait]
impl Writes<Write> for Aws {
    async fn write(&self, write: &Write) -> Result<Receipt, Fault> {
        match write {
            Write::Create { settings, tags } => self.create_access_entry(settings, tags).await?,
            Write::Update { settings } => self.update_access_entry(settings).await?,
            Write::AssociatePolicy { principal, arn, namespaces } => {
                self.associate_access_policy(principal, arn, namespaces).await?
            }
            Write::DisassociatePolicy { principal, arn } => self.disassociate_access_policy(principal, arn).await?,
            Write::Delete { principal } => self.delete_access_entry(principal).await?,
            Write::Retag { arn, edit, .. } => self.retag_in_eks(arn, edit).await?,
        }
        Ok(None)
    }
}

impl Aws {
    async fn access_entry_principals(&self) -> Result<Vec<String>, Fault> {
        let pages = self.clients.eks().list_access_entries().cluster_name(&self.cluster).into_paginator();
        Ok(self.call("eks:ListAccessEntries", &self.cluster, pages.items().send().try_collect()).await?)
    }

    async fn access_policy_names(&self) -> Result<BTreeSet<String>, Fault> {
        let pages = self.clients.eks().list_access_policies().into_paginator();
        let policies = self.call("eks:ListAccessPolicies", &self.cluster, pages.items().send().try_collect()).await?;
        Ok(policies.into_iter().filter_map(|policy| policy.name).collect())
    }

    async fn access_entry(&self, principal: &str) -> Result<Option<AccessEntry>, Fault> {
        const ACTION: &str = "eks:DescribeAccessEntry";
        let request = self.clients.eks().describe_access_entry().cluster_name(&self.cluster).principal_arn(principal);
        let Some(reply) = self.call(ACTION, principal, request.send()).await.unless(GONE)? else { return Ok(None) };
        let live = subject(reply.access_entry, ACTION)?;
        Ok(Some(AccessEntry {
            created_at: time(live.created_at),
            settings: AccessEntrySettings {
                principal: text(live.principal_arn),
                entry_type: text(live.r#type),
                username: live.username,
                groups: live.kubernetes_groups.into_iter().flatten().collect(),
            },
            arn: text(live.access_entry_arn),
            tags: read_map(live.tags),
        }))
    }

    async fn create_access_entry(&self, settings: &AccessEntrySettings, tags: &Tags) -> Result<(), Fault> {
        let request = (self.clients.eks().create_access_entry())
            .cluster_name(&self.cluster)
            .principal_arn(&settings.principal)
            .r#type(&settings.entry_type)
            .set_username(settings.username.clone())
            .set_kubernetes_groups(filled(settings.groups.iter().cloned()))
            .set_tags(write_map(tags));
        self.call("eks:CreateAccessEntry", &settings.principal, request.send()).await.done()
    }

    async fn update_access_entry(&self, settings: &AccessEntrySettings) -> Result<(), Fault> {
        let request = (self.clients.eks().update_access_entry())
            .cluster_name(&self.cluster)
            .principal_arn(&settings.principal)
            .set_username(settings.username.clone())
            .set_kubernetes_groups(Some(settings.groups.iter().cloned().collect()));
        self.call("eks:UpdateAccessEntry", &settings.principal, request.send()).await.done()
    }

    async fn delete_access_entry(&self, principal: &str) -> Result<(), Fault> {
        let request = self.clients.eks().delete_access_entry().cluster_name(&self.cluster).principal_arn(principal);
        self.call("eks:DeleteAccessEntry", principal, request.send()).await.done_or(GONE)
    }

    async fn access_policies(&self, principal: &str) -> Result<AccessPolicies, Fault> {
        let request = self.clients.eks().list_associated_access_policies().cluster_name(&self.cluster);
        let pages = request.principal_arn(principal).into_paginator().items().send();
        let policies = self.call("eks:ListAssociatedAccessPolicies", principal, pages.try_collect()).await;
        Ok((policies.unless(GONE)?.into_iter().flatten())
            .map(|policy| {
                let namespaces = policy.access_scope.and_then(|scope| scope.namespaces);
                (text(policy.policy_arn), namespaces.into_iter().flatten().collect())
            })
            .collect())
    }

    async fn associate_access_policy(
        &self,
        principal: &str,
        arn: &str,
        namespaces: &BTreeSet<String>,
    ) -> Result<(), Fault> {
        let scope = AccessScope::builder()
            .r#type(if namespaces.is_empty() { AccessScopeType::Cluster } else { AccessScopeType::Namespace })
            .set_namespaces(filled(namespaces.iter().cloned()));
        let request = self.clients.eks().associate_access_policy().cluster_name(&self.cluster);
        let request = request.principal_arn(principal).policy_arn(arn).access_scope(scope.build());
        self.call("eks:AssociateAccessPolicy", principal, request.send()).await.done()
    }

    async fn disassociate_access_policy(&self, principal: &str, arn: &str) -> Result<(), Fault> {
        let request = self.clients.eks().disassociate_access_policy().cluster_name(&self.cluster);
        let request = request.principal_arn(principal).policy_arn(arn);
        self.call("eks:DisassociateAccessPolicy", principal, request.send()).await.done_or(GONE)
    }
}
