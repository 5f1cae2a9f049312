//! `apply` and `destroy`: the passes that a person consents to.

use std::io::{IsTerminal, Write as _};

use fitout_engine::{Options, Patience};
use fitout_plan::{Address, Impact, Intent, KindId, Plan, Record};
use tokio::time::Instant;

use super::fleet::{Fleet, Job};
use crate::cli::{self, Format};
use crate::exit::Exit;
use crate::leftovers::LeftoverSearch;
use crate::output::{self, Display, Summary};
use crate::session::{Failure, Opened};

struct Attended<'a> {
    intent: Intent,
    yes: bool,
    patience: Patience,
    write: &'a cli::Write,
    /// No stack is written unless all pass, as `--expect` and `--allow` speak for the whole run.
    all_or_none: bool,
}

pub async fn apply(args: &cli::Apply) -> anyhow::Result<Exit> {
    let intent = Intent::Apply { adopt: args.adopt, cluster_optional: args.write.locking.no_lock };
    let patience = if args.no_wait { Patience::Needed } else { Patience::Full };
    let vet = |plan: &Plan| {
        if plan.entries.iter().any(|entry| entry.is_conflict()) {
            return Err("some of the file's resources belong to another owner".into());
        }
        if plan.would_fail_from_the_start() {
            return Err("part of the stack cannot be made as the file has it".into());
        }
        let (stack, state) = (&plan.inputs.stack, plan.inputs.record.state.as_ref());
        // The renamed stack may still say `formerName`, and would then prune what is made under this name.
        if let Some(to) =
            state.and_then(|it| it.renamed_to.as_ref()).filter(|to| stack.former_name.as_ref() != Some(to))
        {
            return Err(format!(
                "the stack {} was renamed to {to}. To use the name again, take `formerName` out of that stack's file, \
                 then delete {}",
                stack.name,
                Record::target(&stack.name)
            ));
        }
        if args.expect.as_ref().is_some_and(|digests| !digests.contains(&plan.digest())) {
            return Err(format!(
                "the plan's digest is {}, and not the one given to --expect. Review the plan again",
                plan.digest()
            ));
        }
        let allowed = |impact: &Impact| args.allow.as_ref().is_none_or(|allow| allow.contains(impact));
        match plan.impacts().into_iter().find(|impact| !allowed(impact)) {
            Some(impact) => Err(format!("the plan has a {} change, which --allow does not list", impact.name())),
            None => Ok(()),
        }
    };
    let all_or_none = args.expect.is_some() || args.allow.is_some();
    Attended { intent, yes: args.yes, patience, write: &args.write, all_or_none }.run(vet).await
}

pub async fn destroy(args: &cli::Destroy) -> anyhow::Result<Exit> {
    let intent = Intent::Destroy { delete_data: args.delete_data.clone() };
    let vet = |plan: &Plan| {
        // Half a destroy would leave volumes without their nodes or roles.
        if plan.has_errors() {
            return Err("the stack cannot be removed whole".into());
        }
        let file_systems = plan.entries.iter().map(|entry| &entry.address).filter(|it| it.kind() == KindId::FileSystem);
        let owned: Vec<_> = file_systems.map(Address::name).collect();
        // One that the file owns and AWS no longer has was deleted by an earlier run.
        let deleted = |name: &String| plan.inputs.stack.file_systems.get(name).is_some_and(|it| it.id.is_none());
        match args.delete_data.iter().find(|name| !owned.contains(&name.as_str()) && !deleted(name)) {
            Some(name) => Err(format!(
                "--delete-data names {name}, which is no file system that this stack owns. It owns: {}",
                owned.join(", ")
            )),
            None => Ok(()),
        }
    };
    Attended { intent, yes: args.yes, patience: Patience::Full, write: &args.write, all_or_none: false }.run(vet).await
}

