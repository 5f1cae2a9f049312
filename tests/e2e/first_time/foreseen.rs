//! If `doctor` passes, `apply` works: each mistake that the sandbox refuses is found beforehand.

use fitout_sandbox::{Cluster, Fault};
use serde_json::json;

use super::{assert_foreseen, assert_works, group};
use crate::harness::{World, stack};
use crate::node_groups::support::{Nodes, name, text};

const ACCOUNT: &str = "arn:aws:iam::123456789012";

/// Each stack, with what its error says. None of these things exists in a new sandbox, or fits.
fn mistakes(world: &World) -> Vec<(String, &'static str)> {
    let key = text(&world.aws("kms", "CreateKey", json!({}))["KeyMetadata"]["KeyId"]);
    let disk = json!([{ "DeviceName": "/dev/xvda", "Ebs": { "VolumeSize": 60 } }]);
    let large =
        text(&world.aws("ec2", "RegisterImage", json!({ "Name": "large", "BlockDeviceMappings": disk }))["ImageId"]);
    let profiled = world.make_template("profiled", json!({ "IamInstanceProfile": { "Name": "nodes" } }));
    let scripted = world.make_template("scripted", json!({ "UserData": "ZWNobyBoaQ==" }));
    let public = world.network(&Cluster::demo()).public_subnets.remove(0);
    world.aws("ec2", "ModifySubnetAttribute", json!({ "SubnetId": public, "MapPublicIpOnLaunch": { "Value": false } }));
    world.aws("ec2", "CreatePlacementGroup", json!({ "GroupName": "tight", "Strategy": "cluster" }));
    let typed = world.make_template("typed", json!({ "InstanceType": "m5.large" }));
    let trusts = |kind: &str| {
        let statement = format!("Effect: Allow, Action: 'sts:AssumeRole', Principal: {{AWS: '{ACCOUNT}:{kind}/gone'}}");
        format!("serviceAccounts: {{default/a: {{role: {{extraTrust: [{{{statement}}}]}}}}}}")
    };
    let developer = format!("principalArn: '{ACCOUNT}:user/developer'");
    let for_nodes = world.make_role("for-nodes");
    vec![
        (group("instanceTypes: [m7i.lrage]"), "no instance type m7i.lrage"),
        (group("instanceTypes: [p4de.24xlarge], zones: [us-east-1a]"), "does not offer p4de.24xlarge in us-east-1a"),
        (group("disk: {size: 10}"), "needs 20 GiB"),
        (group("disk: {throughput: 1000}"), "set `iops` to 4000"),
        (group(&format!("ami: {{id: {large}}}, disk: {{size: 30}}")), "the AMI needs 60"),
        (group(&format!("disk: {{kmsKey: {key}}}")), "Auto Scaling may not use"),
        (group("disk: {kmsKey: alias/missing}"), "no KMS key alias/missing"),
        (group("sshKey: missing"), "no EC2 key pair named missing"),
        (group("securityGroups: [sg-0123456789abcdef0]"), "no security group sg-0123456789abcdef0"),
        (group(&format!("subnets: [{public}]")), "--map-public-ip-on-launch"),
        (group(&format!("launchTemplate: {{id: {profiled}, version: 1}}")), "sets IamInstanceProfile"),
        (group(&format!("launchTemplate: {{id: {scripted}, version: 1}}")), "MIME multipart"),
        (group("efa: true, zones: [us-east-1a]"), "takes no Elastic Fabric Adapter"),
        (group("placementGroup: missing"), "no placement group missing"),
        (group("placementGroup: tight"), "in one zone"),
        (group("capacityReservation: {id: cr-0123456789abcdef0}"), "no capacity reservation"),
        (group(&format!("role: {{arn: '{ACCOUNT}:role/missing'}}")), "no role arn:aws:iam::123456789012:role/missing"),
        ("serviceAccounts: {default/a: {role: {policyArns: [AmazonS3ReadOnlyAcess]}}}".into(), "no policy"),
        ("permissionsBoundary: Missing\nserviceAccounts: {default/a: {}}".into(), "no policy"),
        (format!("accessEntries: {{a: {{principalArn: '{ACCOUNT}:user/nobody'}}}}"), "no user"),
        (format!("accessEntries: {{a: {{principalArn: '{for_nodes}', username: '{{{{SessionName}}}}'}}}}"), "a colon"),
        (
            format!("identity: podIdentity\nserviceAccounts: {{default/a: {{role: {{arn: '{for_nodes}'}}}}}}"),
            "does not trust pods.eks.amazonaws.com",
        ),
        ("addons: {cert-manager: {identity: podIdentity, role: {}}}".into(), "Set `identity: irsa`"),
        ("fileSystems: {data: {kmsKey: alias/missing}}".into(), "no KMS key alias/missing"),
        (group("ami: {id: ami-00000000}"), "no AMI ami-00000000"),
        (group("subnets: [subnet-0123456789abcdef0]"), "is not a subnet of"),
        ("fileSystems: {data: {subnets: [subnet-0123456789abcdef0]}}".into(), "is not a subnet of"),
        (group("launchTemplate: {name: missing, version: 1}"), "no launch template named missing"),
        (
            group(&format!("instanceSelector: {{vcpus: 2}}, launchTemplate: {{id: {typed}, version: 1}}")),
            "Remove `instanceSelector`",
        ),
        (group("sshFrom: [sg-0123456789abcdef0]"), "no security group sg-0123456789abcdef0"),
        ("fileSystems: {data: {allowSecurityGroups: [sg-0123456789abcdef0]}}".into(), "no security group"),
        (
            format!("accessEntries: {{a: {{{developer}, policies: [{{name: AmazonEKSViewPolcy}}]}}}}"),
            "no access policy",
        ),
        (trusts("role"), "no role arn:aws:iam::123456789012:role/gone"),
        (trusts("user"), "no user arn:aws:iam::123456789012:user/gone"),
    ]
}

