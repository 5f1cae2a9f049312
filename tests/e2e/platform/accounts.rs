//! Service accounts and their roles.

use serde_json::{Value, json};

use super::support::*;
use crate::harness::{World, stack};

fn inline(world: &World, role: &str, name: &str) -> Value {
    world.aws("iam", "GetRolePolicy", json!({ "RoleName": role, "PolicyName": name }))["PolicyDocument"].take()
}

fn actions(policy: &Value) -> String {
    let text = policy["Statement"].as_array().unwrap().iter().map(|it| it["Action"].to_string()).collect::<String>();
    let mut actions: Vec<_> = text.split('"').filter(|it| it.contains(':')).collect();
    actions.sort_unstable();
    actions.join(" ")
}

#[test]
fn a_role_gets_its_policies_presets_and_boundary_and_trusts_only_its_account() {
    let world = World::applied(&stack(
        "permissionsBoundary: PowerUserAccess
serviceAccounts:
  default/web:
    labels: {team: shop}
    role:
      name: web
      policy: {Version: '2012-10-17', Statement: [{Effect: Allow, Action: 's3:GetObject', Resource: '*'}]}
  charts/tools: {create: false, role: {name: tools, presets: [clusterAutoscaler, externalDns, certManager]}}",
    ));
    world.assert_at_rest();
    let web = role(&world, "web");
    assert_eq!(web["PermissionsBoundary"]["PermissionsBoundaryArn"], "arn:aws:iam::aws:policy/PowerUserAccess");
    assert!(web["AssumeRolePolicyDocument"].to_string().contains(r#":sub":"system:serviceaccount:default:web""#));
    assert_eq!(actions(&inline(&world, "web", "fitout")), "s3:GetObject");
    let account = world.kube_get("/api/v1/namespaces/default/serviceaccounts/web").unwrap();
    assert_eq!(account["metadata"]["annotations"]["eks.amazonaws.com/role-arn"], web["Arn"]);
    assert_eq!(account["metadata"]["labels"]["team"], "shop");
    assert!(world.kube_get("/api/v1/namespaces/charts").is_none());

    let autoscaler = inline(&world, "tools", "fitout-cluster-autoscaler");
    assert_eq!(
        actions(&autoscaler),
        "autoscaling:DescribeAutoScalingGroups autoscaling:DescribeAutoScalingInstances \
         autoscaling:DescribeLaunchConfigurations autoscaling:DescribeScalingActivities autoscaling:DescribeTags \
         autoscaling:SetDesiredCapacity autoscaling:TerminateInstanceInAutoScalingGroup ec2:DescribeImages \
         ec2:DescribeInstanceTypes ec2:DescribeLaunchTemplateVersions ec2:GetInstanceTypesFromInstanceRequirements \
         eks:DescribeNodegroup"
    );
    assert!(autoscaler.to_string().contains(r#"{"aws:ResourceTag/k8s.io/cluster-autoscaler/demo":"owned"}"#));
    assert_eq!(
        actions(&inline(&world, "tools", "fitout-external-dns")),
        "route53:ChangeResourceRecordSets route53:ListHostedZones route53:ListResourceRecordSets \
         route53:ListTagsForResources"
    );
    let certificates = inline(&world, "tools", "fitout-cert-manager");
    assert_eq!(
        actions(&certificates),
        "route53:ChangeResourceRecordSets route53:GetChange route53:ListHostedZonesByName \
         route53:ListResourceRecordSets"
    );
    assert!(certificates.to_string().contains(r#"RecordTypes":"TXT""#));
}

#[test]
fn an_account_in_a_missing_namespace_fails_with_the_cause() {
    let world = World::new(&stack("serviceAccounts: {shop/web: {}}"));
    world.run("apply --yes --timeout 20s").exits(1).says("shop");
    world.kubectl(&["create", "namespace", "shop"]);
    apply(&world);
    world.assert_at_rest();
}

#[test]
fn a_role_and_provider_that_others_still_use_are_not_pruned() {
    let world = World::applied(&stack("serviceAccounts: {default/web: {role: {name: web}}}"));
    let trust = role(&world, "web")["AssumeRolePolicyDocument"].to_string();
    world.aws("iam", "CreateRole", json!({ "RoleName": "theirs", "AssumeRolePolicyDocument": trust }));
    world.edit("{role:", "{identity: podIdentity, role:");
    apply(&world).says("it is trusted by the role theirs");
    let association = json!({ "namespace": "other", "serviceAccount": "app", "roleArn": role(&world, "web")["Arn"] });
    eks(&world, "CreatePodIdentityAssociation", association);

    world.write(&stack(""));
    apply(&world).says("the Pod Identity association of other/app").says("Pod Identity is still used by other/app");
    assert_eq!(written(&world).iter().filter(|it| !it.starts_with("DeletePodIdentityAssociation")).count(), 0);
    assert_eq!((roles(&world).len(), associations(&world).len()), (1, 1));
}
