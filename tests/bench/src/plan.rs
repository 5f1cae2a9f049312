//! The standard stack's no-change plan, bootstrap and repair, alone or in turn with another build of fitout.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, value_parser};

use crate::drift::DRIFTS;
use crate::measure::{Cost, TASKS, Task, measure};
use crate::rig::Rig;
use crate::{process, report};

const PLANS_A_TURN: u32 = 5;

#[derive(Args)]
#[group(id = "plan")]
pub struct Settings {
    /// Another build of fitout, such as an earlier release, to take turns with
    #[arg(long, value_name = "PATH", value_parser = crate::existing)]
    beside: Option<PathBuf>,
    /// Turns of each build, each with a bootstrap, a repair and five plans
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u32).range(1..))]
    turns: u32,
}

pub fn run(rig: &Rig, settings: &Settings) -> Result<()> {
    let file = rig.standard_file()?;
    let binaries: Vec<_> = [&rig.binary].into_iter().chain(&settings.beside).collect();
    let (mut runs, mut order) = (Vec::new(), binaries.clone());
    for turn in 1..=settings.turns {
        for &binary in &order {
            eprintln!("Turn {turn} of {}: {}", settings.turns, binary.display());
            let mut timed = |task: Task| {
                let mut command = rig.sandbox.command(binary);
                command.args(task.fitout_arguments().split(' ')).arg("-f").arg(&file);
                runs.push((binary, task, measure(&rig.sandbox, &mut command)?));
                anyhow::Ok(())
            };
            // A stack that one version has made can have changes for another.
            rig.reset();
            timed(Task::Bootstrap)?;
            rig.await_pods()?;
            DRIFTS.iter().for_each(|drift| drift(&rig.sandbox));
            timed(Task::Repair)?;
            rig.await_pods()?;
            // These fail if the repair has left anything.
            for _ in 0..PLANS_A_TURN {
                timed(Task::Plan)?;
            }
        }
        order.reverse();
    }

    let mut rows = Vec::new();
    for (task, name) in TASKS {
        for &binary in &binaries {
            let version = process::output(rig.sandbox.command(binary).arg("--version"))?;
            let version = version.lines().next().context("--version printed nothing")?;
            let costs: Vec<_> = runs.iter().filter(|it| (it.0, it.1) == (binary, task)).map(|it| &it.2).collect();
            rows.push(format!("{name} | {version} | {}", Cost::row(&costs)));
        }
    }
    report::heading(&format!("The standard stack (turns: {})", settings.turns));
    report::table(&format!("Task | Build | {}", Cost::COLUMNS), rows);
    Ok(())
}
