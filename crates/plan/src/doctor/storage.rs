//! Checks that pods will get the volumes that they expect.

use std::collections::BTreeSet;

use fitout_spec::EbsCsi;
use fitout_workloads::DEFAULT_CLASS;
use serde_json::Value;

use super::node_groups::Group;
use super::{Finding, Severity};
use crate::core::{Context, Known, all, unless_denied};
use crate::inputs::PassInputs;
use crate::kinds::node_group::{self};
use crate::kinds::role;
use crate::live::{self, ObjectKind};
use crate::{Address, KindId};

/// The tag that the EBS driver puts on what it makes.
const DRIVER_TAG: &str = "ebs.csi.aws.com/cluster";
/// The tag that the in-tree provisioner did.
const CLAIM_TAG: &str = "kubernetes.io/created-for/pvc/name";

/// Other tools' groups count too: their pods mount the same file systems.
pub fn mount_zones(inputs: &PassInputs, cx: &Context) -> Known<Vec<Finding>> {
    let in_vpc = cx.view.subnets(&cx.target.live_cluster()?.vpc_id)?;
    let zones_of = |ids: &BTreeSet<String>| {
        in_vpc.iter().filter(|it| ids.contains(&it.id)).map(|it| &it.zone).collect::<BTreeSet<_>>()
    };
    let named: BTreeSet<_> = inputs.stack.node_groups.values().flat_map(|group| group.subnets.clone()).collect();
    let mut node_zones: BTreeSet<_> =
        node_group::in_cluster(cx)?.iter().flat_map(|it| zones_of(&it.settings.subnets)).collect();
    for group in Group::all(inputs, cx)? {
        node_zones.extend(group.subnets(cx)?.iter().map(|subnet| &subnet.zone));
    }
    let mut findings = Vec::new();
    for (name, spec) in &inputs.stack.file_systems {
        let mut covered = match spec.subnets.is_empty() {
            true => &zones_of(&cx.target.live_cluster()?.subnets) | &zones_of(&named),
            false => zones_of(&spec.subnets),
        };
        let is_it = |live: &&live::FileSystem| {
            Some(&live.id) == spec.id.as_ref() || cx.target.owned_as(&live.tags) == Some(name)
        };
        let mut fix = "Add a subnet of that zone to its `subnets`".to_owned();
        if let Some(live) = cx.view.file_systems()?.iter().find(is_it) {
            if let Some(only) = &live.zone {
                fix = format!("It is a One Zone file system, so keep the pods that mount it in {only}");
            }
            covered.retain(|zone| live.zone.as_ref().is_none_or(|only| only == *zone));
            covered.extend(cx.view.mount_targets(&live.id)?.iter().map(|target| &target.zone));
        }
        for zone in node_zones.difference(&covered) {
            let message = format!("nodes in {zone} will have no mount target. {fix}");
            findings.push(
                Finding::new(Severity::Warning, "mountTargets", message).at(&Address::new(KindId::MountTargets, name)),
            );
        }
    }
    Ok(findings)
}

pub fn default_classes(inputs: &PassInputs, cx: &Context) -> Known<Vec<Finding>> {
    let name = |class: &Value| class["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    let is_default = |class: &&Value| class["metadata"]["annotations"][DEFAULT_CLASS] == "true";
    let mut wanted = inputs.graph.render(cx.stack);
    wanted.retain(|object| object["kind"] == "StorageClass");
    let others = cx.view.objects(ObjectKind::StorageClass, "")?.iter();
    let others =
        others.filter(|class| !cx.target.owns_object(class) && wanted.iter().all(|it| name(it) != name(class)));
    let taken: Vec<_> = inputs.stack.ebs_classes().flat_map(|(_, class)| &class.take_default_from).collect();
    let others = others.filter(|class| !taken.contains(&&name(class)));
    let defaults: Vec<_> = wanted.iter().chain(others).filter(is_default).map(name).collect();
    let [_, .., last] = &defaults[..] else { return Ok(Vec::new()) };
    let message = format!(
        "{} would each be the default StorageClass, and the newest would win. Run `kubectl annotate storageclass \
         {last} {DEFAULT_CLASS}-`, or give the file's EBS class `takeDefaultFrom: [{last}]`",
        defaults.join(" and ")
    );
    Ok(vec![Finding::new(Severity::Warning, "defaultStorageClass", message)])
}

/// Such a volume stays attached, and fails only when its pod next moves, perhaps in a drain.
pub fn untagged_volumes(inputs: &PassInputs, cx: &Context) -> Known<Vec<Finding>> {
    if !role::attaches_only_tagged_volumes(&inputs.stack) {
        return Ok(Vec::new());
    }
    let warning = |message: String| Finding::new(Severity::Warning, "volumeTags", message);
    let volumes = cx.view.volumes()?.iter().filter(|it| it.driver.as_deref() == Some(EbsCsi::DRIVER.name));
    // An in-tree volume's is `aws://ZONE/ID`.
    let volumes: Vec<_> = volumes.map(|it| (&it.name, it.handle.rsplit('/').next().unwrap_or_default())).collect();
    let ids: Vec<_> = volumes.iter().map(|(_, id)| *id).collect();
    let found = match unless_denied(all(ids.chunks(200).map(|ids| cx.view.ebs_volumes(ids.join(",")))))? {
        Ok(found) => found,
        Err(denial) => {
            return Ok(vec![warning(format!(
                "the EBS driver's role can attach a volume that was made by hand only if it has the tag \
                 {DRIVER_TAG}=true, and the volumes' tags could not be checked: {denial}"
            ))]);
        }
    };
    let is_tagged = |it: &&live::EbsVolume| {
        it.tags.get(DRIVER_TAG).is_some_and(|value| value == "true") || it.tags.contains_key(CLAIM_TAG)
    };
    let tagged: BTreeSet<_> = found.into_iter().flatten().filter(is_tagged).map(|it| &*it.id).collect();
    let findings = volumes.into_iter().filter(|(_, id)| !tagged.contains(id)).map(|(name, id)| {
        warning(format!(
            "with AmazonEBSCSIDriverPolicyV2 the driver cannot attach or detach {id}, so its pod could not move. Run \
             `aws ec2 create-tags --region {} --resources {id} --tags Key={DRIVER_TAG},Value=true`",
            cx.target.region
        ))
        .at(&Address::from(&live::ObjectRef::new(ObjectKind::PersistentVolume, None, name)))
    });
    Ok(findings.collect())
}
