//! What stands in an upgrade's way, apart from the file's own resources. Those speak for themselves in the foreseen
//! legs. These checks run for the whole way before it starts, and again for one minor just before each write.

use super::{MAX_SKEW, insights, support_of};
use crate::core::{Context, Course, Known, all, is_ignored, marks, minor, some_of};
use crate::kinds::controller::POOL_LABEL;
use crate::kinds::{addon, node_group};
use crate::live::NodeGroup;

/// What EKS may need in a subnet of the cluster, for the new servers' interfaces.
const ADDRESSES_FOR_CONTROL_PLANE: i32 = 5;

/// What the checks found.
#[derive(Default)]
pub struct Findings {
    /// While there are any, the control plane does not move.
    pub obstacles: Vec<String>,
    /// What may go wrong, although it stops nothing.
    pub warnings: Vec<String>,
    /// What a reader of the plan should know.
    pub notes: Vec<String>,
}

type Check = fn(&Context, &Course, &mut Findings) -> Known<()>;

const CHECKS: [Check; 7] = [offered, insights::check, addresses, groups, kubelets, addon::check_others, karpenter];

/// A read that fails is an error here, and never a pass.
pub fn run(cx: &Context) -> Known<Findings> {
    let mut found = Findings::default();
    let Some(mut course) = cx.target.course.clone() else { return Ok(found) };
    if let Some(next) = cx.target.next_version().filter(|_| cx.executing) {
        course.goal = next;
    }
    all(CHECKS.map(|check| check(cx, &course, &mut found)))?;
    Ok(found)
}

/// Why EKS cannot take the cluster to this version at all.
pub fn lack_of(cx: &Context, version: &str) -> Known<Option<String>> {
    if support_of(cx, version)?.is_some() {
        return Ok(None);
    }
    let newest = cx.view.cluster_versions()?.iter().map(|it| &*it.version).max_by_key(|version| minor(version));
    Ok(Some(format!(
        "EKS does not offer Kubernetes {version} in this region. Its newest is {}. Correct cluster.version",
        newest.unwrap_or("unknown")
    )))
}

fn offered(cx: &Context, course: &Course, found: &mut Findings) -> Known<()> {
    found.obstacles.extend(lack_of(cx, &course.goal)?);
    Ok(())
}

fn addresses(cx: &Context, _: &Course, found: &mut Findings) -> Known<()> {
    let cluster = cx.target.live_cluster()?;
    let subnets = cx.view.subnets(&cluster.vpc_id)?;
    for id in cluster.subnets.iter().filter(|id| !cx.stack.cluster.overrides(id)) {
        let problem = match subnets.iter().find(|subnet| subnet.id == *id).map(|subnet| subnet.free_addresses) {
            None => "no longer exists. Give the cluster other subnets".into(),
            Some(free) if free < ADDRESSES_FOR_CONTROL_PLANE => {
                format!("has {free} free addresses, and EKS needs up to {ADDRESSES_FOR_CONTROL_PLANE}. Free some")
            }
            Some(_) => continue,
        };
        found.obstacles.push(format!("the cluster's subnet {id} {problem}, or list it in cluster.upgradeAnyway"));
    }
    Ok(())
}

/// Whether the plan deals with the group before the control plane moves: by a roll, a replacement or its removal.
fn is_in_hand(cx: &Context, group: &NodeGroup) -> bool {
    let settings = &group.settings;
    let is_taken = |(entry, spec): (&String, &fitout_spec::NodeGroup)| {
        let is_named = cx.intent.adopts() && spec.name.as_ref().unwrap_or(entry) == &settings.name;
        is_named || spec.replaces.as_ref() == Some(&settings.name)
    };
    match cx.target.owned_as(&settings.tags) {
        Some(entry) => !is_ignored(cx.stack, node_group::address(entry).as_str()),
        None => cx.stack.node_groups.iter().any(is_taken),
    }
}

/// EKS wants every managed group on the control plane's version before that moves.
fn groups(cx: &Context, course: &Course, found: &mut Findings) -> Known<()> {
    // The control plane has only just moved, and their owners have until this leg's own steps are done.
    if cx.is_between_steps() {
        return Ok(());
    }
    let (present, mut on_time) = (&course.present, Vec::new());
    for group in node_group::in_cluster(cx)?.into_iter().filter(|group| cx.executing || !is_in_hand(cx, group)) {
        let name = &group.settings.name;
        match node_group::running_version(cx, group)? {
            Some(version) if minor(&version) < minor(present) => {
                let tags = &group.settings.tags;
                let fix = match tags.get(marks::STACK).filter(|_| cx.target.owned_as(tags).is_none()) {
                    Some(stack) => format!("Apply the stack {stack}, and then this one again"),
                    None => "Roll it, or have its owner do so".into(),
                };
                found.obstacles.push(format!(
                    "the node group {name} runs {version}, and has to be on the control plane's {present} before that \
                     moves. {fix}"
                ));
            }
            _ => on_time.push(name.clone()),
        }
    }
    if let Some(next) = course.after(present).filter(|_| !on_time.is_empty()) {
        let stop = if next == course.goal {
            String::new()
        } else {
            format!(", and the upgrade stops at {next} until they are")
        };
        found.warnings.push(format!("these node groups are not this stack's to roll{stop}: {}", some_of(&on_time)));
    }
    Ok(())
}

/// The nodes outside managed groups.
fn kubelets(cx: &Context, course: &Course, found: &mut Findings) -> Known<()> {
    for (kubelet, nodes) in node_group::unmanaged_by_minor(cx)? {
        let Some(version) = course.versions_ahead().find(|version| minor(version) > kubelet + MAX_SKEW) else {
            continue;
        };
        let problem =
            format!("the kubelet 1.{kubelet} of {} does not support {version}. Replace them", some_of(&nodes));
        // Until then, there is time for their owner to do so.
        let is_next = course.after(&course.present) == Some(version);
        if is_next { found.obstacles.push(problem) } else { found.warnings.push(problem) }
    }
    Ok(())
}

fn karpenter(cx: &Context, _: &Course, found: &mut Findings) -> Known<()> {
    let nodes = cx.view.nodes()?.iter().filter(|node| node.labels.contains_key(POOL_LABEL)).count();
    if nodes > 0 || cx.stack.workloads.karpenter().is_some() {
        found.notes.push(format!(
            "Karpenter will start replacing its nodes ({nodes} now) each time the control plane moves, within each \
             pool's disruption budgets"
        ));
    }
    Ok(())
}
