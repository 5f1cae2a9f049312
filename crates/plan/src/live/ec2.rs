use std::collections::BTreeSet;
use std::fmt;

use super::{Sensitive, Tags};

#[derive(Clone, Debug, Default)]
pub struct Subnet {
    pub id: String,
    pub zone: String,
    pub free_addresses: i32,
    pub maps_public_ip: bool,
}

#[derive(Clone, Debug)]
pub struct RouteTable {
    /// The main table serves every subnet that has none of its own.
    pub main: bool,
    pub subnets: BTreeSet<String>,
    pub has_internet_gateway: bool,
}

#[derive(Clone, Debug, Default)]
pub struct SecurityGroup {
    pub id: String,
    pub name: String,
    pub vpc_id: String,
    pub tags: Tags,
    pub rules: BTreeSet<Rule>,
}

/// A rule's identity. Its description is no part of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    pub egress: bool,
    pub protocol: String,
    pub ports: Option<(i32, i32)>,
    /// A canonical CIDR, a security group id or a prefix list id.
    pub peer: String,
}

impl Rule {
    /// Brings the many ways to write one rule into the form that EC2 compares.
    pub fn new(egress: bool, protocol: &str, from: Option<i32>, to: Option<i32>, peer: &str) -> Self {
        let protocol = match protocol.to_lowercase().as_str() {
            "6" => "tcp".into(),
            "17" => "udp".into(),
            "1" => "icmp".into(),
            "58" => "icmpv6".into(),
            "all" => "-1".into(),
            other => other.to_owned(),
        };
        let ports = match protocol.as_str() {
            "tcp" | "udp" => from.map(|from| (from, to.unwrap_or(from))),
            "icmp" | "icmpv6" => Some((from.unwrap_or(-1), to.unwrap_or(-1))),
            _ => None,
        };
        let peer = peer.parse::<ipnet::IpNet>().map_or_else(|_| peer.to_owned(), |net| net.trunc().to_string());
        Self { egress, protocol, ports, peer }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.protocol == "-1" { "all" } else { &self.protocol })?;
        match self.ports {
            Some((from, to)) if from == to => write!(f, " {from}")?,
            Some((from, to)) => write!(f, " {from}-{to}")?,
            None => {}
        }
        write!(f, " {} {}", if self.egress { "to" } else { "from" }, self.peer)
    }
}

#[derive(Clone, Debug)]
pub struct NetworkInterface {
    pub id: String,
    pub description: String,
}

#[derive(Clone, Debug, Default)]
pub struct LaunchTemplate {
    pub id: String,
    pub name: String,
    pub tags: Tags,
}

#[derive(Clone, Debug)]
pub struct TemplateVersion {
    pub number: i64,
    pub description: String,
    pub data: TemplateData,
}

/// The launch template fields that fitout sets. What is empty or `None` is not sent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TemplateData {
    pub image_id: Option<String>,
    pub disks: Vec<Disk>,
    pub security_groups: BTreeSet<String>,
    pub key_name: Option<String>,
    /// IMDSv2 only. The endpoint itself is always on.
    pub tokens_required: bool,
    pub hop_limit: Option<i32>,
    pub metadata_tags: bool,
    pub cpu_credits: Option<String>,
    /// Plain text; base64 is the wire's business.
    pub user_data: Option<Sensitive>,
    pub instance_tags: Tags,
    pub volume_tags: Tags,
}

/// An EBS volume that goes when its instance does.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Disk {
    pub device: String,
    pub size: Option<i32>,
    pub volume_type: Option<String>,
    pub iops: Option<i32>,
    pub throughput: Option<i32>,
    pub encrypted: bool,
    pub kms_key: Option<String>,
}
