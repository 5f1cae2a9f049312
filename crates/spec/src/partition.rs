//! Which partition a region is in.

/// A group of regions with ARNs and host names of its own.
pub struct Partition {
    /// As ARNs have it.
    pub name: &'static str,
    /// What its host names end in.
    pub dns_suffix: &'static str,
}

/// An unknown region counts as a commercial one.
pub fn of(region: &str) -> Partition {
    const OTHERS: &[(&str, &str, &str)] = &[
        ("cn-", "aws-cn", "amazonaws.com.cn"),
        ("us-gov-", "aws-us-gov", "amazonaws.com"),
        ("us-iso-", "aws-iso", "c2s.ic.gov"),
        ("us-isob-", "aws-iso-b", "sc2s.sgov.gov"),
        ("eu-isoe-", "aws-iso-e", "cloud.adc-e.uk"),
        ("us-isof-", "aws-iso-f", "csp.hci.ic.gov"),
        ("eusc-", "aws-eusc", "amazonaws.eu"),
    ];
    let other = OTHERS.iter().find(|(prefix, ..)| region.starts_with(prefix));
    let &(_, name, dns_suffix) = other.unwrap_or(&("", "aws", "amazonaws.com"));
    Partition { name, dns_suffix }
}
