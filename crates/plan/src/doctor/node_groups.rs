//! Checks that node groups can be made, grow and be drained.

use fitout_spec::{NodeGroup, NodeVersion};

use super::{Finding, Severity};
use crate::core::{Context, Known, all, minor};
use crate::inputs::PassInputs;
use crate::kinds::cluster_version::MAX_SKEW;
use crate::kinds::network::subnets;
use crate::kinds::node_group::{self, drain};
use crate::live::{self, ObjectKind, ObjectRef, Subnet};
use crate::{Address, KindId};

/// A node group in the file, with its newest generation if it has one.
pub struct Group<'a> {
    address: Address,
    spec: &'a NodeGroup,
    live: Option<&'a live::NodeGroup>,
}

impl<'a> Group<'a> {
    pub fn all(inputs: &'a PassInputs, cx: &Context<'a>) -> Known<Vec<Self>> {
        let owned = node_group::owned(cx)?;
        let group = |(name, spec): (&String, &'a NodeGroup)| {
            let generations = owned.iter().filter(|live| cx.target.owned_as(&live.settings.tags) == Some(name));
            Self {
                address: Address::new(KindId::NodeGroup, name),
                spec,
                live: generations.max_by_key(|live| live.created_at).copied(),
            }
        };
        Ok(inputs.stack.node_groups.iter().map(group).collect())
    }

