//! An EBS volume, as EC2 has it.

use crate::core::Tags;

/// The storage behind a PersistentVolume.
#[derive(Clone, Debug)]
pub struct EbsVolume {
    /// `vol-…`.
    pub id: String,
    /// The driver's policy goes by them.
    pub tags: Tags,
}
