//! One stack's connections, and the one way in which a plan is made and carried out.

use std::sync::{Arc, Weak};

use fitout_aws::{Aws, Shared};
use fitout_cluster::{Kubernetes, Lease, LeaseError};
use fitout_engine::{Options, Report, Scope, Store};
use fitout_plan::{Fault, Intent, Inventory, Plan, Site, names};
use fitout_spec::Stack;
use futures::future::{join_all, select_all};
use jiff::Timestamp;
use tokio::sync::Mutex;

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

/// Who holds a lock or set a pause.
pub fn whoami() -> String {
    let host = nix::unistd::gethostname().unwrap_or_default();
    format!("{}@{}", std::env::var("USER").unwrap_or_else(|_| "fitout".into()), host.to_string_lossy())
}

/// This process, as the holder of a Lease.
pub fn holder() -> String {
    format!("{} (pid {})", whoami(), std::process::id())
}

pub struct Session {
    pub aws: Arc<Aws>,
    /// `None` when the cluster is gone.
    pub kube: Option<Kubernetes>,
    /// The write lock, which this process's passes share.
    lock: Mutex<Weak<Vec<Lease>>>,
}

impl Session {
    /// Checks account and cluster before it turns to Kubernetes. The store holds what that has read.
    pub async fn open(
        stack: &Stack,
        access: &Access,
        shared: &Shared,
        may_be_gone: bool,
    ) -> Result<(Self, Store), Fault> {
        let role_arn = access.role_arn.as_deref().or(stack.cluster.role_arn.as_deref());
        let aws = Arc::new(Aws::connect(&stack.cluster.name, &stack.cluster.region, role_arn, shared).await?);
        let (site, known) = locate(&aws, stack, may_be_gone).await?;
        let kube = match (&site.cluster, &access.kubeconfig) {
            (None, _) => None,
            (Some(_), Some(path)) => Some(Kubernetes::from_kubeconfig(path).await?),
            (Some(cluster), None) => Some(Kubernetes::connect(cluster, aws.clone())?),
        };
        let session = Self { aws, kube, lock: Mutex::default() };
        let store = session.store(true, known);
        Ok((session, store))
    }

    /// Reads the cluster again, and follows it to a new endpoint or CA. Returns what that has read.
    pub async fn relocate(&self, stack: &Stack) -> Result<Inventory, Fault> {
        let (site, known) = locate(&self.aws, stack, false).await?;
        if let Some((kube, cluster)) = self.kube.as_ref().zip(site.cluster.as_ref()) {
            kube.retarget(cluster)?;
        }
        Ok(known)
    }

    /// Without `reaches_aws`, a pass works from the AWS answers in `known`.
    pub fn store(&self, reaches_aws: bool, known: Inventory) -> Store {
        let aws = reaches_aws.then(|| self.aws.clone() as _);
        Store::new(aws, self.kube.clone().map(|kube| Arc::new(kube) as _), known)
    }

    /// Takes the lock only if there is something to write.
    pub async fn carry_out(
        &self,
        store: &Store,
        plan: Plan,
        locking: Locking,
        options: &Options<'_>,
    ) -> Result<Report, Failure> {
        if !fitout_engine::needs_writing(&plan, Timestamp::now()) {
            return Ok(Report::unexecuted(plan, Timestamp::now()));
        }
        let locked = options.stop.run_until_cancelled(self.lock(&plan.basis.site, locking)).await;
        let leases = locked.ok_or_else(|| Failure::new("stopped before any write"))??;
        // AWS cannot turn a deposed writer away, so the writer has to stop itself.
        let options = Options { stop: options.stop.child_token(), ..*options };
        let losses: Vec<_> = leases.iter().map(|lease| Box::pin(lease.lost().cancelled_owned())).collect();
        let watch = async {
            if !losses.is_empty() {
                select_all(losses).await;
                tracing::warn!("lost the write lock, and stopped writing");
                options.stop.cancel();
            }
            std::future::pending().await
        };
        let report = tokio::select! {
            report = fitout_engine::execute(store, &plan, &options) => report,
            never = watch => never,
        };
        let _exclusive = self.lock.lock().await;
        join_all(Arc::into_inner(leases).into_iter().flatten().map(Lease::release)).await;
        Ok(report?)
    }

    /// A renamed stack takes its former name's lock too.
    async fn lock(&self, site: &Site, locking: Locking) -> Result<Arc<Vec<Lease>>, Failure> {
        let Some(kube) = self.kube.as_ref().filter(|_| !locking.no_lock) else { return Ok(Arc::default()) };
        let mut shared = self.lock.lock().await;
        if let Some(leases) = shared.upgrade() {
            return Ok(leases);
        }
        let mut leases = Vec::new();
        for stack in site.stack_names() {
            let failure = match kube.acquire(&names::write_lock(stack), &holder(), locking.lock_timeout).await {
                Ok(lease) => {
                    leases.push(lease);
                    continue;
                }
                Err(LeaseError::Fault(fault)) => fault.into(),
                Err(LeaseError::Held { holder }) => Failure {
                    message: format!(
                        "{holder} is writing to this stack. Try again, or wait longer with --lock-timeout"
                    ),
                    exit: Exit::Locked,
                },
            };
            join_all(leases.into_iter().map(Lease::release)).await;
            return Err(failure);
        }
        let leases = Arc::new(leases);
        *shared = Arc::downgrade(&leases);
        Ok(leases)
    }
}

async fn locate(aws: &Arc<Aws>, stack: &Stack, may_be_gone: bool) -> Result<(Site, Inventory), Fault> {
    let store = Store::new(Some(aws.clone()), None, Inventory::new());
    let site = store.ask(|view| Site::find(stack, view, may_be_gone)).await?;
    Ok((site, store.aws_answers()))
}

pub async fn plan(store: &Store, file: &StackFile, intent: &Intent, scope: &Scope) -> Result<Plan, Fault> {
    let basis = fitout_engine::establish(store, &file.stack, &file.loaded.digest, intent).await?;
    Ok(fitout_engine::plan(store, basis, scope).await)
}
