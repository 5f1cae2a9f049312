//! `fitout run`, and fleets of stacks.

mod deploy;
mod events;
mod fleet;
mod health;
mod nodes;
mod operations;
mod outages;
mod reload;
mod replicas;
pub mod running;
mod triggers;

use serde_json::{Value, json};

use crate::harness::{World, stack};

const DAEMON_SET: &str = "DaemonSet/kube-system/aws-node-termination-handler";
const DAEMON_SET_PATH: &str = "/apis/apps/v1/namespaces/kube-system/daemonsets/aws-node-termination-handler";

/// A DaemonSet with what it needs, and a service account with a role.
fn small() -> String {
    stack(
        "tags: {Team: one}
workloads: {nodeTerminationHandler: {}}
serviceAccounts:
  default/app: {role: {policyArns: [AmazonS3ReadOnlyAccess]}}",
    )
}

fn daemon_set_uid(world: &World) -> Option<Value> {
    world.kube_get(DAEMON_SET_PATH).map(|mut it| it["metadata"]["uid"].take())
}

fn delete_daemon_set(world: &World) {
    world.kubectl(&["-n", "kube-system", "delete", "daemonset", "aws-node-termination-handler", "--wait=false"]);
}

/// The name of the service account's role.
fn role(world: &World) -> String {
    let account = world.kube_get("/api/v1/namespaces/default/serviceaccounts/app").unwrap();
    let arn = account["metadata"]["annotations"]["eks.amazonaws.com/role-arn"].as_str().unwrap();
    arn.rsplit('/').next().unwrap().into()
}

fn team(world: &World, role: &str) -> String {
    let found = world.aws("iam", "GetRole", json!({"RoleName": role}));
    let tag = found["Role"]["Tags"].as_array().unwrap().iter().find(|tag| tag["Key"] == "Team");
    tag.map_or("", |tag| tag["Value"].as_str().unwrap()).into()
}

fn set_team(world: &World, role: &str, team: &str) {
    world.aws("iam", "TagRole", json!({"RoleName": role, "Tags": [{"Key": "Team", "Value": team}]}));
}

fn lease(world: &World, name: &str) -> Option<Value> {
    let path = format!("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/{name}");
    world.kube_get(&path).map(|mut it| it["spec"].take())
}

fn leader(world: &World, stack: &str) -> Option<Value> {
    lease(world, &format!("fitout-leader-{stack}")).map(|mut it| it["holderIdentity"].take())
}
