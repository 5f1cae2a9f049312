//! One module for each kind of resource.

pub(crate) mod access_entry;
pub(crate) mod access_point;
pub(crate) mod addon;
pub(crate) mod association;
pub(crate) mod file_system;
pub(crate) mod mount_targets;
pub(crate) mod node_group;
pub(crate) mod object;
pub(crate) mod oidc_provider;
pub(crate) mod policies;
pub(crate) mod role;
pub(crate) mod security_group;
pub(crate) mod subnets;
