//! User data. Any change to these bytes rolls the nodes, so they are a stored format.

use fitout_spec::{AmiFamily, NodeGroup};
use serde_json::{Value, json};

use crate::live::{Cluster, Sensitive};

/// EC2's limit.
const MAX_BYTES: usize = 16 * 1024;

/// `None` when EKS's own bootstrap is all that the group needs.
pub fn render(spec: &NodeGroup, cluster: &Cluster) -> Result<Option<Sensitive>, String> {
    let text = match spec.ami_family() {
        AmiFamily::Al2023 => mime(spec, cluster),
        AmiFamily::Bottlerocket => bottlerocket(spec, cluster)?,
    };
    match text {
        Some(text) if text.len() > MAX_BYTES => Err(format!(
            "the user data comes to {} bytes and EC2 takes {MAX_BYTES}. \
             Shorten the scripts, or have one fetch the rest",
            text.len()
        )),
        text => Ok(text.map(Sensitive)),
    }
}

/// Sorted, as their order in the file means nothing.
fn taints(spec: &NodeGroup) -> Vec<(&str, String)> {
    let mut taints: Vec<_> =
        spec.taints.iter().map(|it| (&*it.key, format!("{}:{}", it.value, it.effect.as_kubernetes()))).collect();
    taints.sort();
    taints
}

/// EKS merges nothing into a custom AMI's user data, and its own taints arrive only after a node has joined.
fn node_config(spec: &NodeGroup, cluster: &Cluster) -> Option<Value> {
    let mut config = Value::Null;
    if !spec.kubelet.is_empty() {
        config["kubelet"]["config"] = json!(spec.kubelet);
    }
    if spec.ami.id.is_some() {
        config["cluster"] = json!({
            "name": cluster.name,
            "apiServerEndpoint": cluster.endpoint,
            "certificateAuthority": cluster.certificate_authority,
            "cidr": cluster.service_cidr,
        });
        let labels: Vec<_> = spec.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let taints: Vec<_> = taints(spec).iter().map(|(key, rest)| format!("{key}={rest}")).collect();
        let flags = [("node-labels", labels), ("register-with-taints", taints)]
            .into_iter()
            .filter(|(_, items)| !items.is_empty());
        let flags: Vec<_> = flags.map(|(flag, items)| format!("--{flag}={}", items.join(","))).collect();
        if !flags.is_empty() {
            config["kubelet"]["flags"] = json!(flags);
        }
    }
    (!config.is_null()).then(|| json!({ "apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": config }))
}

fn mime(spec: &NodeGroup, cluster: &Cluster) -> Option<String> {
    // JSON is YAML, and leaves no doubt about what is text.
    let config = node_config(spec, cluster).map(|config| ("application/node.eks.aws", format!("{config:#}")));
    let scripts = spec.scripts.iter().map(|script| {
        let interpreter = if script.starts_with("#!") { "" } else { "#!/bin/bash\n" };
        ("text/x-shellscript; charset=\"utf-8\"", format!("{interpreter}{script}"))
    });
    let parts: Vec<_> = config.into_iter().chain(scripts).collect();
    // Fixed, unless a script happens to hold it.
    let boundary =
        (0..).map(|n| format!("FITOUT-{n}-BOUNDARY")).find(|it| parts.iter().all(|(_, body)| !body.contains(it)))?;
    let body: String =
        parts.iter().map(|(kind, body)| format!("--{boundary}\nContent-Type: {kind}\n\n{body}\n")).collect();
    (!parts.is_empty()).then(|| {
        format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"{boundary}\"\n\n{body}--{boundary}--\n")
    })
}

fn bottlerocket(spec: &NodeGroup, cluster: &Cluster) -> Result<Option<String>, String> {
    let mut settings = json!({});
    if spec.ami.id.is_some() {
        let mut by_key: std::collections::BTreeMap<_, Vec<_>> = Default::default();
        for (key, rest) in taints(spec) {
            by_key.entry(key).or_default().push(rest);
        }
        settings["kubernetes"] = json!({
            "cluster-name": cluster.name,
            "api-server": cluster.endpoint,
            "cluster-certificate": cluster.certificate_authority,
            "node-labels": spec.labels,
            "node-taints": by_key,
        });
    } else if spec.bottlerocket.is_empty() {
        return Ok(None);
    }
    json_patch::merge(&mut settings, &json!(spec.bottlerocket));
    let text = toml::to_string(&json!({ "settings": settings }));
    text.map(Some).map_err(|cause| format!("`bottlerocket` cannot be written as TOML: {cause}"))
}
