//! The sandbox's own tests: the product's tests mean little unless it refuses what AWS refuses.

mod admission;
mod busy;
mod charts;
mod controllers;
mod front;
mod kubernetes;
mod policies;
mod queues;
mod refusals;
mod services;
mod stopping;
mod trail;
mod upgrades;
mod versions;
mod workloads;

use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use fitout_sandbox::{Cluster, Sandbox};
use serde_json::{Value, json};

/// The one sandbox, freshly reset.
fn sandbox() -> MutexGuard<'static, Sandbox> {
    static SHARED: LazyLock<Mutex<Sandbox>> = LazyLock::new(|| Mutex::new(Sandbox::start()));
    let sandbox = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    sandbox.reset();
    sandbox
}

/// The sandbox's Python, whose botocore serves as an independent client.
fn python(sandbox: &Sandbox) -> PathBuf {
    sandbox.kubectl_path().ancestors().nth(3).unwrap().join("venv/bin/python")
}

fn role_request(name: &str) -> Value {
    let statement =
        json!({ "Effect": "Allow", "Principal": { "Service": ["ec2.amazonaws.com"] }, "Action": "sts:AssumeRole" });
    let trust = json!({ "Version": "2012-10-17", "Statement": [statement] });
    json!({ "RoleName": name, "AssumeRolePolicyDocument": trust.to_string() })
}

/// Makes the role `nodes`, and returns a valid request for the three-node group `main`.
fn group_request(sandbox: &Sandbox) -> Value {
    json!({
        "clusterName": "demo",
        "nodegroupName": "main",
        "nodeRole": sandbox.aws("iam", "CreateRole", role_request("nodes"))["Role"]["Arn"],
        "subnets": sandbox.network(&Cluster::demo()).private_subnets,
        "scalingConfig": { "minSize": 1, "desiredSize": 3, "maxSize": 4 },
    })
}

fn main_group() -> Value {
    json!({ "clusterName": "demo", "nodegroupName": "main" })
}

fn with(mut base: Value, fields: Value) -> Value {
    base.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    base
}

fn items(sandbox: &Sandbox, path: &str) -> Vec<Value> {
    sandbox.kube_get(path).unwrap()["items"].as_array().unwrap().clone()
}

fn refusal(sandbox: &Sandbox, service: &str, action: &str, params: Value) -> String {
    sandbox.try_aws(service, action, params.clone()).expect_err(&format!("{action} of {params}")).code
}
