//! Ways in which these workloads are often installed wrongly, each shown to be absent.

use serde_json::json;

use crate::*;

#[test]
fn a_bare_key_installs_the_defaults_and_enabled_false_installs_nothing() {
    assert_eq!(render("workloads:\n  ebsCsi:\n  efsCsi:\n  nodeTerminationHandler:"), render(ALL));
    assert_eq!(render("workloads: {ebsCsi: {enabled: false, storageClasses: {gp3: {}}}}").0, []);
}

#[test]
fn only_the_ebs_node_plugin_has_a_stop_hook_and_it_needs_no_shell() {
    let objects = render(ALL);
    let containers = RUNNERS.iter().flat_map(|runner| objects.containers(runner));
    let hooks: Vec<_> = containers.filter_map(|container| container.get("lifecycle")).collect();
    assert_eq!(hooks, [&json!({"preStop": {"exec": {"command": ["/bin/aws-ebs-csi-driver", "pre-stop-hook"]}}})]);
    assert_eq!(&objects.container(EBS_NODE, "ebs-plugin")["lifecycle"], hooks[0]);
}

#[test]
fn the_efs_health_port_is_the_only_one_on_the_host() {
    let objects = render(ALL);
    let on_host = RUNNERS.iter().filter(|runner| objects.pod(runner)["hostNetwork"] == true);
    let ports = on_host.flat_map(|runner| objects.containers(runner)).flat_map(|it| list(&it["ports"]));
    assert_eq!(ports.map(|port| &port["containerPort"]).collect::<Vec<_>>(), [9809]);
}

#[test]
fn node_pods_run_on_every_node_that_can_use_them() {
    let objects = render(ALL);
    for (runner, excluded) in [
        (EBS_NODE, json!(["fargate", "auto", "hybrid"])),
        (EFS_NODE, json!(["fargate", "hybrid"])),
        (HANDLER, json!(["fargate"])),
    ] {
        let pod = objects.pod(runner);
        let required = &pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
        assert_eq!(required["nodeSelectorTerms"][0]["matchExpressions"][0]["values"], excluded);
        assert_eq!(pod["nodeSelector"], json!({"kubernetes.io/os": "linux"}));
        assert_eq!(pod["tolerations"], json!([{"operator": "Exists"}]));
    }
}

#[test]
fn no_pod_serves_metrics_unasked() {
    let objects = render(ALL);
    for runner in RUNNERS {
        assert!(!objects.containers(runner)[0]["args"].to_string().contains("http-endpoint"));
        assert!(!objects.object(runner).to_string().contains("prometheus.io"));
    }
    assert_eq!(objects.env(HANDLER, "ENABLE_PROMETHEUS_SERVER")["value"], "false");
}

#[test]
fn every_controller_sidecar_elects_a_leader_and_follows_the_log_level() {
    let objects = render("workloads: {ebsCsi: {snapshotter: true, logLevel: 4}, efsCsi: {}}");
    for sidecar in ["csi-provisioner", "csi-attacher", "csi-resizer", "csi-snapshotter"] {
        assert!(objects.has_arg(EBS_CONTROLLER, sidecar, "--leader-election=true"), "{sidecar}");
        assert!(objects.has_arg(EBS_CONTROLLER, sidecar, "--v=4"), "{sidecar}");
    }
    assert!(objects.has_arg(EFS_CONTROLLER, "csi-provisioner", "--leader-election=true"));
    assert!(objects.has_arg(EFS_CONTROLLER, "csi-provisioner", "--v=2"));
}

#[test]
fn controllers_spread_out_avoid_cordoned_nodes_and_have_a_budget() {
    let objects = render(ALL);
    for runner in [EBS_CONTROLLER, EFS_CONTROLLER] {
        let pod = objects.pod(runner);
        assert!(pod["affinity"]["podAntiAffinity"].to_string().contains("kubernetes.io/hostname"));
        assert!(list(&pod["tolerations"]).iter().all(|it| it["key"].is_string() || it["tolerationSeconds"] == 300));
        let budget = &objects.object(&runner.replace("Deployment", "PodDisruptionBudget"))["spec"];
        assert_eq!(*budget, json!({"maxUnavailable": 1, "selector": objects.object(runner)["spec"]["selector"]}));
    }
}

#[test]
fn the_ebs_controller_allows_time_for_ec2() {
    let objects = render(ALL);
    assert_eq!(objects.container(EBS_CONTROLLER, "ebs-plugin")["livenessProbe"]["timeoutSeconds"], 60);
    assert!(objects.has_arg(EBS_CONTROLLER, "liveness-probe", "--probe-timeout=60s"));
    assert!(objects.has_arg(EBS_CONTROLLER, "csi-provisioner", "--timeout=60s"));
    assert!(objects.has_arg(EBS_CONTROLLER, "csi-attacher", "--timeout=6m"));
    assert_eq!(objects.env(EBS_CONTROLLER, "AWS_REGION")["value"], "us-east-1");
}

