//! What would make an apply fail, or its result disappoint, found before it starts.

use std::collections::{BTreeMap, BTreeSet};

use fitout_spec::{NodeGroup, NodeVersion};
use serde::Serialize;
use serde_json::Value;

use crate::kinds::node_group::{self, drain};
use crate::kinds::subnets;
use crate::live::{ObjectKind, Subnet};
use crate::record::numbers;
use crate::{Assessment, Basis, Context, Fault, FaultKind, Known, Plan, Pruning, all};

/// The kubelet may trail the control plane by this many minor versions.
const MAX_SKEW: u64 = 3;
const DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    /// An apply would fail.
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub severity: Severity,
    /// The kind of problem, by a name that stays.
    pub check: &'static str,
    /// What is wrong, and the fix.
    pub message: String,
    pub address: Option<String>,
}

impl Finding {
    pub fn new(severity: Severity, check: &'static str, message: impl Into<String>) -> Self {
        Self { severity, check, message: message.into(), address: None }
    }

    fn at(self, address: impl Into<String>) -> Self {
        Self { address: Some(address.into()), ..self }
    }

    /// A read or an assessment that failed.
    pub fn of_fault(fault: &Fault) -> Self {
        let check = if fault.kind == FaultKind::Denied { "permissions" } else { "plan" };
        Self::new(Severity::Error, check, &*fault.message)
    }
}

pub type Check = fn(&Basis, &Context) -> Known<Vec<Finding>>;

/// Each stands alone, so that one that cannot read hides no other.
pub const CHECKS: [Check; 8] = [
    kubernetes_rights,
    subnet_room,
    mount_zones,
    version_skew,
    ami_types,
    default_classes,
    budgets,
    termination_handler,
];

/// What planning itself ran into: denied reads, conflicts, subnets of another VPC and the like.
pub fn of_plan(plan: &Plan) -> Vec<Finding> {
    let refusals = |found: &Assessment| {
        let check = if found.conflict { "conflict" } else { "plan" };
        found.refusals.iter().map(|reason| Finding::new(Severity::Error, check, &**reason)).collect()
    };
    let mut findings: Vec<_> = plan
        .entries
        .iter()
        .flat_map(|entry| {
            let found: Vec<_> = entry.result.as_ref().map_or_else(|fault| vec![Finding::of_fault(fault)], refusals);
            let obstacles = entry.obstacles().map(|reason| Finding::new(Severity::Error, "drain", &**reason));
            found.into_iter().chain(obstacles).map(|finding| finding.at(&*entry.address))
        })
        .collect();
    if let (Pruning::Incomplete(cause), true) = (&plan.pruning, findings.is_empty()) {
        findings.push(Finding::new(Severity::Error, "plan", &**cause));
    }
    findings
}

fn kubernetes_rights(basis: &Basis, cx: &Context) -> Known<Vec<Finding>> {
    let mut needed: Vec<(&str, &str, &str, &[&str])> = vec![
        ("kube-system", "", "configmaps", &["create", "patch"]),
        ("kube-system", "coordination.k8s.io", "leases", &["get", "create", "update", "delete"]),
    ];
    for kind in basis.graph.object_kinds() {
        let group = kind.api_version().rsplit_once('/').map_or("", |(group, _)| group);
        needed.push(("", group, kind.plural(), &["create", "update", "patch", "delete"]));
        if matches!(kind, ObjectKind::ClusterRole | ObjectKind::Role) {
            needed.push(("", group, kind.plural(), &["bind", "escalate"]));
        }
    }
    if !basis.stack.node_groups.is_empty() {
        needed.extend([
            ("", "", "nodes", &["patch"][..]),
            ("", "", "pods", &["list"]),
            ("", "", "pods/eviction", &["create"]),
        ]);
    }
    let each = needed.into_iter().flat_map(|(namespace, group, resource, verbs)| {
        verbs.iter().map(move |verb| Ok((resource, *verb, *cx.view.allowed(*verb, group, resource, namespace)?)))
    });
    let mut missing: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (resource, verb, _) in all(each)?.into_iter().filter(|(.., allowed)| !allowed) {
        missing.entry(resource).or_default().push(verb);
    }
    let missing: Vec<_> =
        missing.into_iter().map(|(resource, verbs)| format!("{resource} ({})", verbs.join(", "))).collect();
    let message = format!(
        "in the cluster, this identity may not use {}. Give its access entry AmazonEKSClusterAdminPolicy, or the \
         group fitout:writers with fitout's rbac.yaml",
        missing.join(", ")
    );
    Ok(Vec::from_iter((!missing.is_empty()).then(|| Finding::new(Severity::Error, "permissions", message))))
}

