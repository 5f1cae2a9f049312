//! Service accounts, identity, access entries, add-ons, access points, snapshots and the IAM policy.

pub mod audit;
pub mod support;

mod access_entries;
mod access_points;
mod accounts;
mod addons;
mod examples;
mod iam_policy;
mod identity;
mod lifecycle;
mod snapshots;
mod upgrade;
