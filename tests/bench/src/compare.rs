//! fitout and Terraform in turn, on equal resources.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum, value_parser};
use fitout_sandbox::Transition;

use crate::census::Census;
use crate::drift::DRIFTS;
use crate::measure::{Cost, measure};
use crate::report::{self, median};
use crate::rig::{Rig, Stack};
use crate::terraform::Terraform;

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
    #[arg(long, value_delimiter = ',', default_value = "standard,tenfold,waits")]
    cases: Vec<Case>,
    /// How long a node group takes to create in the `waits` case
    #[arg(long, default_value = "16s", value_name = "TIME")]
    wait: humantime::Duration,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Case {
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

#[derive(Clone, Copy, Debug, PartialEq)]
enum Task {
    Bootstrap,
    Plan,
    Repair,
}

const TOOLS: [(Tool, &str); 2] = [(Tool::Fitout, "fitout"), (Tool::Terraform, "Terraform")];
const TASKS: [(Task, &str); 3] =
    [(Task::Bootstrap, "Bootstrap"), (Task::Plan, "No-change plan"), (Task::Repair, "Repair of five drifts")];

#[derive(Default)]
struct Runs(Vec<(Tool, Task, Cost)>);

impl Runs {
    fn of(&self, tool: Tool, task: Task) -> impl Iterator<Item = &Cost> {
        self.0.iter().filter(move |run| (run.0, run.1) == (tool, task)).map(|run| &run.2)
    }

    fn median(&self, tool: Tool, task: Task) -> Cost {
        let of = |figure: fn(&Cost) -> f64| median(self.of(tool, task).map(figure));
        Cost {
            wall: of(|it| it.wall),
            cpu: of(|it| it.cpu),
            memory: of(|it| it.memory),
            aws_calls: of(|it| it.aws_calls),
            kube_calls: of(|it| it.kube_calls),
            chain: of(|it| it.chain),
            emulator: of(|it| it.emulator),
        }
    }

    fn print(&self, tasks: &[(Task, &str)]) {
        let row = |(task, task_name): (Task, &str), (tool, tool_name): (Tool, &str)| {
            let Cost { wall, cpu, memory, aws_calls, kube_calls, chain, emulator } = self.median(tool, task);
            let [least, most] = [0, 100].map(|at| report::percentile(self.of(tool, task).map(|it| it.wall), at));
            format!(
                "{task_name} | {tool_name} | {wall:.2} s ({least:.2}–{most:.2}) | {cpu:.2} s | {memory:.0} MiB | \
                 {aws_calls} | {kube_calls} | {chain:.2} s | {emulator:.2} s"
            )
        };
        report::table(
            "Task | Tool | Wall (range) | CPU | Peak memory | AWS calls | Kubernetes calls | Call chain | Emulator",
            tasks.iter().flat_map(|task| TOOLS.map(|tool| row(*task, tool))),
        );
    }
}

struct Comparison<'a> {
    rig: &'a Rig,
    terraform: Terraform<'a>,
    pairs: u32,
    wait: Duration,
}

pub fn run(rig: &Rig, settings: &Settings) -> Result<()> {
    let (both, pairs, wait) = ([Tool::Fitout, Tool::Terraform], settings.pairs, *settings.wait);
    let comparison = Comparison { rig, terraform: Terraform::new(&rig.sandbox)?, pairs, wait };
    let mut standard = None;
    if settings.cases.contains(&Case::Standard) {
        let runs = standard.insert(comparison.runs(Case::Standard, &both)?);
        report::heading(&format!("The standard stack (pairs: {pairs})"));
        runs.print(&TASKS);
        report::targets(&plan_targets(runs));
    }
    if settings.cases.contains(&Case::Tenfold) {
        let standard = standard.map_or_else(|| comparison.runs(Case::Standard, &[Tool::Fitout]), Ok)?;
        let runs = comparison.runs(Case::Tenfold, &both)?;
        report::heading(&format!("Ten times the size (pairs: {pairs})"));
        runs.print(&TASKS);
        report::targets(&[plan_targets(&runs), growth_targets(&standard, &runs)].concat());
    }
    if settings.cases.contains(&Case::Waits) {
        let runs = comparison.runs(Case::Waits, &both)?;
        let (waits, wall) = (wait.as_secs_f64(), runs.median(Tool::Fitout, Task::Bootstrap).wall);
        let measured = format!("{:.2} times, or {:.1} s more", wall / waits, wall - waits);
        report::heading(&format!("Bootstrap with {waits} s of AWS waits (pairs: {pairs})"));
        runs.print(&TASKS[..1]);
        report::targets(&[("At most 1.2 times the longest chain of waits", measured, wall <= 1.2 * waits)]);
    }
    Ok(())
}

