//! `pause` and `resume`.

use fitout_engine::Scope;
use fitout_plan::{Intent, Op, Pause, Record, TargetCluster};
use jiff::Timestamp;

use super::by_name::Sought;
use crate::cli;
use crate::exit::Exit;
use crate::output::Summary;
use crate::session::{self, Failure, Opened};

/// Every pause shares one small ConfigMap.
const MAX_REASON: usize = 500;

/// Without `pause`, it resumes.
pub async fn run(args: &cli::Resume, pause: Option<&cli::Pause>) -> anyhow::Result<Exit> {
    let reason = pause.and_then(|pause| pause.reason.clone());
    anyhow::ensure!(
        reason.as_ref().is_none_or(|text| text.chars().count() <= MAX_REASON),
        "--reason takes up to {MAX_REASON} characters"
    );
    let unknown = if args.target.is_by_name() {
        "cannot be found without the stack's file. Check the address, name the file with --file, \
         or pause the whole stack"
    } else {
        "is not in this stack; `fitout status` shows the addresses"
    };
    args.target
        .run(Sought::Records, async |job| {
            let Opened { session, store, .. } = job.open(false).await?;
            let read = || store.ask(|view| Record::read(&TargetCluster::find(&job.file.stack, view, false)?, view));
            let (record, resource, now) = (job.reading(read()).await?, args.resource.clone(), Timestamp::now());
            let is_paused = record.pauses.iter().any(|pause| pause.resource == resource);
            // A mistyped address would look like protection and give none.
            if let Some(address) =
                resource.as_ref().filter(|address| !is_paused && job.file.graph.get(address).is_none())
            {
                let plan = job.reading(session::plan(&store, &job.file, &Intent::default(), &Scope::Whole)).await?;
                if plan.entries.iter().all(|entry| entry.address.as_str() != *address) {
                    return Err(Failure::new(format!("{address} {unknown}")));
                }
            }
            let identity = if pause.is_some() { session.identity().await } else { None };
            let pause = pause.map(|pause| Pause {
                resource: resource.clone(),
                since: now,
                until: pause.duration.and_then(|duration| now.checked_add(duration).ok()),
                reason: reason.clone(),
                by: session::whoami(),
                identity,
            });
            // Until a rename is applied, writers with the old file read the former name's record.
            let stack = &job.file.stack;
            let stacks = [&stack.name].into_iter().chain(stack.former_name.iter().filter(|_| record.inherited));
            let ops: Vec<Op> =
                stacks.map(|stack| Record::pause_op(stack, resource.as_deref(), pause.as_ref()).into()).collect();
            let record = job
                .reading(async {
                    for op in ops.iter().filter(|_| pause.is_some() || is_paused) {
                        store.write(op).await?;
                    }
                    store.refresh_after(&ops).await;
                    read().await
                })
                .await?;
            Ok(Summary::of_record(&job.file, &record))
        })
        .await
}