impl Attended<'_> {
    /// `vet` gives the reason, if there is one, to stop before any write.
    async fn run(&self, vet: impl Fn(&Plan) -> Result<(), String>) -> anyhow::Result<Exit> {
        let can_ask = std::io::stdin().is_terminal() && !crate::stacks::is_stdin(&self.write.target.files.file);
        anyhow::ensure!(self.yes || can_ask, "there is no terminal to ask on. Review the plan, and pass --yes");
        let display = Display::new();
        let fleet =
            Fleet { one_at_a_time: !self.yes, in_stages: !self.intent.is_destroy(), ..self.write.target.fleet() };
        let check = async |job: &Job| self.plan(job, &vet).await;
        let carry_out = async |job, planned| self.carry_out(job, planned, &display).await;
        if self.all_or_none {
            return fleet.run_if_all_pass(check, carry_out).await;
        }
        fleet
            .run(async |job| match check(&job).await {
                Ok(planned) => carry_out(job, planned).await,
                Err(refused) => Ok(refused),
            })
            .await
    }

    /// A plan that has passed `vet`, or the summary of why there is none.
    async fn plan(&self, job: &Job, vet: impl Fn(&Plan) -> Result<(), String>) -> Result<(Opened, Plan), Summary> {
        let (opened, plan) = job.plan(&self.intent).await.map_err(|it| Summary::failed(Some(job.file.id()), &it))?;
        let unseen = "the stack has Secrets, and this identity may not read them. `fitout rbac` prints the rights";
        match vet(&plan).and_then(|()| if plan.has_unchecked() { Err(unseen.into()) } else { Ok(()) }) {
            Ok(()) => Ok((opened, plan)),
            Err(reason) => Err(Summary {
                error: Some(format!("{reason}. Nothing was written")),
                exit: Exit::Failure,
                ..Summary::of_plan(&job.file, &plan, self.write.show_sensitive)
            }),
        }
    }

    async fn carry_out(&self, job: Job, (opened, plan): (Opened, Plan), display: &Display) -> Result<Summary, Failure> {
        let Opened { session, store, .. } = opened;
        let planned = Summary::of_plan(&job.file, &plan, self.write.show_sensitive);
        let mut deadline = job.deadline;
        if !planned.changes.is_empty() {
            match self.write.target.output.format {
                Format::Text => display.above(|| output::say(&output::text::plan(&planned))),
                Format::Json if !self.yes => output::warn_styled(&output::text::plan(&planned)),
                Format::Json => {}
            }
            if !self.yes {
                let asked = Instant::now();
                self.ask(&job).await?;
                deadline += asked.elapsed();
            }
        }
        let progress = display.for_stack(job.among_others.then(|| job.file.id()));
        let options = Options {
            // Whether a stage has failed shows only at its end.
            patience: if job.is_followed { Patience::Full } else { self.patience },
            deadline,
            stop: job.stop.clone(),
            lock_timeout: self.write.locking.patience(),
            progress: &progress,
        };
        let search = LeftoverSearch::before(&store, &plan).await;
        let editors = fitout_engine::field_managers(&store, &plan).await;
        let (store, report) = session.see_through((store, plan), &options, &job.stages).await?;
        session.note_history(&report, &editors).await;
        let mut summary =
            Summary { digest: planned.digest, ..Summary::of_report(&job.file, &report, self.write.show_sensitive) };
        job.stop.run_until_cancelled(search.add_to(&store, &mut summary)).await;
        if !summary.held.is_empty() {
            summary.exit = Exit::Failure;
        }
        Ok(summary)
    }

    async fn ask(&self, job: &Job) -> Result<(), Failure> {
        let verb = if self.intent.is_destroy() { "Destroy" } else { "Apply this plan to" };
        let _ = write!(std::io::stderr(), "{verb} {}? Type yes to go on: ", job.file.id());
        let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next());
        match job.stop.run_until_cancelled(answer).await {
            Some(Ok(Some(Ok(line)))) if line.trim().eq_ignore_ascii_case("yes") => Ok(()),
            _ => Err(Failure::new("cancelled. Nothing was written")),
        }
    }
}
