//! Checks of node groups.

use std::collections::BTreeSet;

use super::Checker;
use crate::check::{self, MAX_TAGS, is_like};
use crate::problem::shortened;
use crate::{Accelerator, AmiFamily, Architecture, KeyPath, NodeGroup, NodeVersion};

/// The settings that end up in the launch template that fitout makes.
const TEMPLATE_KEYS: [&str; 15] = [
    "disk",
    "additionalVolumes",
    "securityGroups",
    "sshKey",
    "sshFrom",
    "metadata",
    "cpuCredits",
    "detailedMonitoring",
    "efa",
    "placementGroup",
    "capacityReservation",
    "nodeConfig",
    "kubelet",
    "scripts",
    "bottlerocket",
];

/// Labels under the Kubernetes domains that a kubelet may put on its own node.
const KUBELET_LABELS: [&str; 10] = [
    "kubernetes.io/hostname",
    "kubernetes.io/arch",
    "kubernetes.io/os",
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "beta.kubernetes.io/arch",
    "beta.kubernetes.io/os",
    "beta.kubernetes.io/instance-type",
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
];

fn is_reserved_label(key: &str) -> bool {
    let Some((prefix, _)) = key.split_once('/') else { return false };
    let under = |domain: &str| prefix.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    let allowed = under("node.kubernetes.io") || under("kubelet.kubernetes.io") || KUBELET_LABELS.contains(&key);
    under("eks.amazonaws.com") || ((under("kubernetes.io") || under("k8s.io")) && !allowed)
}

