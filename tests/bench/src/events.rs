//! The daemon with `driftEvents`: its calls at rest, and how fast it undoes a hand edit in AWS.

use std::thread::sleep;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use clap::{Args, value_parser};
use fitout_sandbox::{Call, Sandbox};
use serde_json::json;

use crate::edits::{self, Edit};
use crate::process;
use crate::report::{self, percentile};
use crate::rig::Rig;
use crate::running::Daemon;

/// The services that hold a stack's resources, and that a daemon without events polls.
const POLLED: [&str; 4] = ["iam", "eks", "ec2", "efs"];
/// The default, in seconds, until events are known to flow.
const POLLING_INTERVAL: f64 = 60.0;
const PATIENCE: Duration = Duration::from_secs(3 * 60);
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Lets the pass that undid the last edit end.
const BETWEEN_EDITS: Duration = Duration::from_millis(300);

#[derive(Args)]
#[group(id = "events")]
pub struct Settings {
    /// How many hand edits to make. Past 200, the daemon would take them for a rival's and slow down
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u32).range(1..=200))]
    edits: u32,
    /// How long to count the daemon's calls at rest
    #[arg(long, default_value = "1m", value_name = "TIME")]
    quiet: humantime::Duration,
}

pub fn run(rig: &Rig, settings: &Settings) -> Result<()> {
    at_rest(rig, settings.quiet)?;
    undoing(rig, settings.edits as usize)
}

/// Applies a stack of this scale, and returns its daemon once that relies on events.
fn listening(rig: &Rig, scale: usize) -> Result<Daemon> {
    rig.reset();
    let mut file = rig.scaled(scale)?;
    file["driftEvents"] = json!({});
    let stack = rig.write_stack("events", &file)?;
    process::output(&mut rig.fitout("apply --yes", &stack.file))?;
    eprintln!("Waiting for events to flow");
    let mut daemon = Daemon::start(rig, &stack.file, 1, None)?;
    daemon.set_patience(PATIENCE);
    daemon.wait_until("events flow, and the interval has grown", LOOK_EVERY, |daemon| {
        daemon.first_stack().is_ok_and(|stack| {
            stack["events"]["state"] == "flowing" && stack["intervalSeconds"].as_f64() > Some(POLLING_INTERVAL)
        })
    })?;
    Ok(daemon)
}

fn at_rest(rig: &Rig, quiet: humantime::Duration) -> Result<()> {
    let (sandbox, mut daemon) = (&rig.sandbox, listening(rig, 1)?);
    let polled = |calls: &[Call]| calls.iter().filter(|call| POLLED.contains(&call.service.as_str())).count();

    eprintln!("Counting its calls for {quiet}");
    sandbox.clear_calls();
    sleep(*quiet);
    let (calls, minutes) = (sandbox.calls(), quiet.as_secs_f64() / 60.0);
    let [quiet_polled, quiet_others] = [polled(&calls), calls.len() - polled(&calls)].map(|it| it as f64 / minutes);

    // The next whole pass is too far off to wait for, and a reload brings it forward.
    let before = daemon.first_stack()?;
    let interval = before["intervalSeconds"].as_f64().context("/status has no intervalSeconds")?;
    sandbox.clear_calls();
    daemon.reload()?;
    daemon.wait_until("it has made a whole pass", LOOK_EVERY, |daemon| {
        daemon
            .first_stack()
            .is_ok_and(|stack| stack["lastSuccess"].is_string() && stack["lastSuccess"] != before["lastSuccess"])
    })?;
    let in_pass = polled(&sandbox.calls());
    daemon.stop()?;

    report::heading(&format!("With drift events, at rest ({quiet})"));
    report::figures(&[
        ("Interval", format!("{interval:.0} s")),
        ("Calls to IAM, EKS, EC2 and EFS in a whole pass", in_pass.to_string()),
        ("The same a minute, over the interval", format!("{:.2}", in_pass as f64 * 60.0 / interval)),
        ("Calls a minute to those four between passes", format!("{quiet_polled:.1}")),
        ("Calls a minute to SQS and all others between passes", format!("{quiet_others:.1}")),
    ]);
    Ok(())
}

fn undoing(rig: &Rig, count: usize) -> Result<()> {
    let mut daemon = listening(rig, 10)?;
    let edits = edits::all(&rig.sandbox);
    eprintln!("Making {count} hand edits");
    let mut times = Vec::new();
    for edit in edits.iter().cycle().take(count) {
        times.push((edit.action, seconds_to_undo(&rig.sandbox, &mut daemon, edit)?));
        sleep(BETWEEN_EDITS);
    }
    daemon.stop()?;

    let row = |name: &str, times: Vec<f64>| {
        let [median, p99, most] = [50, 99, 100].map(|percent| percentile(times.iter().copied(), percent));
        format!("{name} | {} | {median:.2} s | {p99:.2} s | {most:.2} s", times.len())
    };
    let of_action = |action| row(action, times.iter().filter(|it| it.0 == action).map(|it| it.1).collect());
    let actions = std::collections::BTreeSet::from_iter(times.iter().map(|it| it.0));
    let all = row("All", times.iter().map(|it| it.1).collect());
    report::heading(&format!(
        "With drift events, from a hand edit to its undoing ({} resources)",
        edits.len().min(count)
    ));
    report::table("Edit | Count | Median | p99 | Slowest", [all].into_iter().chain(actions.into_iter().map(of_action)));
    Ok(())
}

/// From just before the edit, whose event is sent at once, to the end of the call that undoes it.
fn seconds_to_undo(sandbox: &Sandbox, daemon: &mut Daemon, edit: &Edit) -> Result<f64> {
    let before = edit.read(sandbox).with_context(|| format!("cannot read what {} changes", edit.action))?;
    sandbox.clear_calls();
    let start = SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64();
    edit.make(sandbox);
    let undoing = || sandbox.writes().into_iter().rfind(|call| call.action == edit.undone_by && call.status == 200);
    daemon.wait_until(&format!("{} {} is undone", edit.action, edit.params), LOOK_EVERY, |_| {
        undoing().is_some() && edit.read(sandbox).as_ref() == Some(&before)
    })?;
    Ok(undoing().context("the call log lost a call")?.end - start)
}