fn plan_targets(runs: &Runs) -> Vec<(&'static str, String, bool)> {
    let (ours, theirs) = (runs.median(Tool::Fitout, Task::Plan), runs.median(Tool::Terraform, Task::Plan));
    let (faster, smaller) = (theirs.wall / ours.wall, theirs.memory / ours.memory);
    let calls = format!("{} against {}", ours.aws_calls, theirs.aws_calls);
    vec![
        ("Plan at least 15 times faster", format!("{faster:.1} times"), faster >= 15.0),
        ("Plan in at most 1/20 of the memory", format!("1/{smaller:.1}"), smaller >= 20.0),
        ("Plan with no more AWS calls", calls, ours.aws_calls <= theirs.aws_calls),
    ]
}

fn growth_targets(standard: &Runs, tenfold: &Runs) -> Vec<(&'static str, String, bool)> {
    let growth = |target, figure: fn(Cost) -> f64| {
        let [bootstrap, plan, repair] = TASKS
            .map(|(task, _)| figure(tenfold.median(Tool::Fitout, task)) / figure(standard.median(Tool::Fitout, task)));
        let measured = format!("bootstrap {bootstrap:.1}, plan {plan:.1}, repair {repair:.1} times");
        (target, measured, bootstrap.max(plan).max(repair) <= 10.0)
    };
    vec![growth("Time grows at most tenfold", |it| it.wall), growth("Memory grows at most tenfold", |it| it.memory)]
}

impl Comparison<'_> {
    /// Fails unless every bootstrap and every repair leaves the same resources.
    fn runs(&self, case: Case, tools: &[Tool]) -> Result<Runs> {
        let sandbox = &self.rig.sandbox;
        let stack = self.rig.stack(if case == Case::Tenfold { 10 } else { 1 })?;
        let (mut runs, mut first, mut order) = (Runs::default(), None, tools.to_vec());
        for pair in 1..=self.pairs {
            for &tool in &order {
                self.reset(case, &stack)?;
                let mut timed = |task| {
                    let cost = measure(sandbox, &mut self.command(tool, task, &stack))?;
                    eprintln!("Pair {pair} of {}: {tool:?} {task:?} took {:.2} s", self.pairs, cost.wall);
                    runs.0.push((tool, task, cost));
                    anyhow::Ok(())
                };
                timed(Task::Bootstrap)?;
                let wanted = first.get_or_insert_with(|| Census::take(sandbox, &stack));
                wanted.expect(&Census::take(sandbox, &stack), &format!("{tool:?}'s bootstrap"))?;
                if case == Case::Waits {
                    continue;
                }
                self.await_pods()?;
                timed(Task::Plan)?;
                DRIFTS.iter().for_each(|drift| drift(sandbox));
                let drifted = wanted.changed_in(&Census::take(sandbox, &stack));
                ensure!(
                    drifted.len() == DRIFTS.len(),
                    "the hand edits changed other than five resources: {drifted:#?}"
                );
                timed(Task::Repair)?;
                wanted.expect(&Census::take(sandbox, &stack), &format!("{tool:?}'s repair"))?;
            }
            order.reverse();
        }
        Ok(runs)
    }

    fn reset(&self, case: Case, stack: &Stack) -> Result<()> {
        self.rig.reset();
        if case == Case::Waits {
            for (kind, share) in WAITS {
                self.rig.sandbox.set_transition(kind, self.wait.mul_f64(share));
            }
        }
        self.terraform.start_over(stack)
    }

    /// Shows that the workloads run, and keeps the work of starting them out of the next measurement.
    fn await_pods(&self) -> Result<()> {
        let mut kubectl = self.rig.sandbox.kubectl_command();
        kubectl.args(["rollout", "status", "deployment,daemonset", "--namespace=kube-system", "--timeout=2m"]);
        crate::process::output(&mut kubectl).map(drop)
    }

    /// A plan fails if it finds a difference.
    fn command(&self, tool: Tool, task: Task, stack: &Stack) -> Command {
        match (tool, task) {
            (Tool::Fitout, Task::Bootstrap) => self.rig.fitout("apply --yes", &stack.file),
            (Tool::Fitout, Task::Plan) => self.rig.fitout("plan --detailed-exitcode", &stack.file),
            (Tool::Fitout, Task::Repair) => self.rig.fitout("repair", &stack.file),
            (Tool::Terraform, Task::Plan) => self.terraform.command("plan -detailed-exitcode"),
            (Tool::Terraform, _) => self.terraform.command("apply -auto-approve"),
        }
    }
}
