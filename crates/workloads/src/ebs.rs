//! The EBS CSI driver.

use fitout_spec::EbsCsi;
use serde_json::{Value, json};

use crate::manifest::Draft;
use crate::pod::{Pod, env, env_from_field, exists, flag, mount, name, never_on, not_on, probe, unprivileged};
use crate::workload::{Workload, addresses};
use crate::{Context, accounts, csi, ebs_rbac, storage};

pub(crate) const DRIVER: &str = EbsCsi::DRIVER.name;
const CONTROLLER: &str = EbsCsi::DRIVER.controller;
const NODE: &str = EbsCsi::DESCRIPTOR.daemon_set;
/// Compute types on which this driver cannot attach a volume.
const UNSUPPORTED: [&str; 3] = ["fargate", "auto", "hybrid"];
/// The first version whose apiserver keeps `nodeAllocatableUpdatePeriodSeconds` without a feature gate.
/// Where the field is dropped, it would read as drift for ever.
const MUTABLE_ATTACH_LIMIT: u32 = 35;

pub(crate) fn objects(cx: &Context, ebs: &EbsCsi) -> Vec<Draft> {
    let workload = Workload { cx, settings: ebs.common(), app: "aws-ebs-csi-driver" };
    let snapshots = ebs.has_snapshotter(cx.stack);
    let recounts = cx.kubernetes_minor.is_none_or(|minor| minor >= MUTABLE_ATTACH_LIMIT);
    let driver = json!({"spec": {
        "attachRequired": true,
        "podInfoOnMount": false,
        "fsGroupPolicy": "File",
        "nodeAllocatableUpdatePeriodSeconds": recounts.then_some(10),
    }});
    let mut drafts = vec![workload.cluster_object("storage.k8s.io/v1", "CSIDriver", DRIVER, driver)];
    let driver = addresses(&drafts);

    let account = ebs.controller_service_account();
    drafts.push(accounts::with_role(workload.service_account(account, "controller"), cx.stack, ebs.identity));
    let grants = [ebs_rbac::PROVISIONER, ebs_rbac::ATTACHER, ebs_rbac::LEASES]
        .into_iter()
        .chain(ebs.has_resizer().then_some(ebs_rbac::RESIZER))
        .chain(snapshots.then_some(ebs_rbac::SNAPSHOTTER));
    drafts.extend(grants.flat_map(|grant| workload.grant(account, &grant)));
    // The snapshotter hangs without its CRDs. The class can exist only once they do.
    drafts.extend(snapshots.then(|| storage::snapshot_class(&workload, ebs)));
    let mut template = controller(cx, ebs).template(&workload);
    csi::note_credentials(&mut template, cx.stack, ebs.identity, &ebs.role);
    let [deployment, budget] =
        workload.controller(name(&ebs.controller, CONTROLLER), ebs.controller.replicas, template);
    drafts.extend([deployment.after(addresses(&drafts)), budget]);

    let mut on_nodes = vec![workload.service_account(ebs.node_service_account(), "node")];
    on_nodes.extend(workload.grant(ebs.node_service_account(), &ebs_rbac::NODE));
    let daemon_set = workload.daemon_set(name(&ebs.node, NODE), json!("10%"), node(ebs).template(&workload));
    on_nodes.push(daemon_set.after(driver).after(addresses(&on_nodes)));
    drafts.extend(on_nodes);

    drafts.extend(ebs.storage_classes.iter().map(|(name, class)| storage::ebs_class(&workload, ebs, name, class)));
    drafts
}

fn resources(request: &str, limit: &str) -> Value {
    json!({"requests": {"cpu": "10m", "memory": request}, "limits": {"memory": limit}})
}

fn metrics_flag(port: Option<u32>) -> Option<String> {
    flag("http-endpoint", port.map(|port| format!(":{port}")))
}

