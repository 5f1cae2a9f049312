//! Every field that fitout sets in AWS: changed, deleted and added to.

use fitout_sandbox::Cluster;
use serde_json::json;

use super::support::*;

#[test]
fn a_role_and_its_provider_are_restored_and_others_tags_stay() {
    let world = applied(&format!(
        "tags: {{Team: a}}\n\
         serviceAccounts: {{default/app: {{role: {{policyArns: [AmazonS3ReadOnlyAccess], policy: {}}}}}}}",
        policy("sqs:ReceiveMessage")
    ));
    let (role, provider) = (role_name(&world, "default/app"), output(&world, "OidcProvider/cluster", "arn"));
    let on_role = |action: &str, mut params: serde_json::Value| {
        params["RoleName"] = json!(role);
        world.aws("iam", action, params)
    };
    let on_provider = |action: &str, mut params: serde_json::Value| {
        params["OpenIDConnectProviderArn"] = json!(provider);
        world.aws("iam", action, params)
    };
    let state = || {
        let role = on_role("GetRole", json!({}))["Role"].take();
        json!([
            role["AssumeRolePolicyDocument"],
            role["PermissionsBoundary"],
            items(&role["Tags"]).iter().find(|tag| tag["Key"] == "Team"),
            on_role("ListAttachedRolePolicies", json!({}))["AttachedPolicies"],
            on_role("ListRolePolicies", json!({}))["PolicyNames"],
            on_role("GetRolePolicy", json!({"PolicyName": "fitout"}))["PolicyDocument"],
            on_provider("GetOpenIDConnectProvider", json!({}))["ClientIDList"],
        ])
    };
    let (before, both) = (state(), ["IamRole/default/app", "OidcProvider/cluster"]);
    let managed = |name: &str| format!("arn:aws:iam::aws:policy/{name}");

    on_role("UpdateAssumeRolePolicy", json!({"PolicyDocument": trusting(json!({"AWS": "*"}))}));
    on_role("PutRolePolicy", json!({"PolicyName": "fitout", "PolicyDocument": policy("*").to_string()}));
    on_role("PutRolePolicy", json!({"PolicyName": "extra", "PolicyDocument": policy("*").to_string()}));
    on_role("AttachRolePolicy", json!({"PolicyArn": managed("AdministratorAccess")}));
    on_role("PutRolePermissionsBoundary", json!({"PermissionsBoundary": managed("ReadOnlyAccess")}));
    on_role("TagRole", json!({"Tags": [{"Key": "Team", "Value": "b"}, {"Key": "Theirs", "Value": "x"}]}));
    on_provider("AddClientIDToOpenIDConnectProvider", json!({"ClientID": "other"}));
    assert_repaired(&world, &both).says("AdministratorAccess");
    assert_eq!(state(), before);
    assert!(on_role("GetRole", json!({})).to_string().contains("Theirs"));

    on_role("DetachRolePolicy", json!({"PolicyArn": managed("AmazonS3ReadOnlyAccess")}));
    on_role("DeleteRolePolicy", json!({"PolicyName": "fitout"}));
    on_role("UntagRole", json!({"TagKeys": ["Team"]}));
    on_provider("RemoveClientIDFromOpenIDConnectProvider", json!({"ClientID": "sts.amazonaws.com"}));
    assert_repaired(&world, &both);
    assert_eq!(state(), before);

    on_role("DetachRolePolicy", json!({"PolicyArn": managed("AmazonS3ReadOnlyAccess")}));
    on_role("DeleteRolePolicy", json!({"PolicyName": "fitout"}));
    on_role("DeleteRole", json!({}));
    on_provider("DeleteOpenIDConnectProvider", json!({}));
    assert_repaired(&world, &both);
    assert_eq!(state(), before);

    world.edit("tags: {Team: a}", "");
    apply(&world);
    assert!(!on_role("GetRole", json!({})).to_string().contains("Team"));
}

