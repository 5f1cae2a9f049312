//! Runs the real engine and the daemon's scheduling on a paused clock, against a world in memory and an adversary.
//!
//! [`run`] plays one seed. A referee sees every write before it lands, and the first broken rule ends the run.

mod adversary;
mod campaign;
pub mod commands;
mod ending;
mod fleet;
mod link;
mod process;
mod referee;
mod scenario;
mod simulation;
mod stage;
mod tally;
mod trace;
pub mod world;

pub use campaign::{Campaign, Run, run, run_all};
pub use fleet::{Fleet, Replica};
pub use link::Link;
pub use process::{Command, StackFile};
pub use simulation::{Simulation, on_paused_clock};
pub use stage::{Stage, Timer};
