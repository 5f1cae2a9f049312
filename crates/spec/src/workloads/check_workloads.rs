//! Checks of the `workloads` key.

use super::check_classes::ebs_classes;
use super::check_pods::{pod_labels, pods, port};
use super::{EbsCsi, EfsCsi, NodeTerminationHandler, Pods, WorkloadCommon, Workloads};
use crate::check::{self, MAX_TAGS, expect, is_like};
use crate::{KeyPath, Problems, Stack, Tags};

pub(super) const FS_TYPES: [&str; 3] = ["ext3", "ext4", "xfs"];
const EFS_HEALTH_PORT: u32 = 9809;
/// Where the EFS node pod runs a proxy for each mount.
const EFS_PROXY_PORTS: std::ops::RangeInclusive<u32> = 20049..=21049;

impl Workloads {
    /// Checks the workloads that are enabled. `stack` is the one that holds them.
    pub fn validate(&self, stack: &Stack, problems: &mut Problems) {
        let at = KeyPath::from(["workloads"]);
        if let Some(ebs) = self.ebs_csi() {
            ebs_csi(problems, &at.key(EbsCsi::KEY), ebs, stack);
        }
        if let Some(efs) = self.efs_csi() {
            efs_csi(problems, &at.key(EfsCsi::KEY), efs);
        }
        if let Some(handler) = self.node_termination_handler() {
            termination_handler(problems, &at.key(NodeTerminationHandler::KEY), handler, stack);
        }
        for flaw in self.flaws(stack) {
            problems.warn(flaw.at, flaw.message);
        }
        let makers: Vec<_> = self.enabled().filter(|workload| workload.create_namespace).collect();
        for (position, later) in makers.iter().enumerate() {
            let isolated = |workload: &WorkloadCommon| workload.network_policies.unwrap_or(true);
            let differs = |one: &&WorkloadCommon| one.namespace == later.namespace && isolated(one) != isolated(later);
            if let Some(earlier) = makers[..position].iter().find(differs) {
                let message = format!("must equal that of `{}`, which makes the same namespace", earlier.key);
                problems.add(at.key(later.key).key("networkPolicies"), message);
            }
        }
    }
}

/// `components` are the workload's images, the main one first.
fn common(problems: &mut Problems, at: &KeyPath, workload: WorkloadCommon, node: &Pods, components: &[&str]) {
    if let Some(version) = workload.version {
        let ok = is_like!(r"v?\d+\.\d+\.\d+(-[\w.-]{1,64})?", version);
        expect(problems, &at.key("version"), ok, version, "a full version such as `v1.2.3`");
        if workload.images.get(components[0]).is_some_and(|image| image.tag.is_some()) {
            problems.add(at.key("version"), format!("`images.{}.tag` sets the same tag; keep one", components[0]));
        }
    }
    check::dns_label(problems, &at.key("namespace"), workload.namespace);
    let built_in = ["default", "kube-system", "kube-public", "kube-node-lease"].contains(&workload.namespace);
    if workload.create_namespace && built_in {
        let message = format!("`{}` belongs to Kubernetes; set `namespace` to one of your own", workload.namespace);
        problems.add(at.key("createNamespace"), message);
    }
    if workload.network_policies == Some(true) && !workload.create_namespace {
        let message = "needs `createNamespace: true`: the policies would cut off every other pod in a shared namespace";
        problems.add(at.key("networkPolicies"), message);
    }
    if let Some(registry) = workload.registry {
        let what = "a registry such as `registry.example.com/mirror`, without a scheme or a trailing slash";
        expect(problems, &at.key("registry"), is_image_name(registry), registry, what);
    }
    for (component, image) in workload.images {
        let at = at.key("images").key(component);
        check::one_of(problems, &at, component, components);
        if let Some(name) = &image.repository {
            let ok = is_image_name(name) && (name.contains('/') || !name.contains(':'));
            expect(problems, &at.key("repository"), ok, name, "an image's name without a scheme or a tag");
        }
        if let Some(tag) = &image.tag {
            let ok = is_like!(r"\w[\w.-]{0,127}(@sha256:[0-9a-f]{64})?", tag);
            expect(problems, &at.key("tag"), ok, tag, "an image tag, or `TAG@sha256:DIGEST`");
        }
    }
    for name in workload.image_pull_secrets {
        check::dns_subdomain(problems, &at.key("imagePullSecrets").item(name), name);
    }
    pod_labels(problems, &at.key("labels"), workload.labels);
    check::annotations(problems, &at.key("annotations"), workload.annotations);
    if workload.annotations.contains_key("eks.amazonaws.com/role-arn") {
        let message = "would give the role to every account of the workload; use `role.arn`";
        problems.add(at.key("annotations").key("eks.amazonaws.com/role-arn"), message);
    }
    check::selector(problems, &at.key("nodeSelector"), workload.node_selector);
    if node.replicas.is_some() {
        problems.add(at.key("node").key("replicas"), "one of these pods runs on each node; remove this");
    }
}

