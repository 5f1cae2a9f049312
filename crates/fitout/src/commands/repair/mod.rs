//! `repair`: one unattended pass.

mod herald;

use fitout_engine::summary::Condition;
use fitout_engine::{Notifier, Options, Patience, Session, Store};
use fitout_plan::Intent;

use self::herald::Herald;
use super::fleet::Job;
use crate::cli::Repair;
use crate::exit::Exit;
use crate::output::{Display, Summary};
use crate::session::{Failure, Opened};
use crate::{stacks, webhook};

pub async fn run(args: &Repair) -> anyhow::Result<Exit> {
    let (target, display) = (&args.write.target, Display::new());
    let notifier = webhook::notifier().await?;
    let herald = Herald::new(if args.dry_run { Notifier::default() } else { notifier });
    let one_stack = async |job: Job| {
        let (session, result) = match job.open(false).await {
            Ok(Opened { session, store, .. }) => {
                let result = repair(args, &job, &session, store, &display).await;
                (Some(session), result)
            }
            Err(failure) => (None, Err(failure)),
        };
        herald.announce(&job, session, &result).await;
        result
    };
    let exit = async {
        let found = stacks::load(&target.files)?;
        herald.announce_bad_files(&found);
        target.fleet().run_on(found, &[], one_stack).await
    };
    let exit = exit.await.inspect_err(|error| herald.announce_failure(&target.files.file, &format!("{error:#}")));
    herald.finish().await;
    exit
}

async fn repair(
    args: &Repair,
    job: &Job,
    session: &Session,
    store: Store,
    display: &Display,
) -> Result<Summary, Failure> {
    let write = &args.write;
    let plan = job.plan_with(&store, &Intent::unattended("repair")).await?;
    let editors = fitout_engine::field_managers(&store, &plan).await;
    let mut summary = if args.dry_run {
        Summary::of_plan(&job.file, &plan, write.show_sensitive)
    } else {
        let progress = display.for_stack(job.among_others.then(|| job.file.id()));
        let options = Options {
            patience: Patience::Needed,
            deadline: job.deadline,
            stop: job.stop.clone(),
            lock_timeout: write.locking.patience(),
            progress: &progress,
        };
        let (_, report) = session.see_through((store, plan), &options, &job.stages).await?;
        session.note_history(&report, &editors).await;
        Summary::of_report(&job.file, &report, write.show_sensitive)
    };
    summary.name_editors(&editors);
    let deferred = summary.unfinished.iter().any(|it| it.status == Condition::Deferred);
    let unchecked = !args.dry_run && !summary.unchecked.is_empty();
    if deferred || unchecked || !summary.held.is_empty() || (args.dry_run && !summary.changes.is_empty()) {
        summary.exit = summary.exit.max(Exit::Attention);
    }
    Ok(summary)
}
