//! `cargo simulate`: plays many seeds, replays one, or measures a fleet.

mod measure;

use std::num::NonZero;
use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, Subcommand};
use fitout_simulation::Run;

/// Runs fitout's engine against a simulated cluster and a seeded adversary.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// How many seeds to play.
    #[arg(long, default_value_t = 1000)]
    seeds: u64,
    /// The first of them.
    #[arg(long, default_value_t = 0)]
    from: u64,
    /// How many to play at once. The default is one for each core.
    #[arg(long)]
    jobs: Option<NonZero<usize>>,
    /// Stop after this many failures.
    #[arg(long, default_value = "1")]
    failures: NonZero<usize>,
    /// Play this one seed, and print its whole trace.
    #[arg(long, value_name = "SEED")]
    replay: Option<u64>,
}

#[derive(Subcommand)]
enum Command {
    /// Measure the memory, CPU time and calls of one daemon with many stacks at rest.
    Fleet(measure::Settings),
}

fn main() -> ExitCode {
    let args = Args::parse();
    if let Some(Command::Fleet(settings)) = args.command {
        let result = fitout_simulation::on_paused_clock(0, measure::run(settings));
        return ExitCode::from(u8::from(result.inspect_err(|error| eprintln!("{error}")).is_err()));
    }
    if let Some(seed) = args.replay {
        let run = fitout_simulation::run(seed);
        println!("{}\n{}", run.trace.join("\n"), run.headline());
        return ExitCode::from(u8::from(run.violation.is_some()));
    }
    let (jobs, began) = (args.jobs.or(std::thread::available_parallelism().ok()), Instant::now());
    let seeds = args.from..args.from.saturating_add(args.seeds);
    let progress = |run: &Run| {
        if run.violation.is_some() || run.seed % 1000 == 999 {
            eprintln!("{:>6.0?} {}", began.elapsed(), run.headline());
        }
    };
    let campaign = fitout_simulation::run_all(seeds, jobs.map_or(1, NonZero::get), args.failures.get(), progress);
    if let [first, rest @ ..] = &campaign.failures[..] {
        println!("{first}");
        rest.iter().for_each(|run| println!("{}", run.headline()));
    }
    let (seeds, failed) = (campaign.seeds, campaign.failures.len());
    println!("{}{seeds} seeds in {:.0?}, of which {failed} failed", campaign.tally, began.elapsed());
    ExitCode::from(u8::from(failed > 0))
}