/// A node group in the file, with its newest generation if it has one.
struct Group<'a> {
    address: String,
    spec: &'a NodeGroup,
    live: Option<&'a crate::live::NodeGroup>,
}

impl<'a> Group<'a> {
    fn all(basis: &'a Basis, cx: &Context<'a>) -> Known<Vec<Self>> {
        let owned = node_group::owned(cx)?;
        let group = |(name, spec): (&String, &'a NodeGroup)| {
            let generations = owned.iter().filter(|live| cx.site.owned_as(&live.settings.tags) == Some(name));
            Self {
                address: format!("NodeGroup/{name}"),
                spec,
                live: generations.max_by_key(|live| live.created_at).copied(),
            }
        };
        Ok(basis.stack.node_groups.iter().map(group).collect())
    }

    /// Less any that are not in the VPC, which the plan reports.
    fn subnets(&self, cx: &Context<'a>) -> Known<Vec<&'a Subnet>> {
        let ids = match self.live {
            _ if !self.spec.subnets.is_empty() => self.spec.subnets.clone(),
            Some(live) => live.settings.subnets.clone(),
            None => subnets::for_nodes(cx, &self.spec.zones)?,
        };
        Ok(cx.view.subnets(&cx.site.live_cluster()?.vpc_id)?.iter().filter(|subnet| ids.contains(&subnet.id)).collect())
    }
}

fn subnet_room(basis: &Basis, cx: &Context) -> Known<Vec<Finding>> {
    let mut findings = Vec::new();
    for group in Group::all(basis, cx)? {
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
            findings.push(Finding::new(severity, "subnets", message).at(&*group.address));
        }
        for subnet in subnets.into_iter().filter(|subnet| !subnet.maps_public_ip) {
            if !subnets::is_private(cx, subnet)? {
                let message = format!(
                    "{0} is public but gives instances no public address, which EKS refuses. Use a private subnet, or \
                     run `aws ec2 modify-subnet-attribute --subnet-id {0} --map-public-ip-on-launch`",
                    subnet.id
                );
                findings.push(Finding::new(Severity::Error, "subnets", message).at(&*group.address));
            }
        }
    }
    Ok(findings)
}

/// Other tools' groups count too: their pods mount the same file systems.
fn mount_zones(basis: &Basis, cx: &Context) -> Known<Vec<Finding>> {
    let in_vpc = cx.view.subnets(&cx.site.live_cluster()?.vpc_id)?;
    let zones_of = |ids: &BTreeSet<String>| {
        in_vpc.iter().filter(|it| ids.contains(&it.id)).map(|it| &it.zone).collect::<BTreeSet<_>>()
    };
    let named: BTreeSet<_> = basis.stack.node_groups.values().flat_map(|group| group.subnets.clone()).collect();
    let mut node_zones: BTreeSet<_> =
        node_group::in_cluster(cx)?.iter().flat_map(|it| zones_of(&it.settings.subnets)).collect();
    for group in Group::all(basis, cx)? {
        node_zones.extend(group.subnets(cx)?.iter().map(|subnet| &subnet.zone));
    }
    let mut findings = Vec::new();
    for (name, spec) in &basis.stack.file_systems {
        let mut covered = match spec.subnets.is_empty() {
            true => &zones_of(&cx.site.live_cluster()?.subnets) | &zones_of(&named),
            false => zones_of(&spec.subnets),
        };
        let is_it = |live: &&crate::live::FileSystem| {
            Some(&live.id) == spec.id.as_ref() || cx.site.owned_as(&live.tags) == Some(name)
        };
        if let Some(live) = cx.view.file_systems()?.iter().find(is_it) {
            covered.retain(|zone| live.zone.as_ref().is_none_or(|only| only == *zone));
            covered.extend(cx.view.mount_targets(&live.id)?.iter().map(|target| &target.zone));
        }
        for zone in node_zones.difference(&covered) {
            let message =
                format!("nodes in {zone} will have no mount target. Add a subnet of that zone to its `subnets`");
            findings.push(Finding::new(Severity::Warning, "mountTargets", message).at(format!("MountTargets/{name}")));
        }
    }
    Ok(findings)
}

fn minor(version: &str) -> u64 {
    numbers(version).get(1).copied().unwrap_or_default()
}

