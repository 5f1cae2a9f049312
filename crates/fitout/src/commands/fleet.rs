//! Runs a command over every stack that it is given, and prints the results.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use fitout_aws::Shared;
use fitout_engine::{Scope, Stages, Store};
use fitout_plan::{EarlierStages, Intent, Plan};
use fitout_spec::{Errors, Stack};
use futures::{FutureExt, StreamExt};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::cli::{Access, Files, PlanFormat};
use crate::exit::Exit;
use crate::neighbours;
use crate::output::{self, Summary};
use crate::session::{self, Failure, Opened};
use crate::stacks::{self, Found, StackFile};

/// Enough that a few unreachable stacks hold up no other, and few enough to bound memory.
const AT_ONCE: usize = 32;

/// What a command has to work with for one stack.
pub struct Job {
    pub file: Arc<StackFile>,
    pub access: Access,
    pub shared: Shared,
    pub stop: CancellationToken,
    pub deadline: Instant,
    /// Other stacks share the output.
    pub among_others: bool,
    /// Stacks of a later stage are to follow it in this run.
    pub is_followed: bool,
    /// The stacks of its folder.
    pub stages: Rc<Stages>,
}

impl Job {
    /// `--timeout` counts from when a stack's turn comes.
    fn started(self) -> Self {
        Self { deadline: Instant::now() + self.access.timeout, ..self }
    }

    /// Reads, until `--timeout` or a signal.
    pub async fn reading<T>(&self, work: impl Future<Output = Result<T, fitout_plan::Fault>>) -> Result<T, Failure> {
        match self.stop.run_until_cancelled(tokio::time::timeout_at(self.deadline, work)).await {
            Some(Ok(result)) => Ok(result?),
            Some(Err(_)) => Err(Failure::new("timed out while reading from AWS and the cluster. Nothing was written")),
            None => Err(Failure::new("stopped before any write")),
        }
    }

    pub async fn open(&self, may_be_gone: bool) -> Result<Opened, Failure> {
        self.reading(session::open(&self.file.stack, &self.access, &self.shared, may_be_gone)).await
    }

    pub async fn plan(&self, intent: &Intent) -> Result<(Opened, Plan), Failure> {
        let opened = self.open(intent.is_destroy()).await?;
        let plan = self.plan_with(&opened.store, intent).await?;
        Ok((opened, plan))
    }

    pub async fn plan_with(&self, store: &Store, intent: &Intent) -> Result<Plan, Failure> {
        let mut plan = self.reading(session::plan(store, &self.file, intent, &Scope::Whole)).await?;
        self.reading(fitout_engine::look_beyond(store, &mut plan, &self.stages).map(Ok)).await?;
        Ok(plan)
    }

    /// Why unattended writers would start no work beyond safe changes in this stack; `None` if they may.
    pub async fn wait_for_stages(&self) -> Result<Option<String>, Failure> {
        let earlier = self.reading(self.stages.before(self.file.stack.stage()).map(Ok)).await?;
        Ok(if let EarlierStages::Pending(reason) = earlier { Some(reason) } else { None })
    }
}

pub struct Fleet<'a> {
    pub files: &'a Files,
    pub access: &'a Access,
    pub format: PlanFormat,
    /// A person answers for each stack in turn.
    pub one_at_a_time: bool,
    /// The stages go one after another, up to the first that fails.
    pub in_stages: bool,
}

/// A file, and how far a command has got with it. A summary in place of the work ends it.
type Slot<T> = (PathBuf, Result<(Job, T), Summary>);