#[test]
fn a_file_system_its_targets_and_its_group_are_restored() {
    let world = applied(
        "tags: {Team: a}\nfileSystems: {shared: {requireTls: true, allowCidrs: [10.9.0.0/16], \
         lifecycle: {infrequentAccessAfterDays: 30}, accessPoints: {app: {path: /app}}}}",
    );
    let (id, group) = (output(&world, "FileSystem/shared", "id"), output(&world, "SecurityGroup/shared", "id"));
    let efs = |action: &str, mut params: serde_json::Value| {
        params["FileSystemId"] = json!(id);
        let reply = world.aws("efs", action, params);
        world.settle();
        reply
    };
    let rule = |action: &str, rule| world.aws("ec2", action, json!({"GroupId": group, "IpPermissions": rule}));
    let state = || {
        let rules = world.aws("ec2", "DescribeSecurityGroups", json!({"GroupIds": [group]})).to_string();
        let live = efs("DescribeFileSystems", json!({}))["FileSystems"][0].take();
        json!([
            live["ThroughputMode"],
            items(&live["Tags"]).iter().find(|tag| tag["Key"] == "Team"),
            efs("DescribeLifecycleConfiguration", json!({}))["LifecyclePolicies"],
            efs("DescribeBackupPolicy", json!({}))["BackupPolicy"],
            efs("DescribeFileSystemPolicy", json!({}))["Policy"],
            items(&efs("DescribeAccessPoints", json!({}))["AccessPoints"]).len(),
            targets(&world, &id).iter().map(|target| groups_of(&world, target)).collect::<Vec<_>>(),
            (["10.9.0.0/16", "198.51.100.0/24", "Team"].map(|part| rules.contains(part))),
        ])
    };
    let before = state();
    let all = ["FileSystem/shared", "MountTargets/shared", "SecurityGroup/shared"];

    efs("UpdateFileSystem", json!({"ThroughputMode": "elastic"}));
    world.end_cooldowns();
    efs("PutLifecycleConfiguration", json!({"LifecyclePolicies": [{"TransitionToArchive": "AFTER_90_DAYS"}]}));
    efs("PutBackupPolicy", json!({"BackupPolicy": {"Status": "DISABLED"}}));
    efs("PutFileSystemPolicy", json!({"Policy": trusting(json!({"AWS": "*"}))}));
    world.aws("efs", "TagResource", json!({"ResourceId": id, "Tags": [{"Key": "Team", "Value": "b"}]}));
    rule("AuthorizeSecurityGroupIngress", tcp(22, "198.51.100.0/24"));
    rule("AuthorizeSecurityGroupEgress", tcp(443, "198.51.100.0/24"));
    let other = make_group(&world, "other");
    set_groups(&world, &targets(&world, &id)[0], &[&other]);
    set_groups(&world, &targets(&world, &id)[1], &[&group, &other]);
    assert_repaired(&world, &all);
    assert_no_deletes(&world);
    assert_eq!(state(), before);

    efs("PutLifecycleConfiguration", json!({"LifecyclePolicies": []}));
    efs("DeleteFileSystemPolicy", json!({}));
    world.aws("efs", "UntagResource", json!({"ResourceId": id, "TagKeys": ["Team"]}));
    world.aws("ec2", "DeleteTags", json!({"Resources": [group], "Tags": [{"Key": "Team"}]}));
    rule("RevokeSecurityGroupIngress", tcp(2049, "10.9.0.0/16"));
    world.aws("efs", "DeleteMountTarget", json!({"MountTargetId": targets(&world, &id)[0]}));
    world.aws("efs", "DeleteAccessPoint", json!({"AccessPointId": output(&world, "AccessPoint/shared/app", "id")}));
    assert_repaired(&world, &[&all[..], &["AccessPoint/shared/app"]].concat());
    assert_eq!(state(), before);

    for target in targets(&world, &id) {
        set_groups(&world, &target, &[&world.network(&Cluster::demo()).cluster_security_group]);
    }
    world.aws("ec2", "DeleteSecurityGroup", json!({"GroupId": group}));
    assert_repaired(&world, &all[1..]);
    assert_eq!(groups_of(&world, &targets(&world, &id)[2]), json!([output(&world, "SecurityGroup/shared", "id")]));
}

#[test]
fn a_node_groups_labels_taints_and_bounds_are_restored_without_a_roll() {
    let world =
        applied(&NODES.replace("scaling", "labels: {a: b, c: d}, taints: [{key: t, effect: NoSchedule}], scaling"));
    let name = world.aws("eks", "ListNodegroups", json!({"clusterName": "demo"}))["nodegroups"][0].take();
    let state = || {
        let live = world.aws("eks", "DescribeNodegroup", json!({"clusterName": "demo", "nodegroupName": name}));
        ["labels", "taints", "scalingConfig", "launchTemplate"].map(|key| live["nodegroup"][key].clone())
    };
    let before = state();
    let taint = |key| json!([{"key": key, "effect": "NO_SCHEDULE"}]);
    let update = json!({
        "clusterName": "demo", "nodegroupName": name, "scalingConfig": {"minSize": 0, "maxSize": 9},
        "labels": {"addOrUpdateLabels": {"a": "x"}, "removeLabels": ["c"]},
        "taints": {"addOrUpdateTaints": taint("u"), "removeTaints": taint("t")},
    });
    world.aws("eks", "UpdateNodegroupConfig", update);
    assert_repaired(&world, &["NodeGroup/main"]);
    assert_eq!(state(), before);
}