fn fixed_network(problems: &mut Problems, at: &KeyPath, pods: &Pods) {
    if pods.host_network {
        problems.add(at.key("hostNetwork"), "only `ebsCsi.node` has this choice; remove it, or use a patch");
    }
}

fn is_image_name(text: &str) -> bool {
    is_like!(r"[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?(:\d+)?(/[a-z0-9]([a-z0-9._-]*[a-z0-9])?)*", text)
}

pub(super) fn choice(problems: &mut Problems, at: &KeyPath, key: &str, text: &Option<String>, choices: &[&str]) {
    if let Some(text) = text {
        check::one_of(problems, &at.key(key), text, choices);
    }
}

pub(super) fn number(
    problems: &mut Problems,
    at: &KeyPath,
    key: &str,
    value: Option<impl Into<i64>>,
    least: i64,
    most: i64,
) {
    if let Some(value) = value {
        check::in_range(problems, &at.key(key), value, least, most);
    }
}

fn ebs_csi(problems: &mut Problems, at: &KeyPath, ebs: &EbsCsi, stack: &Stack) {
    let components = ["driver", "provisioner", "attacher", "resizer", "snapshotter", "livenessProbe", "registrar"];
    common(problems, at, ebs.common(), &ebs.node, &components);
    pods(problems, &at.key("controller"), &ebs.controller, &components[..6], &[9808]);
    let mut taken = ebs.node_health_ports().to_vec();
    if ebs.node.host_network {
        taken.extend(EFS_PROXY_PORTS.chain([EFS_HEALTH_PORT]));
    }
    pods(problems, &at.key("node"), &ebs.node, &["driver", "registrar", "livenessProbe"], &taken);
    fixed_network(problems, &at.key("controller"), &ebs.controller);
    check::role(problems, &at.key("role"), &ebs.role);
    number(problems, at, "logLevel", ebs.log_level, 0, 10);
    choice(problems, at, "defaultFsType", &ebs.default_fs_type, &FS_TYPES);
    volume_tags(problems, &at.key("volumeTags"), &ebs.volume_tags);
    if let Some(id) = &ebs.cluster_id {
        expect(problems, &at.key("clusterId"), is_like!(r"[A-Za-z0-9][\w-]{0,99}", id), id, "a cluster's name");
    }
    number(problems, at, "volumeAttachLimit", ebs.volume_attach_limit, 1, 1000);
    number(problems, at, "reservedVolumeAttachments", ebs.reserved_volume_attachments, 0, 1000);
    if ebs.volume_attach_limit.is_some() && ebs.reserved_volume_attachments.is_some() {
        problems.add(at.key("reservedVolumeAttachments"), "the driver takes this or `volumeAttachLimit`; keep one");
    }
    ebs_classes(problems, &at.key("storageClasses"), &ebs.storage_classes, stack);
    for (name, class) in &ebs.storage_classes {
        let at = at.key("storageClasses").key(name);
        if class.allow_volume_expansion == Some(true) && !ebs.has_resizer() {
            problems
                .add(at.key("allowVolumeExpansion"), "no volume can grow with `resizer: false`; remove one of them");
        }
    }
    let class_at = at.key("snapshotClass");
    if let Some(name) = &ebs.snapshot_class.name {
        check::dns_subdomain(problems, &class_at.key("name"), name);
    }
    choice(problems, &class_at, "deletionPolicy", &ebs.snapshot_class.deletion_policy, &["Delete", "Retain"]);
    if ebs.snapshot_class != Default::default() && !ebs.has_snapshotter(stack) {
        problems.add(class_at, "needs the `snapshot-controller` add-on, or `snapshotter: true` if you run your own");
    }
}

