//! The EFS CSI driver.
//!
//! Its plugin takes no mode argument, and needs a writable root to create `/etc/amazon/efs`.

use fitout_spec::EfsCsi;
use serde_json::{Value, json};

use crate::manifest::Draft;
use crate::pod::{Pod, env, env_from_field, exists, flag, mount, name, never_on, probe, unprivileged};
use crate::workload::{Grant, Scope, Workload, addresses};
use crate::{Context, accounts, csi};

pub(crate) const DRIVER: &str = EfsCsi::DRIVER.name;
const CONTROLLER: &str = EfsCsi::DRIVER.controller;
const NODE_PODS: &str = EfsCsi::DESCRIPTOR.daemon_set;
const STARTUP_TAINT: &str = "efs.csi.aws.com/agent-not-ready";

const PROVISIONER: Grant = Grant {
    role: "efs-csi-external-provisioner-role",
    binding: "efs-csi-provisioner-binding",
    scope: Scope::Cluster,
    rules: &[
        ("", "persistentvolumes", "get list watch create patch delete"),
        ("", "persistentvolumeclaims", "get list watch update"),
        ("", "nodes", "get list watch"),
        ("", "events", "list watch create patch"),
        ("storage.k8s.io", "storageclasses csinodes", "get list watch"),
        ("coordination.k8s.io", "leases", "get list watch create update delete"),
    ],
};

/// For file systems in another account. It is narrowed to one Secret where it is used.
const CROSS_ACCOUNT: Grant = Grant {
    role: "efs-csi-external-provisioner-role-describe-secrets",
    binding: "efs-csi-provisioner-binding-describe-secrets",
    scope: Scope::BoundInNamespace,
    rules: &[("", "secrets", "get list watch")],
};

const NODE: Grant = Grant {
    role: "efs-csi-node-role",
    binding: "efs-csi-node-binding",
    scope: Scope::Cluster,
    rules: &[("", "nodes", "get list watch patch")],
};

pub(crate) fn objects(cx: &Context, efs: &EfsCsi) -> Vec<Draft> {
    let workload = Workload { cx, settings: efs.common(), app: "aws-efs-csi-driver" };
    let driver = json!({"spec": {"attachRequired": false}});
    let mut drafts = vec![workload.cluster_object("storage.k8s.io/v1", "CSIDriver", DRIVER, driver)];
    let driver = addresses(&drafts);

    let account = efs.controller_service_account();
    drafts.push(accounts::with_role(workload.service_account(account, "controller"), cx.stack, efs.identity));
    drafts.extend(workload.grant(account, &PROVISIONER));
    let [mut secrets, binding] = workload.grant(account, &CROSS_ACCOUNT);
    secrets.manifest.object["rules"][0]["resourceNames"] = json!(["x-account"]);
    drafts.extend([secrets, binding]);
    let mut template = controller(efs).template(&workload);
    csi::note_credentials(&mut template, cx.stack, efs.identity, &efs.role);
    let [deployment, budget] =
        workload.controller(name(&efs.controller, CONTROLLER), efs.controller.replicas, template);
    drafts.extend([deployment.after(addresses(&drafts)), budget]);

    let mut on_nodes = vec![workload.service_account(efs.node_service_account(), "node")];
    on_nodes.extend(workload.grant(efs.node_service_account(), &NODE));
    let daemon_set = workload.daemon_set(name(&efs.node, NODE_PODS), json!(1), node(efs).template(&workload));
    on_nodes.push(daemon_set.after(driver).after(addresses(&on_nodes)));
    drafts.extend(on_nodes);
    drafts
}

/// The driver reads `key:value` pairs between spaces, with backslash escapes.
fn tags_flag(efs: &EfsCsi) -> Option<String> {
    let escaped = |text: &str| text.replace('\\', r"\\").replace(':', r"\:").replace(' ', r"\ ");
    let pairs: Vec<_> = efs.tags.iter().map(|(key, value)| format!("{}:{}", escaped(key), escaped(value))).collect();
    flag("tags", (!pairs.is_empty()).then(|| pairs.join(" ")))
}

fn plugin_env() -> Value {
    json!([env_from_field("CSI_NODE_NAME", "spec.nodeName"), env("PORT_RANGE_UPPER_BOUND", 21049)])
}

fn sidecar(name: &str, args: Value, mounts: Value) -> Value {
    json!({"name": name, "args": args, "volumeMounts": mounts, "securityContext": unprivileged()})
}

