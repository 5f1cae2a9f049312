//! The pass that every mode shares: observe, plan, execute.

#![deny(missing_docs)]

mod clock;
mod converge;
mod editors;
mod execute;
mod foresee;
mod history;
mod identity;
mod lease;
mod legs;
mod lock;
mod notify;
mod observe;
mod outcome;
mod pace;
mod provider;
mod session;
mod stages;
mod store;
pub mod summary;
mod text;
mod wellbeing;
mod writer;

pub use clock::Clock;
pub use editors::{Editors, LateEditor, field_managers};
pub use execute::{Options, Patience, Report, await_health, execute};
pub use foresee::{foresee_upgrade, is_upgrade_next};
pub use history::{HISTORY_LABEL, History, HistoryEntry, Told};
pub use lease::{Candidate, Lease, LeaseError, Terms};
pub use legs::look_beyond;
pub use lock::{Locker, WriteError};
pub use notify::{NOTIFY_URL_VARIABLE, Notice, Notifier, Receiver, Undelivered};
pub use observe::{Scope, establish, establish_and_plan, health, plan};
pub use outcome::{Outcome, Progress, Status};
pub use pace::doubling;
pub use provider::{
    AwsProvider, CallCounts, ChartProvider, ClusterApi, EventQueues, KubeProvider, Leases, Message, TokenSource,
    USER_AGENT, Watched,
};
pub use session::Session;
pub use stages::{Connect, Member, Stages};
pub use store::Store;
pub use text::field_names;
pub use wellbeing::unhealthy;
