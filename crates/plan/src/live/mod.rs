//! What AWS and the cluster hold, reduced to the fields that fitout reads.
//!
//! Enumerations stay text in AWS's own spelling, because AWS adds values to them.

mod ec2;
mod efs;
mod eks;
mod iam;
mod kube;
mod pods;

pub use ec2::*;
pub use efs::*;
pub use eks::*;
pub use iam::*;
pub use kube::*;
pub use pods::*;

pub type Tags = std::collections::BTreeMap<String, String>;

/// Text that may hold a secret. `Debug` prints its digest.
#[derive(Clone, PartialEq, Eq)]
pub struct Sensitive(pub String);

impl std::fmt::Debug for Sensitive {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "sha256:{}", crate::names::hash(&[&self.0], 12))
    }
}
