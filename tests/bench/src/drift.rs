//! Sets of five hand edits, each of which finds its resource whichever tool made it.

use fitout_sandbox::{Cluster, Sandbox};
use serde_json::json;

use crate::rig::{items, text};

/// Each does nothing if its last edit has not been repaired yet.
pub const DRIFTS: [fn(&Sandbox); 5] =
    [detach_node_policy, revoke_nfs_rule, clear_lifecycle, delete_daemon_set, delete_storage_class];

/// For the whole platform: two in AWS, one of a plain object, and two of charts' objects.
pub const WITH_CHARTS: [fn(&Sandbox); 5] =
    [detach_node_policy, revoke_nfs_rule, delete_storage_class, delete_argo_server, change_karpenter_image];

fn detach_node_policy(sandbox: &Sandbox) {
    for role in items(&sandbox.aws("iam", "ListRoles", json!({}))["Roles"]) {
        let attached = sandbox.aws("iam", "ListAttachedRolePolicies", json!({ "RoleName": role["RoleName"] }));
        let mut policies = items(&attached["AttachedPolicies"]).iter().map(|policy| text(&policy["PolicyArn"]));
        if let Some(arn) = policies.find(|arn| arn.ends_with("/AmazonEKS_CNI_Policy")) {
            sandbox.aws("iam", "DetachRolePolicy", json!({ "RoleName": role["RoleName"], "PolicyArn": arn }));
            return;
        }
    }
}

fn revoke_nfs_rule(sandbox: &Sandbox) {
    let groups = sandbox.aws("ec2", "DescribeSecurityGroups", json!({}));
    if let Some(group) = items(&groups["SecurityGroups"]).iter().find(|it| it["IpPermissions"][0]["FromPort"] == 2049) {
        let peer = json!({ "GroupId": sandbox.network(&Cluster::demo()).cluster_security_group });
        let rule = json!({ "IpProtocol": "tcp", "FromPort": 2049, "ToPort": 2049, "UserIdGroupPairs": [peer] });
        sandbox.aws(
            "ec2",
            "RevokeSecurityGroupIngress",
            json!({ "GroupId": group["GroupId"], "IpPermissions": [rule] }),
        );
    }
}

fn clear_lifecycle(sandbox: &Sandbox) {
    let id = &sandbox.aws("efs", "DescribeFileSystems", json!({}))["FileSystems"][0]["FileSystemId"];
    sandbox.aws("efs", "PutLifecycleConfiguration", json!({ "FileSystemId": id, "LifecyclePolicies": [] }));
}

fn delete_daemon_set(sandbox: &Sandbox) {
    delete(sandbox, "daemonset/ebs-csi-node");
}

fn delete_storage_class(sandbox: &Sandbox) {
    delete(sandbox, "storageclass/gp3");
}

fn delete_argo_server(sandbox: &Sandbox) {
    let selector = "--selector=app.kubernetes.io/name=argocd-server";
    sandbox.kubectl(&["delete", "deployment", selector, "--namespace=argocd", "--wait=false"]);
}

fn change_karpenter_image(sandbox: &Sandbox) {
    sandbox.kubectl(&[
        "set",
        "image",
        "deployment/karpenter",
        "controller=example.com/other:1",
        "--namespace=kube-system",
    ]);
}

fn delete(sandbox: &Sandbox, object: &str) {
    sandbox.kubectl(&["delete", object, "--namespace=kube-system", "--ignore-not-found", "--wait=false"]);
}
