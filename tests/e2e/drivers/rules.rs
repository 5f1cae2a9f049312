//! What would keep a driver from working is said beforehand.

use fitout_sandbox::{Identity, shipped_rbac};

use super::*;
use crate::day_two::support::{APPS, applied, apply};
use crate::harness::{FITOUT, stack};

#[test]
fn a_version_that_lacks_a_flag_loads_and_only_the_change_to_it_is_refused() {
    let world = World::new(&stack("workloads: {ebsCsi: {version: v1.30.0}}"));
    world.run("validate").exits(0).says("warning").says("Use v1.37.0 or later");
    world.run("plan").exits(1).says("DaemonSet/kube-system/ebs-csi-node").says("workloads.ebsCsi.version");
    world.edit("v1.30.0", "v1.37.0");
    assert!(!apply(&world).stderr.contains("would not start"));

    world.edit("v1.37.0", "v1.36.0, storageClasses: {gp3: {}}");
    world.run("apply --yes --no-wait").exits(1).says("--csi-mount-point-prefix");
    assert!(get(&world, &format!("{APPS}/daemonsets/ebs-csi-node"))["spec"].to_string().contains(":v1.37.0"));
    world.kubectl(&["get", "storageclass", "gp3"]);

    world.write(&stack("workloads: {efsCsi: {version: 3.3.0}}"));
    assert_eq!(world.run("validate").exits(0).stderr, "");
    world.edit("3.3.0", "3.3.0, controller: {metrics: true}");
    world.run("validate").exits(0).says("Use v3.4.0 or later");
}

#[test]
fn the_ebs_node_pods_share_the_hosts_network_with_the_efs_ones_by_the_key_and_not_by_a_patch() {
    let patch = "patches: {DaemonSet/kube-system/ebs-csi-node: {spec: {template: {spec: {hostNetwork: true}}}}}";
    let nodes = "nodeGroups: {main: {instanceTypes: [m6i.large], scaling: {min: 1, max: 1}}}";
    let world = World::new(&stack(&format!("{nodes}\nworkloads: {{efsCsi: {{}}, ebsCsi: {{{patch}}}}}")));
    world.run("validate").exits(0).says("port 9809");
    world.run("plan").exits(1).says("`node.hostNetwork: true`");
    world.edit(patch, "node: {hostNetwork: true}");
    world.run("apply --yes").exits(0);
    assert_eq!(
        get(&world, &format!("{APPS}/daemonsets/ebs-csi-node"))["spec"]["template"]["spec"]["hostNetwork"],
        true
    );
    assert_eq!(["ebs", "efs"].map(|it| world.ready_pods(&format!("app={it}-csi-node"))), [1, 1]);
    world.assert_at_rest();
}

#[test]
fn a_throughput_that_the_iops_cannot_carry_is_a_warning() {
    let world = World::new(&stack("workloads: {ebsCsi: {storageClasses: {fast: {throughput: 1000}}}}"));
    world.run("validate").exits(0).says("3000 IOPS carry at most 750").says("`iops` to 4000");
    world.edit("throughput", "iops: 4000, throughput");
    assert_eq!(world.run("validate").exits(0).stderr, "");
}

#[test]
fn doctor_names_each_volume_that_the_drivers_policy_could_not_attach() {
    let world = World::new(&stack("workloads: {ebsCsi: {}}"));
    let volume = |name: &str, tag: &str| {
        let id =
            world.aws("ec2", "CreateVolume", json!({"AvailabilityZone": "us-east-1a", "Size": 1}))["VolumeId"].take();
        world.aws("ec2", "CreateTags", json!({"Resources": [id], "Tags": [{"Key": tag, "Value": "true"}]}));
        let csi = json!({"driver": "ebs.csi.aws.com", "volumeHandle": id});
        let spec = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "csi": csi});
        world.apply(
            &json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})
                .to_string(),
        );
        id.as_str().unwrap().to_owned()
    };
    volume("driver", "ebs.csi.aws.com/cluster");
    volume("in-tree", "kubernetes.io/created-for/pvc/name");
    let id = volume("by-hand", "backup");
    let about =
        |run: Run| run.json()["findings"].as_array().unwrap().iter().map(|it| it["address"].clone()).collect::<Value>();
    let run = world.run("doctor -o json").exits(0).says(&format!("--resources {id} --tags"));
    assert_eq!(about(run), json!(["PersistentVolume/by-hand"]));

    let policy = world.run("iam-policy").exits(0).stdout.replace("ec2:DescribeVolumes", "ec2:DescribeSubnets");
    let mut policy: Value = serde_json::from_str(&policy).unwrap();
    let simulate = json!({"Effect": "Allow", "Action": "iam:SimulatePrincipalPolicy", "Resource": "*"});
    policy["Statement"].as_array_mut().unwrap().push(simulate);
    world.set_writer_policy(&policy);
    world.set_writer_rbac(&shipped_rbac());
    let denied = world.command_as(Identity::Writer, FITOUT).arg("doctor").current_dir(world.dir()).output();
    Run::from(denied.unwrap()).exits(0).says("tags could not be checked");
    world.edit("ebsCsi: {}", "ebsCsi: {role: {policyArns: [service-role/AmazonEBSCSIDriverPolicy]}}");
    assert_eq!(about(world.run("doctor -o json").exits(0)), json!([]));
}

#[test]
fn istios_config_map_does_not_keep_a_namespace() {
    let world = applied("workloads: {nodeTerminationHandler: {namespace: spot, createNamespace: true}}");
    world.kubectl(&["-n", "spot", "create", "configmap", "istio-ca-root-cert"]);
    assert_plans(&world.run("destroy --yes -o json").exits(0), &["Namespace/spot delete delete"]);
}