fn version_skew(basis: &Basis, cx: &Context) -> Known<Vec<Finding>> {
    let control_plane = &cx.site.live_cluster()?.version;
    let mut findings = Vec::new();
    for Group { address, spec, live } in Group::all(basis, cx)? {
        let version = match &spec.version {
            Some(NodeVersion::Minor(version)) => Some(version),
            Some(NodeVersion::Cluster) => None,
            None => live.and_then(|live| live.settings.version.as_ref()),
        };
        let Some(version) = version.filter(|version| minor(version) < minor(control_plane)) else { continue };
        let (severity, why) = match (live, minor(control_plane) - minor(version)) {
            (None, _) => (Severity::Error, "EKS makes a group only at the control plane's version"),
            (_, behind) if behind > MAX_SKEW => (Severity::Error, "that is more than Kubernetes supports"),
            _ => (Severity::Warning, "EKS may refuse the next control plane upgrade"),
        };
        let message = format!("{version} trails the control plane's {control_plane}: {why}. Set `version: cluster`");
        findings.push(Finding::new(severity, "versionSkew", message).at(address));
    }
    Ok(findings)
}

fn ami_types(basis: &Basis, cx: &Context) -> Known<Vec<Finding>> {
    let control_plane = &cx.site.live_cluster()?.version;
    let each = Group::all(basis, cx)?.into_iter().map(|Group { address, spec, live }| {
        let running = live.map(|live| &live.settings);
        let version = match &spec.version {
            Some(NodeVersion::Minor(version)) if minor(version) <= minor(control_plane) => version,
            None => running.and_then(|it| it.version.as_ref()).unwrap_or(control_plane),
            _ => control_plane,
        };
        let untyped = spec.ami == Default::default();
        let ami_type = running.filter(|_| untyped).map_or_else(|| spec.ami_type(), |it| it.ami_type.clone());
        // AWS lists its Linux AMIs only.
        let Some(ami_type) = ami_type.filter(|it| it.starts_with("AL2") || it.starts_with("BOTTLEROCKET")) else {
            return Ok(None);
        };
        let message = format!(
            "AWS has no {ami_type} AMI for Kubernetes {version}. Set ami.family to al2023, or choose another ami.type"
        );
        let missing = cx.view.latest_release(&ami_type, version)?.is_none();
        Ok(missing.then(|| Finding::new(Severity::Error, "amiType", message).at(address)))
    });
    Ok(all(each)?.into_iter().flatten().collect())
}

fn default_classes(basis: &Basis, cx: &Context) -> Known<Vec<Finding>> {
    let name = |class: &Value| class["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    let is_default = |class: &&Value| class["metadata"]["annotations"][DEFAULT_CLASS] == "true";
    let mut wanted = basis.graph.render(&cx.site.stack);
    wanted.retain(|object| object["kind"] == "StorageClass");
    let others = cx.view.objects(ObjectKind::StorageClass, "")?.iter();
    let others = others.filter(|class| !cx.site.owns_object(class) && wanted.iter().all(|it| name(it) != name(class)));
    let defaults: Vec<_> = wanted.iter().chain(others).filter(is_default).map(name).collect();
    let [_, .., last] = &defaults[..] else { return Ok(Vec::new()) };
    let message = format!(
        "{} would each be the default StorageClass, and the newest would win. Run `kubectl annotate storageclass \
         {last} {DEFAULT_CLASS}-`",
        defaults.join(" and ")
    );
    Ok(vec![Finding::new(Severity::Warning, "defaultStorageClass", message)])
}

fn budgets(basis: &Basis, cx: &Context) -> Known<Vec<Finding>> {
    if basis.stack.node_groups.is_empty() {
        return Ok(Vec::new());
    }
    let blocking =
        cx.view.budgets()?.iter().filter(|budget| budget.expected_pods > 0 && budget.disruptions_allowed < 1);
    let finding = |budget: &crate::live::Budget| {
        let fix = if drain::is_unsatisfiable(budget) { "Add a replica, or loosen it" } else { "Get its pods Ready" };
        let message = format!("it allows no disruption, and would stop a node roll or replacement. {fix}");
        Finding::new(Severity::Warning, "disruptionBudget", message)
            .at(format!("PodDisruptionBudget/{}/{}", budget.namespace, budget.name))
    };
    Ok(blocking.map(finding).collect())
}

fn termination_handler(basis: &Basis, cx: &Context) -> Known<Vec<Finding>> {
    let managed = |node: &crate::live::Node| {
        ["eks.amazonaws.com/nodegroup", "eks.amazonaws.com/compute-type"].iter().any(|it| node.labels.contains_key(*it))
    };
    if basis.stack.workloads.node_termination_handler().is_none() || !cx.view.nodes()?.iter().all(managed) {
        return Ok(Vec::new());
    }
    let message = "EKS drains the nodes of managed groups itself, and the cluster has no others. \
                   workloads.nodeTerminationHandler can leave the file";
    Ok(vec![Finding::new(Severity::Warning, "terminationHandler", message)])
}
