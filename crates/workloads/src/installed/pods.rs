//! The keys that every workload has for its images and pods. One that changes nothing stays out.

use serde_json::{Map, Value, json};

use super::{Container, Runner, Settings, is_harmless, items, unordered};
use crate::images::registry_of;

/// Pod labels that a chart or a selector brings.
const STOCK_LABELS: [&str; 5] = ["app.kubernetes.io/", "helm.sh/", "kubernetes.io/os", "k8s-app", "fitout/"];

/// The containers of `live` that `own` has too, each with its component and its counterpart.
fn matched<'a>(live: Runner<'a>, own: Runner<'a>) -> Vec<(&'static str, Container<'a>, Container<'a>)> {
    let each = items(&own.pod()["containers"]).iter().map(Container).filter_map(|container| {
        let component = match container.name() {
            "csi-provisioner" => "provisioner",
            "csi-attacher" => "attacher",
            "csi-resizer" => "resizer",
            "csi-snapshotter" => "snapshotter",
            "node-driver-registrar" | "csi-driver-registrar" => "registrar",
            "liveness-probe" => "livenessProbe",
            _ => return Some((if own.workload.driver.is_some() { "driver" } else { "handler" }, live.main, container)),
        };
        Some((component, live.container(container.name())?, container))
    });
    each.collect()
}

impl Settings {
    /// A driver that is too old for fitout's arguments gets the default version, and so do its sidecars.
    pub(super) fn take_images(&mut self, runners: &[Runner]) {
        let main = if self.workload.driver.is_some() { "driver" } else { "handler" };
        let (repository, tag) = runners[0].main.image();
        self.set(&["registry"], registry_of(self.workload.key, main, repository, &self.stack.cluster.region));
        self.is_pinned =
            (tag.starts_with('v') && self.set(&["version"], tag)) || self.set(&["images", main, "tag"], tag);
        for runner in runners {
            let own = self.counterpart(*runner);
            for (component, live, own) in Runner::of(&own).into_iter().flat_map(|own| matched(*runner, own)) {
                // Another repository would lack the tag of fitout's sidecar.
                if !self.is_pinned && component != main {
                    continue;
                }
                let ((repository, tag), (own_repository, own_tag)) = (live.image(), own.image());
                self.set(&["images", component, "repository"], (repository != own_repository).then_some(repository));
                let is_other = component != main && tag != own_tag;
                self.set(&["images", component, "tag"], is_other.then_some(tag));
            }
        }
        let secrets = runners.iter().flat_map(|runner| items(&runner.pod()["imagePullSecrets"]));
        self.set(&["imagePullSecrets"], secrets.map(|it| it["name"].clone()).collect::<Value>());
    }

    pub(super) fn take_pods(&mut self, live: Runner) {
        let own = self.counterpart(live);
        let Some(own) = Runner::of(&own) else { return };
        self.take_account(live, own);
        self.take_placement(live, own);
        let pods = live.pods_key();
        let labels = live.object["spec"]["template"]["metadata"]["labels"].as_object().into_iter().flatten();
        for (key, value) in labels.filter(|(key, _)| !STOCK_LABELS.iter().any(|stock| key.starts_with(stock))) {
            self.set(&[pods, "podLabels", key], value.clone());
        }
        for (key, value) in live.annotations().filter(|(key, _)| own.annotations().all(|(own, _)| own != *key)) {
            self.set(&[pods, "podAnnotations", key], (self.reveal || is_harmless(value)).then_some(value));
        }
        for (component, live, own) in matched(live, own) {
            let has_none = |it: Container| it.0["resources"].as_object().is_none_or(Map::is_empty);
            if live.0["resources"] != own.0["resources"] && !(has_none(live) && has_none(own)) {
                self.set(&[pods, "resources", component], live.0["resources"].clone());
            }
        }
        let flags = live.main.flags_beyond(own.main);
        self.set(&[pods, "extraArgs"], flags.iter().filter_map(|it| it.argument(self.reveal)).collect::<Value>());
        for variable in live.main.variables_beyond(own.main) {
            // In `env`, a `$` would stop being a reference.
            let value = variable["value"].as_str().filter(|it| (self.reveal || is_harmless(it)) && !it.contains('$'));
            self.set(&[pods, "env", variable["name"].as_str().unwrap_or_default()], value);
        }
    }

    fn take_account(&mut self, live: Runner, own: Runner) {
        let keys = [live.pods_key(), "serviceAccount"];
        // Left unset, an account that the file cannot have would be kept at adoption all the same.
        if ![own.account(), "default"].contains(&live.account()) && !self.set(&keys, live.account()) {
            self.set(&keys, own.account());
        }
    }

    fn take_placement(&mut self, live: Runner, own: Runner) {
        let (pods, have, want) = (live.pods_key(), live.pod(), own.pod());
        let differing = |have: &Value, want: &Value| (unordered(have) != unordered(want)).then(|| have.clone());
        self.set(&[pods, "replicas"], differing(&live.object["spec"]["replicas"], &own.object["spec"]["replicas"]));
        self.set(&[pods, "priorityClassName"], differing(&have["priorityClassName"], &want["priorityClassName"]));
        self.set(&[pods, "tolerations"], differing(&json!(items(&have["tolerations"])), &want["tolerations"]));
        for (key, value) in have["nodeSelector"].as_object().into_iter().flatten() {
            self.set(&[pods, "nodeSelector", key], differing(value, &want["nodeSelector"][key]));
        }
        for (part, rules) in have["affinity"].as_object().into_iter().flatten() {
            self.set(&[pods, "affinity", part], differing(rules, &want["affinity"][part]));
        }
    }
}