impl Checker<'_> {
    pub(super) fn node_groups(&mut self) {
        let at = KeyPath::from(["nodeGroups"]);
        self.entry_names(&at, &self.stack.node_groups, |group| group.former_name.as_ref());
        for (name, group) in &self.stack.node_groups {
            let at = at.key(name);
            self.group_names(&at, group);
            self.instance_types(&at, group);
            self.size_and_place(&at, group);
            self.image(&at, group);
            self.labels_and_taints(&at, group);
            self.disks(&at, group);
            self.capacity(&at, group);
            self.node_repair(&at.key("nodeRepairLimits"), group);
            self.template(&at, group);
            self.user_data(&at, group);
            self.tags(at.key("tags"), &group.tags);
            self.room_for_subnet_mark(&at, group);
            if let Some(role) = &group.role {
                self.role(&at.key("role"), role);
            }
            let borrowed = group.role.as_ref().unwrap_or(&self.stack.node_role).arn.is_some();
            let message = "needs a policy on the node role, which is borrowed; attach \
                AmazonSSMManagedInstanceCore to it yourself and remove this";
            self.refuse_if(group.ssm && borrowed, at.key("ssm"), message);
        }
    }

    /// Only a warning, as an adopted group may lack another of fitout's marks.
    fn room_for_subnet_mark(&mut self, at: &KeyPath, group: &NodeGroup) {
        let added = group.tags.keys().filter(|key| !self.stack.tags.contains_key(*key));
        if group.subnet_type.is_some() && self.stack.tags.len() + added.count() == MAX_TAGS {
            let message = format!("takes a mark, for which {MAX_TAGS} tags leave no room in EKS; remove one tag");
            self.problems.warn(at.key("subnetType"), message);
        }
    }

    fn group_names(&mut self, at: &KeyPath, group: &NodeGroup) {
        for (key, name) in [("name", &group.name), ("replaces", &group.replaces)] {
            let Some(name) = name else { continue };
            let what = "an EKS node group's name: up to 63 letters, digits, `-` and `_`";
            self.expect(&at.key(key), is_like!(r"[0-9A-Za-z][\w-]{0,62}", name), name, what);
            self.claim(&at.key(key), "node group name", name);
        }
    }

    fn instance_types(&mut self, at: &KeyPath, group: &NodeGroup) {
        let (at, types) = (at.key("instanceTypes"), &group.instance_types);
        let missing = types.is_empty() && group.launch_template.is_none() && group.instance_selector.is_none();
        self.refuse_if(missing, at.clone(), "name at least one instance type, such as `[m6i.large]`");
        self.refuse_if(types.len() > 20, at.clone(), "EKS takes at most 20 instance types");
        let (mut valid, mut seen) = (Vec::new(), BTreeSet::new());
        for (index, name) in types.iter().enumerate() {
            let ok = is_like!(r"[a-z][a-z0-9-]*\.[a-z0-9-]+", name);
            self.expect(&at.index(index), ok, name, "an instance type such as `m6i.large`");
            self.refuse_if(!seen.insert(name), at.index(index), "this instance type is listed twice");
            valid.extend(ok.then_some(name));
        }
        let of = |architecture| valid.iter().find(|name| Architecture::of(name) == architecture);
        if let (Some(x86), Some(arm)) = (of(Architecture::X86_64), of(Architecture::Arm64)) {
            self.problems
                .add(&at, format!("`{x86}` is x86 and `{arm}` is Arm, but a group has one AMI; use two groups"));
        } else if let (Some(first), Some(ami)) = (valid.first(), &group.ami.type_) {
            let other = if Architecture::of(first) == Architecture::Arm64 { "x86_64" } else { "ARM_64" };
            // A family with a word in its name follows no rule, so there the AMI type decides.
            let is_regular = first.split('.').next().is_some_and(|family| !family.contains('-'));
            if ami.contains(other) && is_regular {
                self.problems.add(&at, format!("`{first}` cannot run the AMI type `{}`", shortened(ami)));
            }
        }
        let accelerators: BTreeSet<_> = valid.iter().filter_map(|name| Accelerator::of(name)).collect();
        self.refuse_if(accelerators.len() > 1, at, "NVIDIA and Neuron types need different AMIs; use two groups");
    }

    fn size_and_place(&mut self, at: &KeyPath, group: &NodeGroup) {
        let (scaling, size) = (at.key("scaling"), &group.scaling);
        self.in_range(scaling.key("max"), Some(size.max), 1, i32::MAX.into());
        if size.min > size.max {
            self.problems.add(scaling.key("min"), format!("{} is above `max`, which is {}", size.min, size.max));
        } else {
            self.in_range(scaling.key("desired"), size.desired, size.min.into(), size.max.into());
        }

        let (update, settings) = (at.key("update"), &group.update);
        self.in_range(update.key("maxUnavailable"), settings.max_unavailable, 1, 100);
        self.in_range(update.key("maxUnavailablePercentage"), settings.max_unavailable_percentage, 1, 100);
        let both = settings.max_unavailable.is_some() && settings.max_unavailable_percentage.is_some();
        self.refuse_if(both, update.key("maxUnavailablePercentage"), "give this or `maxUnavailable`, not both");
        let unusable = settings.drain_timeout.is_some_and(|timeout| !(1..=7 * 86_400).contains(&timeout.as_secs()));
        self.refuse_if(unusable, update.key("drainTimeout"), "must be between `1s` and `7d`");
        for workload in &settings.drain_anyway {
            check::namespaced_name(&mut self.problems, &update.key("drainAnyway").item(workload), workload);
        }

        self.ids(at.key("subnets"), &group.subnets, "subnet");
        let both = !group.subnets.is_empty() && !group.zones.is_empty();
        self.refuse_if(both, at.key("zones"), "`subnets` already fixes the zones; give one of the two");
        let region = &self.stack.cluster.region;
        for zone in &group.zones {
            let ok = zone.strip_prefix(region).is_some_and(|rest| is_like!("(-[a-z0-9-]+)?[a-z]", rest));
            let what = format!("a zone of the cluster's region, such as `{}a`", shortened(region));
            self.expect(&at.key("zones").item(zone), ok || region.is_empty(), zone, &what);
        }
    }

    fn image(&mut self, at: &KeyPath, group: &NodeGroup) {
        let minor = if let Some(NodeVersion::Minor(minor)) = &group.version { Some(minor) } else { None };
        if let Some(minor) = minor {
            let what = "a Kubernetes minor version such as `1.33`, or `cluster`";
            self.expect(&at.key("version"), is_like!(r"1\.[1-9]\d", minor), minor, what);
        }
        let (ami, here) = (&group.ami, at.key("ami"));
        if ami.joins_by_script {
            let is_usable = ami.id.is_some() && !group.scripts.is_empty();
            self.refuse_if(!is_usable, here.key("joinsByScript"), "needs `ami.id` and `scripts`");
            self.refuse_keys(
                at,
                group,
                &["kubelet", "nodeConfig"],
                "has no effect with `ami.joinsByScript`; set it in the script",
            );
        }
        if let Some(id) = &ami.id {
            check::aws_id(&mut self.problems, &here.key("id"), id, "ami");
            let message = "a custom AMI decides this itself; remove this or `ami.id`";
            self.refuse_keys(&here, ami, &["type", "release"], message);
            self.refuse_if(group.version.is_some(), at.key("version"), message);
            return;
        }
        if let Some(name) = &ami.type_ {
            let here = here.key("type");
            let is_al2 = is_like!("AL2_(x86_64(_GPU)?|ARM_64)", name);
            let is_linux = is_like!(
                "AL2023_((x86_64|ARM_64)_(STANDARD|NVIDIA)|x86_64_NEURON)|\
                 BOTTLEROCKET_(x86_64|ARM_64)(_NVIDIA)?(_FIPS)?",
                name
            );
            let needs_template = name == "CUSTOM" || is_like!("WINDOWS_(CORE|FULL)_20(19|22|25)_x86_64", name);
            self.expect(
                &here,
                is_al2 || is_linux || needs_template,
                name,
                "an EKS AMI type such as `AL2023_x86_64_STANDARD`",
            );
            let message = "this type needs your own `launchTemplate`; for a custom Linux AMI, give `ami.id` instead";
            self.refuse_if(needs_template && group.launch_template.is_none(), here.clone(), message);
            let too_new = minor.is_some_and(|minor| minor.as_str() > "1.32");
            self.refuse_if(is_al2 && too_new, here.clone(), "Amazon Linux 2 ends with Kubernetes 1.32; use AL2023");
            self.refuse_if(is_al2 && !group.kubelet.is_empty(), at.key("kubelet"), "needs AL2023, not Amazon Linux 2");
            let family = if name.starts_with("BOTTLEROCKET") { AmiFamily::Bottlerocket } else { AmiFamily::Al2023 };
            self.refuse_if(
                ami.family.is_some_and(|stated| stated != family),
                here,
                "is not of `ami.family`; give one of the two",
            );
        }
        let Some(release) = ami.release.as_ref().filter(|release| *release != "latest") else { return };
        let here = here.key("release");
        if group.ami_family() == AmiFamily::Bottlerocket {
            let ok = is_like!(r"\d+\.\d+\.\d+-[0-9a-f]+", release);
            self.expect(&here, ok, release, "`latest` or a Bottlerocket release such as `1.40.0-807acc8b`");
        } else if !is_like!(r"1\.\d+(\.\d+)?-[\d.]{8,10}", release) {
            self.expect(&here, false, release, "`latest` or a release such as `1.33.0-20250620`");
        } else if let Some(minor) = minor {
            let ok = release.strip_prefix(minor).is_some_and(|rest| rest.starts_with(['.', '-']));
            self.expect(&here, ok, release, &format!("a release of the group's version, {}", shortened(minor)));
        }
    }

    fn labels_and_taints(&mut self, at: &KeyPath, group: &NodeGroup) {
        check::labels(&mut self.problems, &at.key("labels"), &group.labels);
        for (key, value) in &group.labels {
            let at = at.key("labels").key(key);
            self.refuse_if(
                key.len() > 63 && check::is_label_key(key),
                at.clone(),
                "EKS takes label keys of at most 63 characters",
            );
            self.refuse_if(value.is_empty(), at.clone(), "EKS takes no label with an empty value");
            let message = "EKS refuses node labels under kubernetes.io, k8s.io and eks.amazonaws.com; use \
                `node.kubernetes.io/` or your own prefix";
            self.refuse_if(is_reserved_label(key), at, message);
        }
        self.refuse_if(group.taints.len() > 50, at.key("taints"), "EKS takes at most 50 taints");
        let mut seen = BTreeSet::new();
        for (index, taint) in group.taints.iter().enumerate() {
            let at = at.key("taints").index(index);
            check::label_key(&mut self.problems, &at.key("key"), &taint.key);
            if taint.key.len() > 63 && check::is_label_key(&taint.key) {
                self.problems.warn(at.key("key"), "EKS may refuse a taint's key of more than 63 characters");
            }
            check::label_value(&mut self.problems, &at.key("value"), &taint.value);
            let repeated = !seen.insert((&taint.key, taint.effect));
            self.refuse_if(repeated, at.key("effect"), "an earlier taint has the same key and effect; keep one");
        }
    }

    fn ssh_sources(&mut self, at: &KeyPath, group: &NodeGroup) {
        self.refuse_if(group.ssh_from.len() > 60, at.clone(), "a security group takes 60 rules; use wider ranges");
        for source in &group.ssh_from {
            let (at, range) = (at.item(source), source.parse::<ipnet::IpNet>());
            let ok = range.is_ok() || is_like!("sg-[0-9a-f]{8,17}", source);
            self.expect(&at, ok, source, "an address range such as `10.0.0.0/16`, or a security group's id");
            if range.is_ok_and(|net| net.prefix_len() == 0) {
                self.problems.warn(at, "this opens SSH to every address that reaches the nodes");
            }
        }
    }

    fn template(&mut self, at: &KeyPath, group: &NodeGroup) {
        self.ids(at.key("securityGroups"), &group.security_groups, "sg");
        self.refuse_if(
            group.security_groups.len() + usize::from(!group.ssh_from.is_empty()) > 4,
            at.key("securityGroups"),
            "a node takes at most 4 groups beside the cluster's, and `sshFrom` is one",
        );
        self.ssh_sources(&at.key("sshFrom"), group);
        self.in_range(at.key("metadata").key("hopLimit"), group.metadata.hop_limit, 1, 64);
        let unservable = self.stack.tags.keys().chain(group.tags.keys()).any(|key| key.contains(['/', ' ']));
        self.refuse_if(
            group.metadata.tags == Some(true) && unservable,
            at.key("metadata").key("tags"),
            "EC2 launches no instance that serves a tag whose key has a `/` or a space; rename that tag, or remove this",
        );
        if group.metadata.tags == Some(true) && !unservable {
            self.problems
                .warn(at.key("metadata").key("tags"), "EKS is reported to ignore or refuse this on a managed group");
        }
        if let Some(key) = &group.ssh_key {
            let ok = key.len() <= 255
                && is_like!("[ -~]+", key)
                && !key.starts_with("ssh-rsa ")
                && !key.starts_with("ssh-ed25519 ");
            self.refuse_if(!ok, at.key("sshKey"), "must be the name of an EC2 key pair, and not the key itself");
        }
        if let Some(credits) = &group.cpu_credits {
            check::one_of(&mut self.problems, &at.key("cpuCredits"), credits, &["standard", "unlimited"]);
            let fixed = group.instance_types.iter().any(|name| !is_like!(r"t\d.*", name));
            self.refuse_if(fixed, at.key("cpuCredits"), "only burstable types, such as `t3.large`, have CPU credits");
        }
        let Some(template) = &group.launch_template else { return };
        let message = "has no effect beside `launchTemplate`; set it in your template";
        self.refuse_keys(at, group, &TEMPLATE_KEYS, message);
        self.refuse_if(
            group.ami.id.is_some(),
            at.key("ami").key("id"),
            "has no effect beside `launchTemplate`; set it in your template and write `ami: {type: CUSTOM}`",
        );
        let custom = group.ami.type_.as_deref() == Some("CUSTOM");
        let message = "the template's custom AMI decides this itself; remove it";
        self.refuse_if(custom && group.version.is_some(), at.key("version"), message);
        self.refuse_if(custom && group.ami.release.is_some(), at.key("ami").key("release"), message);
        let at = at.key("launchTemplate");
        self.refuse_if(
            template.id.is_some() == template.name.is_some(),
            at.clone(),
            "give exactly one of `id` and `name`",
        );
        self.ids(at.key("id"), &template.id, "lt");
        if let Some(name) = &template.name {
            let what = "a launch template's name: 3 to 128 letters, digits and `().-/_`";
            self.expect(&at.key("name"), (3..=128).contains(&name.len()) && is_like!(r"[\w()./-]+", name), name, what);
        }
        self.refuse_if(template.version < 1, at.key("version"), "a template's versions count from 1");
    }
}