    /// Less any that are not in the VPC, which the plan reports.
    pub fn subnets(&self, cx: &Context<'a>) -> Known<Vec<&'a Subnet>> {
        let ids = match self.live {
            _ if !self.spec.subnets.is_empty() => self.spec.subnets.clone(),
            Some(live) => live.settings.subnets.clone(),
            None => return subnets::for_nodes(cx, &self.spec.zones, self.spec.subnet_type.unwrap_or_default()),
        };
        Ok(cx
            .view
            .subnets(&cx.target.live_cluster()?.vpc_id)?
            .iter()
            .filter(|subnet| ids.contains(&subnet.id))
            .collect())
    }
}

pub fn subnet_room(inputs: &PassInputs, cx: &Context) -> Known<Vec<Finding>> {
    let mut findings = Vec::new();
    for group in Group::all(inputs, cx)? {
        let (subnets, scaling) = (group.subnets(cx)?, &group.spec.scaling);
        let free: i64 = subnets.iter().map(|subnet| i64::from(subnet.free_addresses)).sum();
        let running = group.live.and_then(|live| live.settings.scaling.desired).map_or(0, i64::from);
        let at_once = if group.live.is_some() { scaling.min } else { scaling.desired.unwrap_or(scaling.min) };
        // A node takes an address, and the CNI about ten more for its first pods.
        let (least, comfortable) = (i64::from(at_once) - running, (i64::from(scaling.max) - running) * 10);
        if !subnets.is_empty() && free < comfortable {
            let severity = if free < least { Severity::Error } else { Severity::Warning };
            let message = format!(
                "its subnets have {free} free addresses, and growing to {} nodes takes about {comfortable}. Add larger \
                 `subnets`, or lower scaling.max",
                scaling.max
            );
            findings.push(Finding::new(severity, "subnets", message).at(&group.address));
        }
        for subnet in subnets {
            if let Some(problem) = subnets::lack_of_public_address(cx, subnet)? {
                let severity = if subnets::is_proven(cx, subnet)? { Severity::Warning } else { Severity::Error };
                findings.push(Finding::new(severity, "subnets", problem).at(&group.address));
            }
        }
    }
    Ok(findings)
}

/// A plan lets a group start without a CNI where one may yet come. As the cluster is now, the apply would fail.
pub fn cni(inputs: &PassInputs, cx: &Context) -> Known<Vec<Finding>> {
    let starts_nodes =
        |group: &Group| group.live.is_none() && group.spec.scaling.desired.unwrap_or(group.spec.scaling.min) > 0;
    let Some(first) = Group::all(inputs, cx)?.into_iter().find(starts_nodes) else { return Ok(Vec::new()) };
    let lack = node_group::lack_of_cni(cx)?;
    Ok(Vec::from_iter(lack.map(|lack| Finding::new(Severity::Error, "cni", lack).at(&first.address))))
}

pub fn version_skew(inputs: &PassInputs, cx: &Context) -> Known<Vec<Finding>> {
    let control_plane = &cx.target.live_cluster()?.version;
    let mut findings = Vec::new();
    for Group { address, spec, live } in Group::all(inputs, cx)? {
        let version = match &spec.version {
            Some(NodeVersion::Minor(version)) => Some(version),
            Some(NodeVersion::Cluster) => None,
            None if cx.target.course.is_some() => None,
            None => live.and_then(|live| live.settings.version.as_ref()),
        };
        let Some(version) = version.filter(|version| minor(version) < minor(control_plane)) else { continue };
        let (severity, why) = match (live, minor(control_plane) - minor(version)) {
            (None, _) => (Severity::Error, "EKS makes a group only at the control plane's version"),
            (_, behind) if behind > MAX_SKEW => (Severity::Error, "that is more than Kubernetes supports"),
            _ => (Severity::Warning, "EKS may refuse the next control plane upgrade"),
        };
        let message = format!("{version} trails the control plane's {control_plane}: {why}. Set `version: cluster`");
        findings.push(Finding::new(severity, "versionSkew", message).at(&address));
    }
    Ok(findings)
}

pub fn ami_types(inputs: &PassInputs, cx: &Context) -> Known<Vec<Finding>> {
    let control_plane = &cx.target.live_cluster()?.version;
    let each = Group::all(inputs, cx)?.into_iter().map(|Group { address, spec, live }| {
        let running = live.map(|live| &live.settings);
        let version = match &spec.version {
            Some(NodeVersion::Minor(version)) if minor(version) <= minor(control_plane) => version,
            None => running.and_then(|it| it.version.as_ref()).unwrap_or(control_plane),
            _ => control_plane,
        };
        let untyped = spec.ami == Default::default();
        let ami_type = running.filter(|_| untyped).map_or_else(|| spec.ami_type(), |it| it.ami_type.clone());
        let Some(ami_type) = ami_type.filter(|it| node_group::is_listed(it)) else {
            return Ok(None);
        };
        let message = format!(
            "AWS has no {ami_type} AMI for Kubernetes {version}. Set ami.family to al2023, or choose another ami.type"
        );
        let missing = cx.view.latest_release(&ami_type, version)?.is_none();
        Ok(missing.then(|| Finding::new(Severity::Error, "amiType", message).at(&address)))
    });
    Ok(all(each)?.into_iter().flatten().collect())
}

pub fn budgets(inputs: &PassInputs, cx: &Context) -> Known<Vec<Finding>> {
    if inputs.stack.node_groups.is_empty() {
        return Ok(Vec::new());
    }
    let blocking =
        cx.view.budgets()?.iter().filter(|budget| budget.expected_pods > 0 && budget.disruptions_allowed < 1);
    let finding = |budget: &live::Budget| {
        let fix = if drain::is_unsatisfiable(budget) { "Add a replica, or loosen it" } else { "Get its pods Ready" };
        let message = format!("it allows no disruption, and would stop a node roll or replacement. {fix}");
        Finding::new(Severity::Warning, "disruptionBudget", message).at(&Address::from(&ObjectRef::new(
            ObjectKind::PodDisruptionBudget,
            Some(&budget.namespace),
            &budget.name,
        )))
    };
    Ok(blocking.map(finding).collect())
}

pub fn termination_handler(inputs: &PassInputs, cx: &Context) -> Known<Vec<Finding>> {
    let managed = |node: &live::Node| {
        ["eks.amazonaws.com/nodegroup", "eks.amazonaws.com/compute-type"].iter().any(|it| node.labels.contains_key(*it))
    };
    let workloads = &inputs.stack.workloads;
    if workloads.node_termination_handler().is_none()
        || workloads.karpenter().is_some()
        || !cx.view.nodes()?.iter().all(managed)
    {
        return Ok(Vec::new());
    }
    let message = "EKS drains the nodes of managed groups itself, and the cluster has no others. \
                   workloads.nodeTerminationHandler can leave the file";
    Ok(vec![Finding::new(Severity::Warning, "terminationHandler", message)])
}
