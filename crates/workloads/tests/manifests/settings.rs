//! Each family of settings reaches the objects that it is meant for.

use fitout_workloads::{Owner, Source};
use serde_json::json;

use crate::*;

#[test]
fn a_shared_namespace_is_made_once_and_before_what_it_holds() {
    let own = "{namespace: storage, createNamespace: true}";
    let objects =
        render(&format!("workloads: {{ebsCsi: {own}, efsCsi: {own}}}\nserviceAccounts: {{storage/backup: {{}}}}"));
    assert_eq!(objects.0.iter().filter(|it| it.object["kind"] == "Namespace").count(), 1);
    for manifest in &objects.0 {
        assert!(!manifest.object.to_string().contains("kube-system"));
        let inside = manifest.object["metadata"]["namespace"] == "storage";
        assert_eq!(manifest.after.contains(&"Namespace/storage".to_owned()), inside, "{}", manifest.address());
    }
    let deny = &objects.object("NetworkPolicy/storage/storage-default-deny")["spec"];
    assert_eq!(*deny, json!({"podSelector": {}, "policyTypes": ["Ingress"]}));
    let from = &objects.object("NetworkPolicy/storage/storage-allow-namespace")["spec"]["ingress"][0]["from"];
    assert_eq!(*from, json!([{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "storage"}}}]));
}

#[test]
fn network_policies_go_only_into_a_namespace_of_fitouts_own() {
    for efs in ["{}", "{namespace: theirs}", "{namespace: ours, createNamespace: true, networkPolicies: false}"] {
        let objects = render(&format!("workloads: {{efsCsi: {efs}}}"));
        assert!(objects.0.iter().all(|it| it.object["kind"] != "NetworkPolicy"), "{efs}");
    }
}

#[test]
fn an_accounts_name_reaches_the_pod_and_the_bindings() {
    let objects = render("workloads: {efsCsi: {controller: {serviceAccount: ctl}, node: {serviceAccount: agent}}}");
    assert_eq!(objects.pod(EFS_CONTROLLER)["serviceAccountName"], "ctl");
    assert_eq!(objects.object("ClusterRoleBinding/efs-csi-provisioner-binding")["subjects"][0]["name"], "ctl");
    assert_eq!(objects.object("ClusterRoleBinding/efs-csi-node-binding")["subjects"][0]["name"], "agent");
    assert_eq!(
        objects.manifest("ServiceAccount/kube-system/ctl").bindings[0].source,
        Source::RoleArn(Owner::Workload(&fitout_spec::EfsCsi::DESCRIPTOR))
    );
    assert_eq!(objects.manifest("ServiceAccount/kube-system/agent").bindings, []);
}

#[test]
fn only_an_irsa_account_is_annotated_with_its_role() {
    let objects = render(
        "identity: podIdentity\nirsaAudience: sts.example\nworkloads: {ebsCsi: {}}\n\
         serviceAccounts: {shop/web: {identity: irsa, labels: {team: a}}, shop/jobs: {}, shop/chart: {create: false}}",
    );
    for address in ["ServiceAccount/kube-system/ebs-csi-controller-sa", "ServiceAccount/shop/jobs"] {
        assert_eq!(objects.manifest(address).bindings, []);
        assert_eq!(objects.object(address)["metadata"].get("annotations"), None);
    }
    let web = objects.manifest("ServiceAccount/shop/web");
    assert_eq!(web.bindings[0].pointer, "/metadata/annotations/eks.amazonaws.com~1role-arn");
    assert_eq!(web.bindings[0].source, Source::RoleArn(Owner::ServiceAccount("shop/web".to_owned())));
    assert_eq!(web.object["metadata"]["annotations"], json!({"eks.amazonaws.com/audience": "sts.example"}));
    assert_eq!(web.object["metadata"]["labels"], json!({"team": "a"}));
    assert_eq!(objects.find("ServiceAccount/shop/chart"), None);
}

#[test]
fn new_credentials_restart_the_controller_and_no_node_pod() {
    let before = render(ALL);
    for change in ["identity: podIdentity", "role: {name: efs}", "role: {arn: 'arn:aws:iam::111122223333:role/efs'}"] {
        let after = render(&format!("workloads: {{efsCsi: {{{change}}}}}"));
        assert_ne!(after.pod_metadata(EFS_CONTROLLER), before.pod_metadata(EFS_CONTROLLER));
        assert_eq!(after.object(EFS_NODE), before.object(EFS_NODE));
    }
}

