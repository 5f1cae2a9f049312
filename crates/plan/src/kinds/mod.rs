//! The kinds of resource, a folder each, and the one list of them.
//!
//! A kind's folder has `mod.rs` with its entry points and rights, `live.rs` with what AWS holds, `calls.rs` with its
//! reads and writes, `resource.rs` to compare the file with what is live, `removal.rs`, `import.rs` and
//! `holdings.rs`.

pub mod access_entry;
pub mod access_point;
pub mod addon;
pub mod association;
pub(crate) mod bundle;
mod chart;
pub mod cluster;
pub mod cluster_version;
pub mod compute;
pub(crate) mod controller;
pub mod drift_events;
pub mod ebs_volume;
pub mod file_system;
mod hooks;
mod in_use;
pub mod kms_key;
pub mod launch_template;
mod list;
mod manifests;
pub mod mount_targets;
pub mod network;
pub mod node_group;
pub(crate) mod object;
pub mod oidc_provider;
pub mod queue;
pub mod role;
pub mod rule;
pub mod security_group;
pub mod service_linked_role;
pub mod tagged;

use list::kinds;

// Kinds are declared and imported in this order, so one comes after those that it looks up.
kinds! {
    read_only:
        EbsVolume in ebs_volume,
        Network in network,
        Compute in compute,
        KmsKey in kms_key,
        Tagged in tagged,
    ;
    in_aws:
        Cluster in cluster,
        ClusterVersion in cluster_version,
        NodeGroup in node_group,
        LaunchTemplate in launch_template,
        FileSystem in file_system,
        SecurityGroup in security_group,
        MountTargets in mount_targets,
        AccessPoint in access_point,
        Addon in addon,
        IamRole in role,
        PodIdentityAssociation in association,
        OidcProvider in oidc_provider,
        AccessEntry in access_entry,
        Queue in queue,
        Rule in rule,
        ServiceLinkedRole in service_linked_role,
    ;
    in_cluster:
        /// Any Kubernetes object.
        Object in object,
        /// An entry of `charts`, as a whole.
        Chart in chart,
        /// A chart's hooks before its objects, or after them.
        Hooks in hooks,
        /// An entry of `manifests`, as a whole.
        Manifests in manifests,
    ;
}
