//! `cargo benchmark`: measures fitout in the sandbox, and prints the tables of docs/performance.md.

mod census;
mod compare;
mod daemon;
mod drift;
mod edits;
mod events;
mod fleet;
mod measure;
mod migration;
mod plan;
mod process;
mod report;
mod rig;
mod running;
mod soak;
mod terraform;
mod translate;
mod whole;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};

use crate::rig::Rig;

const CHECKOUT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// Measures fitout in the sandbox. Tables go to standard output, progress to standard error.
#[derive(Parser)]
#[command(bin_name = "cargo benchmark")]
struct Options {
    /// What to measure [default: everything]
    parts: Vec<Part>,
    /// Measure this build of fitout instead of compiling a release build
    #[arg(long, value_name = "PATH", value_parser = existing)]
    binary: Option<PathBuf>,
    #[command(flatten, next_help_heading = "plan")]
    plan: plan::Settings,
    #[command(flatten, next_help_heading = "compare")]
    compare: compare::Settings,
    #[command(flatten, next_help_heading = "daemon")]
    daemon: daemon::Settings,
    #[command(flatten, next_help_heading = "events")]
    events: events::Settings,
    #[command(flatten, next_help_heading = "fleet")]
    fleet: fleet::Settings,
    #[command(flatten, next_help_heading = "soak")]
    soak: soak::Settings,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The standard stack's plan, bootstrap and repair, alone or beside another build
    Plan,
    /// Bootstrap, plan and repair, against Terraform
    Compare,
    /// The daemon's cost at rest, and how fast it puts back a deleted DaemonSet
    Daemon,
    /// The daemon with drift events: its calls at rest, and how fast it undoes a hand edit in AWS
    Events,
    /// One daemon with many stacks
    Fleet,
    /// The daemon under faults and drift
    Soak,
    /// A move from Terraform, by the steps of docs/migrating.md
    Migration,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let rig = Rig::start(options.binary.map_or_else(build, Ok)?);
    for part in if options.parts.is_empty() { Part::value_variants() } else { &options.parts } {
        match part {
            Part::Plan => plan::run(&rig, &options.plan)?,
            Part::Compare => compare::run(&rig, &options.compare)?,
            Part::Daemon => daemon::run(&rig, &options.daemon)?,
            Part::Events => events::run(&rig, &options.events)?,
            Part::Fleet => fleet::run(&rig, &options.fleet)?,
            Part::Soak => soak::run(&rig, &options.soak)?,
            Part::Migration => migration::run(&rig)?,
        }
    }
    Ok(())
}

/// A wrong path is refused at the start, and not when its part comes.
fn existing(path: &str) -> std::io::Result<PathBuf> {
    Path::new(path).canonicalize()
}

fn build() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    let target = program.parent().and_then(Path::parent).context("this program is not in cargo's target folder")?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--release", "-p", "fitout", "--target-dir"]).arg(target).current_dir(CHECKOUT);
    // Some build scripts watch the variables that `cargo run` set for this program, and would run again.
    process::remove_variables(&mut cargo, &["CARGO_PKG_", "CARGO_MANIFEST_"]);
    ensure!(cargo.status().context("cannot run cargo")?.success(), "the build failed");
    Ok(target.join("release/fitout"))
}
