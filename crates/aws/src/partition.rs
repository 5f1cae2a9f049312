//! Which partition a region is in.

pub struct Partition {
    pub dns_suffix: &'static str,
}

pub fn of(region: &str) -> Partition {
    const OTHERS: &[(&str, &str)] = &[
        ("cn-", "amazonaws.com.cn"),
        ("us-iso-", "c2s.ic.gov"),
        ("us-isob-", "sc2s.sgov.gov"),
        ("eu-isoe-", "cloud.adc-e.uk"),
        ("us-isof-", "csp.hci.ic.gov"),
        ("eusc-", "amazonaws.eu"),
    ];
    let other = OTHERS.iter().find(|(prefix, _)| region.starts_with(prefix));
    Partition { dns_suffix: other.map_or("amazonaws.com", |other| other.1) }
}
