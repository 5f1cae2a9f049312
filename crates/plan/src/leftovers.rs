//! What is still in AWS with a controller's tags once the controller has gone. fitout did not make it, so it only
//! lists it.

use std::collections::BTreeSet;

use fitout_spec::{Arn, ControllerKind};
use serde::Serialize;

use crate::core::{Action, Address, Context, Known, Tags, Unknown, all, marks};
use crate::kinds::{controller, object, queue};
use crate::kube::ObjectKind;
use crate::plan::Plan;
use crate::{KindId, live};

const POOL_TAG: &str = "karpenter.sh/nodepool";
const CLASS_TAG: &str = "karpenter.k8s.aws/ec2nodeclass";
const BALANCER_TAG: &str = "elbv2.k8s.aws/cluster";

/// One thing that a controller made.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Leftover {
    /// The controller's key under `workloads`.
    pub controller: &'static str,
    /// Such as `Instance` or `LoadBalancer`.
    #[serde(rename = "type")]
    pub type_: &'static str,
    /// Its id, name or ARN, as the call that deletes it takes it.
    pub id: String,
}

/// The result of the search.
#[derive(Clone, Debug, Default)]
pub struct Leftovers {
    /// By controller and type.
    pub found: Vec<Leftover>,
    /// What could not be searched, and why.
    pub gaps: Vec<String>,
}

/// Finds the ids of one type of thing.
type Search = fn(&Context) -> Known<Vec<String>>;

/// Cluster Autoscaler makes nothing of its own.
const SEARCHES: [(ControllerKind, &str, Search); 6] = [
    (ControllerKind::Karpenter, "Instance", instances),
    (ControllerKind::Karpenter, "LaunchTemplate", templates),
    (ControllerKind::Karpenter, "InstanceProfile", profiles),
    (ControllerKind::LoadBalancer, "LoadBalancer", |cx| in_load_balancing(cx, "loadbalancer/")),
    (ControllerKind::LoadBalancer, "TargetGroup", |cx| in_load_balancing(cx, "targetgroup/")),
    (ControllerKind::LoadBalancer, "SecurityGroup", security_groups),
];

/// The controllers that a plan takes away. It has to be asked before the plan is carried out.
pub fn leaving_controllers(cx: &Context, plan: &Plan) -> Known<Vec<ControllerKind>> {
    let deleted = plan.changes().filter(|(entry, change)| entry.orphan && change.action == Action::Delete);
    let deleted: BTreeSet<_> = deleted.map(|(entry, _)| &entry.address).collect();
    // With a borrowed role and a release of another name, only its Deployment tells.
    let deployments = deleted.iter().filter_map(|it| it.object()).filter(|it| it.kind == ObjectKind::Deployment);
    let deployments = all(deployments.map(|target| object::lookup::find(cx, target)))?;
    let is_leaving = |kind: &ControllerKind| {
        let part = kind.facts().part;
        let own = [Address::new(KindId::IamRole, part), Address::new(KindId::Chart, kind.facts().chart)];
        match cx.stack.workloads.controller(*kind) {
            Some(_) => cx.intent.is_destroy(),
            None => {
                own.iter().chain([&queue::address(part)]).any(|address| deleted.contains(address))
                    || deployments.iter().flatten().any(|it| it["metadata"]["annotations"][marks::CONTROLLER] == part)
            }
        }
    };
    Ok(ControllerKind::ALL.into_iter().filter(is_leaving).collect())
}

/// The cluster may be gone. A failed read of AWS leaves a gap and stops nothing.
pub fn leftovers(cx: &Context, controllers: &[ControllerKind]) -> Known<Leftovers> {
    let mut out = Leftovers::default();
    // What a controller that still runs has made is no leftover.
    let is_gone = all(controllers.iter().map(|kind| Ok((kind, controller::own_deployments(cx, *kind)?.is_empty()))))?;
    all(SEARCHES.into_iter().filter(|(kind, ..)| is_gone.contains(&(kind, true))).map(|(kind, type_, search)| {
        let (controller, title) = (kind.facts().key, kind.facts().title);
        match search(cx) {
            Ok(ids) => out.found.extend(ids.into_iter().map(|id| Leftover { controller, type_, id })),
            Err(Unknown::Failed(fault)) => {
                out.gaps.push(format!("any {type_} that {title} left is not listed: {fault}"))
            }
            Err(unread) => return Err(unread),
        }
        Ok(())
    }))?;
    Ok(out)
}

