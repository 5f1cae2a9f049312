//! The sandbox, the binary under test and its stack files.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use fitout_sandbox::Sandbox;
use serde_json::{Value, json};

use crate::process;

/// Added to each AWS call.
pub const LATENCY: Duration = Duration::from_millis(50);

pub struct Rig {
    pub sandbox: Sandbox,
    pub binary: PathBuf,
}

pub struct Stack {
    pub file: PathBuf,
    /// As `fitout render` prints them.
    pub objects: Vec<Value>,
}

impl Rig {
    pub fn start(binary: PathBuf) -> Self {
        eprintln!("Starting the sandbox");
        Self { sandbox: Sandbox::start(), binary }
    }

    /// An empty cluster, with the added latency.
    pub fn reset(&self) {
        self.sandbox.reset();
        self.sandbox.set_latency(LATENCY);
    }

    /// `args` is split at spaces.
    pub fn command(&self, args: &str) -> Command {
        let mut command = self.sandbox.command(&self.binary);
        command.args(args.split(' '));
        command
    }

    /// The same, for these stacks.
    pub fn fitout(&self, args: &str, stacks: &Path) -> Command {
        let mut command = self.command(args);
        command.arg("-f").arg(stacks);
        command
    }

    /// The standard stack, applied to an empty cluster.
    pub fn bootstrapped(&self) -> Result<Stack> {
        self.reset();
        let stack = self.stack(1)?;
        process::output(&mut self.fitout("apply --yes", &stack.file))?;
        Ok(stack)
    }

    /// Shows that the workloads run, and keeps the work of starting them out of the next measurement.
    pub fn await_pods(&self) -> Result<()> {
        let mut kubectl = self.sandbox.kubectl_command();
        kubectl.args(["rollout", "status", "deployment,daemonset", "--namespace=kube-system", "--timeout=2m"]);
        process::output(&mut kubectl).map(drop)
    }

    pub fn standard_file(&self) -> Result<PathBuf> {
        let file = self.sandbox.folder().join("standard.yaml");
        fs::write(&file, include_str!("../../../config/standard.yaml"))?;
        Ok(file)
    }

    /// `terraform/main.tf` describes the same resources.
    pub fn stack(&self, scale: usize) -> Result<Stack> {
        self.write_stack(&format!("scale-{scale}"), &self.scaled(scale)?)
    }

    /// A file with so many times the standard stack's node groups, file systems and service accounts.
    pub fn scaled(&self, scale: usize) -> Result<Value> {
        let mut stack = json!({ "extends": self.standard_file()? });
        for n in 1..scale {
            stack["nodeGroups"][format!("main-{n}")] =
                json!({ "instanceTypes": ["m6i.large"], "scaling": { "min": 1, "desired": 1, "max": 6 } });
            stack["nodeGroups"][format!("extra-{n}")] = json!({
                "capacityType": "spot",
                "instanceTypes": ["m6i.large", "m6a.large"],
                "scaling": { "min": 0, "desired": 1, "max": 25 },
                "labels": { "workload": "batch" },
                "taints": [{ "key": "batch", "value": "true", "effect": "NoSchedule" }],
            });
            stack["fileSystems"][format!("shared-{n}")] = file_system(&format!("efs-sc-{n}"));
            for name in ["web", "worker"] {
                stack["serviceAccounts"][format!("default/{name}-{n}")] = service_account();
            }
        }
        Ok(stack)
    }

    pub fn write_stack(&self, name: &str, stack: &Value) -> Result<Stack> {
        let file = self.sandbox.folder().join(format!("{name}.yaml"));
        fs::write(&file, format!("{stack:#}"))?;
        let rendered: Value = serde_json::from_str(&process::output(&mut self.fitout("render --output json", &file))?)?;
        let objects = rendered["stacks"][0]["objects"].as_array().context("`fitout render` printed no objects")?;
        Ok(Stack { file, objects: objects.clone() })
    }
}

pub fn file_system(class: &str) -> Value {
    json!({ "lifecycle": { "infrequentAccessAfterDays": 30 }, "storageClass": { "name": class } })
}

pub fn service_account() -> Value {
    json!({ "role": { "policyArns": ["arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"] } })
}

/// A JSON string's text; empty for anything else.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A JSON array's items; none for anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
