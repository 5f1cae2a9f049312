//! The reads of what EC2 offers. Several instance types go in one argument, joined by commas.

use super::live::*;
use crate::core::aws_reads;

aws_reads! {
    /// Those of these names that the region has.
    Types instance_types(names) -> Vec<InstanceType>;
    /// The types of this architecture and size, without bare metal. An empty size takes any.
    TypesOfSize instance_types_of_size(architecture, vcpus, memory_mib) -> Vec<InstanceType>;
    /// The zones in which each of these types can be launched.
    Offerings offerings(names) -> Offerings;
    /// `None` unless this account may use it.
    Image image(id) -> Option<Image>;
    /// Whether there is a key pair of this name.
    KeyPair has_key_pair(name) -> bool;
    /// Its strategy, such as `cluster`.
    PlacementGroup placement_group(name) -> Option<String>;
    /// A capacity reservation.
    Reservation reservation(id) -> Option<Reservation>;
    /// The key with which EBS encrypts a volume that names none.
    DefaultVolumeKey default_volume_key() -> String;
}
