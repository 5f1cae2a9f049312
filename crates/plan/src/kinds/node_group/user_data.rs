//! User data. Any change to these bytes rolls the nodes, so they are a stored format.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use fitout_spec::{AmiFamily, NodeGroup};
use serde_json::{Value, json};

use crate::live::{Cluster, Sensitive};

/// EC2's limit.
const MAX_BYTES: usize = 16 * 1024;
const SCRIPT_TYPE: &str = "Content-Type: text/x-shellscript; charset=\"utf-8\"";

/// `None` when EKS's own bootstrap is all that the group needs.
pub fn render(spec: &NodeGroup, cluster: &Cluster) -> Result<Option<Sensitive>, String> {
    let text = match spec.ami_family() {
        // A script that fits only as it stands is better sent so than refused.
        AmiFamily::Al2023 => mime(spec, cluster, encoded_part)
            .filter(|text| text.len() <= MAX_BYTES)
            .or_else(|| mime(spec, cluster, raw_part)),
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

/// Whether this is the file's user data with a script that is not ASCII left unencoded, as version 0.1.0 sent it.
pub fn is_unencoded(live: Option<&Sensitive>, spec: &NodeGroup, cluster: &Cluster) -> bool {
    !spec.scripts.iter().all(|script| script.is_ascii())
        && live.map(|it| &it.0) == mime(spec, cluster, raw_part).as_ref()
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
    if spec.ami.joins_by_script {
        return None;
    }
    let mut config = Value::Null;
    if !spec.node_config.is_empty() {
        config = json!(spec.node_config);
    }
    if !spec.kubelet.is_empty() {
        config["kubelet"]["config"] = json!(spec.kubelet);
    }
    if spec.ami.id.is_some() {
        let joining = json!({
            "name": cluster.name,
            "apiServerEndpoint": cluster.endpoint,
            "certificateAuthority": cluster.certificate_authority,
            "cidr": cluster.service_cidr,
        });
        json_patch::merge(&mut config["cluster"], &joining);
        let labels: Vec<_> = spec.labels.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let taints: Vec<_> = taints(spec).iter().map(|(key, rest)| format!("{key}={rest}")).collect();
        let flags = [("node-labels", labels), ("register-with-taints", taints)]
            .into_iter()
            .filter(|(_, items)| !items.is_empty());
        let mut flags: Vec<_> = flags.map(|(flag, items)| json!(format!("--{flag}={}", items.join(",")))).collect();
        flags.extend(
            spec.node_config
                .get("kubelet")
                .and_then(|kubelet| kubelet["flags"].as_array())
                .into_iter()
                .flatten()
                .cloned(),
        );
        if !flags.is_empty() {
            config["kubelet"]["flags"] = json!(flags);
        }
    }
    (!config.is_null()).then(|| json!({ "apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": config }))
}

/// A script's MIME part, from its headers on.
fn raw_part(script: &str) -> String {
    format!("{SCRIPT_TYPE}\n\n{script}")
}

/// cloud-init drops or garbles a script that is not ASCII, unless it has a transfer encoding.
fn encoded_part(script: &str) -> String {
    if script.is_ascii() {
        return raw_part(script);
    }
    // MIME allows lines of 76 characters, which hold 57 bytes.
    let lines: Vec<_> = script.as_bytes().chunks(57).map(|line| STANDARD.encode(line)).collect();
    format!("{SCRIPT_TYPE}\nContent-Transfer-Encoding: base64\n\n{}", lines.join("\n"))
}

fn mime(spec: &NodeGroup, cluster: &Cluster, script_part: fn(&str) -> String) -> Option<String> {
    // JSON is YAML, and leaves no doubt about what is text.
    let config =
        node_config(spec, cluster).map(|config| format!("Content-Type: application/node.eks.aws\n\n{config:#}"));
    let scripts = spec.scripts.iter().map(|script| {
        let interpreter = if script.starts_with("#!") { "" } else { "#!/bin/bash\n" };
        script_part(&format!("{interpreter}{script}"))
    });
    let parts: Vec<_> = config.into_iter().chain(scripts).collect();
    // Fixed, unless a script happens to hold it.
    let boundary =
        (0..).map(|n| format!("FITOUT-{n}-BOUNDARY")).find(|it| parts.iter().all(|part| !part.contains(it)))?;
    let body: String = parts.iter().map(|part| format!("--{boundary}\n{part}\n")).collect();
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
