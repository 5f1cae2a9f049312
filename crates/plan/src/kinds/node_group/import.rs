//! Importing managed node groups.

use std::collections::BTreeSet;

use fitout_spec::{
    Ami, CapacityType, Disk, LaunchTemplate, NodeGroup, Scaling, Taint, TaintEffect, Update, UpdateStrategy,
};

use crate::core::import::{entry_name, own_tags};
use crate::core::{Context, Imported, Known};
use crate::kinds::role::trust;
use crate::kinds::{node_group, role};
use crate::live;

fn count(number: Option<i32>) -> Option<u32> {
    number.and_then(|number| number.try_into().ok())
}

fn describe(live: &live::NodeGroup) -> NodeGroup {
    let have = &live.settings;
    let effects = [TaintEffect::NoSchedule, TaintEffect::PreferNoSchedule, TaintEffect::NoExecute];
    let taint = |it: &live::Taint| {
        let effect = effects.into_iter().find(|effect| effect.as_aws() == it.effect)?;
        Some(Taint { key: it.key.clone(), value: it.value.clone(), effect })
    };
    let update = have.update_config.clone().unwrap_or_default();
    let mut labels = have.labels.clone();
    labels.retain(|key, _| !key.contains("eksctl.io/") && !key.contains("eks.amazonaws.com/"));
    NodeGroup {
        name: Some(have.name.clone()),
        instance_types: have.instance_types.clone(),
        capacity_type: if have.capacity_type == "SPOT" { CapacityType::Spot } else { CapacityType::OnDemand },
        scaling: Scaling { min: have.scaling.min.unsigned_abs(), max: have.scaling.max.unsigned_abs(), desired: None },
        subnets: have.subnets.clone(),
        ami: Ami { type_: have.ami_type.clone().filter(|it| it != "CUSTOM"), ..Ami::default() },
        labels,
        taints: have.taints.iter().filter_map(taint).collect(),
        tags: own_tags(&have.tags),
        disk: Disk { size: count(live.disk_size).filter(|_| have.template.is_none()), ..Disk::default() },
        update: Update {
            max_unavailable: count(update.max_unavailable).filter(|nodes| *nodes != 1),
            max_unavailable_percentage: count(update.max_unavailable_percentage),
            strategy: (update.strategy.as_deref() == Some("MINIMAL")).then_some(UpdateStrategy::Minimal),
            ..Update::default()
        },
        node_repair: have.node_repair.filter(|on| *on),
        node_repair_limits: Some(have.node_repair_limits.clone())
            .filter(|it| have.node_repair == Some(true) && *it != Default::default()),
        launch_template: have.template.as_ref().map(|it| LaunchTemplate {
            id: Some(it.id.clone()),
            name: None,
            version: it.version,
        }),
        ..NodeGroup::default()
    }
}

pub fn import(cx: &Context, into: &mut Imported) -> Known<()> {
    let (groups, nodes) = (node_group::in_cluster(cx), cx.view.nodes());
    let trust = trust::for_nodes(cx.target);
    let mut shared_role = None;
    for live in groups? {
        let have = &live.settings;
        let what = format!("the node group {}", have.name);
        if !into.is_free(&what, &have.tags) {
            continue;
        }
        if !["ON_DEMAND", "SPOT"].contains(&&*have.capacity_type)
            || live.status.starts_with("DELET")
            || live.status == "CREATE_FAILED"
        {
            into.skip(what, format!("it is {}, with the capacity type {}", live.status, have.capacity_type));
            continue;
        }
        let name = entry_name(&have.name, |name| into.stack.node_groups.contains_key(name));
        // The first group's role becomes the shared one.
        let role = (shared_role != Some(&have.role_arn))
            .then(|| role::import_role(cx, into, &have.role_arn, &trust))
            .transpose()?;
        let first = shared_role.is_none();
        let added = into.add(&what, |stack| {
            let mut group = describe(live);
            match role {
                Some(role) if first => stack.node_role = role,
                role => group.role = role,
            }
            stack.node_groups.insert(name, group);
        });
        if added && first {
            shared_role = Some(&have.role_arn);
        }
    }
    let unmanaged = nodes?.iter().filter(|node| !node.labels.contains_key("eks.amazonaws.com/nodegroup"));
    for name in unmanaged.filter_map(|node| node.labels.get("alpha.eksctl.io/nodegroup-name")).collect::<BTreeSet<_>>()
    {
        into.skip(
            format!("the node group {name}"),
            format!("it is self-managed; a new group with `replaces: {name}` takes over its pods"),
        );
    }
    Ok(())
}
