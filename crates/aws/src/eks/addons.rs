//! Managed add-ons.

use async_trait::async_trait;
use aws_sdk_eks::types::{AddonPodIdentityAssociations, ResolveConflicts};
use fitout_plan::kinds::addon::{Answer, Read, Write};
use fitout_plan::live::{Addon, AddonSettings, AddonVersion, Sensitive, Tags};
use fitout_plan::{Fault, Reads, Receipt, Writes};
use fitout_spec::Arn;
use futures::future::try_join_all;

use super::{GONE, Updated, issue, read_map, write_map};
use crate::Aws;
use crate::errors::Outcome;
use crate::wire::{built, filled, subject, text};

/// An update that omits the values keeps them; this clears them.
const NO_VALUES: &str = "{}";

#[async_trait]
impl Reads<Read> for Aws {
    type Answer = Answer;

    async fn read(&self, read: &Read) -> Result<Answer, Fault> {
        Ok(match read {
            Read::Names {} => Answer::Names(self.addon_names().await?),
            Read::Named { name } => Answer::Named(self.addon(name).await?),
            Read::Updates { name } => Answer::Updates(self.updates(Updated::Addon, name).await?),
            Read::Update { name, id } => Answer::Update(self.update(Updated::Addon, name, id).await?),
            Read::Versions { name, kubernetes } => Answer::Versions(self.addon_versions(name, kubernetes).await?),
            Read::Accounts { name, version } => Answer::Accounts(self.pod_identity_accounts(name, version).await?),
        })
    }
}

#[async_trait]
impl Writes<Write> for Aws {
    async fn write(&self, write: &Write) -> Result<Receipt, Fault> {
        match write {
            Write::Create { name, settings, overwrite, tags } => {
                self.create_addon(name, settings, *overwrite, tags).await?
            }
            Write::Update { name, settings, had_associations } => {
                return self.update_addon(name, settings, *had_associations).await;
            }
            Write::Delete { name, preserve } => self.delete_addon(name, *preserve).await?,
            Write::Retag { arn, edit, .. } => self.retag_in_eks(arn, edit).await?,
        }
        Ok(None)
    }
}

impl Aws {
    async fn addon_names(&self) -> Result<Vec<String>, Fault> {
        let pages = self.clients.eks().list_addons().cluster_name(&self.cluster).into_paginator();
        Ok(self.call("eks:ListAddons", &self.cluster, pages.items().send().try_collect()).await?)
    }

    async fn addon(&self, name: &str) -> Result<Option<Addon>, Fault> {
        const ACTION: &str = "eks:DescribeAddon";
        let request = self.clients.eks().describe_addon().cluster_name(&self.cluster).addon_name(name);
        let Some(reply) = self.call(ACTION, name, request.send()).await.unless(GONE)? else { return Ok(None) };
        let live = subject(reply.addon, ACTION)?;
        let ids: Vec<_> = live.pod_identity_associations().iter().map(|arn| Arn::name_in(arn)).collect();
        let associations = try_join_all(ids.into_iter().map(|id| self.describe_association(id))).await?;
        let values = live.configuration_values.filter(|values| !["", NO_VALUES].contains(&values.trim()));
        let issues = live.health.and_then(|health| health.issues).into_iter().flatten();
        Ok(Some(Addon {
            arn: text(live.addon_arn),
            status: text(live.status),
            issues: issues.map(|found| issue(found.code, found.message, values.as_deref())).collect(),
            settings: AddonSettings {
                version: live.addon_version,
                configuration: values.map(Sensitive),
                role_arn: live.service_account_role_arn.filter(|arn| !arn.is_empty()),
                pod_identities: (associations.into_iter().flatten())
                    .map(|association| (text(association.service_account), text(association.role_arn)))
                    .collect(),
            },
            tags: read_map(live.tags),
        }))
    }

    async fn addon_versions(&self, name: &str, kubernetes: &str) -> Result<Vec<AddonVersion>, Fault> {
        let request = self.clients.eks().describe_addon_versions().addon_name(name).kubernetes_version(kubernetes);
        let pages = request.into_paginator().items().send();
        let addons = self.call("eks:DescribeAddonVersions", name, pages.try_collect()).await.unless(GONE)?;
        Ok((addons.iter().flatten().flat_map(|addon| addon.addon_versions()))
            .map(|live| AddonVersion {
                version: text(live.addon_version()),
                default: (live.compatibilities().iter())
                    .any(|fit| fit.default_version && fit.cluster_version() == Some(kubernetes)),
            })
            .collect())
    }

    async fn pod_identity_accounts(&self, name: &str, version: &str) -> Result<Vec<String>, Fault> {
        let request = self.clients.eks().describe_addon_configuration().addon_name(name).addon_version(version);
        let reply = self.call("eks:DescribeAddonConfiguration", name, request.send()).await?;
        Ok(reply.pod_identity_configuration.into_iter().flatten().filter_map(|it| it.service_account).collect())
    }

    async fn create_addon(
        &self,
        name: &str,
        settings: &AddonSettings,
        overwrite: bool,
        tags: &Tags,
    ) -> Result<(), Fault> {
        let request = (self.clients.eks().create_addon())
            .cluster_name(&self.cluster)
            .addon_name(name)
            .set_addon_version(settings.version.clone())
            .set_configuration_values(values(settings).map(Into::into))
            .set_service_account_role_arn(settings.role_arn.clone())
            .set_pod_identity_associations(filled(pod_identities(settings)?))
            .resolve_conflicts(if overwrite { ResolveConflicts::Overwrite } else { ResolveConflicts::None })
            .set_tags(write_map(tags));
        let reply = self.call("eks:CreateAddon", name, request.send()).await;
        reply.map_err(|failure| failure.hiding(values(settings))).done()
    }

    async fn update_addon(
        &self,
        name: &str,
        settings: &AddonSettings,
        had_associations: bool,
    ) -> Result<Receipt, Fault> {
        let request = (self.clients.eks().update_addon())
            .cluster_name(&self.cluster)
            .addon_name(name)
            .set_addon_version(settings.version.clone())
            .configuration_values(values(settings).unwrap_or(NO_VALUES))
            // Left out, the role is cleared. Associations are cleared by an empty list, which an add-on that
            // takes none may refuse.
            .set_service_account_role_arn(settings.role_arn.clone())
            .set_pod_identity_associations(
                Some(pod_identities(settings)?).filter(|it| had_associations || !it.is_empty()),
            )
            .resolve_conflicts(ResolveConflicts::Overwrite);
        let reply = self.call("eks:UpdateAddon", name, request.send()).await;
        Ok(reply.map_err(|failure| failure.hiding(values(settings)))?.update.and_then(|update| update.id))
    }

    async fn delete_addon(&self, name: &str, preserve: bool) -> Result<(), Fault> {
        let request = self.clients.eks().delete_addon().cluster_name(&self.cluster).addon_name(name).preserve(preserve);
        self.call("eks:DeleteAddon", name, request.send()).await.done_or(GONE)
    }
}

fn values(settings: &AddonSettings) -> Option<&str> {
    settings.configuration.as_ref().map(|values| values.0.as_str())
}

fn pod_identities(settings: &AddonSettings) -> Result<Vec<AddonPodIdentityAssociations>, Fault> {
    let association = AddonPodIdentityAssociations::builder;
    (settings.pod_identities.iter())
        .map(|(account, role)| built(association().service_account(account).role_arn(role).build()))
        .collect()
}
