//! Access entries and Pod Identity associations.

use std::collections::BTreeSet;

use aws_sdk_eks::types::{AccessScope, AccessScopeType, PodIdentityAssociation};
use fitout_plan::Fault;
use fitout_plan::live::{AccessEntry, AccessEntrySettings, AccessPolicies, Association, AssociationSummary, Tags};

use super::{GONE, read_map, write_map};
use crate::Aws;
use crate::errors::Outcome;
use crate::wire::{filled, subject, text, time};

impl Aws {
    pub(crate) async fn access_entry_principals(&self) -> Result<Vec<String>, Fault> {
        let pages = self.clients.eks().list_access_entries().cluster_name(&self.cluster).into_paginator();
        Ok(self.call("eks:ListAccessEntries", &self.cluster, pages.items().send().try_collect()).await?)
    }

    pub(crate) async fn access_entry(&self, principal: &str) -> Result<Option<AccessEntry>, Fault> {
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

    pub(crate) async fn create_access_entry(&self, settings: &AccessEntrySettings, tags: &Tags) -> Result<(), Fault> {
        let request = (self.clients.eks().create_access_entry())
            .cluster_name(&self.cluster)
            .principal_arn(&settings.principal)
            .r#type(&settings.entry_type)
            .set_username(settings.username.clone())
            .set_kubernetes_groups(filled(settings.groups.iter().cloned()))
            .set_tags(write_map(tags));
        self.call("eks:CreateAccessEntry", &settings.principal, request.send()).await.done()
    }

    pub(crate) async fn update_access_entry(&self, settings: &AccessEntrySettings) -> Result<(), Fault> {
        let request = (self.clients.eks().update_access_entry())
            .cluster_name(&self.cluster)
            .principal_arn(&settings.principal)
            .set_username(settings.username.clone())
            .set_kubernetes_groups(Some(settings.groups.iter().cloned().collect()));
        self.call("eks:UpdateAccessEntry", &settings.principal, request.send()).await.done()
    }

    pub(crate) async fn delete_access_entry(&self, principal: &str) -> Result<(), Fault> {
        let request = self.clients.eks().delete_access_entry().cluster_name(&self.cluster).principal_arn(principal);
        self.call("eks:DeleteAccessEntry", principal, request.send()).await.done_or(GONE)
    }

    pub(crate) async fn access_policies(&self, principal: &str) -> Result<AccessPolicies, Fault> {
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

    pub(crate) async fn associate_access_policy(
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

    pub(crate) async fn disassociate_access_policy(&self, principal: &str, arn: &str) -> Result<(), Fault> {
        let request = self.clients.eks().disassociate_access_policy().cluster_name(&self.cluster);
        let request = request.principal_arn(principal).policy_arn(arn);
        self.call("eks:DisassociateAccessPolicy", principal, request.send()).await.done_or(GONE)
    }

    pub(crate) async fn associations(&self) -> Result<Vec<AssociationSummary>, Fault> {
        let request = self.clients.eks().list_pod_identity_associations().cluster_name(&self.cluster);
        let pages = request.into_paginator().items().send();
        Ok((self.call("eks:ListPodIdentityAssociations", &self.cluster, pages.try_collect()).await?.into_iter())
            .map(|live| AssociationSummary {
                id: text(live.association_id),
                namespace: text(live.namespace),
                service_account: text(live.service_account),
                owner_arn: live.owner_arn,
            })
            .collect())
    }

    pub(super) async fn describe_association(&self, id: &str) -> Result<Option<PodIdentityAssociation>, Fault> {
        const ACTION: &str = "eks:DescribePodIdentityAssociation";
        let request = self.clients.eks().describe_pod_identity_association().cluster_name(&self.cluster);
        let reply = self.call(ACTION, id, request.association_id(id).send()).await.unless(GONE)?;
        reply.map(|reply| subject(reply.association, ACTION)).transpose()
    }

    pub(crate) async fn association(&self, id: &str) -> Result<Option<Association>, Fault> {
        Ok(self.describe_association(id).await?.map(|live| Association {
            id: text(live.association_id),
            arn: text(live.association_arn),
            role_arn: text(live.role_arn),
            modified_at: time(live.modified_at),
            tags: read_map(live.tags),
        }))
    }

    pub(crate) async fn create_association(
        &self,
        namespace: &str,
        service_account: &str,
        role_arn: &str,
        tags: &Tags,
    ) -> Result<(), Fault> {
        let request = (self.clients.eks().create_pod_identity_association())
            .cluster_name(&self.cluster)
            .namespace(namespace)
            .service_account(service_account)
            .role_arn(role_arn)
            .set_tags(write_map(tags));
        let account = format!("{namespace}/{service_account}");
        self.call("eks:CreatePodIdentityAssociation", &account, request.send()).await.done()
    }

    pub(crate) async fn update_association(&self, id: &str, role_arn: &str) -> Result<(), Fault> {
        let request = self.clients.eks().update_pod_identity_association().cluster_name(&self.cluster);
        let request = request.association_id(id).role_arn(role_arn);
        self.call("eks:UpdatePodIdentityAssociation", id, request.send()).await.done()
    }

    pub(crate) async fn delete_association(&self, id: &str) -> Result<(), Fault> {
        let request = self.clients.eks().delete_pod_identity_association().cluster_name(&self.cluster);
        self.call("eks:DeletePodIdentityAssociation", id, request.association_id(id).send()).await.done_or(GONE)
    }
}
