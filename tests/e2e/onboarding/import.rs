//! `import` turns what other tools made into a stack file.

use std::io::Write;
use std::process::Stdio;

use fitout_sandbox::{Cluster, Fault};
use serde_json::{Value, json};

use super::{node_group, node_role, role};
use crate::harness::{Run, World, stack};

const SECRET: &str = "hunter2";

fn nodes(world: &World) {
    let shared = node_role(world, "workers");
    let logs = json!({ "Effect": "Allow", "Action": "logs:PutLogEvents", "Resource": "*" });
    let logs = json!({ "Version": "2012-10-17", "Statement": [logs] });
    world.aws(
        "iam",
        "PutRolePolicy",
        json!({ "RoleName": "workers", "PolicyName": "logs", "PolicyDocument": logs.to_string() }),
    );
    let plain = json!({
        "diskSize": 80,
        "labels": { "team": "yes" },
        "taints": [{ "key": "gpu", "value": "1", "effect": "NO_EXECUTE" }],
        "tags": { "Owner": "0042" },
        "updateConfig": { "maxUnavailablePercentage": 30 },
    });
    node_group(world, "Plain_Group", &shared, plain);
    let data = json!({ "MetadataOptions": { "HttpTokens": "optional" } });
    let template = world.aws(
        "ec2",
        "CreateLaunchTemplate",
        json!({ "LaunchTemplateName": "eksctl-demo", "LaunchTemplateData": data }),
    );
    let template = json!({ "id": template["LaunchTemplate"]["LaunchTemplateId"], "version": "1" });
    node_group(world, "spot", &shared, json!({ "capacityType": "SPOT", "launchTemplate": template }));
    node_group(world, "special", &node_role(world, "special"), json!({ "amiType": "BOTTLEROCKET_x86_64" }));
}

fn storage(world: &World) {
    let network = world.network(&Cluster::demo());
    let group = json!({ "GroupName": "nfs", "Description": "nfs", "VpcId": network.vpc });
    let group = world.aws("ec2", "CreateSecurityGroup", group)["GroupId"].take();
    let ranges = json!([{ "CidrIp": "10.0.0.0/16" }]);
    let rule = |port: u16| json!({ "IpProtocol": "tcp", "FromPort": port, "ToPort": port, "IpRanges": ranges });
    world.aws(
        "ec2",
        "AuthorizeSecurityGroupIngress",
        json!({ "GroupId": group, "IpPermissions": [rule(2049), rule(111)] }),
    );
    let tags = json!([{ "Key": "Name", "Value": "Team Data" }]);
    let request = json!({ "CreationToken": "terraform-1", "ThroughputMode": "elastic", "Tags": tags });
    let id = world.aws("efs", "CreateFileSystem", request)["FileSystemId"].take();
    world.settle();
    let target = json!({ "FileSystemId": id, "SubnetId": network.private_subnets[0], "SecurityGroups": [group] });
    world.aws("efs", "CreateMountTarget", target);
    let lifecycle = json!({ "FileSystemId": id, "LifecyclePolicies": [{ "TransitionToIA": "AFTER_7_DAYS" }] });
    world.aws("efs", "PutLifecycleConfiguration", lifecycle);
    let policy =
        json!({ "Statement": [{ "Effect": "Allow", "Principal": { "AWS": "*" }, "Action": "elasticfilesystem:*" }] });
    world.aws("efs", "PutFileSystemPolicy", json!({ "FileSystemId": id, "Policy": policy.to_string() }));
    let point = |token: &str, tags: Value| {
        let root = json!({ "Path": format!("/{token}") });
        let user = json!({ "Uid": 1000, "Gid": 1000 });
        let request =
            json!({ "FileSystemId": id, "ClientToken": token, "RootDirectory": root, "PosixUser": user, "Tags": tags });
        world.aws("efs", "CreateAccessPoint", request);
    };
    point("reports", json!([{ "Key": "Team", "Value": "bi" }]));
    point("pvc-1", json!([{ "Key": "efs.csi.aws.com/cluster", "Value": "true" }]));
    world.apply(&format!(
        "apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {{name: efs}}
provisioner: efs.csi.aws.com
allowVolumeExpansion: true
parameters: {{provisioningMode: efs-ap, fileSystemId: {id}, directoryPerms: '750', basePath: /k8s}}"
    ));
}

fn identities(world: &World) {
    let cluster = world.aws("eks", "DescribeCluster", json!({ "name": "demo" }));
    let url = cluster["cluster"]["identity"]["oidc"]["issuer"].as_str().unwrap();
    let provider =
        world.aws("iam", "CreateOpenIDConnectProvider", json!({ "Url": url, "ClientIDList": ["sts.amazonaws.com"] }));
    let subject = format!("{}:sub", url.trim_start_matches("https://"));
    let irsa = json!([{
        "Effect": "Allow",
        "Principal": { "Federated": provider["OpenIDConnectProviderArn"] },
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Condition": { "StringEquals": { subject: "system:serviceaccount:default:app" } },
    }]);
    let arn = role(world, "app", irsa, &["AmazonS3ReadOnlyAccess"]);
    for account in ["app", "impostor"] {
        world.apply(&format!(
            "apiVersion: v1
kind: ServiceAccount
metadata: {{name: {account}, annotations: {{eks.amazonaws.com/role-arn: '{arn}'}}}}"
        ));
    }
    let actions = ["sts:AssumeRole", "sts:TagSession"];
    let pods = json!([{ "Effect": "Allow", "Principal": { "Service": "pods.eks.amazonaws.com" }, "Action": actions }]);
    let arn = role(world, "jobs", pods, &["AmazonSQSReadOnlyAccess"]);
    let association =
        json!({ "clusterName": "demo", "namespace": "default", "serviceAccount": "jobs", "roleArn": arn });
    world.aws("eks", "CreatePodIdentityAssociation", association);
    let values = json!({ "podAnnotations": { "token": SECRET } }).to_string();
    world.aws(
        "eks",
        "CreateAddon",
        json!({ "clusterName": "demo", "addonName": "coredns", "configurationValues": values }),
    );
    world.settle();
}