#[test]
fn each_mistake_is_an_error_before_any_write() {
    let world = World::new(&stack(""));
    for (keys, cause) in mistakes(&world) {
        assert_foreseen(&world, &keys, cause);
    }
}

/// Shows that the errors are true ones, and that a denied lookup only warns.
#[test]
fn without_its_lookup_a_mistake_goes_on_to_fail() {
    let lookups = [
        ("m7i.lrage", "ec2", "DescribeInstanceTypes"),
        ("p4de", "ec2", "DescribeInstanceTypeOfferings"),
        ("disk: {kmsKey", "kms", "DescribeKey"),
        ("sshKey", "ec2", "DescribeKeyPairs"),
        ("placementGroup", "ec2", "DescribePlacementGroups"),
        ("capacityReservation", "ec2", "DescribeCapacityReservations"),
        ("ReadOnlyAcess", "iam", "GetPolicy"),
        ("cert-manager", "eks", "DescribeAddonConfiguration"),
        ("ViewPolcy", "eks", "ListAccessPolicies"),
    ];
    let world = World::new(&stack(""));
    let mistakes = mistakes(&world);
    for (index, (part, service, action)) in lookups.into_iter().enumerate() {
        let (keys, _) = mistakes.iter().find(|(keys, _)| keys.contains(part)).unwrap();
        world.write(&stack(&format!("name: s{index}\n{keys}")));
        world.inject(Fault::deny().on(service, action));
        world.run("plan").exits(0).says("could not be checked").says(action);
        world.clear_calls();
        world.run("apply --yes").exits(1);
        assert!(!world.writes().is_empty(), "{keys}");
        world.clear_faults();
    }
}

#[test]
fn a_mistake_in_a_stack_that_runs_blocks_only_its_own_change() {
    let keys = format!("{}\nserviceAccounts: {{default/a: {{role: {{policyArns: [ReadOnlyAccess]}}}}}}", group(""));
    let world = World::applied(&stack(&keys));
    let before = name(&world.group("main"));
    world.edit("m6i.large", "m7i.lrage");
    world.edit("[ReadOnlyAccess]}}", "[AmazonEBSCSIDriverPolicy]}}, default/b: {}");
    world.run("apply --yes").exits(1).says("m7i.lrage").says("Write it as service-role/AmazonEBSCSIDriverPolicy");
    assert_eq!(world.actions(), ["CreateRole"]);
    assert_eq!(name(&world.group("main")), before);

    world.edit("m7i.lrage], ", "m6i.large], sshKey: missing, ");
    world.clear_calls();
    world.run("apply --yes").exits(1).says("no EC2 key pair");
    assert_eq!(world.actions(), [""; 0]);
}

