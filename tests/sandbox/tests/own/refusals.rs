use std::time::Duration;

use fitout_sandbox::{Cluster, Transition};
use serde_json::json;

use crate::{group_request, main_group, refusal, role_request, sandbox, with};

#[test]
fn eks_refuses_bad_node_groups_and_changes_to_busy_ones() {
    let sandbox = sandbox();
    let valid = group_request(&sandbox);
    for flaw in [
        json!({ "nodegroupName": "n".repeat(64) }),
        json!({ "nodeRole": "arn:aws:iam::123456789012:role/missing" }),
        json!({ "subnets": ["subnet-0123456789abcdef0"] }),
        json!({ "launchTemplate": { "name": "missing" } }),
        json!({ "amiType": "AL2_x86_64" }),
        json!({ "instanceTypes": ["m7g.large"] }),
        json!({ "version": "1.35" }),
        json!({ "labels": { "kubernetes.io/role": "web" } }),
        json!({ "scalingConfig": { "minSize": 2, "desiredSize": 1, "maxSize": 3 } }),
    ] {
        assert_eq!(refusal(&sandbox, "eks", "CreateNodegroup", with(valid.clone(), flaw)), "InvalidParameterException");
    }
    sandbox.set_transition(Transition::NodeGroup, Duration::from_secs(3600));
    assert_eq!(sandbox.aws("eks", "CreateNodegroup", valid)["nodegroup"]["status"], "CREATING");
    assert_eq!(refusal(&sandbox, "eks", "UpdateNodegroupVersion", main_group()), "ResourceInUseException");
}

#[test]
fn a_recreated_node_role_is_locked_out_by_its_stale_access_entry() {
    let sandbox = sandbox();
    let request = group_request(&sandbox);
    let status_of = |name: &str| {
        let name = json!({ "nodegroupName": name });
        sandbox.aws("eks", "CreateNodegroup", with(request.clone(), name.clone()));
        sandbox.settle();
        sandbox.aws("eks", "DescribeNodegroup", with(main_group(), name))["nodegroup"]["status"].clone()
    };
    assert_eq!(status_of("first"), "ACTIVE");
    sandbox.aws("iam", "DeleteRole", json!({ "RoleName": "nodes" }));
    sandbox.aws("iam", "CreateRole", role_request("nodes"));
    assert_eq!(status_of("second"), "CREATE_FAILED");
    sandbox.aws("eks", "DeleteAccessEntry", json!({ "clusterName": "demo", "principalArn": request["nodeRole"] }));
    assert_eq!(status_of("third"), "ACTIVE");
}

#[test]
fn iam_refuses_bad_roles_rewrites_trust_and_lags() {
    let sandbox = sandbox();
    let role = sandbox.aws("iam", "CreateRole", role_request("nodes"));
    assert_eq!(role["Role"]["AssumeRolePolicyDocument"]["Statement"][0]["Principal"]["Service"], "ec2.amazonaws.com");
    assert_eq!(refusal(&sandbox, "iam", "CreateRole", role_request("NODES")), "EntityAlreadyExists");
    assert_eq!(refusal(&sandbox, "iam", "CreateRole", role_request(&"n".repeat(65))), "ValidationError");
    let comma = json!({ "RoleName": "nodes", "Tags": [{ "Key": "a", "Value": "b,c" }] });
    assert_eq!(refusal(&sandbox, "iam", "TagRole", comma), "InvalidInput");
    let wrong_path = json!({ "RoleName": "nodes", "PolicyArn": "arn:aws:iam::aws:policy/AmazonEBSCSIDriverPolicy" });
    assert_eq!(refusal(&sandbox, "iam", "AttachRolePolicy", wrong_path), "NoSuchEntity");
    sandbox.set_iam_lag(Duration::from_secs(3600));
    assert_eq!(refusal(&sandbox, "iam", "GetRole", json!({ "RoleName": "nodes" })), "NoSuchEntity");
}

#[test]
fn efs_keeps_its_order_of_deletion_and_its_cooldown() {
    let sandbox = sandbox();
    let network = sandbox.network(&Cluster::demo());
    let made = sandbox.aws("efs", "CreateFileSystem", json!({ "CreationToken": "data" }));
    let id = json!({ "FileSystemId": made["FileSystemId"] });
    sandbox.settle();
    let group = json!({ "GroupId": network.cluster_security_group });
    let target = |subnet: &str| with(id.clone(), json!({ "SubnetId": subnet, "SecurityGroups": [group["GroupId"]] }));
    sandbox.aws("efs", "CreateMountTarget", target(&network.private_subnets[0]));
    assert_eq!(refusal(&sandbox, "efs", "CreateMountTarget", target(&network.twin_subnet)), "MountTargetConflict");
    assert_eq!(refusal(&sandbox, "efs", "DeleteFileSystem", id.clone()), "FileSystemInUse");
    assert_eq!(refusal(&sandbox, "ec2", "DeleteSecurityGroup", group.clone()), "DependencyViolation");

    let mode = |mode: &str| with(id.clone(), json!({ "ThroughputMode": mode }));
    sandbox.aws("efs", "UpdateFileSystem", mode("elastic"));
    sandbox.settle();
    assert_eq!(refusal(&sandbox, "efs", "UpdateFileSystem", mode("bursting")), "TooManyRequests");
    sandbox.end_cooldowns();
    assert_eq!(sandbox.aws("efs", "UpdateFileSystem", mode("bursting"))["ThroughputMode"], "bursting");
}

#[test]
fn a_failed_update_changes_nothing_and_stays_in_the_history() {
    let sandbox = sandbox();
    sandbox.aws("eks", "CreateNodegroup", group_request(&sandbox));
    sandbox.settle();
    sandbox.publish_release();
    let parameter = "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/release_version";
    let newest = sandbox.aws("ssm", "GetParameter", json!({ "Name": parameter }))["Parameter"]["Value"].clone();
    let roll = || {
        let id = sandbox.aws("eks", "UpdateNodegroupVersion", main_group())["update"]["id"].clone();
        sandbox.settle();
        let update =
            sandbox.aws("eks", "DescribeUpdate", json!({ "name": "demo", "nodegroupName": "main", "updateId": id }));
        let group = sandbox.aws("eks", "DescribeNodegroup", main_group());
        (update["update"]["status"].clone(), group["nodegroup"]["releaseVersion"] == newest)
    };
    sandbox.fail_next_update("NodeCreationFailure");
    assert_eq!(roll(), (json!("Failed"), false));
    assert_eq!(roll(), (json!("Successful"), true));
}