impl Fleet<'_> {
    /// Each stack goes its own way.
    pub async fn run(&self, command: impl AsyncFn(Job) -> Result<Summary, Failure>) -> anyhow::Result<Exit> {
        self.run_on(stacks::load(self.files)?, &[], command).await
    }

    /// The same for stacks that are found in another way. `unfound` says why some are missing.
    pub async fn run_on(
        &self,
        found: Vec<Found>,
        unfound: &[Failure],
        command: impl AsyncFn(Job) -> Result<Summary, Failure>,
    ) -> anyhow::Result<Exit> {
        let mut slots = self.jobs(found)?;
        slots.extend(unfound.iter().map(|failure| (PathBuf::new(), Err(Summary::failed(None, failure)))));
        Ok(self.finish(slots, async |job, ()| command(job).await).await)
    }

    /// Runs `check` on every stack, and then `command` on all of them or on none.
    pub async fn run_if_all_pass<T>(
        &self,
        check: impl AsyncFn(&Job) -> Result<T, Summary>,
        command: impl AsyncFn(Job, T) -> Result<Summary, Failure>,
    ) -> anyhow::Result<Exit> {
        let check_one = async |(path, job): Slot<()>| {
            let checked = async {
                let job = job?.0.started();
                check(&job).await.map(|passed| (job, passed))
            };
            (path, checked.await)
        };
        let jobs = self.jobs(stacks::load(self.files)?)?;
        let slots: Vec<_> = futures::stream::iter(jobs).map(check_one).buffered(AT_ONCE).collect().await;
        let failed = slots.iter().find(|(_, checked)| checked.is_err()).map(|(path, _)| path.display().to_string());
        let go_on = async |job, passed| match &failed {
            Some(path) => Err(Failure::new(format!("{path} did not pass its checks. Nothing was written"))),
            None => command(job, passed).await,
        };
        Ok(self.finish(slots, go_on).await)
    }

    fn jobs(&self, found: Vec<Found>) -> anyhow::Result<Vec<Slot<()>>> {
        let among_others = found.len() > 1;
        let good = || found.iter().flat_map(|it| &it.result).map(|file| &*file.stack);
        let kubeconfig_cluster = if self.access.kubeconfig.is_some() { stacks::only_cluster(good())? } else { None };
        let (shared, stop) = (Shared::new(), crate::signals::on_stop()?);
        let stages = Rc::new(neighbours::stages(self.files, self.access, &shared, kubeconfig_cluster));
        let last_stage = good().map(Stack::stage).max().unwrap_or_default();
        if last_stage > 0 {
            stages.set_members(neighbours::load(self.files, &found));
        }
        let job = |file: Arc<StackFile>| {
            output::warn_of(&file.warnings);
            let (access, shared, stop) = (self.access.clone(), shared.clone(), stop.clone());
            let (is_followed, stages) = (self.in_stages && file.stack.stage() < last_stage, stages.clone());
            (Job { file, access, shared, stop, deadline: Instant::now(), among_others, is_followed, stages }, ())
        };
        let broken = |errors: Errors| Summary::failed(None, &Failure::new(errors.to_string()));
        Ok(found.into_iter().map(|Found { path, result }| (path, result.map(job).map_err(broken))).collect())
    }

    async fn finish<T>(&self, slots: Vec<Slot<T>>, command: impl AsyncFn(Job, T) -> Result<Summary, Failure>) -> Exit {
        let among_others = slots.len() > 1;
        let one = async |(path, work): Slot<T>, stopped: Option<String>| {
            let summary = match work {
                Err(summary) => summary,
                Ok((job, input)) => {
                    let (id, stage) = (job.file.id(), job.file.stack.rollout.as_ref().map(|rollout| rollout.stage));
                    let result = match stopped {
                        Some(reason) => {
                            Ok(Summary { is_skipped: true, ..Summary::failed(Some(id.clone()), &Failure::new(reason)) })
                        }
                        None => command(job.started(), input).await,
                    };
                    Summary { stage, ..result.unwrap_or_else(|failure| Summary::failed(Some(id), &failure)) }
                }
            };
            let summary = Summary { file: path.display().to_string(), ..summary };
            output::show_one(&summary, self.format, among_others);
            summary
        };
        let mut by_stage = BTreeMap::<u32, Vec<_>>::new();
        for slot in slots {
            // A file that cannot be read may be of any stage.
            let stage = slot.1.as_ref().ok().filter(|_| self.in_stages).map_or(0, |(job, _)| job.file.stack.stage());
            by_stage.entry(stage).or_default().push(slot);
        }
        let at_once = if self.one_at_a_time { 1 } else { AT_ONCE };
        let mut summaries: Vec<Summary> = Vec::new();
        for slots in by_stage.into_values() {
            let failed = summaries.iter().find(|summary| summary.has_failed());
            let stopped = failed.map(|it| format!("{} of an earlier stage has failed. Nothing was written", it.name()));
            let each = futures::stream::iter(slots).map(|slot| one(slot, stopped.clone()));
            summaries.extend(each.buffer_unordered(at_once).collect::<Vec<_>>().await);
        }
        summaries.sort_by(|a, b| (&a.file, &a.stack).cmp(&(&b.file, &b.stack)));
        output::show_all(&summaries, self.format);
        summaries.iter().map(|summary| summary.exit).max().unwrap_or_default()
    }
}

impl crate::cli::Inspect {
    pub fn fleet(&self) -> Fleet<'_> {
        Fleet {
            files: &self.files,
            access: &self.access,
            format: self.output.format.into(),
            one_at_a_time: false,
            in_stages: false,
        }
    }
}
