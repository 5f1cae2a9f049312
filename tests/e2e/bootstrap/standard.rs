//! What the standard stack leaves in AWS and in the cluster.

use fitout_sandbox::Cluster;
use serde_json::{Value, json};

use super::ONE_ACCOUNT;
use super::live::{self, each, list, sorted, tags, text};
use crate::harness::{STANDARD, World, stack};

#[test]
fn the_standard_stack_becomes_healthy_and_a_second_run_writes_nothing() {
    let world = World::new(STANDARD);
    // With no PATH, no other program can be doing the work.
    let run = crate::harness::Run::from(world.fitout("apply --yes").env("PATH", "").output().unwrap()).exits(0);

    live::assert_holds_the_standard_stack_once(&world);
    assert_writes_came_in_order(&world);
    assert_node_groups(&world);
    assert_roles(&world);
    assert_file_system(&world);
    assert_workloads(&world);

    let file_system = live::file_systems(&world).remove(0);
    let (role, group) = (live::role(&world, "ebs-csi"), live::group(&world, "main"));
    for id in [&file_system["FileSystemId"], &role["Arn"], &group["nodegroupArn"]] {
        assert!(run.stdout.contains(text(id)), "the summary lacks {id}:\n{}", run.stdout);
    }
    let graph = world.run("graph -o json").json();
    for address in each(&graph["resources"], "address") {
        let done = run.stderr.lines().filter(|line| line.starts_with(&format!("{address}: done after ")));
        assert_eq!(done.count(), 1, "{address} in:\n{}", run.stderr);
    }
    assert!(!run.stderr.contains(['\x1b', '\r']), "{:?}", run.stderr);

    world.run("status").exits(0);
    world.assert_at_rest();
    world.run("bootstrap --yes").exits(0).says("No changes");
    world.assert_no_writes();
}

fn assert_writes_came_in_order(world: &World) {
    let (aws, kube) = (world.writes(), world.kube_writes());
    let group = aws.iter().position(|call| call.action == "CreateNodegroup").unwrap();
    let attached = aws[..group].iter().filter(|it| it.action == "AttachRolePolicy" && it.resource.contains("-nodes-"));
    assert_eq!(attached.count(), 3);

    let last_target = aws.iter().rfind(|call| call.action == "CreateMountTarget").unwrap();
    let class = kube.iter().find(|call| call.name == "efs-sc").unwrap();
    assert!(class.start > last_target.end);

    let objects = kube.iter().filter(|call| !["leases", "configmaps"].contains(&&*call.resource));
    for call in objects {
        assert!(call.verb == "patch" && call.uri.contains("fieldManager=fitout"), "{call:?}");
    }
}

fn assert_node_groups(world: &World) {
    let network = world.network(&Cluster::demo());
    let (main, extra) = (live::group(world, "main"), live::group(world, "extra"));
    for group in [&main, &extra] {
        assert_eq!([&group["status"], &group["amiType"]], ["ACTIVE", "AL2023_x86_64_STANDARD"]);
        assert_eq!([&group["version"], &group["launchTemplate"]["version"]], ["1.34", "1"]);
        assert_eq!(group["nodeRole"], live::role(world, "nodes")["Arn"]);
        assert_eq!(group["subnets"], json!(sorted(&network.private_subnets)));
    }
    assert_eq!([&main["capacityType"], &extra["capacityType"]], ["ON_DEMAND", "SPOT"]);
    assert_eq!(main["scalingConfig"], json!({"minSize": 2, "desiredSize": 3, "maxSize": 6}));
    assert_eq!(extra["instanceTypes"], json!(["m6i.large", "m6a.large"]));
    assert_eq!(extra["taints"], json!([{"key": "batch", "value": "true", "effect": "NO_SCHEDULE"}]));
    assert_eq!(list(&live::object(world, "/api/v1/nodes?labelSelector=workload=batch")["items"]).len(), 1);
}

fn assert_roles(world: &World) {
    assert_eq!(
        live::attached(world, &live::role(world, "nodes")),
        ["AmazonEC2ContainerRegistryPullOnly", "AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy"]
    );
    let issuer = live::issuer(world);
    for (driver, policy) in [("ebs-csi", "AmazonEBSCSIDriverPolicyV2"), ("efs-csi", "AmazonEFSCSIDriverPolicy")] {
        let (role, account) = (live::role(world, driver), format!("{driver}-controller-sa"));
        assert_eq!(live::attached(world, &role), [policy]);
        assert_eq!(live::role_of_account(world, "kube-system", &account), role["Arn"]);
        let trust = json!([{
            "Effect": "Allow",
            "Principal": {"Federated": format!("arn:aws:iam::123456789012:oidc-provider/{issuer}")},
            "Action": "sts:AssumeRoleWithWebIdentity",
            "Condition": {"StringEquals": {
                format!("{issuer}:aud"): "sts.amazonaws.com",
                format!("{issuer}:sub"): format!("system:serviceaccount:kube-system:{account}"),
            }},
        }]);
        assert_eq!(role["AssumeRolePolicyDocument"]["Statement"], trust);
    }
    let made = world.writes().into_iter().find(|call| call.action == "CreateOpenIDConnectProvider").unwrap();
    assert_eq!(made.params["ClientIDList"], json!(["sts.amazonaws.com"]));
    assert_eq!(made.params["ThumbprintList"], Value::Null, "thumbprints are IAM's business");
}

