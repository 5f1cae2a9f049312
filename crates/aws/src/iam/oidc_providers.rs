//! OIDC providers.

use async_trait::async_trait;
use fitout_plan::kinds::oidc_provider::{Answer, Read, Write};
use fitout_plan::live::{OidcProvider, Tags};
use fitout_plan::{Fault, Reads, Receipt, TagEdit, Writes};

use super::{GONE, read_tags, write_tags};
use crate::Aws;
use crate::errors::Outcome;
use crate::wire::filled;

#[async_trait]
impl Reads<Read> for Aws {
    type Answer = Answer;

    async fn read(&self, read: &Read) -> Result<Answer, Fault> {
        Ok(match read {
            Read::Arns {} => Answer::Arns(self.oidc_provider_arns().await?),
            Read::ByArn { arn } => Answer::ByArn(self.oidc_provider(arn).await?),
        })
    }
}

#[async_trait]
impl Writes<Write> for Aws {
    async fn write(&self, write: &Write) -> Result<Receipt, Fault> {
        match write {
            Write::Create { url, client_id, tags } => self.create_oidc_provider(url, client_id, tags).await?,
            Write::AddClientId { arn, client_id } => self.add_client_id(arn, client_id).await?,
            Write::RemoveClientId { arn, client_id } => self.remove_client_id(arn, client_id).await?,
            Write::Delete { arn } => self.delete_oidc_provider(arn).await?,
            Write::Retag { arn, edit } => self.retag_oidc_provider(arn, edit).await?,
        }
        Ok(None)
    }
}

impl Aws {
    async fn oidc_provider_arns(&self) -> Result<Vec<String>, Fault> {
        let request = self.clients.iam().list_open_id_connect_providers();
        let reply = self.call("iam:ListOpenIDConnectProviders", "the account", request.send()).await?;
        Ok(reply.open_id_connect_provider_list.into_iter().flatten().filter_map(|entry| entry.arn).collect())
    }

    async fn oidc_provider(&self, arn: &str) -> Result<Option<OidcProvider>, Fault> {
        let request = self.clients.iam().get_open_id_connect_provider().open_id_connect_provider_arn(arn);
        let reply = self.call("iam:GetOpenIDConnectProvider", arn, request.send()).await.unless(GONE)?;
        Ok(reply.map(|reply| OidcProvider {
            arn: arn.into(),
            client_ids: reply.client_id_list().iter().cloned().collect(),
            tags: read_tags(reply.tags()),
        }))
    }

    async fn create_oidc_provider(&self, url: &str, client_id: &str, tags: &Tags) -> Result<(), Fault> {
        let request = self.clients.iam().create_open_id_connect_provider().url(url).client_id_list(client_id);
        self.call("iam:CreateOpenIDConnectProvider", url, request.set_tags(write_tags(tags)?).send()).await.done()
    }

    async fn add_client_id(&self, arn: &str, client_id: &str) -> Result<(), Fault> {
        let request = self.clients.iam().add_client_id_to_open_id_connect_provider();
        let request = request.open_id_connect_provider_arn(arn).client_id(client_id);
        self.call("iam:AddClientIDToOpenIDConnectProvider", arn, request.send()).await.done()
    }

    async fn remove_client_id(&self, arn: &str, client_id: &str) -> Result<(), Fault> {
        let request = self.clients.iam().remove_client_id_from_open_id_connect_provider();
        let request = request.open_id_connect_provider_arn(arn).client_id(client_id);
        self.call("iam:RemoveClientIDFromOpenIDConnectProvider", arn, request.send()).await.done_or(GONE)
    }

    async fn retag_oidc_provider(&self, arn: &str, edit: &TagEdit) -> Result<(), Fault> {
        match edit {
            TagEdit::Set(tags) => {
                let request = self
                    .clients
                    .iam()
                    .tag_open_id_connect_provider()
                    .open_id_connect_provider_arn(arn)
                    .set_tags(write_tags(tags)?);
                self.call("iam:TagOpenIDConnectProvider", arn, request.send()).await.done()
            }
            TagEdit::Remove(keys) => {
                let request = self
                    .clients
                    .iam()
                    .untag_open_id_connect_provider()
                    .open_id_connect_provider_arn(arn)
                    .set_tag_keys(filled(keys.iter().cloned()));
                self.call("iam:UntagOpenIDConnectProvider", arn, request.send()).await.done_or(GONE)
            }
        }
    }

    async fn delete_oidc_provider(&self, arn: &str) -> Result<(), Fault> {
        let request = self.clients.iam().delete_open_id_connect_provider().open_id_connect_provider_arn(arn);
        self.call("iam:DeleteOpenIDConnectProvider", arn, request.send()).await.done_or(GONE)
    }
}
