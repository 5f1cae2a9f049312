//! A sandbox to itself for each test, and a short way to run fitout in it.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Mutex;

use fitout_sandbox::Sandbox;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::platform::audit::Audit;

pub const FITOUT: &str = env!("CARGO_BIN_EXE_fitout");
pub const STANDARD: &str = include_str!("../../config/standard.yaml");

/// A stack for the sandbox's cluster with these keys.
pub fn stack(keys: &str) -> String {
    format!("apiVersion: fitout/v1\ncluster: {{name: demo, region: us-east-1}}\n{keys}\n")
}

/// Starting a sandbox takes seconds and resetting one does not, so tests hand them on.
static IDLE: Mutex<Vec<Sandbox>> = Mutex::new(Vec::new());

/// An empty cluster, and a stack file that commands are run with.
pub struct World {
    sandbox: Option<Sandbox>,
    folder: TempDir,
    audit: Audit,
}

impl World {
    pub fn new(stack: &str) -> Self {
        let idle = IDLE.lock().unwrap().pop();
        let sandbox = idle.inspect(Sandbox::reset).unwrap_or_else(Sandbox::start);
        let world = Self { sandbox: Some(sandbox), folder: TempDir::new().unwrap(), audit: Audit::default() };
        world.write(stack);
        world
    }

    /// With the stack applied, and the call logs empty.
    pub fn applied(stack: &str) -> Self {
        let world = Self::new(stack);
        world.run("apply --yes").exits(0);
        world.clear_calls();
        world
    }

    /// Where commands run, and the stack file is `fitout.yaml`.
    pub fn dir(&self) -> &Path {
        self.folder.path()
    }

    pub fn file(&self) -> PathBuf {
        self.dir().join("fitout.yaml")
    }

    pub fn write(&self, stack: &str) {
        std::fs::write(self.file(), stack).unwrap();
        self.audit.look(self.dir(), "");
    }

    /// Replaces text in the stack file.
    #[track_caller]
    pub fn edit(&self, from: &str, to: &str) {
        let text = std::fs::read_to_string(self.file()).unwrap();
        assert!(text.contains(from), "the stack file lacks {from:?}");
        self.write(&text.replace(from, to));
    }

    /// `args` is split at spaces. A command that waits gives up after two minutes, unless `args` says otherwise.
    pub fn fitout(&self, args: &str) -> Command {
        let mut command = self.command(FITOUT);
        self.audit.look(self.dir(), args);
        command.envs(args.split_whitespace().next().map(|verb| ("AWS_SDK_UA_APP_ID", verb)));
        command.args(args.split_whitespace()).current_dir(self.dir()).stdin(Stdio::null());
        if ["apply", "repair", "destroy"].iter().any(|verb| args.starts_with(verb)) && !args.contains("--timeout") {
            command.args(["--timeout", "2m"]);
        }
        command
    }

    pub fn run(&self, args: &str) -> Run {
        self.fitout(args).output().unwrap().into()
    }

    /// The ARN of a new KMS key that nodes' disks may use.
    pub fn make_kms_key(&self) -> String {
        let key = self.aws("kms", "CreateKey", json!({}))["KeyMetadata"]["Arn"].as_str().unwrap().to_owned();
        let role =
            "arn:aws:iam::123456789012:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling";
        self.aws(
            "kms",
            "CreateGrant",
            json!({ "KeyId": key, "GranteePrincipal": role, "Operations": ["CreateGrant"] }),
        );
        key
    }

    pub fn make_key_pair(&self, name: &str) {
        self.aws("ec2", "CreateKeyPair", json!({ "KeyName": name }));
    }

    pub fn route_table_of(&self, subnet: &str) -> Value {
        let filters = json!({ "Filters": [{ "Name": "association.subnet-id", "Values": [subnet] }] });
        self.aws("ec2", "DescribeRouteTables", filters)["RouteTables"][0].take()
    }

    /// The plan is empty, and an apply writes nothing anywhere.
    #[track_caller]
    pub fn assert_at_rest(&self) {
        self.clear_calls();
        self.run("plan --detailed-exitcode").exits(0);
        self.run("apply --yes --no-wait").exits(0);
        self.assert_no_writes();
    }

    /// `plan` and `doctor` name the obstacle, and `apply` fails on it. The call logs are cleared first.
    #[track_caller]
    pub fn assert_apply_refuses(&self, reason: &str) {
        self.clear_calls();
        self.run("plan").exits(0).says("`apply` will refuse this").says(reason);
        self.run("doctor").exits(1).says(reason);
        self.run("apply --yes").exits(1).says(reason);
    }

    /// Since the call logs were last cleared.
    #[track_caller]
    pub fn assert_no_writes(&self) {
        let (aws, kube) = (self.writes(), self.kube_writes());
        assert!(aws.is_empty() && kube.is_empty(), "fitout wrote: {aws:#?} {kube:#?}");
    }
}

impl Deref for World {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        self.audit.look(self.dir(), "");
        self.sandbox.as_ref().unwrap()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // A failed test may have left a program running against its sandbox.
        if !std::thread::panicking() {
            let needed = self.take_permissions();
            IDLE.lock().unwrap().extend(self.sandbox.take());
            self.audit.check(&needed);
        }
    }
}

/// A command that has ended.
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// On either stream.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// The first stack's result, from `--output json`.
    #[track_caller]
    pub fn json(&self) -> Value {
        let mut result: Value = serde_json::from_str(&self.stdout).unwrap();
        assert_eq!(result["formatVersion"], 1);
        result["stacks"][0].take()
    }

    /// The list `changes` or `held`, each item as `ADDRESS ACTION IMPACT`.
    #[track_caller]
    pub fn listed(&self, list: &str) -> Vec<String> {
        let line = |change: &Value| ["address", "action", "impact"].map(|key| change[key].as_str().unwrap()).join(" ");
        self.json()[list].as_array().unwrap().iter().map(line).collect()
    }
}
