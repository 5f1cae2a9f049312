use serde_json::json;

use super::{group, imported, paths, written};

const NONE: [&str; 0] = [];

#[test]
fn each_key_arrives_under_its_own_name_and_nothing_is_listed() {
    for (settings, key, expected) in [
        ("instanceSelector: {vCPUs: 2, memory: 4}", "instanceSelector", json!({"vcpus": 2, "memory": 4})),
        ("instanceSelector: {memory: 8192 MiB, cpuArchitecture: amd64}", "instanceSelector", json!({"memory": 8})),
        (
            "instanceSelector: {gpus: 1, cpuArchitecture: arm64}",
            "instanceSelector",
            json!({"gpus": 1, "cpuArchitecture": "arm64"}),
        ),
        ("instanceSelector: {vCPUs: 2}, instanceTypes: [c5.large]", "instanceTypes", json!(["c5.large"])),
        ("enableDetailedMonitoring: true", "detailedMonitoring", json!(true)),
        ("efaEnabled: true, availabilityZones: [us-east-1a], placement: {groupName: hpc}", "efa", json!(true)),
        ("placement: {groupName: hpc}", "placementGroup", json!("hpc")),
        (
            "capacityReservation: {capacityReservationTarget: {capacityReservationID: cr-0123456789}}",
            "capacityReservation",
            json!({"id": "cr-0123456789"}),
        ),
        (
            "capacityReservation: {capacityReservationPreference: none}",
            "capacityReservation",
            json!({"preference": "none"}),
        ),
        ("volumeType: io2", "disk", json!({"size": 80, "type": "io2", "iops": 100})),
        ("volumeSize: 0", "disk", json!(null)),
        ("additionalVolumes: [{volumeName: /dev/sdf}]", "additionalVolumes", json!({"/dev/sdf": {"size": 80}})),
        ("volumeName: /dev/xvdc, volumeSize: 9", "additionalVolumes", json!({"/dev/xvdc": {"size": 9}})),
        ("ssh: {allow: false, publicKeyName: ops}", "sshKey", json!("ops")),
        ("ssh: {publicKeyName: ops}", "sshFrom", json!(["192.168.0.0/16"])),
        ("ssh: {publicKeyName: ops, sourceSecurityGroupIds: [sg-0123abcd]}", "sshFrom", json!(["sg-0123abcd"])),
        ("disableIMDSv1: false", "metadata", json!({ "tokensRequired": false })),
        ("", "tags", json!({"Name": "demo-a-Node"})),
        ("instancePrefix: shop, instanceName: web", "tags", json!({"Name": "shop-web"})),
        ("tags: {Name: mine}", "tags", json!({"Name": "mine"})),
        ("", "labels", json!({"alpha.eksctl.io/cluster-name": "demo", "alpha.eksctl.io/nodegroup-name": "a"})),
        ("amiFamily: BottlerocketFips, instanceType: m7g.large", "ami", json!({"type": "BOTTLEROCKET_ARM_64_FIPS"})),
        ("amiFamily: AmazonLinux2, instanceTypes: [m5.large, g5.xlarge]", "ami", json!({"type": "AL2_x86_64_GPU"})),
        (
            "amiFamily: Bottlerocket, maxPodsPerNode: 9, bottlerocket: {enableAdminContainer: true}",
            "bottlerocket",
            json!({"kubernetes": {"max-pods": 9}, "host-containers": {"admin": {"enabled": true}}}),
        ),
        ("preBootstrapCommands: ['echo ${HOME}']", "scripts", json!(["#!/bin/bash\necho ${HOME}"])),
    ] {
        let result = group(settings);
        assert_eq!(paths(&result), NONE, "{settings}");
        assert_eq!(written(&result.stack.node_groups["a"])[key], expected, "{settings}");
    }
}

#[test]
fn ssh_to_a_public_group_is_open_to_all_as_eksctl_leaves_it() {
    let result = imported("managedNodeGroups: [{name: a, ssh: {publicKeyName: ops}}]");
    assert_eq!(written(&result.stack.node_groups["a"])["sshFrom"], json!(["0.0.0.0/0", "::/0"]));
}

