//! EKS managed add-ons.

mod calls;
mod foresight;
mod holdings;
mod import;
pub mod live;
mod others;
mod removal;
mod resource;
mod values;
mod version;

pub use calls::{Answer, Read, Topics, Write};
use fitout_spec::{Identity, Stack};
pub(crate) use others::{check_others, unmanaged_kube_proxy};
pub(crate) use version::{can_follow_nodes, lack_of_support};

use crate::KindId;
use crate::core::rights::{CLUSTER, LIST, MARKED, READ, Sid};
use crate::core::{Address, Assessment, Kind, Rights};
use crate::kinds::role;
use crate::record::Memo;

/// The add-on that hands pods their Pod Identity credentials.
pub(crate) const POD_IDENTITY_AGENT: &str = "eks-pod-identity-agent";

/// The add-on that is released with each version of Kubernetes, and has its number.
const KUBE_PROXY: &str = "kube-proxy";

const ASSOCIATIONS: Sid = Sid { position: 65, name: "AddonIdentities" };

pub(super) const KIND: Kind = Kind {
    service: Some("eks"),
    declare: resource::declare,
    survey: removal::survey,
    remove: removal::remove,
    rights,
    import: import::import,
    holdings: holdings::holdings,
};

/// The address of the add-on of this name.
pub(crate) fn address(name: &str) -> Address {
    Address::new(KindId::Addon, name)
}

/// Whether nodes need it to become Ready, or to give the CNI its credentials. All others need nodes.
pub(crate) fn comes_before_nodes(name: &str) -> bool {
    [POD_IDENTITY_AGENT, "vpc-cni", "kube-proxy"].contains(&name)
}

/// Whether the cluster stops working without it, so that it is only ever handed back.
pub(crate) fn is_essential(name: &str) -> bool {
    ["vpc-cni", "kube-proxy", "coredns"].contains(&name)
}

/// Whether the stack has any. Pod Identity brings its agent.
pub(crate) fn is_in(stack: &Stack) -> bool {
    !stack.addons.is_empty() || role::uses(stack, Identity::PodIdentity)
}

fn claim(name: &str, out: &mut Assessment) {
    out.claim(KindId::Addon, name);
    out.memos.insert(Memo::Addon(name.into()));
}

fn rights(rights: &mut Rights) {
    rights.at(READ).allow("eks", "DescribeAddon DescribeUpdate ListAddons ListUpdates").on_cluster_part("addon");
    rights.at(MARKED).allow("eks", "DeleteAddon").shorten_to("eks:*Addon");
    if is_in(rights.stack) {
        rights
            .at(LIST)
            .allow("eks", "DescribeAddonVersions")
            .allow_checks("eks", "DescribeAddonConfiguration")
            .shorten_to("eks:DescribeAddon*");
        // These calls are judged against an add-on's associations too, which carry no marks.
        let associations = rights.scope.in_cluster(&["podidentityassociation"]).pop();
        rights.at(ASSOCIATIONS).allow("eks", "DeleteAddon DeletePodIdentityAssociation UpdateAddon").on(associations);
        rights.at(CLUSTER).allow("eks", "CreateAddon TagResource").on_cluster_part("addon");
        rights.at(MARKED).allow("eks", "UntagResource UpdateAddon");
    }
}
