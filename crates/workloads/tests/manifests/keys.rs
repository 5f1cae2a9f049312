//! Names, host networking, tags, and classes outside the EBS workload.

use crate::*;

#[test]
fn a_name_reaches_the_budget_the_spread_and_the_handlers_rights() {
    let objects =
        render("workloads: {efsCsi: {controller: {name: nfs}}, nodeTerminationHandler: {node: {name: spot}}}");
    assert_eq!(objects.object("PodDisruptionBudget/kube-system/nfs")["spec"]["selector"]["matchLabels"]["app"], "nfs");
    assert!(objects.pod("Deployment/kube-system/nfs")["affinity"].to_string().contains(r#"["nfs"]"#));
    assert_eq!(objects.object("ClusterRoleBinding/spot")["roleRef"]["name"], "spot");
    assert!(objects.find("DaemonSet/kube-system/spot").is_some() && objects.find(HANDLER).is_none());
    assert_refused("workloads: {ebsCsi: {node: {name: a.b}}}", "workloads.ebsCsi.node.name", "valid name");
}

#[test]
fn no_two_pods_on_the_hosts_network_have_the_same_port() {
    let body =
        "workloads: {ebsCsi: {node: {hostNetwork: true, metrics: true}}, efsCsi: {}, nodeTerminationHandler: {}}";
    let objects = render(body);
    let containers = [EBS_NODE, EFS_NODE].into_iter().flat_map(|pod| objects.containers(pod));
    let ports: Vec<_> = containers.flat_map(|it| list(&it["ports"])).map(|it| &it["containerPort"]).collect();
    assert_eq!(ports, [9808, 3302, 9807, 9809]);
    assert!(objects.has_arg(EBS_NODE, "node-driver-registrar", "--http-endpoint=0.0.0.0:9807"));
    for (from, to, path) in [
        ("metrics: true", "metrics: true, metricsPort: 9809", "ebsCsi.node.metricsPort"),
        ("Handler: {}", "Handler: {probePort: 9807}", "nodeTerminationHandler.probePort"),
    ] {
        assert_refused(&body.replace(from, to), &format!("workloads.{path}"), "already in use");
    }
    assert_refused("workloads: {efsCsi: {node: {hostNetwork: true}}}", "efsCsi.node.hostNetwork", "only `ebsCsi.node`");
}

#[test]
fn a_volume_tag_may_have_any_character_but_a_comma() {
    let objects = render("workloads: {ebsCsi: {volumeTags: {owners: 'ann;bob'}}}");
    assert!(objects.has_arg(EBS_CONTROLLER, "ebs-plugin", "--extra-tags=owners=ann;bob"));
}

#[test]
fn an_efs_class_allows_expansion_only_if_it_says_so() {
    let objects =
        render("fileSystems: {a: {storageClass: {allowVolumeExpansion: true}}, b: {storageClass: {name: b}}}");
    assert_eq!(objects.object("StorageClass/a")["allowVolumeExpansion"], true);
    assert_eq!(objects.object("StorageClass/b").get("allowVolumeExpansion"), None);
}

#[test]
fn classes_beside_the_add_on_are_checked_like_the_workloads() {
    for (classes, path, cause) in [
        ("a: {type: st1, throughput: 200}", "a.throughput", "only for gp3"),
        ("a: {default: true}, b: {default: true}", "b.default", "one default"),
        ("a: {takeDefaultFrom: [gp2]}", "a.takeDefaultFrom", "add `default: true`"),
        ("a: {default: true, takeDefaultFrom: [b]}, b: {}", "a.takeDefaultFrom", "class of this file"),
    ] {
        let body = format!("addons: {{aws-ebs-csi-driver: {{storageClasses: {{{classes}}}}}}}");
        assert_refused(&body, &format!("addons.aws-ebs-csi-driver.storageClasses.{path}"), cause);
    }
    assert_refused("addons: {coredns: {storageClasses: {a: {}}}}", "addons.coredns.storageClasses", "only `aws-ebs");
}
