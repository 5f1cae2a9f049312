//! Checks of what goes into a node's user data.

use serde_json::Value;

use super::Checker;
use crate::{AmiFamily, KeyPath, NodeGroup};

const MAX_USER_DATA: usize = 16 * 1024;

fn holds_null(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(holds_null),
        Value::Object(fields) => fields.values().any(holds_null),
        other => other.is_null(),
    }
}

/// The sections of Bottlerocket's settings, in its variants for Kubernetes.
const BOTTLEROCKET_SETTINGS: &str = "autoscaling aws boot bootstrap-commands bootstrap-containers cloudformation \
    container-registry container-runtime container-runtime-plugins dns host-containers image-verifier-plugins kernel \
    kubelet-device-plugins kubernetes metrics motd network ntp nvidia-container-runtime oci-defaults oci-hooks pki updates";

impl Checker<'_> {
    /// Bottlerocket does not boot with a setting that it does not know. Its releases add some, so this only warns.
    fn bottlerocket_setting(&mut self, at: &KeyPath, key: &str, value: &Value) {
        if key != "settings" && !BOTTLEROCKET_SETTINGS.split_whitespace().any(|known| known == key) {
            self.problems
                .warn(at, "is no Bottlerocket setting that fitout knows, and a node does not boot with an unknown one");
        }
        let names = value.as_object().filter(|_| key == "kubernetes").into_iter().flat_map(|settings| settings.keys());
        for name in names.filter(|name| name.contains(|c: char| c.is_ascii_uppercase() || c == '_')) {
            self.problems.warn(
                at.key(name),
                "Bottlerocket spells its settings like `max-pods`, and does not boot with an unknown one",
            );
        }
    }

    fn node_config(&mut self, at: &KeyPath, group: &NodeGroup) {
        let is_al2 = group.ami.type_.as_ref().is_some_and(|name| name.starts_with("AL2_"));
        self.refuse_if(is_al2 && !group.node_config.is_empty(), at.clone(), "needs AL2023, not Amazon Linux 2");
        for (key, value) in &group.node_config {
            if ["apiVersion", "kind", "spec"].contains(&&**key) {
                self.problems.add(at.key(key), "write only what stands under a NodeConfig's `spec`");
            } else {
                self.refuse_if(!value.is_object(), at.key(key), "must be a map");
            }
        }
        let Some(kubelet) = group.node_config.get("kubelet") else { return };
        let twice = !kubelet["config"].is_null() && !group.kubelet.is_empty();
        self.refuse_if(
            twice,
            at.key("kubelet").key("config"),
            "the group's `kubelet` sets the same; keep one of the two",
        );
        let is_list = kubelet["flags"].is_null() || kubelet["flags"].is_array();
        self.refuse_if(!is_list, at.key("kubelet").key("flags"), "must be a list, such as `[--max-pods=58]`");
    }

    /// No message here quotes a value: user data may hold secrets.
    pub(super) fn user_data(&mut self, at: &KeyPath, group: &NodeGroup) {
        if group.ami_family() == AmiFamily::Bottlerocket {
            self.refuse_keys(
                at,
                group,
                &["kubelet", "nodeConfig", "scripts"],
                "Bottlerocket does not take this; use the `bottlerocket` settings",
            );
        } else {
            self.refuse_keys(at, group, &["bottlerocket"], "needs `ami: {family: bottlerocket}`");
        }
        for (key, value) in &group.bottlerocket {
            let at = at.key("bottlerocket").key(key);
            self.bottlerocket_setting(&at, key, value);
            self.refuse_if(key == "settings", at.clone(), "leave out the `settings` level");
            self.refuse_if(holds_null(value), at, "holds a key without a value, which TOML cannot express");
        }
        for (index, script) in group.scripts.iter().enumerate() {
            self.refuse_if(script.trim().is_empty(), at.key("scripts").index(index), "this script is empty");
            let is_config = script.contains("node.eks.aws/")
                && ["apiVersion:", "kind:", "---", "{"].iter().any(|start| script.trim_start().starts_with(start));
            if is_config || script.trim_start().starts_with("MIME-Version:") || script.starts_with("#cloud-config") {
                self.problems.warn(
                    at.key("scripts").index(index),
                    "this is no shell script, and would be run as one; a NodeConfig's `spec` goes under `nodeConfig`",
                );
            }
        }
        self.node_config(&at.key("nodeConfig"), group);
        let settings = group
            .kubelet
            .iter()
            .chain(&group.node_config)
            .chain(&group.bottlerocket)
            .map(|(key, value)| key.len() + value.to_string().len());
        let size: usize = settings.chain(group.scripts.iter().map(String::len)).sum();
        if size > MAX_USER_DATA {
            let at = if group.scripts.is_empty() { at.clone() } else { at.key("scripts") };
            self.problems.add(
                at,
                format!("scripts and settings come to {size} bytes, and EC2 takes {MAX_USER_DATA} of user data"),
            );
        }
    }
}
