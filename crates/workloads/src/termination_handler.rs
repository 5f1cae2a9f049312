//! The node termination handler, in its instance metadata mode.

use fitout_spec::NodeTerminationHandler;
use serde_json::{Value, json};

use crate::Context;
use crate::manifest::Draft;
use crate::pod::{Pod, env, env_from_field, name, never_on, probe};
use crate::workload::{Grant, Scope, Workload, addresses};

/// The usual name of each of its objects.
const NAME: &str = NodeTerminationHandler::DESCRIPTOR.daemon_set;
const UPTIME: &str = "/proc/uptime";

pub(crate) fn objects(cx: &Context, handler: &NodeTerminationHandler) -> Vec<Draft> {
    let workload = Workload { cx, settings: handler.common(), app: NAME };
    let mut rules = vec![
        ("", "nodes", "get list patch update"),
        ("", "pods", "get list"),
        ("", "pods/eviction", "create"),
        ("apps", "daemonsets", "get"),
    ];
    rules.extend(handler.emit_kubernetes_events.then_some(("", "events", "create patch")));
    // The chart gives them all one name.
    let name = name(&handler.node, NAME);
    let grant = Grant { role: name, binding: name, scope: Scope::Cluster, rules: &rules };

    let mut drafts = vec![workload.service_account(handler.service_account(), "node")];
    drafts.extend(workload.grant(handler.service_account(), &grant));
    let daemon_set = workload.daemon_set(name, json!("25%"), pod(handler).template(&workload));
    drafts.push(daemon_set.after(addresses(&drafts)));
    drafts
}

fn variables(handler: &NodeTerminationHandler, metrics_port: Option<u32>) -> Vec<Value> {
    let mut variables = vec![
        env_from_field("NODE_NAME", "spec.nodeName"),
        env_from_field("POD_NAME", "metadata.name"),
        env_from_field("NAMESPACE", "metadata.namespace"),
        env("ENABLE_SPOT_INTERRUPTION_DRAINING", handler.spot_interruption_draining.unwrap_or(true)),
        env("ENABLE_SCHEDULED_EVENT_DRAINING", handler.scheduled_event_draining.unwrap_or(true)),
        env("ENABLE_ASG_LIFECYCLE_DRAINING", handler.asg_lifecycle_draining.unwrap_or(true)),
        env("ENABLE_REBALANCE_MONITORING", handler.rebalance_monitoring),
        env("ENABLE_REBALANCE_DRAINING", handler.rebalance_draining),
        env("DELETE_LOCAL_DATA", handler.delete_local_data.unwrap_or(true)),
        env("IGNORE_DAEMON_SETS", handler.ignore_daemon_sets.unwrap_or(true)),
        env("POD_TERMINATION_GRACE_PERIOD", handler.pod_termination_grace_period.unwrap_or(-1)),
        env("NODE_TERMINATION_GRACE_PERIOD", handler.node_termination_grace_period.unwrap_or(120)),
        env("CORDON_ONLY", handler.cordon_only),
        env("TAINT_NODE", handler.taint_node),
        env("EXCLUDE_FROM_LOAD_BALANCERS", handler.exclude_from_load_balancers),
        env("EMIT_KUBERNETES_EVENTS", handler.emit_kubernetes_events),
        env("DRY_RUN", handler.dry_run),
        env("METADATA_TRIES", handler.metadata_tries.unwrap_or(3)),
        env("UPTIME_FROM_FILE", UPTIME),
        env("LOG_LEVEL", handler.log_level.as_deref().unwrap_or("info")),
        env("JSON_LOGGING", handler.json_logging),
        env("ENABLE_PROMETHEUS_SERVER", metrics_port.is_some()),
        env("ENABLE_PROBES_SERVER", handler.probe_port.is_some()),
    ];
    variables.extend(metrics_port.map(|port| env("PROMETHEUS_SERVER_PORT", port)));
    variables.extend(handler.probe_port.map(|port| env("PROBES_SERVER_PORT", port)));
    if let Some(webhook) = &handler.webhook {
        let secret = json!({"name": webhook.secret_name, "key": webhook.secret_key.as_deref().unwrap_or("webhookurl")});
        variables.push(json!({"name": "WEBHOOK_URL", "valueFrom": {"secretKeyRef": secret}}));
        variables.extend(webhook.template.as_ref().map(|template| env("WEBHOOK_TEMPLATE", template)));
    }
    variables
}

fn pod(handler: &NodeTerminationHandler) -> Pod<'_> {
    let settings = &handler.node;
    let metrics_port = settings.metrics.then(|| settings.metrics_port.unwrap_or(NodeTerminationHandler::METRICS_PORT));
    let container = json!({
        "name": NAME,
        "env": variables(handler, metrics_port),
        "volumeMounts": [{"name": "uptime", "mountPath": UPTIME, "readOnly": true}],
        "ports": [handler.probe_port.map(|port| json!({"name": "healthz", "containerPort": port}))],
        "livenessProbe": handler.probe_port.map(|_| probe("healthz", [5, 1, 5], 3)),
        "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"cpu": "100m", "memory": "128Mi"}},
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": 1000,
            "runAsGroup": 1000,
            "readOnlyRootFilesystem": true,
            "allowPrivilegeEscalation": false,
        },
    });
    Pod {
        name: name(settings, NAME),
        settings,
        service_account: handler.service_account(),
        always_tolerated: &[],
        metrics_port,
        containers: vec![("handler", container)],
        spec: json!({
            "priorityClassName": "system-node-critical",
            // On the host's network it reaches instance metadata with a hop limit of 1.
            "hostNetwork": true,
            "dnsPolicy": "ClusterFirstWithHostNet",
            "tolerations": [{"operator": "Exists"}],
            "affinity": never_on(&["fargate"]),
            "securityContext": {"fsGroup": 1000},
            "volumes": [{"name": "uptime", "hostPath": {"path": UPTIME}}],
        }),
    }
}
