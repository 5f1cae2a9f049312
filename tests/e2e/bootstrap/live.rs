//! What AWS and the cluster hold, read without fitout.

use serde_json::{Value, json};

use crate::harness::World;

#[track_caller]
pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text"))
}

/// One field of each item, sorted.
#[track_caller]
pub fn each<'a>(items: &'a Value, field: &str) -> Vec<&'a str> {
    let mut values: Vec<_> = list(items).iter().map(|item| text(&item[field])).collect();
    values.sort_unstable();
    values
}

pub fn sorted<'a>(items: impl IntoIterator<Item = &'a String>) -> Vec<&'a str> {
    let mut items: Vec<_> = items.into_iter().map(String::as_str).collect();
    items.sort_unstable();
    items
}

/// AWS's list of keys and values, as a map.
#[track_caller]
pub fn tags(tags: &Value) -> Value {
    list(tags).iter().map(|tag| (text(&tag["Key"]), tag["Value"].clone())).collect()
}

/// Whose trust policy admits EC2.
pub fn make_role(world: &World, name: &str, tags: Value) -> String {
    let statement =
        json!({"Effect": "Allow", "Principal": {"Service": "ec2.amazonaws.com"}, "Action": "sts:AssumeRole"});
    let trust = json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
    let made =
        world.aws("iam", "CreateRole", json!({"RoleName": name, "AssumeRolePolicyDocument": trust, "Tags": tags}));
    text(&made["Role"]["Arn"]).into()
}

pub fn roles(world: &World) -> Vec<Value> {
    let listed = world.aws("iam", "ListRoles", json!({"PathPrefix": "/fitout/"}));
    let get = |name| world.aws("iam", "GetRole", json!({"RoleName": name}))["Role"].take();
    each(&listed["Roles"], "RoleName").into_iter().map(get).collect()
}

#[track_caller]
pub fn role(world: &World, entry: &str) -> Value {
    roles(world).into_iter().find(|role| tags(&role["Tags"])["fitout:name"] == entry).expect("the role")
}

/// The last part of each attached policy's ARN.
pub fn attached(world: &World, role: &Value) -> Vec<String> {
    let listed = world.aws("iam", "ListAttachedRolePolicies", json!({"RoleName": role["RoleName"]}));
    each(&listed["AttachedPolicies"], "PolicyName").into_iter().map(Into::into).collect()
}

pub fn groups(world: &World) -> Vec<Value> {
    let listed = world.aws("eks", "ListNodegroups", json!({"clusterName": "demo"}));
    let describe = |name: &Value| {
        world.aws("eks", "DescribeNodegroup", json!({"clusterName": "demo", "nodegroupName": name}))["nodegroup"].take()
    };
    let mut groups: Vec<_> = list(&listed["nodegroups"]).iter().map(describe).collect();
    groups.sort_by_key(|group| group["nodegroupName"].to_string());
    groups
}

#[track_caller]
pub fn group(world: &World, entry: &str) -> Value {
    groups(world).into_iter().find(|group| group["tags"]["fitout:name"] == entry).expect("the node group")
}

pub fn templates(world: &World) -> Vec<Value> {
    list(&world.aws("ec2", "DescribeLaunchTemplates", json!({}))["LaunchTemplates"]).into()
}

pub fn template_data(world: &World, group: &Value) -> Value {
    let template = &group["launchTemplate"];
    let params = json!({"LaunchTemplateId": template["id"], "Versions": [template["version"]]});
    world.aws("ec2", "DescribeLaunchTemplateVersions", params)["LaunchTemplateVersions"][0]["LaunchTemplateData"].take()
}

pub fn file_systems(world: &World) -> Vec<Value> {
    list(&world.aws("efs", "DescribeFileSystems", json!({}))["FileSystems"]).into()
}

pub fn mount_targets(world: &World, file_system: &Value) -> Value {
    world.aws("efs", "DescribeMountTargets", json!({"FileSystemId": file_system["FileSystemId"]}))["MountTargets"]
        .take()
}

pub fn security_groups(world: &World) -> Vec<Value> {
    let marked = json!({"Filters": [{"Name": "tag:fitout:stack", "Values": ["default"]}]});
    list(&world.aws("ec2", "DescribeSecurityGroups", marked)["SecurityGroups"]).into()
}

/// Each as `PROTOCOL FROM-TO PEER`.
pub fn ingress(group: &Value) -> Vec<String> {
    let mut rules = Vec::new();
    for rule in list(&group["IpPermissions"]) {
        for (peers, key) in [("IpRanges", "CidrIp"), ("Ipv6Ranges", "CidrIpv6"), ("UserIdGroupPairs", "GroupId")] {
            for peer in rule[peers].as_array().into_iter().flatten() {
                let (protocol, peer) = (text(&rule["IpProtocol"]), text(&peer[key]));
                rules.push(format!("{protocol} {}-{} {peer}", rule["FromPort"], rule["ToPort"]));
            }
        }
    }
    rules.sort();
    rules
}

pub fn oidc_providers(world: &World) -> Vec<Value> {
    let listed = world.aws("iam", "ListOpenIDConnectProviders", json!({}));
    let get = |arn| world.aws("iam", "GetOpenIDConnectProvider", json!({"OpenIDConnectProviderArn": arn}));
    each(&listed["OpenIDConnectProviderList"], "Arn").into_iter().map(get).collect()
}

/// Without its scheme.
pub fn issuer(world: &World) -> String {
    let cluster = world.aws("eks", "DescribeCluster", json!({"name": "demo"}));
    text(&cluster["cluster"]["identity"]["oidc"]["issuer"]).replace("https://", "")
}

#[track_caller]
pub fn object(world: &World, path: &str) -> Value {
    world.kube_get(path).unwrap_or_else(|| panic!("{path} does not exist"))
}

#[track_caller]
pub fn storage_class(world: &World, name: &str) -> Value {
    object(world, &format!("/apis/storage.k8s.io/v1/storageclasses/{name}"))
}

/// The role that a service account's annotation names.
#[track_caller]
pub fn role_of_account(world: &World, namespace: &str, name: &str) -> Value {
    let mut account = object(world, &format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}"));
    account["metadata"]["annotations"]["eks.amazonaws.com/role-arn"].take()
}

/// The writes that AWS accepted.
pub fn actions(world: &World) -> Vec<String> {
    world.writes().into_iter().filter(|call| call.error.is_none()).map(|call| call.action).collect()
}

/// One of each thing that the standard stack makes in AWS, and nothing twice.
#[track_caller]
pub fn assert_holds_the_standard_stack_once(world: &World) {
    let (file_systems, templates) = (file_systems(world), templates(world));
    assert_eq!([roles(world).len(), groups(world).len(), templates.len()], [3, 2, 2]);
    assert_eq!([file_systems.len(), security_groups(world).len(), oidc_providers(world).len()], [1, 1, 1]);
    assert_eq!(list(&mount_targets(world, &file_systems[0])).len(), 3);
    assert!(templates.iter().all(|template| template["LatestVersionNumber"] == 1), "{templates:#?}");
}
