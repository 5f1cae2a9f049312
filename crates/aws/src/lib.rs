//! Reads and writes through the AWS SDKs. Nothing here decides anything: the planner does.

#![deny(missing_docs)]

mod ca_bundle;
mod clients;
mod ec2;
mod efs;
mod eks;
mod errors;
mod events;
mod iam;
mod identity;
mod kms;
mod messages;
mod profile;
mod provider;
mod shared;
mod sqs;
mod ssm;
mod tagged;
#[cfg(test)]
mod tests;
mod token;
mod wire;

pub use ca_bundle::bundled_authorities;
pub use iam::Denials;
pub use provider::Aws;
pub use shared::{Shared, default_region};