#[test]
fn the_file_outranks_stored_tags_which_outrank_the_releases() {
    let stored = [("ebsCsi.driver", "v1.50.0"), ("ebsCsi.attacher", "v4.0.0"), ("ebsCsi.resizer", "v1.0.0")];
    let stored = stored.map(|(key, tag)| (key.to_owned(), tag.to_owned())).into();
    let body = "workloads: {ebsCsi: {version: 1.60.0, registry: 'mirror.test:5000/aws', imagePullSecrets: [pull],
        images: {resizer: {repository: other.test/resizer, tag: 2.10}}}}";
    let objects = try_render("us-east-1", None, &stored, body).unwrap();
    let image = |name| objects.container(EBS_CONTROLLER, name)["image"].as_str().unwrap();
    assert_eq!(image("ebs-plugin"), "mirror.test:5000/aws/ebs-csi-driver/aws-ebs-csi-driver:v1.60.0");
    assert_eq!(image("csi-attacher"), "mirror.test:5000/aws/csi-components/csi-attacher:v4.0.0");
    assert_eq!(image("csi-resizer"), "other.test/resizer:2.10");
    assert!(image("csi-provisioner").ends_with(&fitout_workloads::default_images()["ebsCsi.provisioner"]));
    assert_eq!(objects.container(EBS_NODE, "ebs-plugin")["image"], image("ebs-plugin"));
    assert_eq!(objects.pod(EBS_NODE)["imagePullSecrets"], json!([{"name": "pull"}]));
}

#[test]
fn the_eks_registry_follows_the_region_and_is_never_guessed() {
    let render =
        |region| try_render(region, None, &BTreeMap::new(), "workloads: {efsCsi: {registry: eks, version: v3.0.0}}");
    assert_eq!(
        render("cn-north-1").unwrap().containers(EFS_NODE)[0]["image"],
        "918309763551.dkr.ecr.cn-north-1.amazonaws.com.cn/eks/aws-efs-csi-driver:v3.0.0"
    );
    assert!(render("mx-central-1").unwrap_err().starts_with("workloads.efsCsi.registry: "));
}

#[test]
fn the_budget_follows_the_replicas() {
    let objects = render("workloads: {ebsCsi: {controller: {replicas: 3}}}");
    assert_eq!(objects.object(EBS_CONTROLLER)["spec"]["replicas"], 3);
    let budget = &objects.object("PodDisruptionBudget/kube-system/ebs-csi-controller")["spec"];
    assert_eq!((budget.get("minAvailable"), budget.get("maxUnavailable")), (Some(&json!(2)), None));
}

#[test]
fn resources_reach_only_their_container_in_canonical_form() {
    let objects =
        render("workloads: {ebsCsi: {controller: {resources: {attacher: {requests: {cpu: 0.5, memory: 1024Mi}}}}}}");
    let attacher = &objects.container(EBS_CONTROLLER, "csi-attacher")["resources"];
    assert_eq!(*attacher, json!({"requests": {"cpu": "500m", "memory": "1Gi"}}));
    assert_eq!(objects.container(EBS_CONTROLLER, "liveness-probe")["resources"]["limits"]["memory"], "32Mi");
}

#[test]
fn node_tolerations_are_the_nodes_own_in_any_order() {
    let with = |items: &str| render(&format!("workloads: {{ebsCsi: {{node: {{tolerations: [{items}]}}}}}}"));
    let (batch, gpu) = ("{key: batch, value: true, effect: NoSchedule}", "{key: gpu, operator: Exists}");
    let objects = with(&format!("{batch}, {gpu}"));
    assert_eq!(objects, with(&format!("{gpu}, {batch}, {gpu}")));
    let tolerations = list(&objects.pod(EBS_NODE)["tolerations"]);
    assert!(tolerations.contains(&json!({"key": "batch", "value": "true", "effect": "NoSchedule"})));
    assert!(tolerations.contains(&json!({"key": "ebs.csi.aws.com/agent-not-ready", "operator": "Exists"})));
    assert!(!tolerations.contains(&json!({"operator": "Exists"})));
    assert_eq!(objects.object(EBS_CONTROLLER), render(ALL).object(EBS_CONTROLLER));
}

