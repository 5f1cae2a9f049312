//! Reading a workload that another tool installed: what it is, how it is set, and what fitout's own would lack.

mod container;
mod draft;
mod options;
mod pods;

pub use container::{Container, Flag, is_harmless, optional_source};
pub use draft::Settings;
use fitout_spec::{Descriptor, EbsCsi, EfsCsi, NodeTerminationHandler};
use serde_json::Value;

/// For each workload, how its image's name ends and what upstream calls its main container.
const SIGNS: [(&Descriptor, &str, &str); 3] = [
    (&EbsCsi::DESCRIPTOR, "aws-ebs-csi-driver", "ebs-plugin"),
    (&EfsCsi::DESCRIPTOR, "aws-efs-csi-driver", "efs-plugin"),
    (&NodeTerminationHandler::DESCRIPTOR, "aws-node-termination-handler", "aws-node-termination-handler"),
];

/// A live Deployment or DaemonSet that runs one of the workloads.
#[derive(Clone, Copy, Debug)]
pub struct Runner<'a> {
    /// Which one.
    pub workload: &'static Descriptor,
    /// The whole of it.
    pub object: &'a Value,
    main: Container<'a>,
}

impl<'a> Runner<'a> {
    /// Judges by what it runs, as the names of objects and their labels follow the release.
    pub fn of(object: &'a Value) -> Option<Self> {
        let pod = &object["spec"]["template"]["spec"];
        let containers = || items(&pod["containers"]).iter().map(Container);
        SIGNS.into_iter().find_map(|(workload, image, name)| {
            let by_name = containers().find(|it| it.name() == name || it.image().0.ends_with(image));
            // A renamed copy of a node plugin still has to put its socket where the kubelet looks.
            let by_socket = || {
                let folder = format!("/plugins/{}", workload.driver.as_ref()?.name);
                let mut paths = items(&pod["volumes"]).iter().filter_map(|it| it["hostPath"]["path"].as_str());
                let has_folder = paths.any(|path| path.trim_end_matches('/').ends_with(&folder));
                containers().find(|it| has_folder && it.flag("endpoint").is_some())
            };
            Some(Self { workload, object, main: by_name.or_else(by_socket)? })
        })
    }

    /// Its `metadata.name`.
    pub fn name(&self) -> &'a str {
        self.object["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// Its `metadata.namespace`.
    pub fn namespace(&self) -> &'a str {
        self.object["metadata"]["namespace"].as_str().unwrap_or_default()
    }

    /// The spec of its pods.
    pub fn pod(&self) -> &'a Value {
        &self.object["spec"]["template"]["spec"]
    }

    /// The name of its pods' service account.
    pub fn account(&self) -> &'a str {
        self.pod()["serviceAccountName"].as_str().unwrap_or("default")
    }

    /// Its pods' annotations, less those that only force a restart.
    pub fn annotations(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        let all = self.object["spec"]["template"]["metadata"]["annotations"].as_object().into_iter().flatten();
        let meant = all.filter(|(key, _)| !key.starts_with("checksum/") && !key.ends_with("/restartedAt"));
        meant.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)))
    }

    /// Whether it is a DaemonSet.
    pub fn is_on_each_node(&self) -> bool {
        self.object["kind"] == "DaemonSet"
    }

    /// Whether it is the handler in queue mode, which fitout does not offer.
    pub fn is_queue_processor(&self) -> bool {
        self.workload.driver.is_none() && !self.is_on_each_node()
    }

    /// Whether it is for Windows nodes, which fitout does not cover.
    pub fn is_for_windows(&self) -> bool {
        ["kubernetes.io/os", "beta.kubernetes.io/os"].iter().any(|key| self.pod()["nodeSelector"][key] == "windows")
    }

    /// The key that holds its pods' settings.
    pub fn pods_key(&self) -> &'static str {
        if self.is_on_each_node() { "node" } else { "controller" }
    }

    fn container(&self, name: &str) -> Option<Container<'a>> {
        items(&self.pod()["containers"]).iter().map(Container).find(|it| it.name() == name)
    }
}

/// The items of a list, and none of anything else.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The value with every list in it sorted, to compare what means the same in any order.
pub fn unordered(value: &Value) -> Value {
    match value {
        Value::Object(map) => map.iter().map(|(key, inner)| (key.clone(), unordered(inner))).collect(),
        Value::Array(list) => {
            let mut list: Vec<_> = list.iter().map(unordered).collect();
            list.iter_mut().for_each(Value::sort_all_objects);
            list.sort_by_cached_key(Value::to_string);
            list.into()
        }
        _ => value.clone(),
    }
}