#[test]
fn ebs_volumes_honour_fs_group() {
    let objects = render(ALL);
    assert_eq!(objects.object("CSIDriver/ebs.csi.aws.com")["spec"]["fsGroupPolicy"], "File");
    assert!(objects.has_arg(EBS_CONTROLLER, "csi-provisioner", "--default-fstype=ext4"));
}

#[test]
fn containers_are_bounded_hardened_and_from_aws() {
    let objects = render(ALL);
    for runner in RUNNERS {
        for container in objects.containers(runner) {
            let (name, security) = (&container["name"], &container["securityContext"]);
            assert!(container["image"].as_str().unwrap().starts_with("public.ecr.aws/"), "{name}");
            assert_eq!(security["readOnlyRootFilesystem"] == true, name != "efs-plugin", "{name}");
            assert_eq!(
                security["privileged"] == true,
                name == "efs-plugin" || (runner, name) == (EBS_NODE, &json!("ebs-plugin"))
            );
            // The EFS pods' memory grows with each mount, so no one limit is safe.
            assert_eq!(container["resources"]["limits"]["memory"].is_string(), !runner.contains("efs"), "{name}");
        }
    }
}

#[test]
fn each_workload_comes_after_its_account_its_bindings_and_its_driver() {
    let objects = render("workloads: {ebsCsi: {snapshotter: true}, efsCsi: {}, nodeTerminationHandler: {}}");
    for (runner, bindings) in RUNNERS.into_iter().zip([5, 1, 2, 1, 1]) {
        let (after, account) = (&objects.manifest(runner).after, &objects.pod(runner)["serviceAccountName"]);
        assert!(after.contains(&format!("ServiceAccount/kube-system/{}", account.as_str().unwrap())));
        let subjects = json!([{"kind": "ServiceAccount", "name": account, "namespace": "kube-system"}]);
        assert_eq!(objects.0.iter().filter(|it| it.object["subjects"] == subjects).count(), bindings, "{runner}");
        assert_eq!(after.iter().filter(|it| objects.object(it)["subjects"] == subjects).count(), bindings, "{runner}");
        assert_eq!(after.iter().any(|it| it.starts_with("CSIDriver/")), runner != HANDLER);
    }
}

#[test]
fn the_ebs_roles_allow_what_the_driver_does_and_no_more() {
    let objects = render("workloads: {ebsCsi: {snapshotter: true}}");
    assert!(objects.allows("ebs-csi-node-role", "patch", "nodes"));
    assert!(objects.allows("ebs-csi-node-role", "watch", "volumeattachments"));
    assert!(objects.allows("ebs-external-resizer-role", "list", "volumeattributesclasses"));
    assert!(objects.allows("ebs-external-snapshotter-role", "patch", "volumesnapshotcontents/status"));
    assert!(!objects.allows("ebs-external-resizer-role", "create", "storageclasses"));
    assert!(!objects.allows("ebs-external-provisioner-role", "update", "leases"));
}

#[test]
fn the_efs_controller_reads_one_secret_in_its_own_namespace() {
    let objects = render(ALL);
    let role = objects.object("ClusterRole/efs-csi-external-provisioner-role-describe-secrets");
    assert_eq!(role["rules"][0]["resourceNames"], json!(["x-account"]));
    assert!(objects.find("RoleBinding/kube-system/efs-csi-provisioner-binding-describe-secrets").is_some());
}

#[test]
fn the_handler_may_drain_and_no_more() {
    let (objects, role) = (render(ALL), "aws-node-termination-handler");
    for (verb, resource) in [("get", "pods"), ("list", "nodes"), ("create", "pods/eviction"), ("get", "daemonsets")] {
        assert!(objects.allows(role, verb, resource), "{verb} {resource}");
    }
    for (verb, resource) in [("delete", "daemonsets"), ("get", "replicasets"), ("create", "events")] {
        assert!(!objects.allows(role, verb, resource), "{verb} {resource}");
    }
}

#[test]
fn the_handler_needs_no_dns_and_reads_the_uptime_that_it_mounts() {
    let objects = render(ALL);
    assert!(objects.env(HANDLER, "KUBERNETES_SERVICE_HOST").is_null());
    assert!(objects.env(HANDLER, "SPOT_POD_IP").is_null());
    assert_eq!(objects.env(HANDLER, "ENABLE_SCHEDULED_EVENT_DRAINING")["value"], "true");
    let mounted = &objects.containers(HANDLER)[0]["volumeMounts"][0]["mountPath"];
    assert_eq!(objects.env(HANDLER, "UPTIME_FROM_FILE")["value"], *mounted);
}
