//! Where a workload's pods run and what they get. Scheduling types have Kubernetes' own form.
//!
//! An affinity's lists are sets, so that reordering one restarts no pod.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::serde_util::is_default;

/// The pods of one Deployment or DaemonSet.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Pods {
    /// The name of their Deployment or DaemonSet, to adopt one that has another. The default is upstream's.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<String>,
    /// How many there are, for a controller. The default is 2.
    #[serde(skip_serializing_if = "is_default")]
    pub replicas: Option<u32>,
    /// The name of their service account. The default is upstream's.
    #[serde(skip_serializing_if = "is_default")]
    pub service_account: Option<String>,
    /// Node labels that they require, over the workload's `nodeSelector`.
    #[serde(skip_serializing_if = "is_default")]
    pub node_selector: BTreeMap<String, String>,
    /// Tolerations, in place of the defaults. By default a node pod tolerates everything.
    #[serde(skip_serializing_if = "is_default")]
    pub tolerations: Option<Vec<Toleration>>,
    /// Affinities. Each of the three parts that is given replaces its default.
    #[serde(skip_serializing_if = "is_default")]
    pub affinity: Affinity,
    /// Their PriorityClass. The default is `system-cluster-critical` or `system-node-critical`.
    #[serde(skip_serializing_if = "is_default")]
    pub priority_class_name: Option<String>,
    /// Whether they use the node's network. Only the EBS driver's node pods have the choice.
    #[serde(skip_serializing_if = "is_default")]
    pub host_network: bool,
    /// Labels for the pods.
    #[serde(skip_serializing_if = "is_default")]
    pub pod_labels: BTreeMap<String, String>,
    /// Annotations for the pods.
    #[serde(skip_serializing_if = "is_default")]
    pub pod_annotations: BTreeMap<String, String>,
    /// Requests and limits by component, in place of that container's defaults.
    #[serde(skip_serializing_if = "is_default")]
    pub resources: BTreeMap<String, ContainerResources>,
    /// Environment variables for the main container.
    #[serde(skip_serializing_if = "is_default")]
    pub env: BTreeMap<String, String>,
    /// More arguments for the main container.
    #[serde(skip_serializing_if = "is_default")]
    pub extra_args: Vec<String>,
    /// Whether the main container serves Prometheus metrics, with pod annotations to match.
    #[serde(skip_serializing_if = "is_default")]
    pub metrics: bool,
    /// The port of those metrics. The default is upstream's.
    #[serde(skip_serializing_if = "is_default")]
    pub metrics_port: Option<u32>,
}

/// A container's requests and limits.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct ContainerResources {
    /// What it is guaranteed, such as `cpu: 10m`.
    #[serde(skip_serializing_if = "is_default")]
    pub requests: BTreeMap<String, String>,
    /// The most that it may use.
    #[serde(skip_serializing_if = "is_default")]
    pub limits: BTreeMap<String, String>,
}

/// A taint that a pod tolerates.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Toleration {
    /// The taint's key. Without one, every key.
    #[serde(skip_serializing_if = "is_default")]
    pub key: String,
    /// `Equal` (the default) or `Exists`.
    #[serde(skip_serializing_if = "is_default")]
    pub operator: String,
    /// The taint's value, with `Equal`.
    #[serde(skip_serializing_if = "is_default")]
    pub value: String,
    /// The taint's effect. Without one, every effect.
    #[serde(skip_serializing_if = "is_default")]
    pub effect: Option<crate::TaintEffect>,
    /// How long the pod stays after a `NoExecute` taint appears.
    #[serde(skip_serializing_if = "is_default")]
    pub toleration_seconds: Option<i64>,
}

/// Rules for placing a pod.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Affinity {
    /// Which nodes it may run on.
    #[serde(skip_serializing_if = "is_default")]
    pub node_affinity: Option<NodeAffinity>,
    /// Which pods it runs near.
    #[serde(skip_serializing_if = "is_default")]
    pub pod_affinity: Option<PodAffinity>,
    /// Which pods it keeps away from.
    #[serde(skip_serializing_if = "is_default")]
    pub pod_anti_affinity: Option<PodAffinity>,
}

