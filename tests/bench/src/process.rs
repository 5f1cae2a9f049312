//! Running programs, and what Linux tells of their memory and CPU time.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// The unit of the times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

/// Runs a command that has to succeed, and returns its standard output.
pub fn output(command: &mut Command) -> Result<String> {
    let line = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
    let output = command.output().with_context(|| format!("cannot run {line}"))?;
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "{line} ended with {}:\n{stdout}\n{stderr}", output.status);
    Ok(stdout.into_owned())
}

/// Keeps inherited variables with these prefixes from a command.
pub fn remove_variables(command: &mut Command, prefixes: &[&str]) {
    for (name, _) in std::env::vars_os() {
        if prefixes.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
}

/// Resident memory in MiB.
pub struct Memory {
    pub now: f64,
    pub peak: f64,
}

/// `None` once the process has ended.
pub fn memory(pid: u32) -> Option<Memory> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let mebibytes = |name: &str| {
        let value = status.lines().find_map(|line| line.strip_prefix(name))?;
        Some(value.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
    };
    Some(Memory { now: mebibytes("VmRSS:")?, peak: mebibytes("VmHWM:")? })
}

/// Counted from the field after the program's name, which may hold spaces.
fn stat_field(pid: u32, index: usize) -> Option<u32> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    stat.rsplit_once(')')?.1.split_whitespace().nth(index)?.parse().ok()
}

/// User and system time so far.
pub fn cpu_seconds(pid: u32) -> Option<f64> {
    Some(f64::from(stat_field(pid, 11)? + stat_field(pid, 12)?) / TICKS_PER_SECOND)
}

/// Follows the processes that descend from one.
pub struct Descendants {
    seen: BTreeSet<u32>,
    family: Vec<u32>,
}

impl Descendants {
    /// Of this process, leaving out those that exist already.
    pub fn from_now() -> Self {
        Self { seen: pids().collect(), family: vec![std::process::id()] }
    }

    /// The memory of each that is running.
    pub fn memory(&mut self) -> Vec<Memory> {
        for pid in pids().filter(|pid| self.seen.insert(*pid)) {
            if stat_field(pid, 1).is_some_and(|parent| self.family.contains(&parent)) {
                self.family.push(pid);
            }
        }
        // Between its fork and its exec, a child shows its parent's memory.
        let program = |pid: u32| fs::read_link(format!("/proc/{pid}/exe")).ok();
        let has_started = |pid: &&u32| stat_field(**pid, 1).is_some_and(|parent| program(parent) != program(**pid));
        self.family[1..].iter().filter(has_started).filter_map(|pid| memory(*pid)).collect()
    }
}

fn pids() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}