fn controller(efs: &EfsCsi) -> Pod<'_> {
    let verbosity = csi::verbosity(efs.log_level);
    let metrics_port = efs.controller.metrics.then(|| efs.controller.metrics_port.unwrap_or(3301));
    let socket = json!([mount("socket-dir", csi::CONTROLLER_SOCKET_DIR)]);
    let plugin = json!({
        "name": "efs-plugin",
        "args": [
            csi::CONTROLLER_ENDPOINT,
            "--logtostderr",
            verbosity,
            format!("--delete-access-point-root-dir={}", efs.delete_access_point_root_dir),
            tags_flag(efs),
            flag("http-endpoint", metrics_port.map(|port| format!(":{port}"))),
        ],
        "env": plugin_env(),
        "volumeMounts": socket,
        "ports": [{"name": "healthz", "containerPort": 9909}],
        "livenessProbe": probe("healthz", [10, 3, 10], 5),
        "securityContext": {"privileged": true},
    });
    let provisioner = json!([
        csi::CONTROLLER_ADDRESS,
        verbosity,
        "--extra-create-metadata",
        "--leader-election=true",
        "--worker-threads=100",
        "--timeout=15s",
    ]);
    let liveness = json!([csi::ADDRESS, "--health-port=9909"]);
    Pod {
        name: name(&efs.controller, CONTROLLER),
        settings: &efs.controller,
        service_account: efs.controller_service_account(),
        always_tolerated: &[],
        metrics_port,
        containers: vec![
            ("driver", plugin),
            ("provisioner", sidecar("csi-provisioner", provisioner, socket)),
            ("livenessProbe", sidecar("liveness-probe", liveness, json!([mount("socket-dir", "/csi")]))),
        ],
        spec: json!({
            "priorityClassName": "system-cluster-critical",
            "tolerations": [exists("CriticalAddonsOnly"), exists(STARTUP_TAINT)],
            "affinity": {"podAntiAffinity": csi::spread(name(&efs.controller, CONTROLLER))},
            "securityContext": csi::as_root(),
            "volumes": [{"name": "socket-dir", "emptyDir": {}}],
        }),
    }
}

fn node(efs: &EfsCsi) -> Pod<'_> {
    let verbosity = csi::verbosity(efs.log_level);
    let socket = mount("plugin-dir", "/csi");
    let mut mounts = vec![csi::kubelet_mount(), socket.clone()];
    let mut volumes = csi::kubelet_volumes(DRIVER);
    for (name, on_host, in_container) in [
        ("efs-state-dir", "/var/run/efs", "/var/run/efs"),
        ("efs-utils-config", "/var/amazon/efs", "/var/amazon/efs"),
        ("efs-utils-config-legacy", "/etc/amazon/efs", "/etc/amazon/efs-legacy"),
    ] {
        mounts.push(mount(name, in_container));
        volumes.push(csi::host_path(name, on_host, "DirectoryOrCreate"));
    }
    let plugin = json!({
        "name": "efs-plugin",
        "args": [
            csi::NODE_ENDPOINT,
            "--logtostderr",
            verbosity,
            flag("volume-attach-limit-opt-in", efs.volume_attach_limit.map(|_| true)),
            flag("volume-attach-limit", efs.volume_attach_limit),
        ],
        "env": plugin_env(),
        "volumeMounts": mounts,
        "ports": [{"name": "healthz", "containerPort": 9809}],
        "livenessProbe": probe("healthz", [10, 3, 2], 5),
        "securityContext": {"privileged": true},
    });
    let mut registrar = sidecar(
        "csi-driver-registrar",
        json!([csi::ADDRESS, csi::registration_path(DRIVER), verbosity]),
        json!([socket, mount("registration-dir", "/registration")]),
    );
    registrar["env"] = json!([env_from_field("KUBE_NODE_NAME", "spec.nodeName")]);
    let liveness = sidecar("liveness-probe", json!([csi::ADDRESS, "--health-port=9809", verbosity]), json!([socket]));
    Pod {
        name: name(&efs.node, NODE_PODS),
        settings: &efs.node,
        service_account: efs.node_service_account(),
        always_tolerated: &[STARTUP_TAINT],
        metrics_port: None,
        containers: vec![("driver", plugin), ("registrar", registrar), ("livenessProbe", liveness)],
        spec: json!({
            "priorityClassName": "system-node-critical",
            "hostNetwork": true,
            "dnsPolicy": "ClusterFirst",
            "tolerations": [{"operator": "Exists"}],
            "affinity": never_on(&["fargate", "hybrid"]),
            "securityContext": csi::as_root(),
            "volumes": volumes,
        }),
    }
}
