//! Node groups over their whole life.

mod adoption;
mod failed_creation;
mod in_place;
mod removal;
mod replacement;
mod resuming;
mod rolls;
mod settings;
mod stopping;
pub mod support;
mod takeover;
mod user_data;
