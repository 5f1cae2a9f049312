//! `cargo benchmark`: measures fitout in the sandbox, and prints the tables of docs/performance.md.

mod census;
mod compare;
mod daemon;
mod drift;
mod fleet;
mod measure;
mod migration;
mod process;
mod report;
mod rig;
mod running;
mod soak;
mod terraform;
mod translate;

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
    #[arg(long, value_name = "PATH")]
    binary: Option<PathBuf>,
    #[command(flatten, next_help_heading = "compare")]
    compare: compare::Settings,
    #[command(flatten, next_help_heading = "daemon")]
    daemon: daemon::Settings,
    #[command(flatten, next_help_heading = "fleet")]
    fleet: fleet::Settings,
    #[command(flatten, next_help_heading = "soak")]
    soak: soak::Settings,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Bootstrap, plan and repair, against Terraform
    Compare,
    /// The daemon's cost at rest, and how fast it puts back a deleted DaemonSet
    Daemon,
    /// One daemon with many stacks
    Fleet,
    /// The daemon under faults and drift
    Soak,
    /// A move from Terraform, by the steps of docs/migrating.md
    Migration,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let binary = match &options.binary {
        Some(path) => path.canonicalize().with_context(|| format!("cannot find --binary {}", path.display()))?,
        None => build()?,
    };
    let rig = Rig::start(binary);
    for part in if options.parts.is_empty() { Part::value_variants() } else { &options.parts } {
        match part {
            Part::Compare => compare::run(&rig, &options.compare)?,
            Part::Daemon => daemon::run(&rig, &options.daemon)?,
            Part::Fleet => fleet::run(&rig, &options.fleet)?,
            Part::Soak => soak::run(&rig, &options.soak)?,
            Part::Migration => migration::run(&rig)?,
        }
    }
    Ok(())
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
