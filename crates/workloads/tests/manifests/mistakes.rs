//! Settings that would fail in the cluster, or do nothing there, are refused offline.

use crate::*;

fn assert_all_refused(workload: &str, cases: &[(&str, &str, &str)]) {
    for (settings, path, cause) in cases {
        let body = format!("workloads: {{{workload}: {{{settings}}}}}");
        assert_refused(&body, &format!("workloads.{workload}.{path}"), cause);
    }
}

#[test]
fn shared_settings_are_checked_for_every_workload() {
    for workload in ["ebsCsi", "efsCsi", "nodeTerminationHandler"] {
        assert_all_refused(
            workload,
            &[
                ("version: 1.30", "version", "`1.30` is not a full version"),
                ("namespace: Storage", "namespace", "valid name"),
                ("createNamespace: true", "createNamespace", "belongs to Kubernetes"),
                ("networkPolicies: true", "networkPolicies", "needs `createNamespace"),
                ("registry: 'https://mirror.test'", "registry", "without a scheme"),
                ("images: {plugin: {tag: v1}}", "images.plugin", "is not one of"),
                ("labels: {app: mine}", "labels.app", "selects its pods"),
                ("node: {replicas: 2}", "node.replicas", "each node"),
                ("node: {extraArgs: ['']}", "node.extraArgs[0]", "empty argument"),
                ("node: {env: {A=B: c}}", "node.env.A=B", "variable's name"),
                ("node: {metricsPort: 4000}", "node.metricsPort", "no effect"),
                ("node: {tolerations: [{value: x}]}", "node.tolerations[0]", "needs a `key`"),
                (
                    "node: {tolerations: [{key: a, tolerationSeconds: 5}]}",
                    "node.tolerations[0].tolerationSeconds",
                    "NoExecute",
                ),
                (
                    "node: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
                     [{namespaces: [a]}]}}}",
                    "node.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution",
                    "topologyKey",
                ),
            ],
        );
    }
}

#[test]
fn what_would_stop_the_ebs_driver_is_refused() {
    assert_all_refused(
        "ebsCsi",
        &[
            ("volumeTags: {kubernetes.io/x: y}", "volumeTags.kubernetes.io/x", "reserves"),
            ("volumeTags: {teams: 'a,b'}", "volumeTags.teams", "valid tag value"),
            ("volumeTags: {a=b: c}", "volumeTags.a=b", "`=`"),
            ("volumeAttachLimit: 5, reservedVolumeAttachments: 1", "reservedVolumeAttachments", "keep one"),
            ("version: v1.2.3, images: {driver: {tag: v1}}", "version", "keep one"),
            ("images: {driver: {repository: 'mirror.test/ebs:v1'}}", "images.driver.repository", "a tag"),
            ("node: {resources: {attacher: {}}}", "node.resources.attacher", "is not one of"),
            ("node: {resources: {driver: {limits: {memory: 64m}}}}", "node.resources.driver.limits.memory", "`Mi`"),
            (
                "node: {resources: {driver: {requests: {cpu: 1}, limits: {cpu: 500m}}}}",
                "node.resources.driver.requests.cpu",
                "above",
            ),
            ("node: {serviceAccount: ebs-csi-controller-sa}", "node.serviceAccount", "also"),
            ("storageClasses: {a: {kmsKey: alias/ebs}}", "storageClasses.a.kmsKey", "ARN"),
            ("storageClasses: {a: {type: io2}}", "storageClasses.a.type", "needs `iops`"),
            ("storageClasses: {a: {type: st1, throughput: 200}}", "storageClasses.a.throughput", "only for gp3"),
            ("storageClasses: {a: {parameters: {kmsKeyId: x}}}", "storageClasses.a.parameters.kmsKeyId", "`kmsKey`"),
            ("snapshotClass: {default: true}", "snapshotClass", "snapshot-controller"),
        ],
    );
}

#[test]
fn what_would_stop_the_handler_or_leak_its_webhook_is_refused() {
    assert_all_refused(
        "nodeTerminationHandler",
        &[
            ("logLevel: warn", "logLevel", "info, debug, error"),
            ("registry: eks", "registry", "no copy"),
            ("probePort: 9092, node: {metrics: true}", "probePort", "in use"),
            ("node: {env: {WEBHOOK_URL: x}}", "node.env.WEBHOOK_URL", "credential"),
        ],
    );
}

#[test]
fn entries_that_clash_with_each_other_are_refused() {
    let with_class = |class: &str| {
        format!(
            "workloads: {{efsCsi: {{}}, ebsCsi: {{storageClasses: {{gp3: {{default: true}}}}}}}}\nfileSystems: \
             {{a: {{storageClass: {class}}}}}"
        )
    };
    assert_refused(&with_class("{default: true}"), "", "default");
    assert_refused(&with_class("{name: gp3}"), "", "gp3");
    assert_refused("workloads: {efsCsi: {}, nodeTerminationHandler: {probePort: 9809}}", "probePort", "in use");
    assert_refused(
        "workloads: {ebsCsi: {}}\nserviceAccounts: {kube-system/ebs-csi-node-sa: {}}",
        "serviceAccounts.kube-system/ebs-csi-node-sa",
        "workloads.ebsCsi",
    );
    assert_refused(
        "workloads: {ebsCsi: {namespace: a, createNamespace: true}, efsCsi: {namespace: a, createNamespace: true, \
         networkPolicies: false}}",
        "workloads.efsCsi.networkPolicies",
        "`ebsCsi`",
    );
}

#[test]
fn an_error_names_its_line() {
    let errors =
        try_render("us-east-1", None, &BTreeMap::new(), "workloads:\n  ebsCsi:\n    logLevel: 99").unwrap_err();
    assert!(errors.starts_with("stack.yaml:5:"), "{errors}");
}

#[test]
fn a_derived_volume_name_must_suit_kubernetes() {
    let body =
        "workloads: {efsCsi: {}}\nfileSystems: {a: {accessPoints: {Media: {path: /m, uid: 1, gid: 1, volume: {}}}}}";
    assert_refused(body, "fileSystems.a.accessPoints.Media.volume", "set `name`");
}
