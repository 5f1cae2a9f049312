//! A running `fitout run`, seen from outside.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use fitout_sandbox::{KubeCall, Sandbox};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::process::{self, Memory};
use crate::rig::Rig;

/// Covers the longest that the daemon holds back a repair which keeps being undone.
const PATIENCE: Duration = Duration::from_secs(15 * 60);

pub struct Daemon {
    child: Child,
    url: String,
    patience: Duration,
    agent: ureq::Agent,
    log: PathBuf,
}

/// What a daemon did in a time when nothing changed.
pub struct Rest {
    pub percent_of_core: f64,
    pub memory: Memory,
    /// Those that read AWS.
    pub passes: f64,
    pub aws_calls: usize,
    pub kube_calls: usize,
    /// In AWS and Kubernetes, apart from lease renewals.
    pub writes: usize,
}

impl Daemon {
    /// Returns when each of `count` stacks has had a successful pass.
    pub fn start(rig: &Rig, stacks: &Path, count: usize, interval: Option<&str>) -> Result<Self> {
        let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let log = rig.sandbox.folder().join("daemon.log");
        let interval = interval.map(|time| format!(" --interval {time}")).unwrap_or_default();
        let (file, args) = (File::create(&log)?, format!("run --listen {address}{interval}"));
        let child = rig.fitout(&args, stacks).stdout(file.try_clone()?).stderr(file).spawn()?;
        let agent = ureq::Agent::config_builder().proxy(None).timeout_global(Some(PATIENCE)).build().into();
        let mut daemon = Self { child, url: format!("http://{address}"), patience: PATIENCE, agent, log };
        daemon.wait_until("every stack has had a pass", Duration::from_millis(200), |daemon| {
            let times = daemon.metric("fitout_last_success_timestamp_seconds", "").unwrap_or_default();
            times.iter().filter(|time| **time > 0.0).count() == count
        })?;
        Ok(daemon)
    }

    /// How long `wait_until` waits from now on.
    pub fn set_patience(&mut self, patience: Duration) {
        self.patience = patience;
    }

    pub fn wait_until(&mut self, what: &str, pause: Duration, mut condition: impl FnMut(&Self) -> bool) -> Result<()> {
        let start = Instant::now();
        while !condition(self) {
            if self.child.try_wait()?.is_some() || start.elapsed() > self.patience {
                bail!("gave up waiting until {what}. The daemon's log:\n{}", fs::read_to_string(&self.log)?);
            }
            sleep(pause);
        }
        Ok(())
    }

    fn get(&self, route: &str) -> Result<String> {
        Ok(self.agent.get(format!("{}/{route}", self.url)).call()?.body_mut().read_to_string()?)
    }

    /// As `/status` shows it.
    pub fn first_stack(&self) -> Result<Value> {
        Ok(serde_json::from_str::<Value>(&self.get("status")?)?["stacks"][0].clone())
    }

    /// The value of each series with this label, given as in the page; `""` matches all.
    fn metric(&self, name: &str, label: &str) -> Result<Vec<f64>> {
        let page = self.get("metrics")?;
        let series = page.lines().filter(|line| line.split(['{', ' ']).next() == Some(name) && line.contains(label));
        Ok(series.filter_map(|line| line.rsplit(' ').next()?.parse().ok()).collect())
    }

    pub fn total(&self, counter: &str) -> Result<f64> {
        Ok(self.metric(counter, "")?.iter().sum())
    }

    fn aws_passes(&self) -> Result<f64> {
        Ok(self.metric("fitout_passes_total", r#"scope="aws""#)?.iter().sum())
    }

    pub fn memory(&self) -> Result<Memory> {
        process::memory(self.child.id()).context("the daemon has ended")
    }

    pub fn rest(&self, sandbox: &Sandbox, time: Duration) -> Result<Rest> {
        let cpu = || process::cpu_seconds(self.child.id()).context("the daemon has ended");
        sandbox.clear_calls();
        let (passes_before, cpu_before) = (self.aws_passes()?, cpu()?);
        sleep(time);
        let cpu_seconds = cpu()? - cpu_before;
        let (aws, kube) = (sandbox.calls(), sandbox.kube_calls());
        let renews = |call: &KubeCall| call.resource == "leases" && call.name.starts_with("fitout-leader-");
        Ok(Rest {
            percent_of_core: 100.0 * cpu_seconds / time.as_secs_f64(),
            memory: self.memory()?,
            passes: self.aws_passes()? - passes_before,
            aws_calls: aws.len(),
            kube_calls: kube.len(),
            writes: aws.iter().filter(|call| call.write).count()
                + kube.iter().filter(|call| call.write && !renews(call)).count(),
        })
    }

    fn signal(&self, signal: Signal) -> Result<()> {
        Ok(kill(Pid::from_raw(self.child.id().cast_signed()), signal)?)
    }

    pub fn reload(&self) -> Result<()> {
        self.signal(Signal::SIGHUP)
    }

    /// Lets it release its leases.
    pub fn stop(mut self) -> Result<()> {
        self.signal(Signal::SIGTERM)?;
        let status = self.child.wait()?;
        ensure!(status.success(), "the daemon ended with {status}:\n{}", fs::read_to_string(&self.log)?);
        Ok(())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
