//! A launch template, as EC2 has it.

use std::collections::BTreeSet;

use crate::core::{Sensitive, Tags};

/// The template itself, without its versions.
#[derive(Clone, Debug, Default)]
pub struct LaunchTemplate {
    /// `lt-…`.
    pub id: String,
    /// Unique in its account and region.
    pub name: String,
    /// With the marks, if it is a stack's.
    pub tags: Tags,
}

/// One version, which never changes once it is made.
#[derive(Clone, Debug, Default)]
pub struct TemplateVersion {
    /// From 1.
    pub number: i64,
    /// Free text.
    pub description: String,
    /// What instances are launched with.
    pub data: TemplateData,
    /// The instance type, which only a user's own template sets.
    pub instance_type: Option<String>,
    /// The fields that it sets although EKS forbids them, in EC2's spelling.
    pub forbidden: Vec<&'static str>,
}

/// The launch template fields that fitout sets. What is empty or `None` is not sent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TemplateData {
    /// A custom AMI; `None` leaves the image to EKS.
    pub image_id: Option<String>,
    /// The block device mappings, the system's first.
    pub disks: Vec<Disk>,
    /// Their ids. Any at all replace the cluster's group.
    pub security_groups: BTreeSet<String>,
    /// The SSH key pair.
    pub key_name: Option<String>,
    /// IMDSv2 only. The endpoint itself is always on.
    pub tokens_required: bool,
    /// How far the metadata service's replies travel. With 1, only host networking gets them.
    pub hop_limit: Option<i32>,
    /// Whether the metadata service shows the instance's tags.
    pub metadata_tags: bool,
    /// `standard` or `unlimited`, for burstable types.
    pub cpu_credits: Option<String>,
    /// Whether CloudWatch gets metrics each minute.
    pub detailed_monitoring: bool,
    /// How many Elastic Fabric Adapters, one on each network card.
    pub efa_interfaces: u32,
    /// By name.
    pub placement_group: Option<String>,
    /// Which reserved capacity is used.
    pub capacity_reservation: Option<fitout_spec::CapacityReservation>,
    /// Plain text; base64 is the wire's business.
    pub user_data: Option<Sensitive>,
    /// Put on each instance.
    pub instance_tags: Tags,
    /// Put on each of its volumes.
    pub volume_tags: Tags,
}

/// An EBS volume that goes when its instance does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Disk {
    /// Such as `/dev/xvda`.
    pub device: String,
    /// In GiB.
    pub size: Option<i32>,
    /// Such as `gp3`.
    pub volume_type: Option<String>,
    /// Provisioned, for the types that take it.
    pub iops: Option<i32>,
    /// In MiB/s, for gp3.
    pub throughput: Option<i32>,
    /// Whether EBS encrypts it.
    pub encrypted: bool,
    /// `None` for the account's default key.
    pub kms_key: Option<String>,
}
