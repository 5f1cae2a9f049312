//! Every read that fitout makes. The planner asks; a provider answers completely or fails.
//!
//! `None` and an empty list mean that the other side said "absent", and never that a read failed.

use serde_json::Value;

use crate::live::*;
use crate::view::{Known, View};

macro_rules! queries {
    ($($side:ident($query:ident) {
        $($(#[$doc:meta])* $name:ident $method:ident($($arg:ident: $arg_type:ty),*) -> $answer:ty;)*
    })*) => {
        $(
            #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
            pub enum $query { $($(#[$doc])* $name { $($arg: $arg_type),* }),* }

            impl From<$query> for Query {
                fn from(query: $query) -> Self {
                    Self::$side(query)
                }
            }
        )*

        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Query { $($side($query)),* }

        /// The answer to the query of the same name.
        #[derive(Clone, Debug)]
        #[allow(clippy::large_enum_variant, reason = "answers are few, and held behind an Arc")]
        pub enum Answer { $($($name($answer)),*),* }

        impl<'a> View<'a> {
            $($(
                pub fn $method(&self, $($arg: impl Into<$arg_type>),*) -> Known<&'a $answer> {
                    match self.answer($query::$name { $($arg: $arg.into()),* }.into())? {
                        Answer::$name(answer) => Ok(answer),
                        _ => Err(crate::Fault::invalid(concat!("wrong answer to ", stringify!($name))).into()),
                    }
                }
            )*)*
        }
    };
}

queries! {
    Aws(AwsQuery) {
        Cluster cluster() -> Option<Cluster>;
        Caller caller() -> Caller;

        Subnets subnets(vpc: String) -> Vec<Subnet>;
        RouteTables route_tables(vpc: String) -> Vec<RouteTable>;
        /// Those whose `fitout:cluster` tag is this ARN.
        MarkedSecurityGroups marked_security_groups(cluster_arn: String) -> Vec<SecurityGroup>;
        SecurityGroupNamed security_group_named(vpc: String, name: String) -> Option<SecurityGroup>;
        SecurityGroup security_group(id: String) -> Option<SecurityGroup>;
        InterfacesIn interfaces_in(group: String) -> Vec<NetworkInterface>;
        /// Those whose `fitout:cluster` tag is this ARN.
        MarkedTemplates marked_templates(cluster_arn: String) -> Vec<LaunchTemplate>;
        TemplateNamed template_named(name: String) -> Option<LaunchTemplate>;
        /// Empty when the template is gone.
        TemplateVersions template_versions(id: String) -> Vec<TemplateVersion>;
        /// The root device of an AMI.
        RootDevice root_device(image: String) -> Option<String>;
        /// The newest release of an EKS AMI type, as CreateNodegroup takes it; `None` if the version lacks the type.
        LatestRelease latest_release(ami_type: String, version: String) -> Option<String>;

        RolesUnder roles_under(path: String) -> Vec<RoleSummary>;
        Role role(name: String) -> Option<Role>;
        /// The names of those that hold the role.
        InstanceProfiles instance_profiles(role: String) -> Vec<String>;
        OidcProviderArns oidc_provider_arns() -> Vec<String>;
        OidcProvider oidc_provider(arn: String) -> Option<OidcProvider>;

        /// All in the region. Here and below, what EFS lists as `deleted` is left out.
        FileSystems file_systems() -> Vec<FileSystem>;
        Lifecycle lifecycle(file_system: String) -> Lifecycle;
        /// Enabled or being enabled.
        Backup backup(file_system: String) -> bool;
        FileSystemPolicy file_system_policy(file_system: String) -> Option<Value>;
        /// Empty when the file system is gone.
        MountTargets mount_targets(file_system: String) -> Vec<MountTarget>;
        /// Empty when the file system is gone.
        AccessPoints access_points(file_system: String) -> Vec<AccessPoint>;

        NodeGroupNames node_group_names() -> Vec<String>;
        NodeGroup node_group(name: String) -> Option<NodeGroup>;
        /// Newest first.
        NodeGroupUpdates node_group_updates(name: String) -> Vec<Update>;
        NodeGroupUpdate node_group_update(name: String, id: String) -> Update;
        AddonNames addon_names() -> Vec<String>;
        Addon addon(name: String) -> Option<Addon>;
        /// Newest first.
        AddonUpdates addon_updates(name: String) -> Vec<Update>;
        AddonUpdate addon_update(name: String, id: String) -> Update;
        AddonVersions addon_versions(name: String, kubernetes: String) -> Vec<AddonVersion>;
        AccessEntryPrincipals access_entry_principals() -> Vec<String>;
        AccessEntry access_entry(principal: String) -> Option<AccessEntry>;
        /// Empty when the entry is gone.
        AccessPolicies access_policies(principal: String) -> AccessPolicies;
        Associations associations() -> Vec<AssociationSummary>;
        Association association(id: String) -> Option<Association>;
    }
    Kube(KubeQuery) {
        /// Across namespaces, each with its `apiVersion`, `kind` and managed fields. An empty selector takes all.
        Objects objects(kind: ObjectKind, selector: String) -> Vec<Value>;
        Object object(target: ObjectRef) -> Option<Value>;
        /// Whether the apiserver serves a custom kind.
        Served served(kind: ObjectKind) -> bool;
        /// The metadata of everything in a namespace, of every kind that can be listed, each with its `kind`.
        NamespaceContents namespace_contents(namespace: String) -> Vec<Value>;
        Nodes nodes() -> Vec<Node>;
        /// An empty namespace takes them all.
        Pods pods(namespace: String) -> Vec<Pod>;
        PodsOn pods_on(node: String) -> Vec<Pod>;
        /// An empty namespace or selector takes them all.
        PodsLabelled pods_labelled(namespace: String, selector: String) -> Vec<Pod>;
        PodsOfAccount pods_of_account(namespace: String, account: String) -> Vec<Pod>;
        /// From a Deployment itself, and from the scale subresource of any other kind.
        Scale scale(controller: Controller) -> Scale;
        /// The latest event that says why the controller could not make a pod.
        CreationFailure creation_failure(controller: Controller) -> Option<String>;
        /// In all namespaces.
        Deployments deployments() -> Vec<Replicas>;
        /// In all namespaces.
        StatefulSets stateful_sets() -> Vec<Replicas>;
        /// `None` in a cluster that has no such kind.
        NodePools node_pools() -> Option<Vec<NodePool>>;
        Budgets budgets() -> Vec<Budget>;
        Volumes volumes() -> Vec<Volume>;
        /// Whether fitout may do this; an empty namespace means all. `resource` may be `pods/eviction`.
        Allowed allowed(verb: String, group: String, resource: String, namespace: String) -> bool;
    }
}