#[test]
fn the_empty_values_of_a_dry_run_change_nothing() {
    let result = group(
        "instanceSelector: {}, releaseVersion: '', amiFamily: AmazonLinux2023, maxPodsPerNode: 0, outpostARN: '', \
         securityGroups: {withLocal: null, withShared: false}, ssh: {allow: false, publicKeyPath: ''}, \
         propagateASGTags: false, efaEnabled: false, ebsOptimized: true, \
         iam: {attachPolicyARNs: [], withAddonPolicies: {appMesh: null, fsx: false}}",
    );
    assert_eq!(result, group(""));
}

#[test]
fn a_group_is_public_unless_it_says_otherwise() {
    let result = imported("managedNodeGroups: [{name: a, availabilityZones: [us-east-1b]}]");
    let only = written(&result.stack.node_groups["a"]);
    assert_eq!((&only["subnetType"], &only["zones"]), (&json!("public"), &json!(["us-east-1b"])));
    assert_eq!(paths(&result), NONE);

    let result = imported("managedNodeGroups: [{name: a, subnets: ['${SUBNET}']}]");
    assert_eq!(written(&result.stack.node_groups["a"].subnet_type), "public");
    assert_eq!(paths(&result), ["managedNodeGroups[0].subnets[0]"]);

    let result = imported("vpc: {controlPlaneOnPrivateSubnets: true}\nmanagedNodeGroups: [{name: a}]");
    assert_eq!(paths(&result), ["vpc", "managedNodeGroups[0].subnets"]);
}

#[test]
fn the_subnets_of_an_existing_vpc_are_named() {
    let vpc = "vpc: {subnets: {public: {us-east-1a: {id: subnet-0000000a}, b: {az: us-east-1b, id: subnet-0000000b}}, \
        private: {us-east-1a: {id: subnet-0000000c}}}}";
    for (settings, subnets) in [
        ("", json!(["subnet-0000000a", "subnet-0000000b"])),
        ("availabilityZones: [us-east-1b]", json!(["subnet-0000000b"])),
        ("privateNetworking: true", json!(["subnet-0000000c"])),
        ("subnets: [b]", json!(["subnet-0000000b"])),
    ] {
        let result = imported(&format!("{vpc}\nmanagedNodeGroups: [{{name: a, {settings}}}]"));
        assert_eq!(paths(&result), ["vpc"], "{settings}");
        assert_eq!(written(&result.stack.node_groups["a"].subnets), subnets, "{settings}");
    }
}

#[test]
fn a_node_config_is_split_into_the_keys_that_hold_its_parts() {
    let result = imported(
        "managedNodeGroups:
  - name: a
    maxPodsPerNode: 20
    overrideBootstrapCommand: |
      apiVersion: node.eks.aws/v1alpha1
      kind: NodeConfig
      spec:
        cluster: {name: demo}
        instance: {localStorage: {strategy: RAID0}}
        kubelet: {config: {maxPods: 30}, flags: [--v=2]}
",
    );
    let only = &result.stack.node_groups["a"];
    assert_eq!(written(&only.kubelet), json!({"maxPods": 30}));
    let rest = json!({"instance": {"localStorage": {"strategy": "RAID0"}}, "kubelet": {"flags": ["--v=2"]}});
    assert_eq!(written(&only.node_config), rest);
    assert_eq!(paths(&result), NONE);
}

const JOINING: &str = "ami: ami-0123456789, overrideBootstrapCommand: /etc/eks/bootstrap.sh demo";

