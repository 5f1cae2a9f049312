//! `managedNodeGroups`. eksctl's defaults are written out where fitout's differ.

use serde_json::{Value, json};

use super::draft::{Draft, Source};
use super::iam;
use crate::tree::Node;
use crate::{Accelerator, Architecture, KeyPath, free_form};

const DEFAULT_INSTANCE_TYPE: &str = "m5.large";
const DEFAULT_DISK_GIB: u32 = 80;
const DEFAULT_NODES: u32 = 2;

pub(super) fn carry(draft: &mut Draft, file: &Source) {
    for group in draft.items(file, "managedNodeGroups") {
        let family = draft.take(&group, "amiFamily");
        let family_name = family.as_ref().map(|family| family.text().to_lowercase());
        let family_name = family_name.as_deref().unwrap_or("amazonlinux2023");
        let is_custom = group.node.get("ami").and_then(Node::text).is_some_and(|ami| ami.starts_with("ami-"));
        if group.node.map().is_none() {
            continue;
        }
        if !(matches!(family_name, "amazonlinux2023" | "bottlerocket") || (family_name == "amazonlinux2" && !is_custom))
        {
            draft.skip(
                &group,
                "fitout cannot configure this group's AMI; describe it with a `launchTemplate` of your own",
            );
            continue;
        }
        let to = draft.entry_path("nodeGroups", group.node.get("name").and_then(Node::text).unwrap_or_default());
        draft.entry(&group, &to);
        draft.copy_all(&group, &to, &[("name", "name"), ("cpuCredits", "cpuCredits")]);
        let first_type = capacity(draft, &group, &to);
        match (family, family_name) {
            (Some(family), "bottlerocket") => draft.set(&family, to.key("ami").key("family"), "bottlerocket"),
            (Some(family), "amazonlinux2") => draft.set(&family, to.key("ami").key("type"), al2_type(&first_type)),
            _ => {}
        }
        draft.copy_all(&group, &to.key("ami"), &[("ami", "id"), ("releaseVersion", "release")]);
        draft.copy_members(&group, "labels", &to.key("labels"));
        draft.copy_members(&group, "tags", &to.key("tags"));
        taints(draft, &group, &to.key("taints"));
        network(draft, file, &group, &to);
        template(draft, &group, &to);
        user_data(draft, &group, &to, family_name == "bottlerocket");
        iam::node_role(draft, &group, &to.key("role"));
        remote_access(draft, &group, &to);
        if let Some(update) = draft.get(&group, "updateConfig") {
            let keys = ["maxUnavailable", "maxUnavailablePercentage"].map(|key| (key, key));
            draft.copy_all(&update, &to.key("update"), &keys);
        }
        if let Some(repair) = draft.get(&group, "nodeRepairConfig") {
            draft.copy_all(&repair, &to, &[("enabled", "nodeRepair")]);
        }
    }
}

fn al2_type(instance_type: &str) -> &'static str {
    match (Architecture::of(instance_type), Accelerator::of(instance_type)) {
        (Architecture::Arm64, _) => "AL2_ARM_64",
        (_, Some(_)) => "AL2_x86_64_GPU",
        (_, None) => "AL2_x86_64",
    }
}

/// Carries the types and the size, and returns the first type.
fn capacity(draft: &mut Draft, group: &Source, to: &KeyPath) -> String {
    let mut types = draft.items(group, "instanceTypes");
    types.extend(draft.take(group, "instanceType"));
    for one in &types {
        draft.accept(one);
        draft.push(one, to.key("instanceTypes"), one.value());
    }
    if types.is_empty() && ["launchTemplate", "instanceSelector"].iter().all(|key| group.node.get(key).is_none()) {
        draft.push(group, to.key("instanceTypes"), DEFAULT_INSTANCE_TYPE);
    }
    if let Some(spot) = draft.switched_on(group, "spot") {
        draft.set(&spot, to.key("capacityType"), "spot");
    }

    let mut blamed = group.clone();
    let [desired, min, max] = ["desiredCapacity", "minSize", "maxSize"].map(|key| {
        let source = draft.take(group, key)?;
        let count = source.text().parse::<u32>().inspect_err(|_| draft.skip(&source, "is not a whole number")).ok();
        blamed = source;
        count
    });
    let min = min.or(desired).unwrap_or(DEFAULT_NODES.min(max.unwrap_or(u32::MAX)));
    let max = max.unwrap_or(desired.unwrap_or(min).max(min).max(1));
    let fitting = desired.filter(|desired| (min..=max).contains(desired));
    if fitting != desired {
        draft.note(group.path.key("desiredCapacity"), "lies outside `minSize` and `maxSize`");
    }
    draft.set(&blamed, to.key("scaling"), json!({"min": min, "max": max, "desired": fitting}));
    types.first().map_or(DEFAULT_INSTANCE_TYPE, Source::text).to_owned()
}

