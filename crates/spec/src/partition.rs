//! Which partition a region is in.

/// A group of regions with ARNs and host names of its own.
pub struct Partition {
    /// As ARNs have it.
    pub name: &'static str,
    /// What its host names end in.
    pub dns_suffix: &'static str,
    /// Where calls to IAM are recorded, as it has no regions of its own.
    pub iam_region: &'static str,
}

/// An unknown region counts as a commercial one.
pub fn of(region: &str) -> Partition {
    const OTHERS: &[(&str, &str, &str, &str)] = &[
        ("cn-", "aws-cn", "amazonaws.com.cn", "cn-north-1"),
        ("us-gov-", "aws-us-gov", "amazonaws.com", "us-gov-west-1"),
        ("us-iso-", "aws-iso", "c2s.ic.gov", "us-iso-east-1"),
        ("us-isob-", "aws-iso-b", "sc2s.sgov.gov", "us-isob-east-1"),
        ("eu-isoe-", "aws-iso-e", "cloud.adc-e.uk", "eu-isoe-west-1"),
        ("us-isof-", "aws-iso-f", "csp.hci.ic.gov", "us-isof-south-1"),
        ("eusc-", "aws-eusc", "amazonaws.eu", "eusc-de-east-1"),
    ];
    let other = OTHERS.iter().find(|(prefix, ..)| region.starts_with(prefix));
    let &(_, name, dns_suffix, iam_region) = other.unwrap_or(&("", "aws", "amazonaws.com", "us-east-1"));
    Partition { name, dns_suffix, iam_region }
}
