//! One stack's way into AWS, and the route from each query and operation to its service.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use aws_sdk_sts::error::{ProvideErrorMetadata, SdkError};
use fitout_engine::AwsProvider;
use fitout_plan::live::{Caller, Tags};
use fitout_plan::{Answer, AwsOp, AwsQuery, Fault, Receipt, Taggable};
use tokio::sync::Semaphore;

use crate::Shared;
use crate::clients::{Clients, Service};
use crate::errors::Failure;
use crate::shared::STACK_CALLS;
use crate::token::Token;
use crate::wire::subject;

/// One cluster in one region.
#[derive(Clone)]
pub struct Aws {
    pub(crate) cluster: String,
    pub(crate) clients: Arc<Clients>,
    pub(crate) token: Arc<Mutex<Option<Token>>>,
    limits: Arc<[Limit; Service::ALL.len()]>,
}

struct Limit {
    stack: Semaphore,
    account: Arc<Semaphore>,
}

impl Aws {
    /// Makes no call beyond getting credentials.
    pub async fn connect(cluster: &str, region: &str, role_arn: Option<&str>, shared: &Shared) -> Result<Self, Fault> {
        let clients = shared.clients(region, role_arn).await;
        clients.identity.credentials(region).await?;
        let limits = Service::ALL
            .map(|service| Limit { stack: Semaphore::new(STACK_CALLS), account: shared.limit(clients.quota(service)) });
        Ok(Self { cluster: cluster.into(), clients, token: Arc::default(), limits: Arc::new(limits) })
    }

