//! EKS access entries, with their access policies.

mod calls;
mod holdings;
mod import;
pub mod live;
mod removal;
mod resource;

pub use calls::{Answer, Read, Topics, Write};
pub(crate) use holdings::rest_on;

use crate::KindId;
use crate::core::rights::{CLUSTER, LIST, MARKED, READ};
use crate::core::{Assessment, Kind, Rights, TargetCluster};
use crate::record::Memo;

pub(super) const KIND: Kind = Kind {
    service: Some("eks"),
    declare: resource::declare,
    survey: removal::survey,
    remove: removal::remove,
    rights,
    import: import::import,
    holdings: holdings::holdings,
};

/// As a message has it.
pub(crate) fn describe(principal: &str) -> String {
    format!("the access entry for {principal}")
}

fn claim(principal: &str, out: &mut Assessment) {
    out.claim(KindId::AccessEntry, principal);
    out.memos.insert(Memo::AccessEntry(principal.into()));
}

fn rights(rights: &mut Rights) {
    const PART: &str = "access-entry";
    rights
        .at(READ)
        .allow("eks", "DescribeAccessEntry ListAccessEntries ListAssociatedAccessPolicies")
        .on_cluster_part(PART);
    rights.at(MARKED).allow("eks", "DeleteAccessEntry").shorten_to("eks:*AccessEntry eks:*AccessPolicy");
    if !rights.stack.access_entries.is_empty() || rights.stack.workloads.karpenter().is_some() {
        // Each principal is looked up before its entry is made. IAM judges a missing one by its name alone.
        let (scope, entries) = (rights.scope, rights.stack.access_entries.values());
        rights.at(READ).on([scope.iam("role/*")]);
        if entries.into_iter().any(|entry| entry.principal_arn.contains(":user/")) {
            rights.at(READ).allow_checks("iam", "GetUser").on([scope.iam("user/*")]);
        }
        if rights.stack.access_entries.values().any(|entry| !entry.policies.is_empty()) {
            rights.at(LIST).allow_checks("eks", "ListAccessPolicies");
        }
        rights.at(CLUSTER).allow("eks", "CreateAccessEntry TagResource").on_cluster_part(PART);
        rights
            .at(MARKED)
            .allow("eks", "AssociateAccessPolicy DisassociateAccessPolicy UntagResource UpdateAccessEntry");
    }
}

impl TargetCluster {
    /// Whether the cluster has access entries at all.
    pub fn has_access_entries(&self) -> bool {
        self.live.as_ref().is_some_and(|cluster| cluster.has_access_entries())
    }
}
