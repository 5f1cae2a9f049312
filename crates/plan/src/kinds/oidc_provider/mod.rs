//! The cluster's IAM OIDC provider. There is one per cluster, so one that exists is reused as it is.

mod calls;
mod holdings;
pub mod live;
mod removal;
mod resource;

pub use calls::{Answer, Read, Topics, Write};
use fitout_spec::Identity;

use crate::KindId;
use crate::core::rights::{CREATE_MARKED, LIST, MARK_UNMARKED, MARKED, READ};
use crate::core::{Address, Kind, Known, Rights, TargetCluster};
use crate::kinds::role;

/// What stands for the provider in its address and its marks, as the file gives it no name.
const NAME: &str = "cluster";

pub(super) const KIND: Kind = Kind {
    service: Some("iam"),
    declare: resource::declare,
    survey: removal::survey,
    remove: removal::remove,
    rights,
    // The file has no key for it, and one that exists is used as it is.
    import: |_, _| Ok(()),
    holdings: holdings::holdings,
};

/// The provider's address.
pub(crate) fn address() -> Address {
    Address::new(KindId::OidcProvider, NAME)
}

fn rights(rights: &mut Rights) {
    // Only the cluster knows its issuer, so this takes those of all the region's clusters.
    let providers = [rights.scope.iam(&format!("oidc-provider/*eks.{}.*", rights.stack.cluster.region))];
    rights.at(LIST).allow("iam", "ListOpenIDConnectProviders");
    rights.at(READ).allow("iam", "GetOpenIDConnectProvider").on(providers.clone());
    rights.at(MARKED).allow("iam", "DeleteOpenIDConnectProvider").shorten_to("iam:*OpenIDConnectProvider");
    if role::uses(rights.stack, Identity::Irsa) {
        rights.at(MARKED).allow("iam", "AddClientIDToOpenIDConnectProvider RemoveClientIDFromOpenIDConnectProvider");
        rights.at(MARKED).allow("iam", "TagOpenIDConnectProvider UntagOpenIDConnectProvider");
        rights.at(CREATE_MARKED).allow("iam", "CreateOpenIDConnectProvider");
        rights.at(MARK_UNMARKED).allow("iam", "TagOpenIDConnectProvider").on(providers);
    }
}

impl TargetCluster {
    /// The OIDC issuer without its scheme, as IAM writes it.
    pub fn issuer(&self) -> Known<&str> {
        Ok(self.live_cluster()?.issuer.trim_start_matches("https://"))
    }

    /// The ARN that the provider for this cluster's issuer has, or would have.
    pub fn oidc_provider_arn(&self) -> Known<String> {
        Ok(self.iam_arn(&format!("oidc-provider/{}", self.issuer()?)))
    }
}
