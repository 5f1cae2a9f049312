//! The stack's node groups, and what their nodes launch and join with.

use crate::core::Relation::{Owns, RestsOn};
use crate::core::{Context, Holdings, Known, ThingType, all};
use crate::kinds::{access_entry, launch_template, role, security_group};
use crate::live::NodeGroupSettings;

pub fn holdings(cx: &Context, names: &[&str], out: &mut Holdings) -> Known<()> {
    let groups = all(names.iter().map(|name| cx.view.node_group(*name)))?;
    let live = all(groups.into_iter().flatten().map(|group| of_live(cx, &group.settings, out)));
    // A group that is still to be made needs what the file names.
    let planned = all(cx.stack.node_groups.values().map(|spec| of_entry(cx, spec, out)));
    if !cx.stack.node_groups.is_empty() && !cx.target.has_access_entries() {
        out.add(RestsOn, ThingType::Object, "ConfigMap/kube-system/aws-auth");
    }
    live.and(planned).map(drop)
}

fn of_live(cx: &Context, group: &NodeGroupSettings, out: &mut Holdings) -> Known<()> {
    out.add(Owns, ThingType::NodeGroup, format!("{}:{}", cx.target.cluster_name, group.name));
    let template = group.template.as_ref().map_or(Ok(()), |it| launch_template::rest_on(cx, &it.id, it.version, out));
    all([template, role::rest_on(cx, &group.role_arn, out), access_entry::rest_on(cx, &group.role_arn, out)]).map(drop)
}

fn of_entry(cx: &Context, spec: &fitout_spec::NodeGroup, out: &mut Holdings) -> Known<()> {
    let keys = spec.additional_volumes.values().chain([&spec.disk]).map(|disk| (ThingType::KmsKey, &disk.kms_key));
    for (thing, id) in
        keys.chain([(ThingType::KeyPair, &spec.ssh_key), (ThingType::PlacementGroup, &spec.placement_group)])
    {
        id.iter().for_each(|id| out.add(RestsOn, thing, id));
    }
    all(spec.security_groups.iter().map(|id| security_group::rest_on(cx, id, out)))?;
    let Some(template) = &spec.launch_template else { return Ok(()) };
    let id = match &template.name {
        Some(name) => cx.view.template_named(name)?.as_ref().map(|live| &live.id),
        None => template.id.as_ref(),
    };
    id.map_or(Ok(()), |id| launch_template::rest_on(cx, id, template.version, out))
}
