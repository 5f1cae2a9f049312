//! fitout and Terraform in turn, on equal resources.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use fitout_sandbox::Transition;
use serde_json::json;

use crate::census::Census;
use crate::drift::{DRIFTS, WITH_CHARTS};
use crate::measure::{Cost, TASKS, Task, measure};
use crate::report::{self, median};
use crate::rig::{Rig, Stack};
use crate::terraform::Terraform;
use crate::whole;

/// As shares of a node group's wait, roughly as on AWS. A mount target follows its file system, and the two
/// together take less than the node group, which is therefore the longest chain.
const WAITS: [(Transition, f64); 3] =
    [(Transition::NodeGroup, 1.0), (Transition::FileSystem, 0.05), (Transition::MountTarget, 0.7)];

#[derive(Args)]
#[group(id = "compare")]
pub struct Settings {
    /// Runs of each tool in each case
    #[arg(long, default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    pairs: u32,
    /// Which comparisons to make
    #[arg(long, value_delimiter = ',', default_value = "whole,standard,tenfold,waits")]
    cases: Vec<Case>,
    /// How long a node group takes to create in the `waits` case
    #[arg(long, default_value = "16s", value_name = "TIME")]
    wait: humantime::Duration,
    /// For the `whole` case, a folder with upstream's karpenter, aws-load-balancer-controller and argo-cd charts
    #[arg(long, value_name = "FOLDER", value_parser = crate::existing)]
    charts: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Case {
    /// A whole platform layer, with charts
    Whole,
    /// The standard stack
    Standard,
    /// Ten times its node groups, file systems and service accounts
    Tenfold,
    /// Its bootstrap while AWS takes seconds to create things
    Waits,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Tool {
    Fitout,
    Terraform,
}

const TOOLS: [(Tool, &str); 2] = [(Tool::Fitout, "fitout"), (Tool::Terraform, "Terraform")];

#[derive(Default)]
struct Runs {
    costs: Vec<(Tool, Task, Cost)>,
    /// How many of the drifts each repair undid.
    repaired: Vec<(Tool, usize)>,
}

impl Runs {
    fn of(&self, tool: Tool, task: Task) -> Vec<&Cost> {
        self.costs.iter().filter(|run| (run.0, run.1) == (tool, task)).map(|run| &run.2).collect()
    }

    fn print(&self, tasks: &[(Task, &str)]) {
        let row = |(task, task_name): (Task, &str), (tool, tool_name): (Tool, &str)| {
            format!("{task_name} | {tool_name} | {}", Cost::row(&self.of(tool, task)))
        };
        report::table(
            &format!("Task | Tool | {}", Cost::COLUMNS),
            tasks.iter().flat_map(|task| TOOLS.map(|tool| row(*task, tool))),
        );
    }

    fn print_summary(&self) {
        let [ours, theirs] = TOOLS.map(|(tool, _)| Cost::median(&self.of(tool, Task::Plan)));
        let [by_us, by_them] =
            TOOLS.map(|(tool, _)| median(self.repaired.iter().filter(|it| it.0 == tool).map(|it| it.1 as f64)));
        report::figures(&[
            ("Terraform's plan over fitout's, in time", format!("{:.1} times", theirs.wall / ours.wall)),
            ("The same in peak memory", format!("{:.1} times", theirs.memory / ours.memory)),
            ("Drifts seen and undone, of five", format!("fitout {by_us}, Terraform {by_them}")),
        ]);
    }
}

struct Comparison<'a> {
    rig: &'a Rig,
    settings: &'a Settings,
    case: Case,
    terraform: Terraform<'a>,
}

pub fn run(rig: &Rig, settings: &Settings) -> Result<()> {
    for &case in &settings.cases {
        let terraform =
            if case == Case::Whole { whole::terraform(&rig.sandbox)? } else { Terraform::new(&rig.sandbox)? };
        let runs = Comparison { rig, settings, case, terraform }.runs()?;
        let title = match case {
            Case::Whole if settings.charts.is_some() => "A whole platform layer, with upstream's charts".into(),
            Case::Whole => "A whole platform layer".into(),
            Case::Standard => "The standard stack".into(),
            Case::Tenfold => "Ten times the size".into(),
            Case::Waits => format!("Bootstrap with {} s of AWS waits", settings.wait.as_secs_f64()),
        };
        report::heading(&format!("{title} (pairs: {})", settings.pairs));
        if case == Case::Waits {
            runs.print(&TASKS[..1]);
        } else {
            runs.print(&TASKS);
            runs.print_summary();
        }
    }
    Ok(())
}

impl Comparison<'_> {
    /// Fails unless every bootstrap leaves the same resources.
    fn runs(&self) -> Result<Runs> {
        let (sandbox, pairs) = (&self.rig.sandbox, self.settings.pairs);
        let (mut runs, mut first, mut order) = (Runs::default(), None, TOOLS.map(|(tool, _)| tool));
        for pair in 1..=pairs {
            for tool in order {
                let stack = self.start_over()?;
                let mut timed = |task| {
                    let cost = measure(sandbox, &mut self.command(tool, task, &stack))?;
                    eprintln!("Pair {pair} of {pairs}: {tool:?} {task:?} took {:.2} s", cost.wall);
                    runs.costs.push((tool, task, cost));
                    anyhow::Ok(())
                };
                timed(Task::Bootstrap)?;
                let wanted = first.get_or_insert_with(|| Census::take(sandbox, &stack));
                wanted.expect_complete()?;
                wanted.expect(&Census::take(sandbox, &stack), &format!("{tool:?}'s bootstrap"))?;
                if self.case == Case::Waits {
                    continue;
                }
                self.rig.await_pods()?;
                timed(Task::Plan)?;
                let repaired = self.drift_and_repair(tool, &stack, wanted, || timed(Task::Repair))?;
                runs.repaired.push((tool, repaired));
            }
            order.reverse();
        }
        Ok(runs)
    }

