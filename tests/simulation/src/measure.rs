//! `cargo simulate fleet`: what one daemon with many stacks costs at rest.

use std::num::NonZero;
use std::time::Duration;

use fitout_simulation::{Fleet, Replica};
use tokio::time::{Instant, sleep};

const MINUTE: Duration = Duration::from_secs(60);
const SETTLES_WITHIN: Duration = Duration::from_secs(4 * 3600);
/// In seconds: the least that a stack has while it counts on events.
const LONG_INTERVAL: u64 = 20 * 60;
/// Linux's unit of CPU time in /proc.
const TICKS_A_SECOND: f64 = 100.0;

#[derive(clap::Args)]
pub struct Settings {
    /// How many standard stacks, each in a cluster of its own.
    #[arg(long, default_value = "1000")]
    stacks: NonZero<usize>,
    /// How many of them share an account. The default is EKS's quota of clusters.
    #[arg(long, default_value = "100")]
    per_account: NonZero<usize>,
    /// How many simulated minutes to watch them at rest.
    #[arg(long, default_value = "60")]
    minutes: NonZero<u32>,
    /// Leave `driftEvents` out.
    #[arg(long)]
    no_events: bool,
}

fn own_file(name: &str) -> String {
    std::fs::read_to_string(format!("/proc/self/{name}")).expect("this needs Linux")
}

/// A line of the process's status.
fn mebibytes(key: &str) -> f64 {
    let kibibytes = |line: &str| line.strip_prefix(key)?.split_whitespace().nth(1)?.parse::<f64>().ok();
    own_file("status").lines().find_map(kibibytes).expect("Linux has this line") / 1024.0
}

/// User and system time.
fn cpu_seconds() -> f64 {
    let stat = own_file("stat");
    let times = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
    times.map(|ticks| ticks.parse::<f64>().expect("it is a number")).sum::<f64>() / TICKS_A_SECOND
}

/// How many stacks are healthy and led, and under the long interval if they have events.
fn at_rest(daemon: &Replica, has_events: bool) -> usize {
    let is_at_rest = |at: &usize| {
        let status = daemon.status(*at);
        let is_covered =
            status["events"]["state"] == "flowing" && status["intervalSeconds"].as_u64() >= Some(LONG_INTERVAL);
        status["healthy"] == true && status["error"].is_null() && (is_covered || !has_events)
    };
    (0..daemon.links.len()).filter(is_at_rest).count()
}

pub async fn run(Settings { stacks, per_account, minutes, no_events }: Settings) -> Result<(), String> {
    let (stacks, mut fleet) = (stacks.get(), Fleet::default());
    while fleet.stacks.len() < stacks {
        fleet.add_account(per_account.get().min(stacks - fleet.stacks.len()), !no_events).await;
        eprintln!("{} stacks are applied", fleet.stacks.len());
    }
    let (worlds, started, cpu_at_start) = (mebibytes("VmRSS"), Instant::now(), cpu_seconds());
    let daemon = fleet.start_daemon();
    while at_rest(&daemon, !no_events) < stacks {
        if started.elapsed() > SETTLES_WITHIN {
            return Err(format!("only {} of {stacks} stacks come to rest", at_rest(&daemon, !no_events)));
        }
        sleep(MINUTE).await;
    }
    let (settling, cpu_at_rest, calls_at_rest) = (started.elapsed(), cpu_seconds(), daemon.calls());
    eprintln!("All are at rest");
    let watched = MINUTE * minutes.get();
    sleep(watched).await;
    let (cpu, resident, peak) = (cpu_seconds() - cpu_at_rest, mebibytes("VmRSS"), mebibytes("VmHWM"));
    if at_rest(&daemon, !no_events) < stacks {
        return Err("not every stack has stayed at rest".into());
    }

    println!("| {stacks} stacks, {minutes} minutes at rest | Measured |\n| --- | --- |");
    println!(
        "| Until all are at rest | {} minutes, {:.1} s of CPU |",
        settling.as_secs() / 60,
        cpu_at_rest - cpu_at_start
    );
    println!("| Memory before the daemon starts: the worlds and the loaded files | {worlds:.0} MiB |");
    println!("| Memory that the daemon adds | {:.0} MiB, {:.0} at the peak |", resident - worlds, peak - worlds);
    println!("| Share of a core, with the worlds' answers | {:.2}% |", 100.0 * cpu / watched.as_secs_f64());
    for (to, count) in daemon.calls_since(&calls_at_rest).into_iter().filter(|(_, count)| *count > 0) {
        println!("| Calls a second: {to} | {:.2} |", count as f64 / watched.as_secs_f64());
    }
    fleet.violation().map_or(Ok(()), Err)
}
