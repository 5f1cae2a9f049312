//! Drift by event: CloudTrail's record of an edit has the daemon read what it names, at once.
//!
//! A stack with `driftEvents` [reads](reader) its queues into the [`Feed`] of its account and region. The feed offers
//! each [event](event) to the [`Inbox`] of every stack there, which tells the AWS loop what to read again. An event is
//! never more than that reason to read, so none can do harm.

mod event;
mod feed;
mod inbox;
mod lead;
mod listener;
mod reader;
#[cfg(test)]
mod tests;

pub use self::feed::{Feeds, Flow};
pub use self::inbox::Recent;
pub use self::listener::Listener;
