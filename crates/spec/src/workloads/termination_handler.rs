//! The node termination handler's settings.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::serde_util::is_default;

workload! {
    /// The AWS node termination handler, which drains a node when its instance metadata announces its end.
    NodeTerminationHandler {
        /// Whether to drain on a Spot interruption notice. The default is `true`.
        pub spot_interruption_draining: Option<bool>,
        /// Whether to drain before scheduled maintenance. The default is `true`.
        pub scheduled_event_draining: Option<bool>,
        /// Whether to drain when the Auto Scaling group ends the instance. The default is `true`.
        pub asg_lifecycle_draining: Option<bool>,
        /// Whether to cordon on a rebalance recommendation.
        pub rebalance_monitoring: bool,
        /// Whether to drain on a rebalance recommendation.
        pub rebalance_draining: bool,
        /// Whether to evict pods that use an emptyDir. The default is `true`; with `false` such a pod fails the drain.
        pub delete_local_data: Option<bool>,
        /// Whether a drain passes over DaemonSet pods. The default is `true`.
        pub ignore_daemon_sets: Option<bool>,
        /// Seconds that each pod gets to stop. The default, -1, keeps each pod's own.
        pub pod_termination_grace_period: Option<i32>,
        /// Seconds that a drain may take. The default is 120.
        pub node_termination_grace_period: Option<u32>,
        /// Whether to cordon without draining.
        pub cordon_only: bool,
        /// Whether to taint the node as well.
        pub taint_node: bool,
        /// Whether to take the node out of load balancers first.
        pub exclude_from_load_balancers: bool,
        /// Whether to record Kubernetes events.
        pub emit_kubernetes_events: bool,
        /// Whether only to log what it would do.
        pub dry_run: bool,
        /// Attempts at each metadata request. The default is 3.
        pub metadata_tries: Option<u32>,
        /// `info` (the default), `debug` or `error`.
        pub log_level: Option<String>,
        /// Whether to log JSON.
        pub json_logging: bool,
        /// A host port for a liveness probe. By default there is no probe.
        pub probe_port: Option<u32>,
        /// Where to post a notice of each event.
        pub webhook: Option<Webhook>,
    }
}

impl NodeTerminationHandler {
    /// Its key under `workloads`.
    pub const KEY: &'static str = "nodeTerminationHandler";
    /// Its fixed facts.
    pub const DESCRIPTOR: super::Descriptor = super::Descriptor {
        key: Self::KEY,
        part: "node-termination-handler",
        daemon_set: "aws-node-termination-handler",
        driver: None,
    };
    /// Where it serves metrics, if they are on.
    pub const METRICS_PORT: u32 = 9092;

    /// The file's name for it, or upstream's.
    pub fn service_account(&self) -> &str {
        self.node.service_account.as_deref().unwrap_or("aws-node-termination-handler")
    }
}

/// A webhook. Its URL is a credential, so it comes from a Secret.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Webhook {
    /// A Secret in the handler's namespace that holds the URL.
    pub secret_name: String,
    /// The URL's key in that Secret. The default is `webhookurl`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub secret_key: Option<String>,
    /// A Go template for the request's body.
    #[serde(default, skip_serializing_if = "is_default")]
    pub template: Option<String>,
}
