//! `managedNodeGroups`. eksctl's defaults are written out where fitout's differ.

use serde_json::json;

use super::cluster::Cluster;
use super::draft::{Draft, Source};
use super::image::Image;
use super::{instances, network, node_role, template, user_data};
use crate::tree::Node;
use crate::{KeyPath, check};

const DEFAULT_NODES: u32 = 2;

pub(super) fn carry(draft: &mut Draft, cluster: &Cluster) {
    for group in draft.items(&cluster.file, "managedNodeGroups") {
        if group.node.map().is_none() {
            continue;
        }
        let Some(image) = Image::read(draft, &group) else { continue };
        let to = draft.entry_path("nodeGroups", group.node.get("name").and_then(Node::text).unwrap_or_default());
        draft.entry(&group, &to);
        draft.copy_all(&group, &to, &[("name", "name")]);
        let hardware = instances::carry(draft, &group, &to);
        image.carry(draft, &group, &to, hardware);
        size(draft, &group, &to);
        labels(draft, cluster, &group, &to.key("labels"));
        tags(draft, cluster, &group, &to.key("tags"));
        taints(draft, &group, &to.key("taints"));
        network::carry(draft, cluster, &group, &to);
        template::carry(draft, &group, &to, &image);
        user_data::carry(draft, &group, &to, &image);
        node_role::carry(draft, cluster, &group, &to);
        if let Some(update) = draft.get(&group, "updateConfig") {
            let keys = ["maxUnavailable", "maxUnavailablePercentage"].map(|key| (key, key));
            draft.copy_all(&update, &to.key("update"), &keys);
        }
        repair(draft, &group, &to);
    }
}

fn repair(draft: &mut Draft, group: &Source, to: &KeyPath) {
    let Some(repair) = draft.get(group, "nodeRepairConfig") else { return };
    draft.copy_all(&repair, to, &[("enabled", "nodeRepair")]);
    let keys = [
        "maxUnhealthyNodeThresholdCount",
        "maxUnhealthyNodeThresholdPercentage",
        "maxParallelNodesRepairedCount",
        "maxParallelNodesRepairedPercentage",
    ];
    let limits = to.key("nodeRepairLimits");
    draft.copy_all(&repair, &limits, &keys.map(|key| (key, key)));
    draft.copy_items(&repair, "nodeRepairConfigOverrides", &limits.key("overrides"));
}

fn size(draft: &mut Draft, group: &Source, to: &KeyPath) {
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
}

/// Pods select nodes by the two labels that eksctl adds, so new nodes need them too.
fn labels(draft: &mut Draft, cluster: &Cluster, group: &Source, to: &KeyPath) {
    draft.copy_members(group, "labels", to);
    for (key, name) in [("cluster-name", cluster.name()), ("nodegroup-name", group.text_of("name"))] {
        if !name.is_empty() && check::is_label_value(name) {
            draft.set(group, to.key(&format!("alpha.eksctl.io/{key}")), name);
        }
    }
}

/// Beside the group's own tags, eksctl names the instances in the launch templates that it makes.
fn tags(draft: &mut Draft, cluster: &Cluster, group: &Source, to: &KeyPath) {
    draft.copy_members(group, "tags", to);
    let reason = "fitout does not tag the Auto Scaling group; the cluster autoscaler reads labels and taints from EKS";
    draft.only_if(group, "propagateASGTags", false, reason);

    let [prefix, name] = ["instancePrefix", "instanceName"].map(|key| draft.given(group, key));
    let is_named = draft.has(&to.key("Name")) || draft.has(&["tags", "Name"].into());
    if is_named || group.gives("launchTemplate") {
        for source in prefix.iter().chain(&name) {
            draft.skip(source, "a `Name` tag or the launch template names the instances already");
        }
    } else if name.is_some() || check::is_label_value(group.text_of("name")) && group.gives("name") {
        let usual = format!("{}-{}-Node", cluster.name(), group.text_of("name"));
        let start = prefix.as_ref().map(|prefix| format!("{}-", prefix.text())).unwrap_or_default();
        let value = start + name.as_ref().map_or(&usual, Source::text);
        draft.set(name.as_ref().or(prefix.as_ref()).unwrap_or(group), to.key("Name"), value);
    } else if let Some(prefix) = prefix {
        draft.skip(&prefix, "needs `instanceName` or the group's `name`");
    }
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
