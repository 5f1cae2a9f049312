//! Managed node groups.
//!
//! An entry in the file has one or more generations in EKS. The current one is that whose fixed
//! fields match the file; any other is drained and deleted. Each assessment looks at what is there
//! and names the next step, so a run can be killed anywhere and the file reverted at any time.

mod calls;
mod choices;
mod config;
mod creation;
mod degraded;
pub(crate) mod drain;
mod foresight;
mod generation;
mod holdings;
mod import;
pub mod live;
mod lookup;
mod others;
mod placement;
mod removal;
mod replace;
mod resource;
mod roll;
mod successor;
mod template;
mod template_data;
mod template_fields;
mod user_data;
mod version;
mod waits;

pub use calls::{Answer, Read, Topics, Write};
pub(crate) use foresight::cni::lack_of_cni;
use lookup::group_of;
pub(crate) use lookup::{in_cluster, is_managed, nodes_of, owned, works};
pub use others::{answers_about_others, reads_of_own_groups};
pub(crate) use removal::assess_loss_of_nodes;
use resource::{Generations, NodeGroup};
pub(crate) use version::{has_own_image, is_listed, running_version, unmanaged_by_minor};
use waits::{until_free_for_update, until_nodes_ready, until_settled};

use crate::KindId;
use crate::core::names::{Names, with_hash};
use crate::core::rights::{CLUSTER, MARKED, ON_BEHALF, READ, TAG_AT_CREATION};
use crate::core::{Address, Kind, Rights};

/// A mark: a hash of the instance types that a node group was made with, which EKS may not give back.
const INSTANCE_TYPES: &str = "fitout:instance-types";
/// A mark: the `subnetType` that the file gave a group, which later edits of routes cannot change.
const SUBNET_TYPE: &str = "fitout:subnet-type";
/// On nodes: the group's name in the file, whatever its generation.
pub const NODE_GROUP_LABEL: &str = "fitout/node-group";

pub(super) const KIND: Kind = Kind {
    service: Some("eks"),
    declare: resource::declare,
    survey: removal::survey,
    remove: removal::remove,
    rights,
    import: import::import,
    holdings: holdings::holdings,
};

/// The address of this entry of `nodeGroups`.
pub(crate) fn address(entry: &str) -> Address {
    Address::new(KindId::NodeGroup, entry)
}

fn rights(rights: &mut Rights) {
    let scope = rights.scope;
    rights
        .at(READ)
        .allow("eks", "DescribeNodegroup DescribeUpdate ListNodegroups ListUpdates")
        .on_cluster_part("nodegroup");
    rights.at(MARKED).allow("eks", "DeleteNodegroup").shorten_to("eks:*Nodegroup*");
    if rights.stack.node_groups.is_empty() {
        return;
    }
    // A group that is adopted or replaced runs on a role that only EKS can name.
    rights.at(READ).on([scope.iam("role/*")]);
    let releases = scope.arn("ssm", &rights.stack.cluster.region, "", "parameter/aws/service/*");
    rights.at(READ).allow("ssm", "GetParameter").on([releases]);
    rights.at(CLUSTER).allow("eks", "CreateNodegroup TagResource").on_cluster_part("nodegroup");
    rights.at(MARKED).allow("eks", "UntagResource UpdateNodegroupConfig UpdateNodegroupVersion");
    rights.at(TAG_AT_CREATION).allow("ec2", "CreateTags");
    rights.at(ON_BEHALF).allow("ec2", "RunInstances");
    rights.allow_service_linked_role("eks-nodegroup");
}

/// Derived names are a stored format.
impl Names<'_> {
    /// One generation of a node group: `fixed` is what EKS cannot change, as typed. `attempt` moves
    /// past a name that an earlier generation still holds.
    pub fn node_group(self, name: &str, fixed: &str, attempt: usize) -> String {
        with_hash(name, &[self.stack, name, fixed, &attempt.to_string()], 6, 63)
    }
}
