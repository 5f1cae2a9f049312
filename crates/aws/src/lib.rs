//! Reads and writes through the AWS SDKs. Nothing here decides anything: the planner does.

mod clients;
mod ec2;
mod efs;
mod eks;
mod errors;
mod iam;
mod identity;
mod policy;
mod provider;
mod shared;
mod simulate;
mod ssm;
#[cfg(test)]
mod tests;
mod token;
mod wire;

pub use policy::iam_policy;
pub use provider::Aws;
pub use shared::Shared;
pub use simulate::default_region;
