//! What the platform's tests share.

use fitout_sandbox::ACCOUNT;
use serde_json::{Value, json};

use crate::harness::{Run, World};

pub const NODES: &str = "nodeGroups: {main: {instanceTypes: [m6i.large], scaling: {min: 2, max: 2}}}\n";
pub const PODS: &str = "pods.eks.amazonaws.com";

pub fn user(name: &str) -> String {
    format!("arn:aws:iam::{ACCOUNT}:user/{name}")
}

/// An EKS call on the cluster `demo`.
#[track_caller]
pub fn eks(world: &World, action: &str, mut params: Value) -> Value {
    params["clusterName"] = "demo".into();
    world.aws("eks", action, params)
}

pub fn addon(world: &World, name: &str) -> Value {
    eks(world, "DescribeAddon", json!({ "addonName": name }))["addon"].take()
}

pub fn associations(world: &World) -> Vec<Value> {
    let listed = eks(world, "ListPodIdentityAssociations", json!({}));
    let describe = |it: &Value| {
        eks(world, "DescribePodIdentityAssociation", json!({ "associationId": it["associationId"] }))["association"]
            .take()
    };
    items(&listed["associations"]).iter().map(describe).collect()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Those that fitout made.
pub fn roles(world: &World) -> Vec<Value> {
    items(&world.aws("iam", "ListRoles", json!({ "PathPrefix": "/fitout/" }))["Roles"]).to_vec()
}

#[track_caller]
pub fn role(world: &World, name: &str) -> Value {
    world.aws("iam", "GetRole", json!({ "RoleName": name }))["Role"].take()
}

/// Whether a role trusts IRSA, and whether it trusts Pod Identity.
#[track_caller]
pub fn trusts(world: &World, name: &str) -> (bool, bool) {
    let trust = role(world, name)["AssumeRolePolicyDocument"].to_string();
    (trust.contains("oidc-provider/"), trust.contains(PODS))
}

/// Makes a role, as somebody else would, that Pod Identity can use. Returns its ARN.
pub fn foreign_role(world: &World, name: &str) -> String {
    let statement =
        json!({ "Effect": "Allow", "Principal": { "Service": PODS }, "Action": ["sts:AssumeRole", "sts:TagSession"] });
    let trust = json!({ "Version": "2012-10-17", "Statement": [statement] }).to_string();
    let made = world.aws("iam", "CreateRole", json!({ "RoleName": name, "AssumeRolePolicyDocument": trust }));
    made["Role"]["Arn"].as_str().unwrap().into()
}

pub fn file_system(world: &World) -> Value {
    world.aws("efs", "DescribeFileSystems", json!({}))["FileSystems"][0]["FileSystemId"].take()
}

pub fn access_points(world: &World) -> Vec<Value> {
    let listed = world.aws("efs", "DescribeAccessPoints", json!({}));
    items(&listed["AccessPoints"]).iter().filter(|it| it["LifeCycleState"] != "deleted").cloned().collect()
}

pub fn lose_record(world: &World) {
    world.kubectl(&["-n", "kube-system", "delete", "configmap", "fitout-stack-default"]);
}

/// The AWS writes since the log was cleared, each as `ACTION RESOURCE`.
pub fn written(world: &World) -> Vec<String> {
    world.writes().iter().map(|call| format!("{} {}", call.action, call.resource)).collect()
}

pub fn count(world: &World, action: &str) -> usize {
    world.writes().iter().filter(|call| call.action == action).count()
}

/// Applies the file as it now is, with the call logs emptied first.
#[track_caller]
pub fn apply(world: &World) -> Run {
    world.clear_calls();
    world.run("apply --yes -o json").exits(0)
}

#[track_caller]
pub fn assert_lists(run: &Run, list: &str, wanted: &[&str]) {
    let listed = run.listed(list);
    assert!(
        wanted.iter().all(|line| listed.iter().any(|it| it == line)),
        "{list} lacks some of {wanted:?}: {listed:#?}"
    );
}