fn controller_container(name: &str, args: Value) -> Value {
    let mut security = unprivileged();
    security["seccompProfile"] = json!({"type": "RuntimeDefault"});
    json!({
        "name": name,
        "args": args,
        "volumeMounts": [mount("socket-dir", csi::CONTROLLER_SOCKET_DIR)],
        "resources": resources("40Mi", "256Mi"),
        "securityContext": security,
    })
}

fn controller_plugin(cx: &Context, ebs: &EbsCsi, metrics_port: Option<u32>) -> Value {
    let tags: Vec<_> = ebs.volume_tags.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let args = json!([
        "controller",
        csi::CONTROLLER_ENDPOINT,
        "--batching=true",
        "--logging-format=text",
        csi::verbosity(ebs.log_level),
        flag("k8s-tag-cluster-id", ebs.cluster_id.as_ref()),
        flag("extra-tags", (!tags.is_empty()).then(|| tags.join(","))),
        metrics_flag(metrics_port),
    ]);
    let mut plugin = controller_container("ebs-plugin", args);
    // With the region given, the controller needs no instance metadata, which a hop limit of 1 denies it.
    plugin["env"] =
        json!([env_from_field("CSI_NODE_NAME", "spec.nodeName"), env("AWS_REGION", &cx.stack.cluster.region)]);
    plugin["ports"] = json!([{"name": "healthz", "containerPort": 9808}]);
    // Its health check calls EC2.
    plugin["livenessProbe"] = probe("healthz", [10, 60, 10], 10);
    plugin["readinessProbe"] = probe("healthz", [10, 60, 10], 5);
    plugin
}

fn controller<'a>(cx: &Context, ebs: &'a EbsCsi) -> Pod<'a> {
    let verbosity = csi::verbosity(ebs.log_level);
    let sidecar = |name: &str, own: &[&str]| {
        let shared = [
            csi::CONTROLLER_ADDRESS,
            &verbosity,
            "--leader-election=true",
            "--kube-api-qps=20",
            "--kube-api-burst=100",
        ];
        controller_container(name, json!([&shared, own].concat()))
    };
    let with_attributes_fallback = |mut container: Value| {
        container["env"] = json!([env("ENABLE_VAC_FALLBACK", true)]);
        container
    };
    let metadata = format!("--extra-create-metadata={}", ebs.extra_create_metadata.unwrap_or(true));
    let fs_type = format!("--default-fstype={}", ebs.default_fs_type.as_deref().unwrap_or("ext4"));
    let (threads, retry) = ("--worker-threads=100", "--retry-interval-max=30m");
    let metrics_port = ebs.controller.metrics.then(|| ebs.controller.metrics_port.unwrap_or(3301));

    let provisioner = sidecar("csi-provisioner", &["--timeout=60s", &metadata, &fs_type, threads, retry]);
    let mut containers = vec![
        ("driver", controller_plugin(cx, ebs, metrics_port)),
        ("provisioner", with_attributes_fallback(provisioner)),
        ("attacher", sidecar("csi-attacher", &["--timeout=6m", threads, "--retry-interval-max=5m"])),
    ];
    if ebs.has_resizer() {
        let args =
            ["--timeout=60s", "--extra-modify-metadata", "--handle-volume-inuse-error=false", "--workers=100", retry];
        containers.push(("resizer", with_attributes_fallback(sidecar("csi-resizer", &args))));
    }
    if ebs.has_snapshotter(cx.stack) {
        containers.push(("snapshotter", sidecar("csi-snapshotter", &[&metadata, threads, retry])));
    }
    let args = json!([csi::ADDRESS, "--probe-timeout=60s"]);
    containers.push(("livenessProbe", small_sidecar("liveness-probe", args, json!([mount("socket-dir", "/csi")]))));

    let preferred = json!([{"weight": 1, "preference": not_on(&UNSUPPORTED)}]);
    Pod {
        name: name(&ebs.controller, CONTROLLER),
        settings: &ebs.controller,
        service_account: ebs.controller_service_account(),
        always_tolerated: &[],
        metrics_port,
        containers,
        spec: json!({
            "priorityClassName": "system-cluster-critical",
            "tolerations": [
                exists("CriticalAddonsOnly"),
                {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300},
            ],
            "affinity": {
                "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred},
                "podAntiAffinity": csi::spread(name(&ebs.controller, CONTROLLER)),
            },
            "securityContext": {"runAsNonRoot": true, "runAsUser": 1000, "runAsGroup": 1000, "fsGroup": 1000},
            "volumes": [{"name": "socket-dir", "emptyDir": {}}],
        }),
    }
}

