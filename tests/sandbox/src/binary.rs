//! Builds fitout for the programs that a cargo alias runs.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Builds the workspace in the profile of this program, and returns the path of the fitout beside it.
pub fn build_fitout() -> Result<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--workspace"]).args((!cfg!(debug_assertions)).then_some("--release"));
    // Some build scripts watch the variables that `cargo run` set for this program, and would run again.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    // Found first, because a build that replaces this program changes what it is told its path is.
    let fitout = std::env::current_exe()?.with_file_name("fitout");
    ensure!(cargo.status().context("cannot run cargo")?.success(), "the build failed");
    Ok(fitout)
}
