//! Service accounts, identity, access entries, add-ons, access points, snapshots and the IAM policy.

pub mod audit;
