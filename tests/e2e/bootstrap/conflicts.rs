//! Something of the same name that fitout does not own stops an apply before any write.

use fitout_sandbox::Cluster;
use serde_json::json;

use super::live::{self, list, text};
use super::{ONE_ACCOUNT, ONE_GROUP};
use crate::harness::{World, stack};

#[test]
fn each_conflict_names_its_owner() {
    let world = World::new(&stack(&format!(
        "{ONE_GROUP}\nworkloads: {{ebsCsi: {{role: {{name: ebs}}}}}}
fileSystems: {{shared: {{securityGroup: {{name: nfs}}}}}}"
    )));
    let network = world.network(&Cluster::demo());
    let role = live::make_role(&world, "ebs", json!([{"Key": "ManagedBy", "Value": "Terraform"}]));
    for policy in ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryReadOnly"] {
        let arn = format!("arn:aws:iam::aws:policy/{policy}");
        world.aws("iam", "AttachRolePolicy", json!({"RoleName": "ebs", "PolicyArn": arn}));
    }
    let group = json!({
        "clusterName": "demo", "nodegroupName": "main", "nodeRole": role, "subnets": network.private_subnets,
        "tags": {"alpha.eksctl.io/nodegroup-name": "main"},
    });
    world.aws("eks", "CreateNodegroup", group);
    world.aws("ec2", "CreateSecurityGroup", json!({"VpcId": network.vpc, "GroupName": "nfs", "Description": "NFS"}));
    world.apply(
        "---
{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: ebs.csi.aws.com, annotations:
  {meta.helm.sh/release-name: ebs, meta.helm.sh/release-namespace: kube-system}}, spec: {}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: ebs-csi-controller-sa, namespace: kube-system,
  labels: {app.kubernetes.io/managed-by: eksctl}}}",
    );
    let errors = world.run("plan -o json").exits(1).json()["errors"].take();
    let owners = [
        ("NodeGroup/main", "eksctl"),
        ("SecurityGroup/shared", "a person or another tool"),
        ("IamRole/ebs-csi", "Terraform"),
        ("ServiceAccount/kube-system/ebs-csi-controller-sa", "eksctl"),
        ("CSIDriver/ebs.csi.aws.com", "Helm release ebs"),
    ];
    assert_eq!(list(&errors).len(), owners.len(), "{errors:#}");
    for (address, owner) in owners {
        let message = text(&list(&errors).iter().find(|error| error["address"] == address).expect(address)["message"]);
        assert!(message.contains(&format!("belongs to {owner}")) && message.contains("--adopt"), "{message}");
    }
    world.run("apply --yes").exits(1).says("Helm release ebs").says("Nothing was written");
    world.assert_no_writes();
}

#[test]
fn another_stacks_object_is_a_conflict_even_with_adopt() {
    let world = World::applied(&stack(ONE_ACCOUNT));
    world.write(&stack(&format!("name: second\n{ONE_ACCOUNT}")));
    world.run("apply --yes --adopt").exits(1).says("belongs to fitout stack default");
    world.assert_no_writes();
}