fn cluster_tag(cx: &Context) -> String {
    format!("kubernetes.io/cluster/{}", cx.target.cluster_name)
}

/// Managed groups and Auto Mode use the cluster's tag too, and Auto Mode has pools of its own.
fn is_karpenters(tags: &Tags) -> bool {
    let of_eks = ["eks:nodegroup-name", "eks:kubernetes-node-pool-name", "eks:kubernetes-node-class-name"];
    [POOL_TAG, CLASS_TAG].iter().any(|key| tags.contains_key(*key)) && !of_eks.iter().any(|key| tags.contains_key(*key))
}

fn sorted_ids<'a>(found: impl Iterator<Item = &'a live::Tagged>) -> Vec<String> {
    found.map(|it| it.id.clone()).collect::<BTreeSet<_>>().into_iter().collect()
}

fn instances(cx: &Context) -> Known<Vec<String>> {
    Ok(sorted_ids(cx.view.tagged_instances(cluster_tag(cx), "owned")?.iter().filter(|it| is_karpenters(&it.tags))))
}

/// Not every release of Karpenter sets both tags.
fn templates(cx: &Context) -> Known<Vec<String>> {
    let by_own_tag = cx.view.tagged_templates("karpenter.k8s.aws/cluster", &cx.target.cluster_name);
    let in_cluster = cx.view.tagged_templates(cluster_tag(cx), "owned")?.iter();
    Ok(sorted_ids(in_cluster.filter(|it| is_karpenters(&it.tags)).chain(by_own_tag?)))
}

/// IAM has no search by tag. Karpenter gives profiles a path of its own, and before that only began their names alike.
fn profiles(cx: &Context) -> Known<Vec<String>> {
    let (cluster, region) = (&cx.target.cluster_name, &cx.target.region);
    let (path, start) = (format!("/karpenter/{region}/{cluster}/"), format!("{cluster}_"));
    let listed = cx.view.all_instance_profiles()?.iter();
    let each = listed.filter(|it| it.path.starts_with(&path) || it.name.starts_with(&start)).map(|profile| {
        let tags = cx.view.instance_profile_tags(&profile.name)?;
        let is_here = tags.get("topology.kubernetes.io/region").is_none_or(|it| it == region);
        Ok((is_here && tags.contains_key(&cluster_tag(cx)) && is_karpenters(tags)).then(|| profile.name.clone()))
    });
    Ok(all(each)?.into_iter().flatten().collect())
}

fn in_load_balancing(cx: &Context, resource: &str) -> Known<Vec<String>> {
    let types = "elasticloadbalancing:loadbalancer,elasticloadbalancing:targetgroup";
    let arns = cx.view.tagged_arns(BALANCER_TAG, &cx.target.cluster_name, types, cx.region)?.iter();
    Ok(arns.filter(|arn| Arn::parse(arn).is_some_and(|arn| arn.resource.starts_with(resource))).cloned().collect())
}

fn security_groups(cx: &Context) -> Known<Vec<String>> {
    Ok(sorted_ids(cx.view.tagged_security_groups(BALANCER_TAG, &cx.target.cluster_name)?.iter()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_instances_of_managed_groups_and_auto_mode_are_not_karpenters() {
        let with = |keys: &[&str]| is_karpenters(&keys.iter().map(|key| (key.to_string(), "x".into())).collect());
        assert!(with(&[POOL_TAG, "eks:eks-cluster-name"]));
        assert!(!with(&["eks:eks-cluster-name"]));
        assert!(!with(&[POOL_TAG, "eks:nodegroup-name"]));
        assert!(!with(&[POOL_TAG, "eks:kubernetes-node-pool-name"]));
    }
}
