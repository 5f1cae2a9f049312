//! `doctor` names each problem with its fix, and writes nothing.

use fitout_sandbox::{Cluster, Fault, Identity, wait_until};
use serde_json::json;

use super::{node_group, node_role};
use crate::harness::{FITOUT, Run, STANDARD, World, stack};

const GROUP: &str = "nodeGroups: {main: {instanceTypes: [m6i.large], scaling: {min: 1, max: 2}}}";

/// Each finding as `SEVERITY CHECK ADDRESS`.
fn findings(run: &Run) -> Vec<String> {
    let line =
        |it: &serde_json::Value| ["severity", "check", "address"].map(|key| it[key].as_str().unwrap_or("-")).join(" ");
    run.json()["findings"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn the_standard_stack_is_sound_but_for_a_handler_that_managed_groups_do_not_need() {
    let world = World::new(STANDARD);
    assert_eq!(findings(&world.run("doctor -o json").exits(0)), ["warning terminationHandler -"]);
    world.run("doctor").exits(0).says("can leave the file").says("Found nothing that would make an apply fail");
    world.assert_no_writes();
}

#[test]
fn missing_rights_are_named_in_aws_and_in_the_cluster() {
    let world = World::new(STANDARD);
    let read_only = world.command_as(Identity::ReadOnly, FITOUT).arg("doctor").current_dir(world.dir()).output();
    let run = Run::from(read_only.unwrap()).exits(1).says("eks:CreateNodegroup").says("fitout iam-policy");
    let run = run.says("daemonsets (create, update, patch, delete)").says("AmazonEKSClusterAdminPolicy");
    assert!(!run.stdout.contains("eks:DescribeCluster"), "{}", run.stdout);

    world.inject(Fault::deny().on("efs", "DescribeFileSystems"));
    let run = world.run("doctor -o json").exits(1).says("elasticfilesystem:DescribeFileSystems");
    assert!(findings(&run).contains(&"error permissions FileSystem/shared".into()), "{}", run.stdout);

    world.clear_faults();
    world.inject(Fault::deny().on("iam", "SimulatePrincipalPolicy"));
    world.run("doctor").exits(0).says("could not be checked").says("iam:SimulatePrincipalPolicy");
}

#[test]
fn subnets_of_another_vpc_or_short_of_addresses_are_errors() {
    let world = World::new("");
    let subnet = |vpc: &str, cidr: &str| {
        let made = world.aws(
            "ec2",
            "CreateSubnet",
            json!({ "VpcId": vpc, "CidrBlock": cidr, "AvailabilityZone": "us-east-1a" }),
        );
        made["Subnet"]["SubnetId"].as_str().unwrap().to_owned()
    };
    let other = world.aws("ec2", "CreateVpc", json!({ "CidrBlock": "172.20.0.0/16" }));
    let elsewhere = subnet(other["Vpc"]["VpcId"].as_str().unwrap(), "172.20.0.0/24");
    let network = world.network(&Cluster::demo());
    let tiny = subnet(&network.vpc, "10.0.250.0/28");
    let table = world.route_table_of(&network.private_subnets[0]);
    world.aws("ec2", "AssociateRouteTable", json!({ "RouteTableId": table["RouteTableId"], "SubnetId": tiny }));
    world.write(&stack(&format!(
        "nodeGroups:
  lost: {{instanceTypes: [m6i.large], subnets: [{elsewhere}]}}
  cramped: {{instanceTypes: [m6i.large], subnets: [{tiny}], scaling: {{min: 20, max: 20}}}}"
    )));
    let run =
        world.run("doctor -o json").exits(1).says("is not a subnet of the cluster's VPC").says("11 free addresses");
    assert_eq!(findings(&run), ["error plan NodeGroup/lost", "error subnets NodeGroup/cramped"]);
}

#[test]
fn a_node_zone_without_a_mount_target_is_named_whoever_made_the_nodes() {
    let world = World::new(&stack("fileSystems: {shared: {}}"));
    assert_eq!(findings(&world.run("doctor -o json").exits(0)), [""; 0]);
    let spare = world.network(&Cluster::demo()).spare_subnet;
    node_group(&world, "theirs", &node_role(&world, "theirs"), json!({ "subnets": [spare] }));
    let run = world.run("doctor -o json").exits(0).says("nodes in us-east-1d will have no mount target");
    assert_eq!(findings(&run), ["warning mountTargets MountTargets/shared"]);
}

#[test]
fn version_skew_and_an_ami_type_that_the_version_lacks_are_named() {
    let world = World::applied(&stack(GROUP));
    world.upgrade_cluster(&Cluster::demo(), "1.35");
    let run =
        world.run("doctor -o json").exits(0).says("1.34 trails the control plane's 1.35").says("version: cluster");
    assert_eq!(findings(&run), ["warning versionSkew NodeGroup/main"]);

    world.edit("{main:", "{old: {instanceTypes: [m5.large], ami: {type: AL2_x86_64}}, main:");
    let run = world.run("doctor -o json").exits(1).says("no AL2_x86_64 AMI for Kubernetes 1.35");
    assert!(findings(&run).contains(&"error amiType NodeGroup/old".into()), "{}", run.stdout);
}

#[test]
fn a_second_default_class_another_owner_and_a_blocking_budget_are_named() {
    let world = World::applied(&stack(GROUP));
    world.write(&stack(&format!("{GROUP}\nworkloads: {{ebsCsi: {{storageClasses: {{gp3: {{default: true}}}}}}}}")));
    world.apply(
        "apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: gp2, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}
provisioner: kubernetes.io/aws-ebs
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: ebs.csi.aws.com, annotations: {meta.helm.sh/release-name: ebs}}
spec: {}",
    );
    world.kubectl(&["create", "deployment", "web", "--image=nginx"]);
    world.kubectl(&["create", "pdb", "web", "--selector=app=web", "--min-available=1"]);
    wait_until("the budget counts its pod", || {
        world.kubectl_json(&["get", "pdb", "web"])["status"]["currentHealthy"] == 1
    });

    let run = world.run("doctor -o json").exits(1).says("Helm release ebs").says("kubectl annotate storageclass gp2");
    assert_eq!(
        findings(&run.says("Add a replica")),
        [
            "error conflict CSIDriver/ebs.csi.aws.com",
            "warning defaultStorageClass -",
            "warning disruptionBudget PodDisruptionBudget/default/web"
        ]
    );
}
