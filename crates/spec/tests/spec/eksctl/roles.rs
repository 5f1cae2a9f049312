use serde_json::json;

use super::{group, imported, paths, written};

fn account(settings: &str) -> fitout_spec::eksctl::Imported {
    imported(&format!("iam: {{serviceAccounts: [{{metadata: {{name: web}}, {settings}}}]}}"))
}

fn policy(effect: &str, resource: &str) -> String {
    format!("attachPolicy: {{Statement: [{{Effect: {effect}, Action: 's3:*', Resource: {resource}}}]}}")
}

#[test]
fn a_list_of_policies_takes_the_place_of_the_defaults() {
    let arn = "arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy";
    let stack = group(&format!("iam: {{attachPolicyARNs: ['{arn}'], withAddonPolicies: {{cloudWatch: true}}}}")).stack;
    let only = &stack.node_groups["a"];
    let expected = json!({"policyArns": ["CloudWatchAgentServerPolicy", arn], "defaultPolicies": false});
    assert_eq!((written(&only.role), only.ssm), (expected, false));

    let stack = group("iam: {attachPolicyARNs: ['${POLICY}']}").stack;
    assert_eq!(written(&stack.node_groups["a"].role), json!({"defaultPolicies": false}));
}

#[test]
fn with_oidc_the_cni_has_its_rights_and_the_nodes_do_not() {
    let groups = "managedNodeGroups: [{name: a}, {name: b, iam: {withAddonPolicies: {autoScaler: true}}}]";
    let result = imported(&format!("iam: {{withOIDC: true}}\n{groups}"));
    let stack = &result.stack;
    let policies = json!(["AmazonEC2ContainerRegistryPullOnly", "AmazonEKSWorkerNodePolicy"]);
    assert_eq!(written(&stack.node_role), json!({"policyArns": policies, "defaultPolicies": false}));
    assert_eq!(stack.node_groups["a"].role, None);
    let own = json!({"policyArns": policies, "defaultPolicies": false, "presets": ["clusterAutoscaler"]});
    assert_eq!(written(&stack.node_groups["b"].role), own);
    let cni = json!({"role": {"policyArns": ["AmazonEKS_CNI_Policy"], "defaultPolicies": false}});
    assert_eq!(written(&stack.addons), json!({"vpc-cni": cni}));
    assert_eq!(result.skipped, []);

    for other in [
        "iam: {withOIDC: false}",
        "iam: {withOIDC: true}\naddonsConfig: {disableDefaultAddons: true}",
        "iam: {withOIDC: true, serviceAccounts: [{metadata: {name: aws-node, namespace: kube-system}}]}",
    ] {
        assert!(imported(&format!("{other}\n{groups}")).stack.addons.is_empty(), "{other}");
    }
}

#[test]
fn a_group_without_ssm_does_not_share_a_role_that_has_it() {
    let stack = imported("managedNodeGroups: [{name: a}, {name: b, ssh: {enableSsm: false}}]").stack;
    let roles = stack.node_groups.values().map(|group| (group.ssm, group.role.is_some()));
    assert_eq!(roles.collect::<Vec<_>>(), [(true, false), (false, true)]);
}

#[test]
fn every_switch_of_a_node_group_grants_something() {
    let switches = "albIngress appMesh appMeshPreview autoScaler awsLoadBalancerController certManager cloudWatch \
        ebs efs externalDNS fsx imageBuilder xRay";
    for switch in switches.split(' ') {
        let result = group(&format!("iam: {{withAddonPolicies: {{{switch}: true}}}}"));
        let role = result.stack.node_groups["a"].role.as_ref().unwrap();
        assert_eq!(role.presets.len() + role.policy_arns.len() + role.inline_policies.len(), 1, "{switch}");
        assert_eq!(result.skipped, []);
    }
}

#[test]
fn a_written_out_policy_is_in_the_partition_of_the_region() {
    let text = "kind: ClusterConfig\nmetadata: {name: demo, region: cn-north-1}\n\
        iam: {serviceAccounts: [{metadata: {name: dns}, wellKnownPolicies: {externalDNS: true}}]}";
    let stack = fitout_spec::eksctl::import("cluster.yaml", text).unwrap().stack;
    let role = &stack.service_accounts["default/dns"].role;
    assert_eq!(role.inline_policies["external-dns"]["Statement"][0]["Resource"], "arn:aws-cn:route53:::hostedzone/*");
    assert!(role.presets.is_empty());
}

#[test]
fn a_named_role_keeps_its_arn() {
    let stack = account("roleName: web, wellKnownPolicies: {awsLoadBalancerController: true}").stack;
    let expected = json!({"name": "web", "path": "/", "presets": ["awsLoadBalancerController"]});
    assert_eq!(written(&stack.service_accounts["default/web"].role), expected);
}

#[test]
fn a_policy_that_iam_would_not_understand_is_listed() {
    for resource in ["'arn:aws:s3:::${BUCKET}'", "'arn:aws:s3:::$BUCKET'", "'${B:-x}'", "{'Fn::Sub': x}"] {
        let result = account(&policy("Allow", resource));
        assert_eq!(paths(&result), ["iam.serviceAccounts[0].attachPolicy"], "{resource}");
        assert_eq!(result.stack.service_accounts["default/web"].role.policy, None);
    }
    for resource in ["arn:aws:s3:::b/${aws:username}/${*}", "arn:aws:lambda:*:*:function:f:$LATEST"] {
        let result = account(&policy("Allow", &format!("'{resource}'")));
        let role = written(&result.stack.service_accounts["default/web"].role);
        assert_eq!(role["policy"]["Statement"][0]["Resource"], resource);
        assert_eq!(result.skipped, []);
    }
}

#[test]
fn an_entry_goes_with_whatever_held_its_role_back() {
    let wide = "attachPolicyARNs: ['arn:aws:iam::aws:policy/AdministratorAccess']";
    for (limit, key) in [
        ("permissionsBoundary: 'arn:aws:iam::${ACCOUNT}:policy/b'".to_owned(), "permissionsBoundary"),
        (policy("Deny", "'${BUCKET}'"), "attachPolicy"),
        (policy("Deny", "x, Conditon: {}"), "attachPolicy"),
    ] {
        let result = account(&format!("{wide}, {limit}"));
        assert!(result.stack.service_accounts.is_empty(), "{limit}");
        assert_eq!(paths(&result), ["iam.serviceAccounts[0]", &format!("iam.serviceAccounts[0].{key}")]);
    }
    for key in ["instanceRoleARN", "instanceRolePermissionsBoundary"] {
        assert!(group(&format!("iam: {{{key}: '${{ARN}}'}}")).stack.node_groups.is_empty(), "{key}");
    }
    for (limit, kept) in [("policy: '{}'", 0), ("targetRoleARN: other", 0), ("policy: ''", 1)] {
        let result = imported(&format!("iam: {{podIdentityAssociations: [{{serviceAccountName: web, {limit}}}]}}"));
        assert_eq!(result.stack.service_accounts.len(), kept, "{limit}");
    }
}