#[test]
fn an_image_that_joins_by_a_script_runs_it_last() {
    for (family, first) in [
        ("", "#!/bin/sh\ndate"),
        ("amiFamily: AmazonLinux2,", "#!/bin/sh\ndate"),
        ("amiFamily: Ubuntu2204,", "#!/bin/bash\n#!/bin/sh\ndate"),
    ] {
        let result = group(&format!(r##"{family} {JOINING}, preBootstrapCommands: ["#!/bin/sh\ndate"]"##));
        let only = &result.stack.node_groups["a"];
        assert_eq!(written(&only.ami), json!({"id": "ami-0123456789", "joinsByScript": true}), "{family}");
        assert_eq!(only.scripts, [first, "#!/bin/bash\n/etc/eks/bootstrap.sh demo"], "{family}");
        assert_eq!(paths(&result), NONE, "{family}");
    }
    assert_eq!(paths(&group(&format!("{JOINING}, maxPodsPerNode: 9"))), ["managedNodeGroups[0].maxPodsPerNode"]);
    assert_eq!(paths(&group("ami: ami-0123456789")), ["managedNodeGroups[0].amiFamily"]);
}

#[test]
fn a_group_whose_nodes_could_not_join_is_left_out() {
    for settings in [
        "amiFamily: Ubuntu2204",
        "ami: '${AMI}', overrideBootstrapCommand: /etc/eks/bootstrap.sh demo",
        "ami: ami-0123456789, overrideBootstrapCommand: source /var/lib/cloud/scripts/eksctl/bootstrap.helper.sh",
        &format!("{JOINING}, amiFamily: Ubuntu2204, preBootstrapCommands: [cat /etc/eksctl/kubelet.env]"),
        &format!("{JOINING}, amiFamily: AmazonLinux2023"),
        &format!("{JOINING}, amiFamily: WindowsServer2022CoreContainer"),
    ] {
        let result = group(settings);
        assert!(result.stack.node_groups.is_empty(), "{settings}");
        assert_eq!(paths(&result)[0], "managedNodeGroups[0]", "{settings}");
    }
}

#[test]
fn repair_keeps_its_limits_and_the_overrides_that_eks_takes() {
    let one = |action| {
        json!({"nodeMonitoringCondition": "A", "nodeUnhealthyReason": "B", "minRepairWaitTimeMins": 10,
            "repairAction": action})
    };
    let config = json!({"enabled": true, "maxUnhealthyNodeThresholdPercentage": 20, "maxParallelNodesRepairedCount": 2,
        "nodeRepairConfigOverrides": [one("Terminate"), one("Reboot")]});
    let result = group(&format!("nodeRepairConfig: {config}"));
    let limits = json!({"maxUnhealthyNodeThresholdPercentage": 20, "maxParallelNodesRepairedCount": 2,
        "overrides": [one("Reboot")]});
    assert_eq!(written(&result.stack.node_groups["a"].node_repair_limits), limits);
    assert_eq!(paths(&result), ["managedNodeGroups[0].nodeRepairConfig.nodeRepairConfigOverrides[0]"]);
}

#[test]
fn a_miscased_switch_grants_nothing_as_in_eksctl() {
    assert_eq!(group("iam: {withAddonPolicies: {xray: true}}"), group(""));
}

#[test]
fn a_launch_template_without_a_version_keeps_its_group_and_asks_for_a_check() {
    let result = group("launchTemplate: {id: lt-0123456789}");
    assert_eq!(written(&result.stack.node_groups["a"].launch_template), json!({"id": "lt-0123456789", "version": 1}));
    assert_eq!(paths(&result), ["managedNodeGroups[0].launchTemplate.version"]);

    assert!(group("launchTemplate: {id: '${LT}'}, instanceTypes: [m5.large]").stack.node_groups.is_empty());
}

#[test]
fn ssh_is_listed_with_the_key_that_eksctl_would_upload() {
    let result = group("amiFamily: Bottlerocket, ssh: {allow: true}");
    let mut listed = paths(&result);
    listed.sort();
    assert_eq!(listed, ["managedNodeGroups[0].ssh.publicKeyPath"]);
    assert_eq!(result.stack.node_groups["a"].bottlerocket["host-containers"], json!({"admin": {"enabled": true}}));
}
