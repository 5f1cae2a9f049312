//! IAM roles, for nodes and for service accounts.

mod accounts;
mod calls;
mod declare;
mod foresight;
mod holdings;
mod import;
mod karpenter_policy;
pub mod live;
mod load_balancer_policy;
mod node_access;
mod permissions;
mod policies;
mod removal;
mod resource;
mod rights;
pub(crate) mod trust;

pub(crate) use accounts::{Account, accounts, attaches_only_tagged_volumes, uses};
pub use calls::{Answer, Read, Topics, Write};
pub(crate) use declare::{declare_for_nodes, of_controller, of_karpenter_nodes};
pub(crate) use foresight::check_principal;
pub(crate) use holdings::rest_on;
pub(crate) use import::{import_for_account, import_role};
pub(crate) use policies::CNI as CNI_POLICY;
pub(crate) use removal::{is_guarded, owned};
use resource::Trust;
pub(crate) use resource::{Role, RoleRef};

use crate::KindId;
use crate::core::names::Names;
use crate::core::{Assessment, Kind, TargetCluster};
use crate::record::Memo;

/// On a service account: the role that IRSA gives its pods.
pub(crate) const IRSA_ANNOTATION: &str = "eks.amazonaws.com/role-arn";

pub(super) const KIND: Kind = Kind {
    service: Some("iam"),
    declare: declare::declare,
    survey: removal::survey,
    remove: removal::remove,
    rights: rights::rights,
    import: import::import,
    holdings: holdings::holdings,
};

/// Keeps a role from being pruned. The record remembers it too, as an adopted one lies outside the stack's path.
pub(crate) fn claim(name: &str, out: &mut Assessment) {
    out.claim(KindId::IamRole, name);
    out.memos.insert(Memo::Role(name.into()));
}

impl TargetCluster {
    /// Takes an ARN, or the name of one of AWS's own policies.
    pub fn policy_arn(&self, policy: &str) -> String {
        if policy.starts_with("arn:") {
            policy.into()
        } else {
            format!("arn:{}:iam::aws:policy/{policy}", self.partition)
        }
    }

    /// The service that a node role trusts, as this partition spells it.
    pub fn ec2_principal(&self) -> String {
        match &*self.partition {
            "aws-cn" | "aws-iso" | "aws-iso-b" => format!("ec2.{}", self.dns_suffix()),
            _ => "ec2.amazonaws.com".into(),
        }
    }
}

/// Derived names are a stored format.
impl Names<'_> {
    /// Of the role with this key, within IAM's 64 characters.
    pub fn role(self, key: &str) -> String {
        self.derive(&format!("fitout-{}-{}-{}-{key}", self.cluster, self.region, self.stack), key, 64)
    }

    /// The IAM path under which all of the cluster's stacks keep their roles.
    pub fn cluster_path(self) -> String {
        format!("/fitout/{}/{}/", self.region, self.cluster)
    }

    /// The IAM path of the stack's roles, by which a survey lists them.
    pub fn role_path(self) -> String {
        format!("{}{}/", self.cluster_path(), self.stack)
    }
}
