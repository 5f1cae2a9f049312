//! Pod Identity associations.

mod calls;
mod holdings;
pub mod live;
mod removal;
mod resource;

pub use calls::{Answer, Read, Topics, Write};
use fitout_spec::Identity;
pub(crate) use removal::is_guarded;
pub(crate) use resource::{delay_restart, summary};

use crate::KindId;
use crate::core::rights::{CLUSTER, MARKED, READ};
use crate::core::{Assessment, Kind, Rights};
use crate::kinds::role;
use crate::record::Memo;

pub(super) const KIND: Kind = Kind {
    service: Some("eks"),
    declare: resource::declare,
    survey: removal::survey,
    remove: removal::remove,
    rights,
    // The file has no key for one. It comes with its service account, which the role's import adds.
    import: |_, _| Ok(()),
    holdings: holdings::holdings,
};

/// `account` is `namespace/name`.
fn claim(account: &str, out: &mut Assessment) {
    out.claim(KindId::PodIdentityAssociation, account);
    out.memos.insert(Memo::Association(account.into()));
}

fn rights(rights: &mut Rights) {
    const PART: &str = "podidentityassociation";
    rights.at(READ).allow("eks", "DescribePodIdentityAssociation ListPodIdentityAssociations").on_cluster_part(PART);
    rights.at(MARKED).allow("eks", "DeletePodIdentityAssociation");
    if role::uses(rights.stack, Identity::PodIdentity) {
        // An add-on's associations are written with the caller's rights and carry no marks.
        rights
            .at(CLUSTER)
            .allow("eks", "CreatePodIdentityAssociation DeletePodIdentityAssociation UpdatePodIdentityAssociation")
            .allow("eks", "TagResource")
            .on_cluster_part(PART)
            .shorten_to("eks:*PodIdentityAssociation");
    }
}
