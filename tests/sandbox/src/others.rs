//! Nodes and pods that belong to someone else. The nodes are in no node group, and a taint keeps a test's pods off.

use serde_json::json;

use crate::Sandbox;

impl Sandbox {
    /// Adds Ready pods of 8 KB each, labelled `app=others`, with nodes and namespaces of their own.
    pub fn add_others_pods(&self, count: usize) {
        self.order("add_others_pods", json!({ "count": count }));
    }

    /// Adds a NotReady node. Pods that tolerate its taints, as a DaemonSet's may, neither start nor end there.
    pub fn add_unready_node(&self, name: &str) {
        self.order("add_unready_node", json!({ "name": name }));
    }
}
