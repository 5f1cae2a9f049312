//! The controllers in an upgrade of the cluster.

use fitout_sandbox::Cluster;

use super::*;
use crate::node_groups::support::finish;
use crate::upgrades::moves;

#[test]
fn karpenter_goes_first_its_ami_follows_and_so_does_the_autoscaler() {
    let world = with("");
    world.publish_controller_chart("karpenter", "1.9.0");
    let workloads = format!("{}, clusterAutoscaler: {{FROM}}", KARPENTER.replace("FROM", "FROM, version: 1.9.0"));
    write(&world, &format!("{SYSTEM}\nunattended: {{allow: [clusterUpgrade]}}\nworkloads: {{{workloads}}}"));
    world.run("apply --yes").exits(0);
    deploy_on_karpenter(&world);
    world.clear_calls();
    world.edit("region: us-east-1", "region: us-east-1, version: '1.36'");
    world.run("apply --yes").exits(1).says("1.9.0 of Karpenter does not support Kubernetes 1.36");
    assert_eq!(moves(&world), [""; 0]);

    world.edit(", version: 1.9.0", "");
    world.edit("clusterAutoscaler: {", "clusterAutoscaler: {values: {image: {tag: v1.36.0}}, ");
    world.run("plan").exits(0).says("Karpenter will start replacing its nodes (1 now)").says("al2023@v20270115");
    world.run("repair").exits(0);
    assert_eq!(moves(&world), ["demo 1.35", "system 1.35", "demo 1.36", "system 1.36"]);
    assert_eq!(world.kube_get(CLASS).unwrap()["spec"]["amiSelectorTerms"][0]["alias"], "al2023@v20270115");
    let autoscaler = deployment(&world, "cluster-autoscaler-aws-cluster-autoscaler").unwrap();
    assert!(text(&autoscaler["spec"]["template"]["spec"]["containers"][0]["image"]).ends_with(":v1.36.0"));
    world.run("plan --detailed-exitcode").exits(0);
}

#[test]
fn a_pause_on_a_controller_keeps_a_persons_upgrade_from_its_objects() {
    let world = running("clusterAutoscaler: {FROM}");
    let pods = || deployment(&world, "cluster-autoscaler-aws-cluster-autoscaler").unwrap()["spec"]["template"].take();
    let before = pods();
    world.edit("region: us-east-1", "region: us-east-1, version: '1.35'");
    world.hold_cluster_updates(&Cluster::demo(), true);
    let apply = world.start("apply --yes");
    wait_until("it has begun", || !moves(&world).is_empty());
    world.run("pause Chart/cluster-autoscaler --reason errors").exits(0);
    world.hold_cluster_updates(&Cluster::demo(), false);
    finish(apply).exits(1).says("paused");
    assert_eq!(pods(), before);
}
