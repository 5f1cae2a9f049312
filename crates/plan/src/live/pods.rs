//! Nodes, pods, and what decides where pods run and how many.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    /// Only those under `fitout/`.
    pub annotations: BTreeMap<String, String>,
    pub taints: Vec<NodeTaint>,
    pub ready: bool,
    pub unschedulable: bool,
    pub created_at: Option<Timestamp>,
}

/// A taint, with its effect as Kubernetes spells it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NodeTaint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Toleration {
    pub key: String,
    pub operator: String,
    pub value: String,
    pub effect: String,
}

/// One expression of a node selector. The key `metadata.name` stands for the node's name.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Requirement {
    pub key: String,
    pub operator: String,
    pub values: Vec<String>,
}

/// A required node affinity: a node must meet every requirement of one term. No terms means any node.
pub type NodeTerms = Vec<Vec<Requirement>>;

/// What a pod demands of its node.
#[derive(Clone, Debug, Default)]
pub struct Demands {
    pub node_selector: BTreeMap<String, String>,
    pub node_affinity: NodeTerms,
    pub tolerations: Vec<Toleration>,
    /// The topology keys of its required anti-affinity to pods like itself.
    pub apart_by: Vec<String>,
    /// The names of the PersistentVolumeClaims that it mounts.
    pub claims: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub created_at: Timestamp,
    pub labels: BTreeMap<String, String>,
    pub node: Option<String>,
    pub controller: Option<Controller>,
    pub demands: Demands,
    pub mirror: bool,
    /// It is meant to end, as a Job's pod is, so nothing need take its place.
    pub runs_once: bool,
    /// Succeeded or Failed.
    pub finished: bool,
    pub terminating: bool,
    pub ready: bool,
    /// Why it is not Ready: the scheduler's message, a container's waiting reason, or the Ready condition's.
    pub trouble: Option<String>,
    /// The role that IRSA injected when the pod was made (`AWS_ROLE_ARN`).
    pub irsa_role: Option<String>,
    /// It was given the Pod Identity agent's address when it was made.
    pub pod_identity: bool,
}

impl fmt::Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pod {}/{}", self.namespace, self.name)
    }
}

/// An object that makes pods. The record stores it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Controller {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Controller {
    /// Whether it is Kubernetes' own kind of this name, and not an operator's.
    pub fn is(&self, kind: &str) -> bool {
        self.api_version == "apps/v1" && self.kind == kind
    }
}

impl fmt::Display for Controller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// What a controller says it wants.
#[derive(Clone, Debug, PartialEq)]
pub enum Scale {
    Wants {
        replicas: usize,
        /// Selects its pods, in the syntax of a query. An operator may leave it empty.
        selector: String,
        /// Why it cannot make pods, if it says so itself.
        refusal: Option<String>,
        /// The `nodeName` in a Deployment's template.
        node_name: Option<String>,
    },
    /// Its kind has no scale subresource, or it has not set its replicas.
    Unknown,
    Gone,
}

/// A Deployment or StatefulSet, as its own status has it.
#[derive(Clone, Debug, Default)]
pub struct Replicas {
    pub controller: Controller,
    pub wanted: usize,
    pub ready: usize,
    pub images: Vec<String>,
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, Default)]
pub struct Budget {
    pub namespace: String,
    pub name: String,
    /// A label selector as Kubernetes writes it; null selects nothing.
    pub selector: Value,
    pub disruptions_allowed: i32,
    pub desired_healthy: i32,
    pub expected_pods: i32,
    /// An operator keeps it, and may give way when it sees a cordon or an eviction.
    pub operated: bool,
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PodDisruptionBudget {}/{}", self.namespace, self.name)
    }
}

/// The nodes that Karpenter or EKS Auto Mode may add.
#[derive(Clone, Debug, Default)]
pub struct NodePool {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub requirements: Vec<Requirement>,
    pub taints: Vec<NodeTaint>,
}
