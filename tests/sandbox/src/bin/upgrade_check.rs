//! `cargo upgrade-check`: holds this build to what it promises the users of an earlier release.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use fitout_sandbox::upgrade::{Outcome, Upgrade};
use fitout_sandbox::{Sandbox, build_fitout, shipped_rbac};

/// Checks in the sandbox that stacks which an earlier release applied come through an upgrade undisturbed.
#[derive(Parser)]
#[command(bin_name = "cargo upgrade-check")]
struct Options {
    /// The earlier release's fitout
    #[arg(value_name = "OLD_BINARY")]
    old: PathBuf,
    /// The fitout to upgrade to [default: a build of this checkout]
    #[arg(long, value_name = "BINARY")]
    new: Option<PathBuf>,
    /// The earlier release's rbac.yaml [default: config/deploy/rbac.yaml]
    #[arg(long, value_name = "FILE")]
    rbac: Option<PathBuf>,
    /// The stacks to check [default: every example in config/]
    #[arg(value_name = "STACK_FILE")]
    stacks: Vec<PathBuf>,
}

fn main() -> Result<()> {
    let Options { old, new, rbac, stacks } = Options::parse();
    let rbac = match rbac {
        Some(path) => std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?,
        None => shipped_rbac(),
    };
    let root = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../..")).canonicalize()?;
    let stacks = if stacks.is_empty() { examples(&root.join("config"))? } else { stacks };
    for stack in &stacks {
        ensure!(stack.is_file(), "{} is not a file", stack.display());
    }
    let from = version(&old)?;
    let new = new.map_or_else(build_fitout, Ok)?;
    println!("From {from} to {}. Starting the sandbox...", version(&new)?);

    let (sandbox, upgrade) = (Sandbox::start(), Upgrade { old: &old, new: &new, rbac: &rbac });
    let (mut passed, mut failed, mut rejected) = (0, Vec::new(), Vec::new());
    for stack in &stacks {
        let name = stack.strip_prefix(&root).unwrap_or(stack).display().to_string();
        println!();
        match upgrade.check(&sandbox, stack) {
            Ok(Outcome::Checked(promises)) => {
                for promise in &promises {
                    print_line(if promise.breach.is_some() { "BROKEN" } else { "ok" }, &name, promise.name);
                    print_cause(promise.breach.as_deref().unwrap_or_default());
                }
                if promises.iter().all(|it| it.breach.is_none()) { passed += 1 } else { failed.push(name) }
            }
            Ok(Outcome::Rejected(problems)) => {
                print_line("NOT CHECKED", &name, "the old binary rejects the file");
                print_cause(&problems);
                rejected.push(name);
            }
            Err(error) => {
                print_line("FAILED", &name, "the check could not run");
                print_cause(&format!("{error:#}"));
                failed.push(name);
            }
        }
    }
    println!("\n{passed} of {} stacks passed.", stacks.len());
    if !rejected.is_empty() {
        println!("Not checked: {}", rejected.join(", "));
    }
    ensure!(failed.is_empty(), "the upgrade check failed for {}", failed.join(", "));
    ensure!(passed > 0, "no stack was checked");
    Ok(())
}

fn print_line(verdict: &str, stack: &str, what: &str) {
    println!("{verdict:<11}  {stack}: {what}");
}

fn print_cause(cause: &str) {
    cause.lines().for_each(|line| println!("{:15}{line}", ""));
}

fn version(binary: &Path) -> Result<String> {
    let output =
        Command::new(binary).arg("--version").output().with_context(|| format!("cannot run {}", binary.display()))?;
    ensure!(output.status.success(), "`{} --version` ended with {}", binary.display(), output.status);
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

/// The YAML files in and below a folder, without the bases that others extend, the manifests in `deploy`, and the
/// examples whose charts would have to be fetched from upstream.
fn examples(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in folder.read_dir().with_context(|| format!("cannot read {}", folder.display()))? {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name());
        let fetches_charts = name == "whole.yaml" || name == "argo-cd.yaml";
        if name == "deploy" || fetches_charts || name.to_string_lossy().starts_with(['_', '.']) {
            continue;
        }
        if path.is_dir() {
            found.extend(examples(&path)?);
        } else if path.extension().is_some_and(|it| it == "yaml" || it == "yml") {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}
