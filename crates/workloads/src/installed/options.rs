//! The keys that stand for a workload's own flags and variables. One that has its default stays out.

use fitout_spec::{EbsCsi, EfsCsi};
use serde_json::{Value, json};

use super::{Container, Runner, Settings};

/// The handler's variables, with their keys and fitout's defaults.
const HANDLER: [(&str, &str, &str); 17] = [
    ("ENABLE_SPOT_INTERRUPTION_DRAINING", "spotInterruptionDraining", "true"),
    ("ENABLE_SCHEDULED_EVENT_DRAINING", "scheduledEventDraining", "true"),
    ("ENABLE_ASG_LIFECYCLE_DRAINING", "asgLifecycleDraining", "true"),
    ("ENABLE_REBALANCE_MONITORING", "rebalanceMonitoring", "false"),
    ("ENABLE_REBALANCE_DRAINING", "rebalanceDraining", "false"),
    ("DELETE_LOCAL_DATA", "deleteLocalData", "true"),
    ("IGNORE_DAEMON_SETS", "ignoreDaemonSets", "true"),
    ("POD_TERMINATION_GRACE_PERIOD", "podTerminationGracePeriod", "-1"),
    ("NODE_TERMINATION_GRACE_PERIOD", "nodeTerminationGracePeriod", "120"),
    ("CORDON_ONLY", "cordonOnly", "false"),
    ("TAINT_NODE", "taintNode", "false"),
    ("EXCLUDE_FROM_LOAD_BALANCERS", "excludeFromLoadBalancers", "false"),
    ("EMIT_KUBERNETES_EVENTS", "emitKubernetesEvents", "false"),
    ("DRY_RUN", "dryRun", "false"),
    ("METADATA_TRIES", "metadataTries", "3"),
    ("LOG_LEVEL", "logLevel", "info"),
    ("JSON_LOGGING", "jsonLogging", "false"),
];

/// A switch or a number as such, and anything else as text.
fn typed(text: &str) -> Value {
    (text.parse::<bool>().map(Value::from).or_else(|_| text.parse::<i64>().map(Value::from))).unwrap_or(text.into())
}

/// `None` unless every item is a pair.
fn pairs(text: &str, between: char, within: char) -> Option<Value> {
    text.split(between).map(|pair| pair.split_once(within)).collect()
}

impl Settings {
    pub(super) fn take_options(&mut self, node: Runner, controller: Option<Runner>) {
        let Some(controller) = controller else { return self.take_handler(node.main) };
        self.take_flag(controller.main, "v", "logLevel", "2");
        for (runner, usual) in [(controller, 3301), (node, 3302)] {
            let port = runner.main.flag("http-endpoint").and_then(|it| it.rsplit(':').next()?.parse::<u32>().ok());
            self.take_metrics(runner.pods_key(), port, usual);
        }
        match self.workload.key {
            EbsCsi::KEY => self.take_ebs(node, controller),
            EfsCsi::KEY => self.take_efs(node.main, controller.main),
            _ => {}
        }
    }

    fn take_flag(&mut self, container: Container, flag: &str, key: &str, default: &str) {
        self.set(&[key], container.literal_flag(flag).filter(|it| it != default).map(|it| typed(&it)));
    }

    fn take_metrics(&mut self, pods: &str, port: Option<u32>, usual: u32) {
        if port.is_some() && self.set(&[pods, "metrics"], true) {
            self.set(&[pods, "metricsPort"], port.filter(|port| *port != usual));
        }
    }

    fn take_ebs(&mut self, node: Runner, controller: Runner) {
        self.set(&["node", "hostNetwork"], node.pod()["hostNetwork"].clone());
        self.set(&["resizer"], controller.container("csi-resizer").is_none().then_some(false));
        let snapshots = controller.container("csi-snapshotter").is_some();
        if self.stack.workloads.ebs_csi().is_some_and(|ebs| ebs.has_snapshotter(&self.stack) != snapshots) {
            self.set(&["snapshotter"], snapshots);
        }
        self.set(&["clusterId"], controller.main.literal_flag("k8s-tag-cluster-id"));
        self.set(&["volumeTags"], controller.main.literal_flag("extra-tags").and_then(|it| pairs(&it, ',', '=')));
        self.take_flag(node.main, "volume-attach-limit", "volumeAttachLimit", "-1");
        self.take_flag(node.main, "reserved-volume-attachments", "reservedVolumeAttachments", "-1");
        if let Some(provisioner) = controller.container("csi-provisioner") {
            self.take_flag(provisioner, "default-fstype", "defaultFsType", "ext4");
            let is_off = provisioner.flag("extra-create-metadata").is_none_or(|it| it == "false");
            self.set(&["extraCreateMetadata"], is_off.then_some(false));
        }
    }

    fn take_efs(&mut self, node: Container, controller: Container) {
        self.take_flag(controller, "delete-access-point-root-dir", "deleteAccessPointRootDir", "false");
        // Tags with escapes stay an argument, as they are written.
        let tags = controller.literal_flag("tags").filter(|it| !it.contains('\\'));
        self.set(&["tags"], tags.and_then(|it| pairs(&it, ' ', ':')));
        if node.flag("volume-attach-limit-opt-in").is_some_and(|it| it == "true") {
            self.take_flag(node, "volume-attach-limit", "volumeAttachLimit", "-1");
        }
    }

    fn take_handler(&mut self, handler: Container) {
        let value = |name: &str| handler.variable(name)["value"].as_str();
        for (name, key, default) in HANDLER {
            self.set(&[key], value(name).filter(|it| *it != default).map(typed));
        }
        let port = |switch: &str, name: &str, usual: u32| {
            (value(switch) == Some("true")).then(|| value(name).and_then(|it| it.parse().ok()).unwrap_or(usual))
        };
        self.take_metrics("node", port("ENABLE_PROMETHEUS_SERVER", "PROMETHEUS_SERVER_PORT", 9092), 9092);
        self.set(&["probePort"], port("ENABLE_PROBES_SERVER", "PROBES_SERVER_PORT", 8080));
        let secret = &handler.variable("WEBHOOK_URL")["valueFrom"]["secretKeyRef"];
        if !secret.is_null() {
            self.set(&["webhook"], json!({"secretName": secret["name"], "secretKey": secret["key"]}));
        }
    }
}
