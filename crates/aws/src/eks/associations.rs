//! Pod Identity associations.

use async_trait::async_trait;
use aws_sdk_eks::types::PodIdentityAssociation;
use fitout_plan::kinds::association::{Answer, Read, Write};
use fitout_plan::live::{Association, AssociationSummary, Tags};
use fitout_plan::{Fault, Reads, Receipt, Writes};

use super::{GONE, read_map, write_map};
use crate::Aws;
use crate::errors::Outcome;
use crate::wire::{subject, text, time};

#[async_trait]
impl Reads<Read> for Aws {
    type Answer = Answer;

    async fn read(&self, read: &Read) -> Result<Answer, Fault> {
        Ok(match read {
            Read::All {} => Answer::All(self.associations().await?),
            Read::ById { id } => Answer::ById(self.association(id).await?),
        })
    }
}

#[async_trait]
impl Writes<Write> for Aws {
    async fn write(&self, write: &Write) -> Result<Receipt, Fault> {
        match write {
            Write::Create { namespace, service_account, role_arn, tags } => {
                self.create_association(namespace, service_account, role_arn, tags).await?
            }
            Write::Update { id, role_arn } => self.update_association(id, role_arn).await?,
            Write::Delete { id } => self.delete_association(id).await?,
            Write::Retag { arn, edit, .. } => self.retag_in_eks(arn, edit).await?,
        }
        Ok(None)
    }
}

impl Aws {
    async fn associations(&self) -> Result<Vec<AssociationSummary>, Fault> {
        let request = self.clients.eks().list_pod_identity_associations().cluster_name(&self.cluster);
        let pages = request.into_paginator().items().send();
        Ok((self.call("eks:ListPodIdentityAssociations", &self.cluster, pages.try_collect()).await?.into_iter())
            .map(|live| AssociationSummary {
                id: text(live.association_id),
                namespace: text(live.namespace),
                service_account: text(live.service_account),
                owner_arn: live.owner_arn.filter(|arn| !arn.is_empty()),
            })
            .collect())
    }

    pub(super) async fn describe_association(&self, id: &str) -> Result<Option<PodIdentityAssociation>, Fault> {
        const ACTION: &str = "eks:DescribePodIdentityAssociation";
        let request = self.clients.eks().describe_pod_identity_association().cluster_name(&self.cluster);
        let reply = self.call(ACTION, id, request.association_id(id).send()).await.unless(GONE)?;
        reply.map(|reply| subject(reply.association, ACTION)).transpose()
    }

    async fn association(&self, id: &str) -> Result<Option<Association>, Fault> {
        Ok(self.describe_association(id).await?.map(|live| Association {
            id: text(live.association_id),
            arn: text(live.association_arn),
            role_arn: text(live.role_arn),
            modified_at: time(live.modified_at),
            tags: read_map(live.tags),
        }))
    }

    async fn create_association(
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

    async fn update_association(&self, id: &str, role_arn: &str) -> Result<(), Fault> {
        let request = self.clients.eks().update_pod_identity_association().cluster_name(&self.cluster);
        let request = request.association_id(id).role_arn(role_arn);
        self.call("eks:UpdatePodIdentityAssociation", id, request.send()).await.done()
    }

    async fn delete_association(&self, id: &str) -> Result<(), Fault> {
        let request = self.clients.eks().delete_pod_identity_association().cluster_name(&self.cluster);
        self.call("eks:DeletePodIdentityAssociation", id, request.association_id(id).send()).await.done_or(GONE)
    }
}
