//! The pass that every mode shares: observe, plan, execute.

mod converge;
mod execute;
mod observe;
mod outcome;
mod pace;
mod provider;
mod store;

pub use execute::{Options, Patience, Report, await_health, execute, needs_writing};
pub use observe::{Scope, establish, health, plan};
pub use outcome::{Outcome, Progress, Status};
pub use provider::{AwsProvider, KubeProvider, TokenSource};
pub use store::Store;
