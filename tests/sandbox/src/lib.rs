//! A local EKS for tests, the demo and the benchmark: an AWS endpoint on loopback, and a real Kubernetes control
//! plane with simulated nodes. `docs/sandbox.md` says what it does and does not imitate.
//!
//! Every method blocks, and panics with the reason if the sandbox cannot do what is asked.
//!
//! ```no_run
//! use fitout_sandbox::{Fault, Sandbox};
//!
//! let sandbox = Sandbox::start();
//! sandbox.inject(Fault::throttle().on("iam", "GetRole").times(2));
//! let plan = sandbox.command("fitout").args(["plan", "-f", "config/standard.yaml"]).output().unwrap();
//! assert!(plan.status.success() && sandbox.writes().is_empty());
//! ```

mod aws;
mod binary;
mod busy;
mod calls;
mod charts;
mod cluster_updates;
mod clusters;
mod controllers;
mod faults;
mod identity;
mod insights;
mod kubernetes;
mod others;
mod switches;
mod trail;
pub mod upgrade;
mod webhooks;

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub use aws::AwsError;
pub use binary::build_fitout;
pub use busy::Resident;
pub use calls::{Call, KubeCall, Permission, chain_depth};
pub use charts::Published;
pub use clusters::{Cluster, Endpoint, Network, Scenery};
pub use controllers::Scaling;
pub use faults::Fault;
pub use identity::{Identity, shipped_rbac};
pub use insights::Insight;
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
pub use switches::Transition;
pub use trail::Trail;
pub use webhooks::Webhook;

/// The account of the standing identities and of the cluster `demo`.
pub const ACCOUNT: &str = "123456789012";
/// The region of the cluster `demo`.
pub const REGION: &str = "us-east-1";

/// A running sandbox. It stops when dropped, and when this process ends in any way.
pub struct Sandbox {
    process: Child,
    addresses: Addresses,
    agent: ureq::Agent,
    busy: bool,
}

#[derive(Deserialize)]
struct Addresses {
    aws: String,
    kubernetes: String,
    folder: PathBuf,
    kubectl: PathBuf,
    helm: PathBuf,
    helm_home: PathBuf,
    cache: PathBuf,
    own_kubeconfig: PathBuf,
    guest_kubeconfig: PathBuf,
}

impl Sandbox {
    /// Starts a sandbox that holds [`Cluster::demo`], first installing its programs if the cache lacks them.
    pub fn start() -> Self {
        Self::launch(false)
    }

    fn launch(busy: bool) -> Self {
        let mut process = Command::new("python3")
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/python/launch.py"))
            .args(busy.then_some("--priority-and-fairness"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // Its own group keeps a signal meant for this process from cutting its clean-up short.
            .process_group(0)
            .spawn()
            .expect("the sandbox needs Python 3.11 or later as `python3`");
        let mut line = String::new();
        BufReader::new(process.stdout.take().expect("piped")).read_line(&mut line).expect("the sandbox's output");
        let Ok(addresses) = serde_json::from_str(&line) else {
            panic!("the sandbox did not start ({:?}); its reason is on standard error", process.wait());
        };
        let config = ureq::Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(300))).build();
        Self { process, addresses, agent: config.into(), busy }
    }

    /// Returns to the state after it started: AWS, the cluster, settings, faults, call logs, charts and caches.
    pub fn reset(&self) {
        self.order("reset", json!({}));
        if self.busy {
            self.populate();
        }
    }

    /// The URL of the AWS endpoint.
    pub fn aws_url(&self) -> &str {
        &self.addresses.aws
    }

    /// The URL of the apiserver.
    pub fn kubernetes_url(&self) -> &str {
        &self.addresses.kubernetes
    }

    /// The sandbox's temporary folder, with each program's log. It is removed when the sandbox stops.
    pub fn folder(&self) -> &Path {
        &self.addresses.folder
    }

    fn ask<T: DeserializeOwned>(&self, command: &str, arguments: impl Serialize) -> T {
        let answer = self
            .agent
            .post(format!("{}/_control/{command}", self.addresses.aws))
            .send_json(arguments)
            .and_then(|mut reply| reply.body_mut().with_config().limit(u64::MAX).read_json::<Result<T, String>>());
        match answer {
            Ok(Ok(value)) => value,
            Ok(Err(reason)) => panic!("the sandbox refused `{command}`:\n{reason}"),
            Err(error) => panic!("the sandbox did not answer `{command}`: {error}"),
        }
    }

    fn order(&self, command: &str, arguments: impl Serialize) {
        self.ask(command, arguments)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // Waiting closes its input, which tells it to stop.
        if !self.process.wait().is_ok_and(|status| status.success()) {
            let _ = killpg(Pid::from_raw(self.process.id().cast_signed()), Signal::SIGKILL);
            let _ = std::fs::remove_dir_all(&self.addresses.folder);
        }
    }
}

/// Polls until `condition` holds, and panics naming `what` after a minute.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    let mut pause = Duration::from_millis(20);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(250));
    }
}