/// eksctl takes a list, or a map of `key: value:Effect`.
fn taints(draft: &mut Draft, group: &Source, to: &KeyPath) {
    if group.node.get("taints").is_some_and(|taints| taints.map().is_some()) {
        for (key, taint) in draft.members(group, "taints") {
            let (value, effect) = taint.text().rsplit_once(':').unwrap_or(("", taint.text()));
            draft.accept(&taint);
            draft.push(&taint, to.clone(), json!({"key": key, "value": value, "effect": effect}));
        }
        return;
    }
    for taint in draft.items(group, "taints") {
        let [key, value, effect] = ["key", "value", "effect"].map(|key| draft.take(&taint, key).map(|one| one.value()));
        draft.push(&taint, to.clone(), json!({"key": key, "value": value.unwrap_or("".into()), "effect": effect}));
    }
}

fn network(draft: &mut Draft, file: &Source, group: &Source, to: &KeyPath) {
    let subnets = draft.items(group, "subnets");
    for subnet in &subnets {
        // A subnet may be named by its key under `vpc.subnets`.
        let named = |side| file.node.get("vpc")?.get("subnets")?.get(side)?.get(subnet.text())?.get("id")?.text();
        draft.accept(subnet);
        draft.push(subnet, to.key("subnets"), named("private").or(named("public")).map_or(subnet.value(), Value::from));
    }
    draft.copy_items(group, "availabilityZones", &to.key("zones"));
    if draft.switched_on(group, "privateNetworking").is_none() && subnets.is_empty() {
        let reason = "eksctl puts this group in public subnets and fitout's default is private ones; to keep \
            those, list them under `subnets`";
        draft.note(group.path.key("privateNetworking"), reason);
    }
    if let Some(groups) = draft.get(group, "securityGroups") {
        draft.copy_items(&groups, "attachIDs", &to.key("securityGroups"));
    }
}

fn template(draft: &mut Draft, group: &Source, to: &KeyPath) {
    let disk = [
        ("volumeSize", "size"),
        ("volumeType", "type"),
        ("volumeIOPS", "iops"),
        ("volumeThroughput", "throughput"),
        ("volumeKmsKeyID", "kmsKey"),
    ];
    draft.copy_all(group, &to.key("disk"), &disk);
    if let Some(template) = draft.get(group, "launchTemplate") {
        let [id, version] = ["id", "version"].map(|key| draft.take(&template, key).map(|one| one.value()));
        draft.set(&template, to.key("launchTemplate"), json!({"id": id, "version": version}));
    } else if !draft.has(&to.key("disk").key("size")) {
        draft.set(group, to.key("disk").key("size"), DEFAULT_DISK_GIB);
    }
    for (key, reason) in
        [("volumeEncrypted", "fitout always encrypts the disk"), ("disableIMDSv1", "fitout always requires IMDSv2")]
    {
        if let Some((source, false)) = draft.flag(group, key) {
            draft.skip(&source, reason);
        }
    }
    if let Some(source) = draft.switched_on(group, "disablePodIMDS") {
        draft.set(&source, to.key("metadata").key("hopLimit"), 1);
    }
}

fn user_data(draft: &mut Draft, group: &Source, to: &KeyPath, is_bottlerocket: bool) {
    for command in draft.items(group, "preBootstrapCommands") {
        let Some(text) = command.node.text() else { continue };
        draft.accept(&command);
        let script = if text.starts_with("#!") { text.to_owned() } else { format!("#!/bin/bash\n{text}") };
        draft.push(&command, to.key("scripts"), script);
    }
    let mut settings =
        draft.get(group, "bottlerocket").and_then(|section| draft.take(&section, "settings")).map(|source| {
            let value = free_form::typed(source.node, "");
            (source, value)
        });
    if let Some(source) = draft.take(group, "maxPodsPerNode") {
        match source.text().parse::<u32>() {
            Ok(pods) if is_bottlerocket => {
                let (_, value) = settings.get_or_insert((source.clone(), json!({})));
                let section = value.as_object_mut().map(|all| all.entry("kubernetes").or_insert(json!({})));
                match section.and_then(Value::as_object_mut) {
                    Some(section) => drop(section.insert("max-pods".to_owned(), pods.into())),
                    None => draft.skip(&source, "the Bottlerocket settings are not a map"),
                }
            }
            Ok(pods) => draft.set(&source, to.key("kubelet").key("maxPods"), pods),
            Err(_) => draft.skip(&source, "is not a whole number"),
        }
    }
    if let Some((source, value)) = settings {
        draft.set(&source, to.key("bottlerocket"), value);
    }
}

fn remote_access(draft: &mut Draft, group: &Source, to: &KeyPath) {
    let mut ssm = true;
    if let Some(ssh) = draft.get(group, "ssh") {
        ssm = draft.flag(&ssh, "enableSsm").is_none_or(|(_, on)| on);
        let allow = draft.flag(&ssh, "allow");
        if let Some((source, true)) = &allow {
            draft.skip(source, "fitout opens no SSH port; add a group that does to `securityGroups`, or use SSM");
        }
        match (allow, draft.get(&ssh, "publicKeyName")) {
            (Some((_, false)), Some(key)) => draft.skip(&key, "`allow` is false"),
            _ => draft.copy_all(&ssh, to, &[("publicKeyName", "sshKey")]),
        }
    }
    // eksctl gives the SSM policy to every node role that it makes.
    if ssm && !draft.has(&to.key("role").key("arn")) {
        draft.set(group, to.key("ssm"), true);
    }
}
