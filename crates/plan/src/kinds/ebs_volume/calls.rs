//! The read of EBS volumes.

use super::live::*;
use crate::core::aws_reads;

aws_reads! {
    /// Those that exist, of up to 200 ids between commas.
    Volumes ebs_volumes(ids) -> Vec<EbsVolume>;
}