/// Which nodes a pod may run on.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct NodeAffinity {
    /// What a node must match.
    #[serde(skip_serializing_if = "is_default")]
    pub required_during_scheduling_ignored_during_execution: Option<NodeSelector>,
    /// What makes a node a better choice.
    #[serde(skip_serializing_if = "is_default")]
    pub preferred_during_scheduling_ignored_during_execution: BTreeSet<PreferredNodes>,
}

/// A choice of nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct NodeSelector {
    /// A node must match one of these.
    #[serde(skip_serializing_if = "is_default")]
    pub node_selector_terms: BTreeSet<NodeSelectorTerm>,
}

/// Requirements that must all hold for a node.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct NodeSelectorTerm {
    /// On its labels.
    #[serde(skip_serializing_if = "is_default")]
    pub match_expressions: BTreeSet<Requirement>,
    /// On its fields.
    #[serde(skip_serializing_if = "is_default")]
    pub match_fields: BTreeSet<Requirement>,
}

/// Nodes that are preferred.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct PreferredNodes {
    /// From 1 to 100.
    #[serde(skip_serializing_if = "is_default")]
    pub weight: u32,
    /// The nodes.
    #[serde(skip_serializing_if = "is_default")]
    pub preference: NodeSelectorTerm,
}

/// A condition on one label or field.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Requirement {
    /// The label or field.
    #[serde(skip_serializing_if = "is_default")]
    pub key: String,
    /// `In`, `NotIn`, `Exists` or `DoesNotExist`; for nodes also `Gt` or `Lt`.
    #[serde(skip_serializing_if = "is_default")]
    pub operator: String,
    /// What the operator compares with.
    #[serde(skip_serializing_if = "is_default")]
    pub values: BTreeSet<String>,
}

/// Which pods a pod runs near, or away from.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct PodAffinity {
    /// Terms that must hold.
    #[serde(skip_serializing_if = "is_default")]
    pub required_during_scheduling_ignored_during_execution: BTreeSet<PodAffinityTerm>,
    /// Terms that make a node a better choice.
    #[serde(skip_serializing_if = "is_default")]
    pub preferred_during_scheduling_ignored_during_execution: BTreeSet<PreferredPods>,
}

/// A weighted choice of pods.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct PreferredPods {
    /// From 1 to 100.
    #[serde(skip_serializing_if = "is_default")]
    pub weight: u32,
    /// The pods.
    #[serde(skip_serializing_if = "is_default")]
    pub pod_affinity_term: PodAffinityTerm,
}

/// A choice of pods, and what counts as near them.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct PodAffinityTerm {
    /// The node label whose value two pods share when they are near.
    #[serde(skip_serializing_if = "is_default")]
    pub topology_key: String,
    /// The pods.
    #[serde(skip_serializing_if = "is_default")]
    pub label_selector: Option<LabelSelector>,
    /// Their namespaces, by name.
    #[serde(skip_serializing_if = "is_default")]
    pub namespaces: BTreeSet<String>,
    /// Their namespaces, by label.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace_selector: Option<LabelSelector>,
    /// Labels whose values they must share with the new pod.
    #[serde(skip_serializing_if = "is_default")]
    pub match_label_keys: BTreeSet<String>,
    /// Labels whose values they must not share with it.
    #[serde(skip_serializing_if = "is_default")]
    pub mismatch_label_keys: BTreeSet<String>,
}

/// A choice of objects by their labels.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct LabelSelector {
    /// Labels that must be present.
    #[serde(skip_serializing_if = "is_default")]
    pub match_labels: BTreeMap<String, String>,
    /// Conditions that must hold.
    #[serde(skip_serializing_if = "is_default")]
    pub match_expressions: BTreeSet<Requirement>,
}
