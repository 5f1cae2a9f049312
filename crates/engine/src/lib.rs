//! The pass that every mode shares: observe, plan, execute.

mod provider;

pub use provider::{AwsProvider, KubeProvider, TokenSource};
