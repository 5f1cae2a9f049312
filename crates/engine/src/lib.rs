//! The pass that every mode shares: observe, plan, execute.

#![deny(missing_docs)]

mod clock;
mod converge;
mod execute;
mod lease;
mod lock;
mod observe;
mod outcome;
mod pace;
mod provider;
mod session;
mod store;
pub mod summary;
mod writer;

pub use clock::Clock;
pub use execute::{Options, Patience, Report, await_health, execute};
pub use lease::{Candidate, Lease, LeaseError, Terms};
pub use lock::{Locker, WriteError};
pub use observe::{Scope, establish, health, plan};
pub use outcome::{Outcome, Progress, Status};
pub use pace::doubling;
pub use provider::{AwsProvider, ChartProvider, ClusterApi, KubeProvider, Leases, TokenSource, Watched};
pub use session::Session;
pub use store::Store;
