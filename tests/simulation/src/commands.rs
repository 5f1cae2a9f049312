//! `apply`, `repair` and `run`, which drive the engine as the binary does, without its input and output.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use fitout_daemon::{Daemon, Settings, SharedStatus, StatusBoard, Wanted, Worker};
use fitout_engine::{Connect, Member, Options, Patience, Report, Scope, Session, Stages, Store, WriteError};
use fitout_plan::{Entry, Fault, Graph, Intent, Plan, RenderInputs};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::link::Link;
use crate::process::{Command, StackFile};

/// Longer than a removal's drain may stand still.
pub const TIMEOUT: Duration = Duration::from_secs(20 * 60);
const LOCK_TIMEOUT: Option<Duration> = Some(Duration::from_secs(30));
const INTERVAL: Duration = Duration::from_secs(120);

async fn connect(link: &Link, file: &StackFile) -> Result<(Session, Store), Fault> {
    let (_, known) = Session::locate(Arc::new(link.clone()), &file.stack, false).await?;
    let session = link.session();
    let store = session.store(true, known);
    Ok((session, store))
}

/// The other stacks of the process's folder.
fn stages(link: &Link) -> Stages {
    let neighbours = link.simulation.lock().neighbours.clone();
    let member =
        |file: &StackFile| Member { name: file.label.clone(), file: Ok((file.stack.clone(), file.digest.clone())) };
    let members = neighbours.iter().map(|(_, file)| member(file)).collect();
    let stages = Stages::new(Box::new(move |stack| {
        let (simulation, file) =
            neighbours.iter().find(|(_, it)| it.stack.stage() == stack.stage()).expect("it is a member");
        let (link, file) = (simulation.start(Command::Repair, "reader", file.clone()), file.clone());
        Box::pin(async move { Ok(connect(&link, &file).await?.0) })
    }));
    stages.set_members(members);
    stages
}

pub async fn plan(link: &Link) -> Result<(Session, Store, Plan), Fault> {
    let (command, file) = link.process(|it| (it.command, it.file().clone()));
    let intent = match command {
        Command::Apply => Intent::default(),
        _ => Intent::unattended(command.name()),
    };
    let (session, store) = connect(link, &file).await?;
    let inputs = fitout_engine::establish(&store, &file.stack, &file.digest, &intent).await?;
    let mut plan = fitout_engine::plan(&store, inputs, &Scope::Whole).await;
    fitout_engine::look_beyond(&store, &mut plan, &stages(link)).await;
    let now = link.simulation.now();
    link.process(|it| it.planned_at = now);
    Ok((session, store, plan))
}

/// `apply --yes` or `repair`.
pub async fn once(link: &Link, timeout: Duration) -> Result<Report, WriteError> {
    let (deadline, stop) = (Instant::now() + timeout, link.stop.clone());
    let (session, store, plan) = plan(link).await?;
    let patience = if plan.inputs.intent.is_unattended() { Patience::Needed } else { Patience::Full };
    let options = Options { patience, deadline, stop, lock_timeout: LOCK_TIMEOUT, progress: &|_| {} };
    Ok(session.see_through((store, plan), &options, &stages(link)).await?.1)
}

/// What a run says it has left undone, and why.
pub fn reasons(ended: &Result<Report, WriteError>) -> Vec<String> {
    let report = match ended {
        Ok(report) => report,
        Err(error) => return vec![error.to_string()],
    };
    let each = report.outcomes.iter().flat_map(|outcome| {
        let reasons = outcome
            .status
            .reason()
            .map(String::from)
            .into_iter()
            .chain(outcome.held.iter().map(|(_, hold)| hold.to_string()));
        reasons.map(|reason| format!("{}: {reason}", outcome.address))
    });
    each.chain(report.record_fault.iter().map(ToString::to_string)).collect()
}

/// All that keeps the plan from being empty, or a second run from writing nothing.
pub async fn outstanding(link: &Link) -> Vec<String> {
    let (_, store, plan) = plan(link).await.expect("no call fails any more");
    let changes = plan.changes().map(|(entry, change)| format!("{}: {:?}", entry.address, change.differences));
    let errors = plan.entries.iter().flat_map(Entry::errors).map(String::from);
    let record = plan.record_ops(&plan.inputs.record, store.now());
    changes.chain(errors).chain(record.iter().map(|op| format!("{op:?}"))).collect()
}

pub(crate) fn wanted(file: &StackFile) -> Arc<Wanted> {
    let kinds = Graph::compile(&file.stack, &RenderInputs::default()).expect("the file is valid").object_kinds.clone();
    Arc::new(Wanted { id: "demo".into(), stack: file.stack.clone(), digest: file.digest.clone(), kinds })
}

/// What the daemon connects with.
pub(crate) async fn open(link: Link) -> Result<Session, Fault> {
    Ok(connect(&link, &link.process(|it| it.file().clone())).await?.0)
}

pub(crate) fn settings(interval: Option<Duration>) -> Settings {
    Settings {
        interval,
        dry_run: false,
        pass_timeout: TIMEOUT,
        lock_timeout: LOCK_TIMEOUT,
        notifier: Default::default(),
    }
}

/// `run`, until it is stopped. With `driftEvents` it has no `--interval`.
pub(crate) async fn daemon(link: Link, files: watch::Receiver<Arc<Wanted>>, status: SharedStatus) {
    let (stop, stages) = (link.stop.clone(), stages(&link));
    let settings = settings(files.borrow().stack.drift_events.is_none().then_some(INTERVAL));
    let connect: Connect = Box::new(move |_| Box::pin(open(link.clone())));
    let daemon = Daemon::new(settings, connect, stages, Arc::new(StatusBoard::new(Vec::new)));
    Worker::new(Rc::new(daemon), files, status, stop).run().await;
}