#[test]
fn an_imported_cluster_is_adopted_with_nothing_disrupted_or_removed() {
    let world = World::new("");
    nodes(&world);
    storage(&world);
    identities(&world);

    let run = world.run("import cluster demo --region us-east-1").exits(0);
    world.assert_no_writes();
    let run = run.says("default/impostor: ").says("Addon/coredns: configurationValues");
    assert!(!run.stdout.contains(SECRET) && !run.stderr.contains(SECRET));
    world.run("import cluster demo --region us-east-1 --show-sensitive").exits(0).says(SECRET);

    let file: Value = serde_saphyr::from_str(&run.stdout).unwrap();
    let keys = |map: &Value| map.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(keys(&file["nodeGroups"]), ["plain-group", "special", "spot"]);
    assert_eq!(keys(&file["serviceAccounts"]), ["default/app", "default/jobs"]);
    assert_eq!(keys(&file["nodeRole"]["inlinePolicies"]), ["logs"]);
    assert_eq!(file["serviceAccounts"]["default/app"]["role"]["policyArns"], json!(["AmazonS3ReadOnlyAccess"]));
    let file_system = &file["fileSystems"]["team-data"];
    assert_eq!(file_system["storageClass"]["allowVolumeExpansion"], true);
    assert_eq!(file_system["allowCidrs"], json!(["10.0.0.0/16"]));
    assert_eq!(file_system["securityGroup"]["extraRules"].as_array().unwrap().len(), 2);
    assert_eq!(keys(&file_system["accessPoints"]), ["reports"]);
    assert_eq!(file["ignore"], json!([{ "resource": "Addon/coredns", "fields": ["configurationValues"] }]));

    world.write(&run.stdout);
    world.run("plan").exits(1).says("--adopt");
    let changes = world.run("plan --adopt -o json").exits(0).listed("changes");
    assert!(changes.iter().all(|change| change.ends_with(" safe")), "{changes:#?}");
    assert!(changes.contains(&"NodeGroup/plain-group adopt safe".into()), "{changes:#?}");

    world.run("apply --yes --adopt --allow safe").exits(0);
    let harmful =
        ["Delete", "Detach", "Revoke", "Disassociate", "UpdateNodegroupVersion", "CreateNodegroup", "UpdateAddon"];
    let harm: Vec<_> =
        world.writes().into_iter().filter(|call| harmful.iter().any(|it| call.action.starts_with(it))).collect();
    assert!(harm.is_empty(), "{harm:#?}");
    world.assert_at_rest();
}

#[test]
fn what_a_stack_owns_is_not_imported_and_neither_is_half_a_cluster() {
    let world = World::applied(&stack("nodeGroups: {main: {instanceTypes: [m6i.large]}}"));
    world.run("import cluster demo --region us-east-1").exits(1).says("already has a fitout stack named default");
    let run = world
        .run("import cluster demo --region us-east-1 --stack rest")
        .exits(0)
        .says("belongs to fitout stack default");
    assert!(!run.stdout.contains("nodeGroups"), "{}", run.stdout);

    world.inject(Fault::deny().on("eks", "ListAddons"));
    assert_eq!(
        world.run("import cluster demo --region us-east-1 --stack rest").exits(1).says("eks:ListAddons").stdout,
        ""
    );
    world.run("import cluster nowhere --region us-east-1").exits(1).says("no EKS cluster named nowhere");
}

#[test]
fn an_eksctl_file_becomes_a_stack_that_applies_and_what_is_left_out_is_listed() {
    let world = World::new("");
    let config = "apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: demo, region: us-east-1}
iam:
  withOIDC: true
  serviceAccounts:
    - metadata: {name: autoscaler, namespace: kube-system}
      wellKnownPolicies: {autoScaler: true}
managedNodeGroups:
  - {name: workers, instanceType: m6i.large, desiredCapacity: 1, volumeSize: 50, privateNetworking: true, colour: red}
nodeGroups:
  - {name: legacy, instanceType: m5.large}
addons:
  - {name: vpc-cni, version: latest}
";
    let mut import = world.fitout("import eksctl -");
    let mut child = import.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(config.as_bytes()).unwrap();
    let run = Run::from(child.wait_with_output().unwrap())
        .exits(0)
        .says("managedNodeGroups[0].colour")
        .says("warning: nodeGroups");
    assert!(world.calls().is_empty());

    world.write(&run.stdout);
    let made = world.run("apply --yes -o json").exits(0).listed("changes");
    for address in ["NodeGroup/workers", "Addon/vpc-cni", "IamRole/kube-system/autoscaler"] {
        assert!(made.contains(&format!("{address} create safe")), "{made:#?}");
    }
    world.assert_at_rest();
}
