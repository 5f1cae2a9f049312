//! Shorthands for looking at a stack and for meddling with it.

use std::collections::BTreeSet;

use fitout_sandbox::{Cluster, wait_until};
use serde_json::{Value, json};

use crate::harness::{Run, World, stack};

pub const APPLY: &str = "apply --yes --no-wait -o json";
pub const NODES: &str = "nodeGroups: {main: {instanceTypes: [m6i.large], scaling: {min: 1, max: 3}}}";
pub const DELETES_AT_ONCE: &str = "unattended: {allow: [delete], pruneAfter: 0s, pruneLimit: 100}";
pub const HANDLER: &str = "aws-node-termination-handler";
pub const APPS: &str = "/apis/apps/v1/namespaces/kube-system";
pub const CLASSES: &str = "/apis/storage.k8s.io/v1/storageclasses";
pub const RECORD: &str = "fitout-stack-default";

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).into()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is not a list"))
}

pub fn policy(action: &str) -> Value {
    json!({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": action, "Resource": "*"}]})
}

pub fn trusting(principal: Value) -> String {
    let statement = json!({"Effect": "Allow", "Principal": principal, "Action": "sts:AssumeRole"});
    json!({"Version": "2012-10-17", "Statement": [statement]}).to_string()
}

pub fn tcp(port: u16, range: &str) -> Value {
    json!([{"IpProtocol": "tcp", "FromPort": port, "ToPort": port, "IpRanges": [{"CidrIp": range}]}])
}

/// A world with these keys applied, without waiting for pods.
#[track_caller]
pub fn applied(keys: &str) -> World {
    let world = World::new(&stack(keys));
    apply(&world);
    world.clear_calls();
    world
}

#[track_caller]
pub fn apply(world: &World) -> Run {
    let run = world.run(APPLY).exits(0);
    world.settle();
    run
}

#[track_caller]
pub fn repair(world: &World, code: i32) -> Run {
    world.settle();
    let run = world.run("repair -o json").exits(code);
    world.settle();
    run
}

/// The addresses in one of a result's lists.
pub fn addresses(run: &Run, list: &str) -> BTreeSet<String> {
    items(&run.json()[list]).iter().filter_map(|it| it["address"].as_str().map(Into::into)).collect()
}

/// A dry run names exactly these addresses and writes nothing; a repair mends them and leaves an empty plan.
#[track_caller]
pub fn assert_repaired(world: &World, drifted: &[&str]) -> Run {
    world.settle();
    world.clear_calls();
    let found = world.run("repair --dry-run -o json").exits(2);
    assert_eq!(addresses(&found, "changes"), drifted.iter().map(|it| it.to_string()).collect(), "{}", found.stdout);
    world.assert_no_writes();
    let run = repair(world, 0);
    world.run("plan --detailed-exitcode").exits(0);
    run
}

/// What fitout deleted since the logs were cleared: AWS actions, and Kubernetes resources with their names.
pub fn deletes(world: &World) -> Vec<String> {
    let aws = world.writes().into_iter().map(|call| call.action).filter(|action| action.starts_with("Delete"));
    let kube = world.kube_writes().into_iter().filter(|call| call.verb == "delete" && call.resource != "leases");
    aws.chain(kube.map(|call| format!("{}/{}", call.resource, call.name))).collect()
}

#[track_caller]
pub fn assert_no_deletes(world: &World) {
    assert_eq!(deletes(world), [""; 0]);
}

#[track_caller]
pub fn output(world: &World, address: &str, key: &str) -> String {
    text(&world.run("plan -o json").json()["outputs"][address][key])
}

#[track_caller]
pub fn role_name(world: &World, key: &str) -> String {
    output(world, &format!("IamRole/{key}"), "arn").rsplit('/').next().unwrap().into()
}

/// Runs kubectl in `kube-system`, with `args` split at spaces.
#[track_caller]
pub fn kubectl(world: &World, args: &str) -> String {
    world.kubectl(&Vec::from_iter(["-n", "kube-system"].into_iter().chain(args.split(' '))))
}

#[track_caller]
pub fn patch(world: &World, object: &str, patch: Value) {
    world.kubectl(&["-n", "kube-system", "patch", object, "-p", &patch.to_string()]);
}

pub fn pod_spec(spec: Value) -> Value {
    json!({"spec": {"template": {"spec": spec}}})
}

#[track_caller]
pub fn get(world: &World, path: &str) -> Value {
    world.kube_get(path).unwrap_or_else(|| panic!("{path} does not exist"))
}

pub fn edit_record(world: &World, edit: impl FnOnce(&mut Value)) {
    let record = get(world, &format!("/api/v1/namespaces/kube-system/configmaps/{RECORD}"));
    let mut state = serde_json::from_str(&text(&record["data"]["record"])).unwrap();
    edit(&mut state);
    patch(world, &format!("configmap/{RECORD}"), json!({"data": {"record": state.to_string()}}));
}

pub fn lose_record(world: &World) {
    kubectl(world, "delete configmap -l fitout/stack");
}

pub fn file_systems(world: &World) -> Vec<String> {
    let all = world.aws("efs", "DescribeFileSystems", json!({}));
    items(&all["FileSystems"]).iter().map(|it| text(&it["FileSystemId"])).collect()
}

pub fn targets(world: &World, file_system: &str) -> Vec<String> {
    let all = world.aws("efs", "DescribeMountTargets", json!({"FileSystemId": file_system}));
    items(&all["MountTargets"]).iter().map(|it| text(&it["MountTargetId"])).collect()
}

pub fn groups_of(world: &World, target: &str) -> Value {
    world.aws("efs", "DescribeMountTargetSecurityGroups", json!({"MountTargetId": target}))["SecurityGroups"].take()
}

pub fn set_groups(world: &World, target: &str, groups: &[&str]) {
    world.aws("efs", "ModifyMountTargetSecurityGroups", json!({"MountTargetId": target, "SecurityGroups": groups}));
}

pub fn make_group(world: &World, name: &str) -> String {
    let group = json!({"GroupName": name, "Description": name, "VpcId": world.network(&Cluster::demo()).vpc});
    text(&world.aws("ec2", "CreateSecurityGroup", group)["GroupId"])
}

/// Someone else's file system, with a target in the first zone. Returns both ids.
pub fn make_file_system(world: &World, name: &str, group: &str) -> (String, String) {
    let tags = json!([{"Key": "Name", "Value": name}, {"Key": "ManagedBy", "Value": "terraform"}]);
    let id = text(&world.aws("efs", "CreateFileSystem", json!({"CreationToken": name, "Tags": tags}))["FileSystemId"]);
    world.settle();
    let subnet = world.network(&Cluster::demo()).twin_subnet;
    let target = json!({"FileSystemId": id, "SubnetId": subnet, "SecurityGroups": [group]});
    let target = text(&world.aws("efs", "CreateMountTarget", target)["MountTargetId"]);
    world.settle();
    (id, target)
}

/// An application's volume.
pub fn make_volume(world: &World, driver: &str, handle: &str) {
    let spec = json!({
        "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteMany"],
        "csi": {"driver": driver, "volumeHandle": handle},
    });
    world.apply(
        &json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "app"}, "spec": spec}).to_string(),
    );
}