#[test]
fn the_narrower_placement_setting_wins() {
    let objects = render(
        "workloads: {ebsCsi: {nodeSelector: {pool: all, tier: ''}, controller: {nodeSelector: {pool: system},
           priorityClassName: high, affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
             {nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: In, values: [2, 01]}]}]}}}}}}",
    );
    let pod = objects.pod(EBS_CONTROLLER);
    assert_eq!(pod["nodeSelector"], json!({"kubernetes.io/os": "linux", "pool": "system", "tier": ""}));
    assert_eq!(objects.pod(EBS_NODE)["nodeSelector"]["pool"], "all");
    assert_eq!(pod["priorityClassName"], "high");
    let terms = json!([{"matchExpressions": [{"key": "rack", "operator": "In", "values": ["01", "2"]}]}]);
    assert_eq!(
        pod["affinity"]["nodeAffinity"],
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}})
    );
    assert!(pod["affinity"]["podAntiAffinity"].is_object());
}

#[test]
fn labels_and_annotations_reach_the_pods_and_never_the_selector() {
    let objects = render(
        "workloads: {nodeTerminationHandler: {labels: {team: a}, annotations: {note: b},
           node: {podLabels: {tier: c}, podAnnotations: {log: d}}}}",
    );
    for manifest in &objects.0 {
        assert_eq!(manifest.object["metadata"]["labels"]["team"], "a");
        assert_eq!(manifest.object["metadata"]["annotations"], json!({"note": "b"}));
    }
    let pod = objects.pod_metadata(HANDLER);
    assert_eq!((&pod["labels"]["team"], &pod["labels"]["tier"]), (&json!("a"), &json!("c")));
    assert_eq!(pod["annotations"], json!({"log": "d"}));
    assert_eq!(objects.object(HANDLER)["spec"]["selector"], render(ALL).object(HANDLER)["spec"]["selector"]);
}

#[test]
fn metrics_open_a_port_and_annotate_the_pods() {
    let objects = render(
        "workloads: {ebsCsi: {node: {metrics: true}}, efsCsi: {controller: {metrics: true, metricsPort: 4000}},
           nodeTerminationHandler: {node: {metrics: true}}}",
    );
    for (runner, port) in [(EBS_NODE, 3302), (EFS_CONTROLLER, 4000), (HANDLER, 9092)] {
        assert_eq!(objects.pod_metadata(runner)["annotations"]["prometheus.io/port"], port.to_string());
        assert_eq!(list(&objects.containers(runner)[0]["ports"]).last().unwrap()["containerPort"], port);
    }
    assert!(objects.has_arg(EBS_NODE, "ebs-plugin", "--http-endpoint=:3302"));
    assert!(objects.has_arg(EFS_CONTROLLER, "efs-plugin", "--http-endpoint=:4000"));
    assert_eq!(objects.env(HANDLER, "ENABLE_PROMETHEUS_SERVER")["value"], "true");
}

/// A flag of the other mode would end the process.
#[test]
fn driver_flags_go_only_to_the_mode_that_defines_them() {
    let plain = render(ALL);
    let nodes = render("workloads: {ebsCsi: {volumeAttachLimit: 20}, efsCsi: {volumeAttachLimit: 9}}");
    assert!(nodes.has_arg(EBS_NODE, "ebs-plugin", "--volume-attach-limit=20"));
    assert!(nodes.has_arg(EFS_NODE, "efs-plugin", "--volume-attach-limit-opt-in=true"));
    assert_eq!(nodes.object(EBS_CONTROLLER), plain.object(EBS_CONTROLLER));
    let controllers = render(
        "workloads: {ebsCsi: {clusterId: demo, volumeTags: {a: b}, defaultFsType: xfs, extraCreateMetadata: false}}",
    );
    assert!(controllers.has_arg(EBS_CONTROLLER, "ebs-plugin", "--k8s-tag-cluster-id=demo"));
    assert!(controllers.has_arg(EBS_CONTROLLER, "csi-provisioner", "--default-fstype=xfs"));
    assert!(controllers.has_arg(EBS_CONTROLLER, "csi-provisioner", "--extra-create-metadata=false"));
    assert_eq!(controllers.object(EBS_NODE), plain.object(EBS_NODE));
}