    /// Returns how many of the drifts are gone. Only Terraform may leave some, and only of a stack with charts.
    fn drift_and_repair(
        &self,
        tool: Tool,
        stack: &Stack,
        wanted: &Census,
        repair: impl FnOnce() -> Result<()>,
    ) -> Result<usize> {
        let (sandbox, drifts) = (&self.rig.sandbox, if self.case == Case::Whole { WITH_CHARTS } else { DRIFTS });
        drifts.iter().for_each(|drift| drift(sandbox));
        let drifted = wanted.changed_in(&Census::take(sandbox, stack));
        ensure!(drifted.len() == drifts.len(), "the hand edits changed other than five resources: {drifted:#?}");
        repair()?;
        let found = Census::take(sandbox, stack);
        let left = wanted.changed_in(&found);
        if (tool, self.case) != (Tool::Terraform, Case::Whole) || left.iter().any(|line| !drifted.contains(line)) {
            wanted.expect(&found, &format!("{tool:?}'s repair"))?;
        }
        left.iter().for_each(|line| eprintln!("{tool:?} did not restore {line}"));
        Ok(drifts.len() - left.len())
    }

    /// An empty cluster, and the case's stack for both tools.
    fn start_over(&self) -> Result<Stack> {
        self.rig.reset();
        if self.case == Case::Whole {
            return whole::start_over(self.rig, &self.terraform, self.settings.charts.as_deref());
        }
        if self.case == Case::Waits {
            for (kind, share) in WAITS {
                self.rig.sandbox.set_transition(kind, self.settings.wait.mul_f64(share));
            }
        }
        let scale = if self.case == Case::Tenfold { 10 } else { 1 };
        let stack = self.rig.stack(scale)?;
        self.terraform.start_over(json!({ "scale": scale }), stack.objects.iter())?;
        Ok(stack)
    }

    /// A plan fails if it finds a difference.
    fn command(&self, tool: Tool, task: Task, stack: &Stack) -> Command {
        match (tool, task) {
            (Tool::Fitout, _) => self.rig.fitout(task.fitout_arguments(), &stack.file),
            (Tool::Terraform, Task::Plan) => self.terraform.command("plan -detailed-exitcode"),
            (Tool::Terraform, _) => self.terraform.command("apply -auto-approve"),
        }
    }
}
