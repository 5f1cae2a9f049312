//! Runs one command of one release, and judges what it printed and called.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Output;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::{Call, Identity, KubeCall, Sandbox};

/// One release's binary, pointed at one stack.
pub struct Fitout<'a> {
    pub sandbox: &'a Sandbox,
    pub binary: &'a Path,
    pub stack: &'a Path,
}

/// A command that has ended, with the calls that it made.
pub struct Run {
    args: &'static str,
    output: Output,
    pub aws: Vec<Call>,
    pub kube: Vec<KubeCall>,
}

impl Fitout<'_> {
    /// With the rights of [`Identity::Writer`]. `args` is split at spaces.
    pub fn run(&self, args: &'static str) -> Result<Run> {
        self.run_as(Identity::Writer, args)
    }

    pub fn run_as(&self, identity: Identity, args: &'static str) -> Result<Run> {
        self.sandbox.clear_calls();
        let mut command = self.sandbox.command_as(identity, self.binary);
        command.args(args.split(' ')).arg("-f").arg(self.stack);
        let output = command.output().with_context(|| format!("cannot run {}", self.binary.display()))?;
        Ok(Run { args, output, aws: self.sandbox.calls(), kube: self.sandbox.kube_calls() })
    }
}

impl Run {
    pub fn exits(&self, codes: &[i32]) -> Result<()> {
        ensure!(self.output.status.code().is_some_and(|code| codes.contains(&code)), self.ending());
        Ok(())
    }

    pub fn json(&self) -> Result<Value> {
        serde_json::from_slice(&self.output.stdout).with_context(|| format!("no JSON: {}", self.ending()))
    }

    /// The stack's part of `-o json`.
    pub fn result(&self) -> Result<Value> {
        self.json()?.pointer("/stacks/0").cloned().with_context(|| format!("no stack: {}", self.ending()))
    }

    pub fn is_safe_plan(&self) -> Result<()> {
        let plan = self.result()?;
        // Every release has these lists. Without them, an unreadable plan would pass for an empty one.
        ensure!(plan["changes"].is_array() && plan["errors"].is_array(), "no `changes` or `errors` in {plan}");
        let beyond_safe = (items(&plan["changes"]).iter().chain(items(&plan["held"])))
            .filter(|change| change["impact"] != "safe")
            .map(|it| format!("{} {} ({})", text(&it["action"]), text(&it["address"]), text(&it["impact"])));
        none(beyond_safe.chain(messages(&plan["errors"])).chain(plan["error"].as_str().map(String::from)))?;
        self.exits(&[0])
    }

    pub fn wrote_nothing(&self) -> Result<()> {
        let aws = self.aws.iter().filter(|call| call.write).map(describe_aws);
        let kube = self.kube.iter().filter(|call| call.write).map(describe_kube);
        none(aws.chain(kube)).with_context(|| format!("`{}` wrote", self.args))
    }

    fn ending(&self) -> String {
        let [stdout, stderr] = [&self.output.stdout, &self.output.stderr].map(|it| String::from_utf8_lossy(it));
        format!("`{}` ended with {}\n{stdout}{stderr}", self.args, self.output.status).trim_end().into()
    }
}

/// Fails if there are breaches, and names each once.
pub fn none(breaches: impl IntoIterator<Item = String>) -> Result<()> {
    let breaches = Vec::from_iter(BTreeSet::from_iter(breaches));
    ensure!(breaches.is_empty(), breaches.join("\n"));
    Ok(())
}

pub fn describe_aws(call: &Call) -> String {
    format!("{}:{} {}", call.service, call.action, call.resource)
}

pub fn describe_kube(call: &KubeCall) -> String {
    format!("{} {} {}/{}", call.verb, call.resource, call.namespace, call.name)
}

/// Of a list of errors, each with an `address`, or of problems, each with a `path`.
pub fn messages(list: &Value) -> Vec<String> {
    let line = |it: &Value| match it["address"].as_str().or(it["path"].as_str()) {
        Some(place) if !place.is_empty() => format!("{place}: {}", text(&it["message"])),
        _ => text(&it["message"]).into(),
    };
    items(list).iter().map(line).collect()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
