//! The daemon with the standard stack: its cost at rest, and how fast it puts back a deleted DaemonSet.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, value_parser};
use fitout_sandbox::Sandbox;

use crate::process;
use crate::report::{self, percentile};
use crate::rig::Rig;
use crate::running::Daemon;

const DAEMON_SETS: [&str; 3] = ["ebs-csi-node", "efs-csi-node", "aws-node-termination-handler"];
/// Lets the pods of the last try start.
const BETWEEN_TRIES: Duration = Duration::from_secs(1);

#[derive(Args)]
#[group(id = "daemon")]
pub struct Settings {
    /// How many times to delete a DaemonSet
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..))]
    tries: u32,
    /// How long to watch the daemon at rest
    #[arg(long, default_value = "3m", value_name = "TIME")]
    rest: humantime::Duration,
}

pub fn run(rig: &Rig, settings: &Settings) -> Result<()> {
    let stack = rig.bootstrapped()?;
    eprintln!("Watching the daemon at rest for {}", settings.rest);
    let mut daemon = Daemon::start(rig, &stack.file, 1, Some("60s"))?;
    let rest = daemon.rest(&rig.sandbox, *settings.rest)?;

    eprintln!("Deleting a DaemonSet {} times", settings.tries);
    let mut times = Vec::new();
    for name in DAEMON_SETS.iter().cycle().take(settings.tries as usize) {
        times.push(milliseconds_to_return(&rig.sandbox, &mut daemon, name)?);
        sleep(BETWEEN_TRIES);
    }
    daemon.stop()?;

    let [p50, p99, most] = [50, 99, 100].map(|percent| percentile(times.iter().copied(), percent));
    let (cpu, memory) = (rest.percent_of_core, rest.memory);
    let calls = format!("{} AWS and {} Kubernetes calls", rest.aws_calls, rest.kube_calls);
    report::heading(&format!("The daemon ({} deletions; {} at rest)", settings.tries, settings.rest));
    report::figures(&[
        ("A deleted DaemonSet is back in", format!("median {p50:.0} ms, p99 {p99:.0} ms, slowest {most:.0} ms")),
        ("Writes at rest, apart from lease renewals", format!("{} among {calls}", rest.writes)),
        ("Peak memory at rest", format!("{:.1} MiB", memory.peak)),
        ("Share of a core at rest", format!("{cpu:.2}% (passes: {})", rest.passes)),
    ]);
    Ok(())
}

/// By the apiserver's audit log: from the arrival of the deletion to the end of the write that undoes it.
fn milliseconds_to_return(sandbox: &Sandbox, daemon: &mut Daemon, name: &str) -> Result<f64> {
    sandbox.clear_calls();
    let mut kubectl = sandbox.kubectl_command();
    kubectl.env("KUBECONFIG", sandbox.kubeconfig());
    process::output(kubectl.args(["delete", "daemonset", name, "--namespace=kube-system", "--wait=false"]))?;
    let span = || {
        let mut writes = sandbox.kube_writes();
        writes.retain(|call| call.resource == "daemonsets" && call.name == name);
        let deleted = writes.iter().find(|call| call.verb == "delete")?;
        Some(writes.iter().find(|call| call.status == 201)?.end - deleted.start)
    };
    daemon.wait_until(&format!("{name} is back"), Duration::from_millis(100), |_| span().is_some())?;
    Ok(1000.0 * span().context("the audit log lost a call")?)
}
