//! Runs a command over every stack that it is given, and prints the results.

use std::sync::Arc;

use fitout_aws::Shared;
use fitout_engine::{Scope, Store};
use fitout_plan::{Intent, Plan};
use futures::StreamExt;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::cli::{Access, Files, PlanFormat};
use crate::exit::Exit;
use crate::output::{self, Summary};
use crate::session::{self, Failure, Session};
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
    /// Reads, until `--timeout` or a signal.
    pub async fn reading<T>(&self, work: impl Future<Output = Result<T, fitout_plan::Fault>>) -> Result<T, Failure> {
        match self.stop.run_until_cancelled(tokio::time::timeout_at(self.deadline, work)).await {
            Some(Ok(result)) => Ok(result?),
            Some(Err(_)) => Err(Failure::new("timed out while reading from AWS and the cluster. Nothing was written")),
            None => Err(Failure::new("stopped before any write")),
        }
    }

    pub async fn open(&self, may_be_gone: bool) -> Result<(Session, Store), Failure> {
        self.reading(Session::open(&self.file.stack, &self.access, &self.shared, may_be_gone)).await
    }

    pub async fn plan(&self, intent: &Intent) -> Result<(Session, Store, Plan), Failure> {
        let (session, store) = self.open(intent.destroy.is_some()).await?;
        let plan = self.reading(session::plan(&store, &self.file, intent, &Scope::Whole)).await?;
        Ok((session, store, plan))
    }
}

pub struct Fleet<'a> {
    pub files: &'a Files,
    pub access: &'a Access,
    pub format: PlanFormat,
    /// A person answers for each stack in turn.
    pub one_at_a_time: bool,
}

impl Fleet<'_> {
    pub async fn run(&self, command: impl AsyncFn(Job) -> Result<Summary, Failure>) -> anyhow::Result<Exit> {
        let found = stacks::load(self.files)?;
        let among_others = found.len() > 1;
        anyhow::ensure!(
            self.access.kubeconfig.is_none() || stacks::are_of_one_cluster(&found),
            "--kubeconfig reaches one cluster, and these stacks are for several. Pick one with --cluster"
        );
        let (shared, stop) = (Shared::new(), crate::signals::on_stop()?);
        let one = async |Found { path, result }| {
            let summary = match result {
                Err(errors) => Summary::failed(None, &Failure::new(errors.to_string())),
                Ok(file) => {
                    output::warn_of(&file.warnings);
                    let (id, deadline) = (file.id(), Instant::now() + self.access.timeout);
                    let job = Job {
                        file,
                        access: self.access.clone(),
                        shared: shared.clone(),
                        stop: stop.clone(),
                        deadline,
                        among_others,
                    };
                    command(job).await.unwrap_or_else(|failure| Summary::failed(Some(id), &failure))
                }
            };
            let summary = Summary { file: path.display().to_string(), ..summary };
            output::show_one(&summary, self.format, among_others);
            summary
        };
        let at_once = if self.one_at_a_time { 1 } else { AT_ONCE };
        let mut summaries: Vec<_> = futures::stream::iter(found).map(one).buffer_unordered(at_once).collect().await;
        summaries.sort_by(|a, b| a.file.cmp(&b.file));
        output::show_all(&summaries, self.format);
        Ok(summaries.iter().map(|summary| summary.exit).max().unwrap_or_default())
    }
}

impl crate::cli::Inspect {
    pub fn fleet(&self) -> Fleet<'_> {
        Fleet { files: &self.files, access: &self.access, format: self.output.format.into(), one_at_a_time: false }
    }
}
