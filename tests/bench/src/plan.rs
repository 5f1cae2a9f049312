//! The standard stack's no-change plan, alone or in turn with another build of fitout.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, value_parser};

use crate::measure::{Cost, measure};
use crate::process;
use crate::report::{self, median, percentile};
use crate::rig::Rig;

const PLANS_A_TURN: u32 = 5;

#[derive(Args)]
#[group(id = "plan")]
pub struct Settings {
    /// Another build of fitout, such as an earlier release, to take turns with
    #[arg(long, value_name = "PATH", value_parser = crate::existing)]
    beside: Option<PathBuf>,
    /// Turns of each build, each with a bootstrap and five plans
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u32).range(1..))]
    turns: u32,
}

pub fn run(rig: &Rig, settings: &Settings) -> Result<()> {
    let file = rig.standard_file()?;
    let binaries: Vec<_> = [&rig.binary].into_iter().chain(&settings.beside).collect();
    let (mut costs, mut order) = (vec![Vec::new(); binaries.len()], Vec::from_iter(0..binaries.len()));
    for turn in 1..=settings.turns {
        for &at in &order {
            eprintln!("Turn {turn} of {}: {}", settings.turns, binaries[at].display());
            let fitout = |args: &str| {
                let mut command = rig.sandbox.command(binaries[at]);
                command.args(args.split(' ')).arg("-f").arg(&file);
                command
            };
            // A stack that one version has made can have changes for another.
            rig.reset();
            process::output(&mut fitout("apply --yes"))?;
            rig.await_pods()?;
            for _ in 0..PLANS_A_TURN {
                costs[at].push(measure(&rig.sandbox, &mut fitout("plan --detailed-exitcode"))?);
            }
        }
        order.reverse();
    }

    let mut rows = Vec::new();
    for (binary, costs) in binaries.iter().zip(&costs) {
        let version = process::output(rig.sandbox.command(binary).arg("--version"))?;
        let of = |figure: fn(&Cost) -> f64| median(costs.iter().map(figure));
        let [least, wall, most] = [0, 50, 100].map(|at| percentile(costs.iter().map(|it| it.wall), at));
        rows.push(format!(
            "{} | {wall:.2} s ({least:.2}–{most:.2}) | {:.2} s | {:.1} MiB | {} | {}",
            version.lines().next().context("--version printed nothing")?,
            of(|it| it.cpu),
            of(|it| it.memory),
            of(|it| it.aws_calls),
            of(|it| it.kube_calls),
        ));
    }
    report::heading(&format!("A plan of the standard stack (runs: {})", settings.turns * PLANS_A_TURN));
    report::table("Build | Wall (range) | CPU | Peak memory | AWS calls | Kubernetes calls", rows);
    Ok(())
}