fn small_sidecar(name: &str, args: Value, mounts: Value) -> Value {
    json!({
        "name": name,
        "args": args,
        "volumeMounts": mounts,
        "resources": resources("32Mi", "32Mi"),
        "securityContext": unprivileged(),
    })
}

fn node(ebs: &EbsCsi) -> Pod<'_> {
    let verbosity = csi::verbosity(ebs.log_level);
    let (metrics_port, [plugin_port, registrar_port]) = (ebs.node_metrics_port(), ebs.node_health_ports());
    let socket = mount("plugin-dir", "/csi");
    let plugin = json!({
        "name": "ebs-plugin",
        "args": [
            "node",
            csi::NODE_ENDPOINT,
            format!("--csi-mount-point-prefix=/var/lib/kubelet/plugins/kubernetes.io/csi/{DRIVER}/"),
            "--logging-format=text",
            verbosity,
            flag("volume-attach-limit", ebs.volume_attach_limit),
            flag("reserved-volume-attachments", ebs.reserved_volume_attachments),
            metrics_flag(metrics_port),
        ],
        "env": [env_from_field("CSI_NODE_NAME", "spec.nodeName")],
        "volumeMounts": [csi::kubelet_mount(), socket, mount("device-dir", "/dev")],
        "ports": [{"name": "healthz", "containerPort": plugin_port}],
        "livenessProbe": probe("healthz", [10, 3, 10], 5),
        "readinessProbe": probe("healthz", [0, 3, 5], 3),
        // On a draining node this waits for volumes to detach, which spares their pods a six-minute delay.
        "lifecycle": {"preStop": {"exec": {"command": ["/bin/aws-ebs-csi-driver", "pre-stop-hook"]}}},
        "resources": resources("40Mi", "256Mi"),
        "securityContext": {"privileged": true, "readOnlyRootFilesystem": true},
    });
    let mut registrar = small_sidecar(
        "node-driver-registrar",
        json!([
            csi::ADDRESS,
            csi::registration_path(DRIVER),
            format!("--http-endpoint=0.0.0.0:{registrar_port}"),
            verbosity
        ]),
        json!([socket, mount("registration-dir", "/registration"), mount("probe-dir", &csi::plugin_dir(DRIVER))]),
    );
    registrar["ports"] = json!([{"name": "healthz-ndr", "containerPort": registrar_port}]);
    registrar["livenessProbe"] = probe("healthz-ndr", [30, 15, 90], 3);
    let liveness = small_sidecar("liveness-probe", json!([csi::ADDRESS]), json!([socket]));

    let mut volumes = csi::kubelet_volumes(DRIVER);
    volumes.extend([csi::host_path("device-dir", "/dev", "Directory"), json!({"name": "probe-dir", "emptyDir": {}})]);
    Pod {
        name: name(&ebs.node, NODE),
        settings: &ebs.node,
        service_account: ebs.node_service_account(),
        always_tolerated: &[
            "ebs.csi.aws.com/agent-not-ready",
            "ToBeDeletedByClusterAutoscaler",
            "karpenter.sh/disrupted",
            "karpenter.sh/disruption",
        ],
        metrics_port,
        containers: vec![("driver", plugin), ("registrar", registrar), ("livenessProbe", liveness)],
        spec: json!({
            "priorityClassName": "system-node-critical",
            "hostNetwork": ebs.node.host_network,
            "terminationGracePeriodSeconds": 30,
            "tolerations": [{"operator": "Exists"}],
            "affinity": never_on(&UNSUPPORTED),
            "securityContext": csi::as_root(),
            "volumes": volumes,
        }),
    }
}
