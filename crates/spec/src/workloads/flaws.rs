//! Settings that load, as they always have, and whose pods cannot start.

use serde_json::Value;

use super::{EbsCsi, EfsCsi, Pods, WorkloadCommon, Workloads};
use crate::{KeyPath, Stack};

/// A setting that breaks a workload. Loading warns of it, and a plan refuses only the change that would bring it in.
#[derive(Clone, Debug)]
pub struct Flaw {
    /// The key of the workload.
    pub workload: &'static str,
    /// The setting's place in the file.
    pub at: KeyPath,
    /// The field of a pod's spec or container whose change brings it in.
    pub field: &'static str,
    /// The cause and the fix.
    pub message: String,
}

impl Workloads {
    /// Those of the workloads that are enabled. `stack` is the one that holds them.
    pub fn flaws(&self, stack: &Stack) -> Vec<Flaw> {
        let mut flaws = Vec::new();
        if let Some(ebs) = self.ebs_csi() {
            let node = patch(ebs.common(), "DaemonSet", &ebs.node, EbsCsi::DESCRIPTOR.daemon_set);
            flaws.extend(lacks_flag(ebs.common(), node, "--csi-mount-point-prefix", [1, 37, 0]));
            flaws.extend(port_clash(ebs, node, stack));
        }
        if let Some(efs) = self.efs_csi() {
            if efs.controller.metrics {
                let controller = patch(efs.common(), "Deployment", &efs.controller, EfsCsi::DRIVER.controller);
                flaws.extend(lacks_flag(efs.common(), controller, "--http-endpoint for `metrics`", [3, 4, 0]));
            }
            if efs.volume_attach_limit.is_some() {
                let node = patch(efs.common(), "DaemonSet", &efs.node, EfsCsi::DESCRIPTOR.daemon_set);
                flaws.extend(lacks_flag(efs.common(), node, "--volume-attach-limit", [2, 1, 13]));
            }
        }
        flaws
    }
}

/// The address of a patched Deployment or DaemonSet, and the patch to its pods' spec.
type Patch<'a> = Option<(&'a String, &'a Value)>;

fn patch<'a>(workload: WorkloadCommon<'a>, kind: &str, pods: &Pods, usual: &str) -> Patch<'a> {
    let address = format!("{kind}/{}/{}", workload.namespace, pods.name.as_deref().unwrap_or(usual));
    workload.patches.get_key_value(&address).map(|(address, patch)| (address, &patch["spec"]["template"]["spec"]))
}

fn patched_containers(patch: Patch<'_>) -> impl Iterator<Item = &Value> {
    patch.and_then(|(_, spec)| spec["containers"].as_array()).into_iter().flatten()
}

fn lacks_flag(workload: WorkloadCommon, patch: Patch, flag: &str, since: [u64; 3]) -> Option<Flaw> {
    // Whoever replaces the plugin's arguments or image has seen to it.
    let is_plugin = |container: &&Value| container["name"].as_str().is_some_and(|name| name.ends_with("-plugin"));
    if patched_containers(patch).filter(is_plugin).any(|it| !it["args"].is_null() || !it["image"].is_null()) {
        return None;
    }
    let at = KeyPath::from(["workloads", workload.key]);
    let (version, at) = match workload.version {
        Some(version) => (version.trim_start_matches('v'), at.key("version")),
        // A tag of another form may be anyone's own build.
        None => {
            let tag = workload.images.get("driver")?.tag.as_deref()?;
            (tag.strip_prefix('v')?, at.key("images").key("driver").key("tag"))
        }
    };
    let numbers: Vec<u64> = version.split(['.', '-', '@']).take(3).map_while(|part| part.parse().ok()).collect();
    let [major, minor, fix] = since;
    let message = format!(
        "the driver would not start: fitout passes {flag}, which this version lacks. Use v{major}.{minor}.{fix} or \
         later"
    );
    (<[u64; 3]>::try_from(numbers).ok()? < since).then_some(Flaw {
        workload: workload.key,
        at,
        field: "image",
        message,
    })
}

fn port_clash(ebs: &EbsCsi, patch: Patch, stack: &Stack) -> Option<Flaw> {
    let (address, spec) = patch?;
    let has_efs = stack.workloads.efs_csi().is_some() || stack.addons.contains_key(EfsCsi::DRIVER.addon);
    let moves_port = patched_containers(patch)
        .any(|it| it["name"] == "node-driver-registrar" && (!it["args"].is_null() || !it["ports"].is_null()));
    (spec["hostNetwork"] == true && has_efs && !ebs.node.host_network && !moves_port).then(|| Flaw {
        workload: EbsCsi::KEY,
        at: KeyPath::from(["workloads", EbsCsi::KEY, "patches", address]),
        field: "hostNetwork",
        message: "on the host's network, the EBS node pods clash with the EFS node pods on port 9809. Set \
                  `node.hostNetwork: true` instead, which moves that port"
            .into(),
    })
}