pub fn bind(world: &World, volume: &str) {
    let spec = json!({
        "accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}, "volumeName": volume,
        "storageClassName": "",
    });
    let metadata = json!({"name": "data", "namespace": "default"});
    world.apply(
        &json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}).to_string(),
    );
    let path = format!("/api/v1/persistentvolumes/{volume}");
    wait_until("the volume is bound", || get(world, &path)["status"]["phase"] == "Bound");
}

/// Everything in AWS that fitout made, found without asking fitout.
pub fn remains(world: &World) -> Vec<String> {
    let marked = json!({"Filters": [{"Name": "tag-key", "Values": ["fitout:stack"]}]});
    let listings = [
        ("iam", "ListRoles", json!({"PathPrefix": "/fitout/"}), "Roles"),
        ("iam", "ListOpenIDConnectProviders", json!({}), "OpenIDConnectProviderList"),
        ("ec2", "DescribeSecurityGroups", marked, "SecurityGroups"),
        ("ec2", "DescribeLaunchTemplates", json!({}), "LaunchTemplates"),
        ("efs", "DescribeFileSystems", json!({}), "FileSystems"),
        ("efs", "DescribeAccessPoints", json!({}), "AccessPoints"),
    ];
    let each = listings.into_iter().flat_map(|(service, action, params, list)| {
        vec![list.to_owned(); items(&world.aws(service, action, params)[list]).len()]
    });
    each.collect()
}
