//! Every read of the cluster.

use serde_json::Value;

use super::*;
use crate::core::{Query, reads};

reads! {
    KubeQuery -> KubeAnswer:
    /// Across namespaces, each with its `apiVersion`, `kind` and managed fields. An empty selector takes all.
    Objects objects(kind: ObjectKind, selector: String) -> Vec<Value>;
    /// One object, whoever owns it.
    Object object(target: ObjectRef) -> Option<Value>;
    /// Whether the apiserver serves a custom kind.
    Served served(kind: ObjectKind) -> bool;
    /// Every kind that the apiserver serves.
    Apis apis() -> Apis;
    /// The metadata of everything in a namespace, of every kind that can be listed, each with its `kind`.
    NamespaceContents namespace_contents(namespace: String) -> Vec<Value>;
    /// Every node.
    Nodes nodes() -> Vec<Node>;
    /// An empty namespace takes them all.
    Pods pods(namespace: String) -> Vec<Pod>;
    /// The pods on one node.
    PodsOn pods_on(node: String) -> Vec<Pod>;
    /// An empty namespace or selector takes them all.
    PodsLabelled pods_labelled(namespace: String, selector: String) -> Vec<Pod>;
    /// The pods that run as one service account.
    PodsOfAccount pods_of_account(namespace: String, account: String) -> Vec<Pod>;
    /// From a Deployment itself, and from the scale subresource of any other kind.
    Scale scale(controller: Controller) -> Scale;
    /// The latest event that says why the controller could not make a pod.
    CreationFailure creation_failure(controller: Controller) -> Option<String>;
    /// In all namespaces.
    Deployments deployments() -> Vec<Replicas>;
    /// In all namespaces.
    StatefulSets stateful_sets() -> Vec<Replicas>;
    /// `None` in a cluster that has no such kind.
    NodePools node_pools() -> Option<Vec<NodePool>>;
    /// Every PodDisruptionBudget.
    Budgets budgets() -> Vec<Budget>;
    /// Every PersistentVolume.
    Volumes volumes() -> Vec<Volume>;
    /// Whether fitout may do this; an empty namespace means all. `resource` may be `pods/eviction`.
    Allowed allowed(verb: String, group: String, resource: String, namespace: String) -> bool;
}

impl From<KubeQuery> for Query {
    fn from(query: KubeQuery) -> Self {
        Self::Kube(query)
    }
}
