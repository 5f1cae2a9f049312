//! The fields of `${{ cluster.FIELD }}`.

/// Those that only AWS knows, each with its stand-in.
pub(super) const LIVE: [(&str, &str); 6] = [
    ("accountId", "917007170071"),
    ("version", "1.97"),
    ("endpoint", "https://f17007.eks.invalid"),
    ("vpcId", "vpc-0f17007f17007f170"),
    ("securityGroupId", "sg-0f17007f17007f170"),
    ("oidcIssuer", "https://oidc.eks.invalid/id/f17007"),
];

/// Those that follow from the file, and from the account's id.
pub(super) const DERIVED: [&str; 4] = ["name", "region", "partition", "arn"];

pub(super) fn stand_in(field: &str) -> &'static str {
    LIVE.iter().find(|(name, _)| *name == field).map_or("", |(_, stand_in)| stand_in)
}

/// What EKS says of the cluster. What it lacks is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ClusterFacts {
    /// Of 12 digits.
    pub account_id: String,
    /// Such as `1.34`.
    pub version: String,
    /// The apiserver's URL.
    pub endpoint: String,
    /// The id of its VPC.
    pub vpc_id: String,
    /// The id of the group that EKS made for it.
    pub security_group_id: String,
    /// With its `https://`.
    pub oidc_issuer: String,
}

impl ClusterFacts {
    /// Stand-ins for all but the account.
    pub fn of_gone_cluster(account_id: &str) -> Self {
        let [_, version, endpoint, vpc_id, security_group_id, oidc_issuer] = LIVE.map(|(_, stand_in)| stand_in.into());
        Self { account_id: account_id.into(), version, endpoint, vpc_id, security_group_id, oidc_issuer }
    }

    /// Each by the name that a reference has for it.
    pub fn by_field(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let Self { account_id, version, endpoint, vpc_id, security_group_id, oidc_issuer } = self;
        let values = [account_id, version, endpoint, vpc_id, security_group_id, oidc_issuer];
        LIVE.iter().zip(values).map(|((field, _), value)| (*field, &**value))
    }
}
