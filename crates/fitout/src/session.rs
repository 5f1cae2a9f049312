//! Opens one stack's connections to AWS and its cluster.

use std::sync::Arc;
use std::time::Duration;

use fitout_aws::{Aws, Shared};
use fitout_cluster::Kubernetes;
use fitout_engine::{Clock, Scope, Session, Store, WriteError};
use fitout_helm::Helm;
use fitout_plan::{Fault, Intent, Plan};
use fitout_spec::Stack;

use crate::cli::{Access, Locking};
use crate::exit::Exit;
use crate::stacks::StackFile;

/// Why nothing more could be done for a stack.
#[derive(Clone, Debug)]
pub struct Failure {
    pub message: String,
    pub exit: Exit,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), exit: Exit::Failure }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::new(fault.message)
    }
}

impl From<WriteError> for Failure {
    fn from(error: WriteError) -> Self {
        let exit = if matches!(error, WriteError::Locked { .. }) { Exit::Locked } else { Exit::Failure };
        Self { message: error.to_string(), exit }
    }
}

/// Who holds a lock or set a pause.
pub fn whoami() -> String {
    let host = nix::unistd::gethostname().unwrap_or_default();
    format!("{}@{}", std::env::var("USER").unwrap_or_else(|_| "fitout".into()), host.to_string_lossy())
}

impl Locking {
    /// How long to wait for another writer; `None` to write without the lock.
    pub fn patience(self) -> Option<Duration> {
        (!self.no_lock).then_some(self.lock_timeout)
    }
}

pub struct Opened {
    pub session: Session,
    /// It holds what has been read so far.
    pub store: Store,
    pub aws: Arc<Aws>,
}

/// Checks account and cluster before it turns to Kubernetes.
pub async fn open(stack: &Stack, access: &Access, shared: &Shared, may_be_gone: bool) -> Result<Opened, Fault> {
    let role_arn = access.role_arn.as_deref().or(stack.cluster.role_arn.as_deref());
    let aws = Arc::new(Aws::connect(&stack.cluster.name, &stack.cluster.region, role_arn, shared).await?);
    let (target, known) = Session::locate(aws.clone(), stack, may_be_gone).await?;
    let kube = match (&target.live, &access.kubeconfig) {
        (None, _) => None,
        (Some(_), Some(path)) => Some(Kubernetes::from_kubeconfig(path).await?),
        (Some(cluster), None) => Some(Kubernetes::connect(cluster, aws.clone())?),
    };
    let holder = format!("{} (pid {})", whoami(), std::process::id());
    let mut session = Session::new(aws.clone(), kube.map(|kube| Arc::new(kube) as _), Clock::system(), holder);
    session.charts = Some(Arc::new(Helm::default()));
    session.queues = Some(aws.clone());
    Ok(Opened { store: session.store(true, known), session, aws })
}

pub async fn plan(store: &Store, file: &StackFile, intent: &Intent, scope: &Scope) -> Result<Plan, Fault> {
    Box::pin(fitout_engine::establish_and_plan(store, &file.stack, &file.loaded.digest, intent, scope)).await
}