fn assert_file_system(world: &World) {
    let network = world.network(&Cluster::demo());
    let (file_system, group) = (live::file_systems(world).remove(0), live::security_groups(world).remove(0));
    let id = json!({"FileSystemId": file_system["FileSystemId"]});
    assert_eq!(file_system["Encrypted"], true);
    assert_eq!(tags(&file_system["Tags"])["Tenant"], "acme");
    assert_eq!(world.aws("efs", "DescribeBackupPolicy", id.clone())["BackupPolicy"]["Status"], "ENABLED");
    let lifecycle = world.aws("efs", "DescribeLifecycleConfiguration", id);
    assert_eq!(lifecycle["LifecyclePolicies"], json!([{"TransitionToIA": "AFTER_30_DAYS"}]));

    assert_eq!(group["VpcId"], network.vpc);
    assert_eq!(live::ingress(&group), [format!("tcp 2049-2049 {}", network.cluster_security_group)]);
    let targets = live::mount_targets(world, &file_system);
    assert_eq!(each(&targets, "SubnetId"), sorted(&network.private_subnets));
    for target in each(&targets, "MountTargetId") {
        let groups = world.aws("efs", "DescribeMountTargetSecurityGroups", json!({"MountTargetId": target}));
        assert_eq!(groups["SecurityGroups"], json!([group["GroupId"]]));
    }
    assert_eq!(live::storage_class(world, "efs-sc")["parameters"]["fileSystemId"], file_system["FileSystemId"]);
}

fn assert_workloads(world: &World) {
    let apps = "/apis/apps/v1/namespaces/kube-system";
    for name in ["ebs-csi-node", "efs-csi-node", "aws-node-termination-handler"] {
        // The fourth node is tainted.
        assert_eq!(live::object(world, &format!("{apps}/daemonsets/{name}"))["status"]["numberReady"], 4, "{name}");
    }
    for name in ["ebs-csi-controller", "efs-csi-controller"] {
        assert_eq!(live::object(world, &format!("{apps}/deployments/{name}"))["status"]["readyReplicas"], 2, "{name}");
    }
    let class = live::storage_class(world, "gp3");
    assert_eq!(class["metadata"]["annotations"]["storageclass.kubernetes.io/is-default-class"], "true");
    assert_eq!(live::object(world, "/apis/networking.k8s.io/v1/networkpolicies")["items"], json!([]));
    let handler = "--as=system:serviceaccount:kube-system:aws-node-termination-handler";
    assert_eq!(world.kubectl(&["auth", "can-i", "create", "pods", "--subresource=eviction", handler]).trim(), "yes");
}

#[test]
fn an_edit_to_the_file_changes_only_what_it_names() {
    let world = World::applied(&stack("fileSystems: {shared: {backup: true}}"));
    world.edit("backup: true", "backup: false");
    let run = world.run("apply --yes -o json").exits(0).says("backup");
    assert_eq!(run.listed("changes"), ["FileSystem/shared update safe"]);
    assert_eq!(live::actions(&world), ["PutBackupPolicy"]);
}

#[test]
fn a_deleted_service_account_comes_back_although_its_role_never_left() {
    let world = World::applied(&stack(ONE_ACCOUNT));
    world.kubectl(&["delete", "serviceaccount", "app"]);
    let run = world.run("apply --yes -o json").exits(0);
    assert_eq!(run.listed("changes"), ["ServiceAccount/default/app create safe"]);
    assert_eq!(live::role_of_account(&world, "default", "app"), live::role(&world, "default/app")["Arn"]);
    assert!(world.writes().is_empty());
}

#[test]
fn without_nodes_the_workloads_are_installed_and_reported_as_waiting() {
    let group = "nodeGroups: {main: {instanceTypes: [m6i.large], scaling: {min: 0, max: 2}}}";
    let world = World::new(&stack(&format!("{group}\nworkloads: {{ebsCsi: }}")));
    let result = world.run("apply --yes -o json").exits(0).json();
    let waiting = ["DaemonSet/kube-system/ebs-csi-node", "Deployment/kube-system/ebs-csi-controller"];
    assert_eq!(each(&result["unfinished"], "address"), waiting);
    assert_eq!(each(&result["unfinished"], "reason"), ["waiting for nodes"; 2]);
    world.run("status").exits(2).says("waiting for nodes");
    world.assert_at_rest();
}
