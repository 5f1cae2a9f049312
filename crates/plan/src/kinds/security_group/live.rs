//! A security group, as EC2 has it.

use std::collections::BTreeSet;
use std::fmt;

use crate::core::Tags;

/// A group with all its rules.
#[derive(Clone, Debug, Default)]
pub struct SecurityGroup {
    /// `sg-…`.
    pub id: String,
    /// Unique in its VPC.
    pub name: String,
    /// The VPC that it is in.
    pub vpc_id: String,
    /// With the marks, if it is a stack's.
    pub tags: Tags,
    /// Of both directions.
    pub rules: BTreeSet<Rule>,
}

/// A rule's identity. Its description is no part of it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rule {
    /// False for a rule that lets traffic in.
    pub egress: bool,
    /// A name where it has one, and `-1` for all.
    pub protocol: String,
    /// The first and last port, or ICMP's type and code.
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

/// A user of a security group, which keeps it from being deleted.
#[derive(Clone, Debug)]
pub struct NetworkInterface {
    /// `eni-…`.
    pub id: String,
    /// AWS's services say here what it is for.
    pub description: String,
}