    /// Sends one request, or all the pages of one. `action` is its name in IAM.
    pub(crate) fn call<'a, T, E>(
        &'a self,
        action: &'static str,
        resource: &'a str,
        request: impl Future<Output = Result<T, SdkError<E>>> + Send + 'a,
    ) -> impl Future<Output = Result<T, Failure>> + Send + 'a
    where
        T: 'a,
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        // The SDKs' futures are large, and would otherwise be part of every caller's.
        let request = Box::pin(request) as futures::future::BoxFuture<'a, _>;
        async move {
            let limit = &self.limits[Service::of(action) as usize];
            let _own = limit.stack.acquire().await;
            let _shared = limit.account.acquire().await;
            tracing::debug!(action, resource, "calling AWS");
            self.clients.send(action, resource, request).await
        }
    }

    async fn caller(&self) -> Result<Caller, Fault> {
        const ACTION: &str = "sts:GetCallerIdentity";
        let reply = self.call(ACTION, "the caller", self.clients.sts().get_caller_identity().send()).await?;
        Ok(Caller { arn: subject(reply.arn, ACTION)? })
    }

    async fn answer(&self, query: &AwsQuery) -> Result<Answer, Fault> {
        use {Answer as A, AwsQuery as Q};
        Ok(match query {
            Q::Cluster {} => A::Cluster(self.cluster().await?),
            Q::Caller {} => A::Caller(self.caller().await?),

            Q::Subnets { vpc } => A::Subnets(self.subnets(vpc).await?),
            Q::RouteTables { vpc } => A::RouteTables(self.route_tables(vpc).await?),
            Q::MarkedSecurityGroups { cluster_arn } => A::MarkedSecurityGroups(self.marked_groups(cluster_arn).await?),
            Q::SecurityGroupNamed { vpc, name } => A::SecurityGroupNamed(self.group_named(vpc, name).await?),
            Q::SecurityGroup { id } => A::SecurityGroup(self.group(id).await?),
            Q::InterfacesIn { group } => A::InterfacesIn(self.interfaces_in(group).await?),
            Q::MarkedTemplates { cluster_arn } => A::MarkedTemplates(self.marked_templates(cluster_arn).await?),
            Q::TemplateNamed { name } => A::TemplateNamed(self.template_named(name).await?),
            Q::TemplateVersions { id } => A::TemplateVersions(self.template_versions(id).await?),
            Q::RootDevice { image } => A::RootDevice(self.root_device(image).await?),
            Q::LatestRelease { ami_type, version } => A::LatestRelease(self.latest_release(ami_type, version).await?),

            Q::RolesUnder { path } => A::RolesUnder(self.roles_under(path).await?),
            Q::Role { name } => A::Role(self.role(name).await?),
            Q::InstanceProfiles { role } => A::InstanceProfiles(self.instance_profiles(role).await?),
            Q::OidcProviderArns {} => A::OidcProviderArns(self.oidc_provider_arns().await?),
            Q::OidcProvider { arn } => A::OidcProvider(self.oidc_provider(arn).await?),

            Q::FileSystems {} => A::FileSystems(self.file_systems().await?),
            Q::Lifecycle { file_system } => A::Lifecycle(self.lifecycle(file_system).await?),
            Q::Backup { file_system } => A::Backup(self.backup(file_system).await?),
            Q::FileSystemPolicy { file_system } => A::FileSystemPolicy(self.file_system_policy(file_system).await?),
            Q::MountTargets { file_system } => A::MountTargets(self.mount_targets(file_system).await?),
            Q::AccessPoints { file_system } => A::AccessPoints(self.access_points(file_system).await?),

            Q::NodeGroupNames {} => A::NodeGroupNames(self.node_group_names().await?),
            Q::NodeGroup { name } => A::NodeGroup(self.node_group(name).await?),
            Q::NodeGroupUpdates { name } => A::NodeGroupUpdates(self.node_group_updates(name).await?),
            Q::NodeGroupUpdate { name, id } => A::NodeGroupUpdate(self.node_group_update(name, id).await?),
            Q::AddonNames {} => A::AddonNames(self.addon_names().await?),
            Q::Addon { name } => A::Addon(self.addon(name).await?),
            Q::AddonUpdates { name } => A::AddonUpdates(self.addon_updates(name).await?),
            Q::AddonUpdate { name, id } => A::AddonUpdate(self.addon_update(name, id).await?),
            Q::AddonVersions { name, kubernetes } => A::AddonVersions(self.addon_versions(name, kubernetes).await?),
            Q::AccessEntryPrincipals {} => A::AccessEntryPrincipals(self.access_entry_principals().await?),
            Q::AccessEntry { principal } => A::AccessEntry(self.access_entry(principal).await?),
            Q::AccessPolicies { principal } => A::AccessPolicies(self.access_policies(principal).await?),
            Q::Associations {} => A::Associations(self.associations().await?),
            Q::Association { id } => A::Association(self.association(id).await?),
        })
    }

    async fn perform(&self, op: &AwsOp) -> Result<Receipt, Fault> {
        use AwsOp::*;
        match op {
            Tag { target, tags } => self.tag(target, tags).await?,
            Untag { target, keys } => self.untag(target, keys.iter().cloned().collect()).await?,

            CreateOidcProvider { url, client_id, tags } => self.create_oidc_provider(url, client_id, tags).await?,
            AddClientId { arn, client_id } => self.add_client_id(arn, client_id).await?,
            RemoveClientId { arn, client_id } => self.remove_client_id(arn, client_id).await?,
            DeleteOidcProvider { arn } => self.delete_oidc_provider(arn).await?,

            CreateRole { name, path, trust, boundary, tags } => {
                self.create_role(name, path, trust, boundary.clone(), tags).await?
            }
            SetTrust { role, trust } => self.set_trust(role, trust).await?,
            SetBoundary { role, boundary } => self.set_boundary(role, boundary.as_deref()).await?,
            AttachPolicy { role, arn } => self.attach_policy(role, arn).await?,
            DetachPolicy { role, arn } => self.detach_policy(role, arn).await?,
            PutInlinePolicy { role, name, document } => self.put_inline_policy(role, name, document).await?,
            DeleteInlinePolicy { role, name } => self.delete_inline_policy(role, name).await?,
            DeleteRole { name } => self.delete_role(name).await?,

            CreateSecurityGroup { vpc, name, description, tags } => {
                self.create_group(vpc, name, description, tags).await?
            }
            Authorize { group, rules } => self.authorize(group, rules).await?,
            Revoke { group, rules } => self.revoke(group, rules).await?,
            DeleteSecurityGroup { id } => self.delete_group(id).await?,

            CreateTemplate { name, description, data, tags } => {
                self.create_template(name, description, data, tags).await?
            }
            CreateTemplateVersion { id, description, data } => {
                self.create_template_version(id, description, data).await?
            }
            DeleteTemplate { id } => self.delete_template(id).await?,

            CreateFileSystem { token, encrypted, kms_key, performance_mode, throughput, backup, tags } => {
                let request = (self.clients.efs().create_file_system())
                    .encrypted(*encrypted)
                    .set_kms_key_id(kms_key.clone())
                    .performance_mode(performance_mode.as_str().into())
                    .backup(*backup);
                self.create_file_system(request, token, throughput, tags).await?
            }
            SetThroughput { file_system, throughput } => self.set_throughput(file_system, throughput).await?,
            SetLifecycle { file_system, lifecycle } => self.set_lifecycle(file_system, lifecycle).await?,
            SetBackup { file_system, enabled } => self.set_backup(file_system, *enabled).await?,
            SetFileSystemPolicy { file_system, policy } => {
                self.set_file_system_policy(file_system, policy.as_ref()).await?
            }
            DeleteFileSystem { id } => self.delete_file_system(id).await?,
            CreateMountTarget { file_system, subnet, group } => {
                self.create_mount_target(file_system, subnet, group).await?
            }
            SetMountTargetGroups { id, groups, .. } => self.set_mount_target_groups(id, groups).await?,
            DeleteMountTarget { id, .. } => self.delete_mount_target(id).await?,
            CreateAccessPoint { file_system, token, settings, tags } => {
                self.create_access_point(file_system, token, settings, tags).await?
            }
            DeleteAccessPoint { id, .. } => self.delete_access_point(id).await?,

            CreateNodeGroup { settings, new_role } => self.create_node_group(settings, *new_role).await?,
            ConfigureNodeGroup { name, config } => return self.configure_node_group(name, config).await,
            RollNodeGroup { name, target, force } => return self.roll_node_group(name, target, *force).await,
            DeleteNodeGroup { name } => self.delete_node_group(name).await?,

            CreateAddon { name, settings, overwrite, tags } => {
                self.create_addon(name, settings, *overwrite, tags).await?
            }
            UpdateAddon { name, settings } => return self.update_addon(name, settings).await,
            DeleteAddon { name, preserve } => self.delete_addon(name, *preserve).await?,

            CreateAccessEntry { settings, tags } => self.create_access_entry(settings, tags).await?,
            UpdateAccessEntry { settings } => self.update_access_entry(settings).await?,
            AssociateAccessPolicy { principal, arn, namespaces } => {
                self.associate_access_policy(principal, arn, namespaces).await?
            }
            DisassociateAccessPolicy { principal, arn } => self.disassociate_access_policy(principal, arn).await?,
            DeleteAccessEntry { principal } => self.delete_access_entry(principal).await?,

            CreateAssociation { namespace, service_account, role_arn, tags } => {
                self.create_association(namespace, service_account, role_arn, tags).await?
            }
            UpdateAssociation { id, role_arn } => self.update_association(id, role_arn).await?,
            DeleteAssociation { id } => self.delete_association(id).await?,
        }
        Ok(None)
    }

    async fn tag(&self, target: &Taggable, tags: &Tags) -> Result<(), Fault> {
        use Taggable::*;
        match target {
            _ if tags.is_empty() => Ok(()),
            Role { name } => self.tag_role(name, tags).await,
            OidcProvider { arn } => self.tag_oidc_provider(arn, tags).await,
            SecurityGroup { id } | Template { id } => self.tag_in_ec2(id, tags).await,
            FileSystem { id } | AccessPoint { id, .. } => self.tag_in_efs(id, tags).await,
            NodeGroup { arn, .. } | Addon { arn, .. } | AccessEntry { arn, .. } | Association { arn, .. } => {
                self.tag_in_eks(arn, tags).await
            }
        }
    }

    async fn untag(&self, target: &Taggable, keys: Vec<String>) -> Result<(), Fault> {
        use Taggable::*;
        match target {
            // To EC2, no keys means every tag.
            _ if keys.is_empty() => Ok(()),
            Role { name } => self.untag_role(name, keys).await,
            OidcProvider { arn } => self.untag_oidc_provider(arn, keys).await,
            SecurityGroup { id } | Template { id } => self.untag_in_ec2(id, keys).await,
            FileSystem { id } | AccessPoint { id, .. } => self.untag_in_efs(id, keys).await,
            NodeGroup { arn, .. } | Addon { arn, .. } | AccessEntry { arn, .. } | Association { arn, .. } => {
                self.untag_in_eks(arn, keys).await
            }
        }
    }
}

#[async_trait]
impl AwsProvider for Aws {
    async fn read(&self, query: &AwsQuery) -> Result<Answer, Fault> {
        self.clients.with_live_credentials(|| self.answer(query)).await
    }

    async fn write(&self, op: &AwsOp) -> Result<Receipt, Fault> {
        self.clients.with_live_credentials(|| self.perform(op)).await
    }
}
