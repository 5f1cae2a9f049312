//! What one run of a command costs.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use fitout_sandbox::{Sandbox, chain_depth};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::process::{self, Descendants};
use crate::report::{median, percentile};
use crate::rig::LATENCY;

const SAMPLE_EVERY: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Task {
    Bootstrap,
    Plan,
    Repair,
}

pub const TASKS: [(Task, &str); 3] =
    [(Task::Bootstrap, "Bootstrap"), (Task::Plan, "No-change plan"), (Task::Repair, "Repair of five drifts")];

impl Task {
    /// The plan fails if it finds a difference.
    pub fn fitout_arguments(self) -> &'static str {
        match self {
            Self::Bootstrap => "apply --yes",
            Self::Plan => "plan --detailed-exitcode",
            Self::Repair => "repair",
        }
    }
}

/// Times are in seconds, and memory in MiB.
#[derive(Clone, Copy)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
    pub memory: f64,
    pub aws_calls: f64,
    pub kube_calls: f64,
    /// The longest chain of AWS calls, times the latency.
    pub chain: f64,
    /// How long the sandbox was at work on at least one call, added latency apart.
    pub emulator: f64,
}

impl Cost {
    pub const COLUMNS: &str = "Wall (range) | CPU | Peak memory | AWS calls | Kubernetes calls | Call chain | Emulator";

    /// Of each figure by itself.
    pub fn median(runs: &[&Self]) -> Self {
        let of = |figure: fn(&Self) -> f64| median(runs.iter().map(|run| figure(run)));
        Self {
            wall: of(|it| it.wall),
            cpu: of(|it| it.cpu),
            memory: of(|it| it.memory),
            aws_calls: of(|it| it.aws_calls),
            kube_calls: of(|it| it.kube_calls),
            chain: of(|it| it.chain),
            emulator: of(|it| it.emulator),
        }
    }

    /// The cells under [`Self::COLUMNS`].
    pub fn row(runs: &[&Self]) -> String {
        let Self { wall, cpu, memory, aws_calls, kube_calls, chain, emulator } = Self::median(runs);
        let [least, most] = [0, 100].map(|at| percentile(runs.iter().map(|it| it.wall), at));
        format!(
            "{wall:.2} s ({least:.2}–{most:.2}) | {cpu:.2} s | {memory:.1} MiB | {aws_calls} | {kube_calls} | \
             {chain:.2} s | {emulator:.2} s"
        )
    }
}

pub fn measure(sandbox: &Sandbox, command: &mut Command) -> Result<Cost> {
    sandbox.clear_calls();
    let (mut descendants, cpu_before, mut memory) = (Descendants::from_now(), children_cpu()?, 0.0_f64);
    let wall = thread::scope(|scope| {
        let run = scope.spawn(|| {
            let start = Instant::now();
            process::output(command).map(|_| start.elapsed().as_secs_f64())
        });
        while !run.is_finished() {
            let each = descendants.memory();
            let together = each.iter().map(|it| it.now).sum();
            memory = each.iter().map(|it| it.peak).fold(memory.max(together), f64::max);
            thread::sleep(SAMPLE_EVERY);
        }
        run.join().expect("running a command does not panic")
    })?;
    let (aws, kube, latency) = (sandbox.calls(), sandbox.kube_calls(), LATENCY.as_secs_f64());
    let aws_spans = aws.iter().map(|call| (call.start + latency, call.end));
    let kube_spans = kube.iter().filter(|call| call.verb != "watch").map(|call| (call.start, call.end));
    Ok(Cost {
        wall,
        cpu: children_cpu()? - cpu_before,
        memory,
        aws_calls: aws.len() as f64,
        kube_calls: kube.len() as f64,
        chain: chain_depth(&aws) as f64 * latency,
        emulator: covered(aws_spans.chain(kube_spans).collect()),
    })
}

/// Of the children that have ended, with their own children.
fn children_cpu() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

/// The length of the union of the spans.
fn covered(mut spans: Vec<(f64, f64)>) -> f64 {
    spans.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut total, mut reached) = (0.0, f64::MIN);
    for (start, end) in spans {
        total += (end - start.max(reached)).max(0.0);
        reached = reached.max(end);
    }
    total
}

#[cfg(test)]
mod tests {
    #[test]
    fn overlapping_calls_count_once() {
        assert_eq!(super::covered(vec![(7.0, 8.0), (1.0, 4.0), (2.0, 3.0), (3.0, 5.0)]), 5.0);
    }
}