/// Only EC2 gets these, and it takes any character. The driver splits its flag at commas.
fn volume_tags(problems: &mut Problems, at: &KeyPath, tags: &Tags) {
    let allowed = |text: &str| !text.chars().any(|c| c == ',' || c.is_control());
    for (key, value) in tags {
        let (at, folded) = (at.key(key), key.to_lowercase());
        let ok = (1..=127).contains(&key.chars().count()) && allowed(key);
        expect(problems, &at, ok, key, "a valid tag key: use 1 to 127 characters, and no comma");
        let ok = value.chars().count() <= 256 && allowed(value);
        expect(problems, &at, ok, value, "a valid tag value: use up to 256 characters, and no comma");
        if let Some(prefix) = ["aws:", "fitout:"].iter().find(|prefix| folded.starts_with(**prefix)) {
            problems.add(at, format!("the tag prefix `{prefix}` is reserved; choose another key"));
        } else if is_like!(r"CSIVolumeName|CSIVolumeSnapshotName|(kubernetes\.io|ebs\.csi\.aws\.com/).*", key) {
            problems.add(at, "the driver reserves this tag and would refuse to start; choose another key");
        } else if key.contains('=') || key.trim() != key || value.trim() != value {
            problems.add(at, "the driver cannot take `=` in a key, or a space at either end of a key or value");
        }
    }
    if tags.len() > MAX_TAGS {
        problems.add(at, format!("has {} tags; the limit is {MAX_TAGS}, as the driver adds its own", tags.len()));
    }
}

fn efs_csi(problems: &mut Problems, at: &KeyPath, efs: &EfsCsi) {
    let components = ["driver", "provisioner", "livenessProbe", "registrar"];
    common(problems, at, efs.common(), &efs.node, &components);
    pods(problems, &at.key("controller"), &efs.controller, &components[..3], &[9909]);
    pods(problems, &at.key("node"), &efs.node, &["driver", "registrar", "livenessProbe"], &[EFS_HEALTH_PORT]);
    fixed_network(problems, &at.key("controller"), &efs.controller);
    fixed_network(problems, &at.key("node"), &efs.node);
    if efs.node.metrics {
        problems.add(at.key("node").key("metrics"), "only the EFS controller serves metrics; remove this");
    }
    check::role(problems, &at.key("role"), &efs.role);
    number(problems, at, "logLevel", efs.log_level, 0, 10);
    number(problems, at, "volumeAttachLimit", efs.volume_attach_limit, 1, 1000);
    check::tags(problems, &at.key("tags"), &efs.tags);
    for key in efs.tags.keys().filter(|key| key.starts_with("efs.csi.aws.com/")) {
        problems.add(at.key("tags").key(key), "the driver finds its access points by this prefix; choose another key");
    }
}

fn termination_handler(problems: &mut Problems, at: &KeyPath, handler: &NodeTerminationHandler, stack: &Stack) {
    // The handler shares the host's network with the EFS node pod.
    let mut taken = Vec::new();
    if stack.workloads.efs_csi().is_some() {
        taken.extend(EFS_PROXY_PORTS.chain([EFS_HEALTH_PORT]));
    }
    if let Some(ebs) = stack.workloads.ebs_csi().filter(|ebs| ebs.node.host_network) {
        taken.extend(ebs.node_health_ports().into_iter().chain(ebs.node_metrics_port()));
    }
    common(problems, at, handler.common(), &handler.node, &["handler"]);
    fixed_network(problems, &at.key("node"), &handler.node);
    if handler.node.metrics && handler.node.metrics_port.is_none() {
        port(problems, &at.key("node").key("metrics"), NodeTerminationHandler::METRICS_PORT, &taken);
    }
    pods(problems, &at.key("node"), &handler.node, &["handler"], &taken);
    if handler.node.metrics {
        taken.push(handler.node.metrics_port.unwrap_or(NodeTerminationHandler::METRICS_PORT));
    }
    if let Some(number) = handler.probe_port {
        port(problems, &at.key("probePort"), number, &taken);
    }
    if handler.registry.as_deref() == Some("eks") {
        problems.add(at.key("registry"), "EKS's registry has no copy of the handler; name a mirror of your own");
    }
    number(problems, at, "podTerminationGracePeriod", handler.pod_termination_grace_period, -1, 86_400);
    number(problems, at, "nodeTerminationGracePeriod", handler.node_termination_grace_period, 1, 86_400);
    number(problems, at, "metadataTries", handler.metadata_tries, 1, 100);
    choice(problems, at, "logLevel", &handler.log_level, &["info", "debug", "error"]);
    if let Some(webhook) = &handler.webhook {
        check::dns_subdomain(problems, &at.key("webhook").key("secretName"), &webhook.secret_name);
        if let Some(key) = &webhook.secret_key {
            expect(
                problems,
                &at.key("webhook").key("secretKey"),
                is_like!(r"[\w.-]{1,253}", key),
                key,
                "a Secret's key",
            );
        }
    }
    if handler.node.env.contains_key("WEBHOOK_URL") {
        let message = "a webhook's URL is a credential, and plans show `env`; use `webhook.secretName`";
        problems.add(at.key("node").key("env").key("WEBHOOK_URL"), message);
    }
}