#[test]
fn a_key_works_once_auto_scaling_has_a_grant_and_the_accounts_default_key_counts_too() {
    let world = World::new(&stack(""));
    let key = text(&world.aws("kms", "CreateKey", json!({}))["KeyMetadata"]["Arn"]);
    world.aws("ec2", "ModifyEbsDefaultKmsKeyId", json!({ "KmsKeyId": key }));
    assert_foreseen(&world, &group(""), "aws kms create-grant");
    let role = format!("{ACCOUNT}:role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling");
    world.aws("kms", "CreateGrant", json!({ "KeyId": key, "GranteePrincipal": role, "Operations": ["CreateGrant"] }));
    assert_works(&world, &group(""));
}

#[test]
fn a_file_system_in_another_vpc_is_refused_until_its_targets_are_ignored() {
    let world = World::new(&stack(""));
    let vpc = world.aws("ec2", "CreateVpc", json!({ "CidrBlock": "172.16.0.0/16" }))["Vpc"]["VpcId"].take();
    let id = text(&world.aws("efs", "CreateFileSystem", json!({}))["FileSystemId"]);
    world.settle();
    for (index, zone) in ["us-east-1a", "us-east-1b", "us-east-1c"].into_iter().enumerate() {
        let subnet = json!({ "VpcId": vpc, "CidrBlock": format!("172.16.{index}.0/24"), "AvailabilityZone": zone });
        let subnet = world.aws("ec2", "CreateSubnet", subnet)["Subnet"]["SubnetId"].take();
        world.aws("efs", "CreateMountTarget", json!({ "FileSystemId": id, "SubnetId": subnet }));
        world.settle();
        assert_foreseen(&world, &format!("fileSystems: {{shared: {{id: {id}}}}}"), "cannot mount it by name");
    }
    assert_works(&world, &format!("fileSystems: {{shared: {{id: {id}}}}}\nignore: [MountTargets/shared]"));
}

#[test]
fn a_disabled_key_stops_a_roll_to_a_new_release() {
    let world = World::new(&stack(""));
    let key = world.make_kms_key();
    let keys = group(&format!("ami: {{release: latest}}, disk: {{kmsKey: '{key}'}}"));
    assert_works(&world, &keys);
    world.aws("kms", "DisableKey", json!({ "KeyId": key }));
    world.publish_release();
    assert_foreseen(&world, &keys, "is Disabled");
}

#[test]
fn a_mistyped_peer_or_access_policy_takes_nothing_away() {
    let entry = format!("{{principalArn: '{ACCOUNT}:user/developer', policies: [{{name: AmazonEKSViewPolicy}}]}}");
    let keys = format!("fileSystems: {{data: {{allowCidrs: [10.9.0.0/16]}}}}\naccessEntries: {{a: {entry}}}");
    let world = World::applied(&stack(&keys));
    world.edit("allowCidrs: [10.9.0.0/16]", "allowSecurityGroups: [sg-0123456789abcdef0]");
    world.edit("ViewPolicy", "EditPolcy");
    world.run("apply --yes").exits(1).says("no security group").says("no access policy AmazonEKSEditPolcy");
    assert_eq!(world.actions(), [""; 0]);
}

#[test]
fn what_fails_only_the_pods_is_a_warning() {
    let key = "arn:aws:kms:us-east-1:123456789012:key/11111111-1111-1111-1111-111111111111";
    let world = World::new(&stack(&format!(
        "{}
serviceAccounts: {{default/a: {{role: {{arn: '{ACCOUNT}:role/missing'}}}}}}
addons: {{vpc-cni: {{}}, aws-ebs-csi-driver: {{storageClasses: {{safe: {{kmsKey: '{key}'}}}}}}}}",
        group("role: {defaultPolicies: false, policyArns: [AmazonEKSWorkerNodePolicy]}")
    )));
    for command in ["doctor", "plan"] {
        let run = world.run(command).exits(0);
        run.says("role/missing. Make it first").says("no KMS key").says("lacks AmazonEKS_CNI_Policy");
    }
}