#[test]
fn the_users_text_stays_text() {
    let objects = render(
        "workloads:
          ebsCsi:
            volumeTags: {Cost Center: 'a=b c', id: 0042}
            controller: {extraArgs: ['--user-agent-extra=$(AWS_REGION), x'], env: {AWS_REGION: '$(HOME) $$'}}
          efsCsi: {tags: {'team:name': big data}}",
    );
    assert!(objects.has_arg(EBS_CONTROLLER, "ebs-plugin", "--extra-tags=Cost Center=a=b c,id=0042"));
    assert!(objects.has_arg(EBS_CONTROLLER, "ebs-plugin", "--user-agent-extra=$$(AWS_REGION), x"));
    assert_eq!(objects.env(EBS_CONTROLLER, "AWS_REGION")["value"], "$$(HOME) $$$$");
    assert!(objects.has_arg(EFS_CONTROLLER, "efs-plugin", r"--tags=team\:name:big\ data"));
}

#[test]
fn each_handler_setting_changes_its_own_variable_and_no_other() {
    let plain = render(ALL);
    for (setting, value, variable) in [
        ("spotInterruptionDraining", "false", "ENABLE_SPOT_INTERRUPTION_DRAINING"),
        ("scheduledEventDraining", "false", "ENABLE_SCHEDULED_EVENT_DRAINING"),
        ("asgLifecycleDraining", "false", "ENABLE_ASG_LIFECYCLE_DRAINING"),
        ("rebalanceMonitoring", "true", "ENABLE_REBALANCE_MONITORING"),
        ("rebalanceDraining", "true", "ENABLE_REBALANCE_DRAINING"),
        ("deleteLocalData", "false", "DELETE_LOCAL_DATA"),
        ("ignoreDaemonSets", "false", "IGNORE_DAEMON_SETS"),
        ("podTerminationGracePeriod", "0", "POD_TERMINATION_GRACE_PERIOD"),
        ("nodeTerminationGracePeriod", "90", "NODE_TERMINATION_GRACE_PERIOD"),
        ("cordonOnly", "true", "CORDON_ONLY"),
        ("taintNode", "true", "TAINT_NODE"),
        ("excludeFromLoadBalancers", "true", "EXCLUDE_FROM_LOAD_BALANCERS"),
        ("emitKubernetesEvents", "true", "EMIT_KUBERNETES_EVENTS"),
        ("dryRun", "true", "DRY_RUN"),
        ("metadataTries", "5", "METADATA_TRIES"),
        ("logLevel", "debug", "LOG_LEVEL"),
        ("jsonLogging", "true", "JSON_LOGGING"),
    ] {
        let objects = render(&format!("workloads: {{nodeTerminationHandler: {{{setting}: {value}}}}}"));
        let before = list(&plain.containers(HANDLER)[0]["env"]);
        let changed: Vec<_> =
            list(&objects.containers(HANDLER)[0]["env"]).iter().filter(|it| !before.contains(it)).collect();
        assert_eq!(changed, [&json!({"name": variable, "value": value})]);
        assert_eq!(
            objects.allows("aws-node-termination-handler", "create", "events"),
            setting == "emitKubernetesEvents"
        );
    }
}

#[test]
fn the_handlers_webhook_comes_from_a_secret_and_its_probe_from_a_port() {
    let objects = render(
        "workloads: {nodeTerminationHandler: {probePort: 8081, webhook: {secretName: chat, template: '{{ $x }}'}}}",
    );
    let url = &objects.env(HANDLER, "WEBHOOK_URL")["valueFrom"];
    assert_eq!(*url, json!({"secretKeyRef": {"name": "chat", "key": "webhookurl"}}));
    assert_eq!(objects.env(HANDLER, "WEBHOOK_TEMPLATE")["value"], "{{ $$x }}");
    assert_eq!(objects.env(HANDLER, "PROBES_SERVER_PORT")["value"], "8081");
    let container = &objects.containers(HANDLER)[0];
    assert_eq!(container["livenessProbe"]["httpGet"]["port"], container["ports"][0]["name"]);
}

#[test]
fn a_field_that_an_older_apiserver_drops_is_left_out() {
    for (minor, sent) in [(Some(34), false), (Some(35), true), (None, true)] {
        let objects = try_render("us-east-1", minor, &BTreeMap::new(), ALL).unwrap();
        let driver = &objects.object("CSIDriver/ebs.csi.aws.com")["spec"];
        assert_eq!(driver.get("nodeAllocatableUpdatePeriodSeconds").is_some(), sent);
    }
}
