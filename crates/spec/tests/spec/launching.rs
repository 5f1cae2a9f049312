//! The rules for what a node is launched with, and the doubts that are only warnings.

use fitout_spec::load_str;

use crate::{HEADER, problems};

fn group(settings: &str) -> String {
    let types = if settings.starts_with("instance") { "" } else { "instanceTypes: [m6i.large], " };
    format!("nodeGroups: {{g: {{{types}{settings}}}}}")
}

#[track_caller]
fn warned_of(body: &str) -> Vec<String> {
    let loaded = load_str("stack.yaml", &format!("{HEADER}{body}")).unwrap_or_else(|errors| panic!("{errors}"));
    loaded.warnings.into_iter().map(|warning| warning.path).collect()
}

#[test]
fn each_broken_rule_gives_one_error_at_its_key() {
    for (key, settings) in [
        ("instanceSelector", "instanceTypes: [m6i.large], instanceSelector: {vcpus: 2}"),
        ("instanceSelector", "instanceSelector: {cpuArchitecture: arm64}"),
        ("subnetType", "subnets: [subnet-0123abcd], subnetType: public"),
        ("efa", "efa: true"),
        ("sshFrom", "launchTemplate: {id: lt-0123abcd, version: 1}, sshFrom: [10.0.0.0/8]"),
        ("capacityReservation", "capacityReservation: {preference: open, id: cr-0123abcd}"),
        ("capacityReservation", "capacityType: spot, capacityReservation: {preference: open}"),
        ("size", "additionalVolumes: {/dev/sdf: {}}"),
        ("sda", "additionalVolumes: {/dev/sda: {size: 9}}"),
        ("xvdf", "additionalVolumes: {/dev/sdf: {size: 9}, /dev/xvdf: {size: 9}}"),
        ("sdb", "ami: {family: bottlerocket}, additionalVolumes: {/dev/sdb: {size: 9}}"),
        ("nodeConfig", "ami: {family: bottlerocket}, nodeConfig: {instance: {}}"),
        ("spec", "nodeConfig: {spec: {instance: {}}}"),
        ("config", "kubelet: {maxPods: 9}, nodeConfig: {kubelet: {config: {maxPods: 8}}}"),
        ("joinsByScript", "ami: {id: ami-0123abcd, joinsByScript: true}"),
        ("nodeRepairLimits", "nodeRepairLimits: {maxParallelNodesRepairedCount: 1}"),
        ("detailedMonitoring", "launchTemplate: {id: lt-0123abcd, version: 1}, detailedMonitoring: true"),
        ("path", "role: {path: teams}"),
    ] {
        let found = problems(&group(settings));
        assert!(
            matches!(&found[..], [one] if one.path.trim_end_matches(['"', ']']).ends_with(key)),
            "{settings}: {found:?}"
        );
    }
}

#[test]
fn what_an_earlier_release_let_pass_is_a_warning() {
    let long = format!("taints: [{{key: example.com/{}, effect: NoSchedule}}]", "k".repeat(60));
    for (path, settings) in [
        ("disk.size", "disk: {size: 10}"),
        ("disk.throughput", "disk: {throughput: 1000}"),
        ("disk.iops", "disk: {iops: 12000}"),
        ("scripts[0]", r#"scripts: ["apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig"]"#),
        ("metadata.tags", "metadata: {tags: true}"),
        ("taints[0].key", &long),
        ("bottlerocket.kubernete", "ami: {family: bottlerocket}, bottlerocket: {kubernete: {max-pods: 9}}"),
        ("bottlerocket.kubernetes.maxPods", "ami: {family: bottlerocket}, bottlerocket: {kubernetes: {maxPods: 9}}"),
    ] {
        assert_eq!(warned_of(&group(settings)), [format!("nodeGroups.g.{path}")]);
    }
    for settings in [
        "disk: {throughput: 750}",
        "disk: {size: 24, iops: 12000, throughput: 1000}",
        "ami: {family: bottlerocket}, disk: {size: 10}",
        r#"scripts: ["cat > /etc/nodeadm.yaml <<END\napiVersion: node.eks.aws/v1alpha1\nEND"]"#,
        "instanceTypes: [p7-verarubin.48xlarge], ami: {type: AL2023_ARM_64_NVIDIA}",
    ] {
        assert_eq!(warned_of(&group(settings)), [""; 0], "{settings}");
    }
}

#[test]
fn a_subnet_type_beside_the_most_tags_is_a_warning() {
    let with_tags = |count| {
        let tags = Vec::from_iter((1..count).map(|n| format!("t{n}: x"))).join(", ");
        warned_of(&format!("tags: {{{tags}}}\n{}", group("subnetType: private, tags: {t1: y, own: y}")))
    };
    assert_eq!((with_tags(42), with_tags(43)), (vec![], vec!["nodeGroups.g.subnetType".into()]));
}

#[test]
fn a_variable_that_iam_does_not_know_is_a_warning() {
    let role = |name: &str| {
        format!(
            "nodeRole: {{policy: {{Statement: [{{Effect: Allow, Action: 's3:*', Resource: 'arn:aws:s3:::${{{name}}}'}}]}}}}"
        )
    };
    assert_eq!(warned_of(&role("cluster.name")), ["nodeRole.policy.Statement[0]"]);
    assert_eq!(warned_of(&role("aws:username")), [""; 0]);
}
