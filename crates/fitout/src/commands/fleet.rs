//! Runs a command over every stack that it is given, and prints the results.

use std::path::PathBuf;
use std::sync::Arc;

use fitout_aws::Shared;
use fitout_engine::Scope;
use fitout_plan::{Intent, Plan};
use fitout_spec::Errors;
use futures::StreamExt;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::cli::{Access, Files, PlanFormat};
use crate::exit::Exit;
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
        let plan = self.reading(session::plan(&opened.store, &self.file, intent, &Scope::Whole)).await?;
        Ok((opened, plan))
    }
}

pub struct Fleet<'a> {
    pub files: &'a Files,
    pub access: &'a Access,
    pub format: PlanFormat,
    /// A person answers for each stack in turn.
    pub one_at_a_time: bool,
}

/// A file, and how far a command has got with it. A summary in place of the work ends it.
type Slot<T> = (PathBuf, Result<(Job, T), Summary>);

impl Fleet<'_> {
    /// Each stack goes its own way.
    pub async fn run(&self, command: impl AsyncFn(Job) -> Result<Summary, Failure>) -> anyhow::Result<Exit> {
        Ok(self.finish(self.jobs()?, async |job, ()| command(job).await).await)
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
        let slots: Vec<_> = futures::stream::iter(self.jobs()?).map(check_one).buffered(AT_ONCE).collect().await;
        let failed = slots.iter().find(|(_, checked)| checked.is_err()).map(|(path, _)| path.display().to_string());
        let go_on = async |job, passed| match &failed {
            Some(path) => Err(Failure::new(format!("{path} did not pass its checks. Nothing was written"))),
            None => command(job, passed).await,
        };
        Ok(self.finish(slots, go_on).await)
    }

    fn jobs(&self) -> anyhow::Result<Vec<Slot<()>>> {
        let found = stacks::load(self.files)?;
        let among_others = found.len() > 1;
        if self.access.kubeconfig.is_some() {
            stacks::only_cluster(found.iter().flat_map(|it| &it.result).map(|file| &*file.stack))?;
        }
        let (shared, stop) = (Shared::new(), crate::signals::on_stop()?);
        let job = |file: Arc<StackFile>| {
            output::warn_of(&file.warnings);
            let (access, shared, stop) = (self.access.clone(), shared.clone(), stop.clone());
            (Job { file, access, shared, stop, deadline: Instant::now(), among_others }, ())
        };
        let broken = |errors: Errors| Summary::failed(None, &Failure::new(errors.to_string()));
        Ok(found.into_iter().map(|Found { path, result }| (path, result.map(job).map_err(broken))).collect())
    }

    async fn finish<T>(&self, slots: Vec<Slot<T>>, command: impl AsyncFn(Job, T) -> Result<Summary, Failure>) -> Exit {
        let among_others = slots.len() > 1;
        let one = async |(path, work): Slot<T>| {
            let summary = match work {
                Err(summary) => summary,
                Ok((job, input)) => {
                    let id = job.file.id();
                    command(job.started(), input).await.unwrap_or_else(|failure| Summary::failed(Some(id), &failure))
                }
            };
            let summary = Summary { file: path.display().to_string(), ..summary };
            output::show_one(&summary, self.format, among_others);
            summary
        };
        let at_once = if self.one_at_a_time { 1 } else { AT_ONCE };
        let mut summaries: Vec<_> = futures::stream::iter(slots).map(one).buffer_unordered(at_once).collect().await;
        summaries.sort_by(|a, b| a.file.cmp(&b.file));
        output::show_all(&summaries, self.format);
        summaries.iter().map(|summary| summary.exit).max().unwrap_or_default()
    }
}

impl crate::cli::Inspect {
    pub fn fleet(&self) -> Fleet<'_> {
        Fleet { files: &self.files, access: &self.access, format: self.output.format.into(), one_at_a_time: false }
    }
}
