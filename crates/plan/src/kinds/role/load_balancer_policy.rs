//! What the AWS Load Balancer Controller may do: the rights that its version 3.5 documents, and eksctl grants.

use serde_json::{Value, json};

const ELB: &str = "elasticloadbalancing";
/// The controller puts this tag on all that it makes.
const REQUEST_TAG: &str = "aws:RequestTag/elbv2.k8s.aws/cluster";
const RESOURCE_TAG: &str = "aws:ResourceTag/elbv2.k8s.aws/cluster";

const WEB_ACLS: &str = "AssociateWebACL DisassociateWebACL GetWebACL GetWebACLForResource";

/// By service, the actions that hold on any resource.
const ANYWHERE: [(&str, &str); 8] = [
    ("acm", "DescribeCertificate ListCertificates"),
    ("cognito-idp", "DescribeUserPoolClient"),
    (
        "ec2",
        "AuthorizeSecurityGroupIngress CreateSecurityGroup DescribeAccountAttributes DescribeAddresses \
         DescribeAvailabilityZones DescribeCoipPools DescribeInstances DescribeInternetGateways DescribeIpamPools \
         DescribeNetworkInterfaces DescribeRouteTables DescribeSecurityGroups DescribeSubnets DescribeTags \
         DescribeVpcPeeringConnections DescribeVpcs GetCoipPoolUsage GetSecurityGroupsForVpc \
         RevokeSecurityGroupIngress",
    ),
    (
        ELB,
        "AddListenerCertificates CreateListener CreateRule DeleteListener DeleteRule DescribeCapacityReservation \
         DescribeListenerAttributes DescribeListenerCertificates DescribeListeners DescribeLoadBalancerAttributes \
         DescribeLoadBalancers DescribeRules DescribeSSLPolicies DescribeTags DescribeTargetGroupAttributes \
         DescribeTargetGroups DescribeTargetHealth DescribeTrustStores ModifyListener ModifyRule \
         RemoveListenerCertificates SetRulePriorities SetWebAcl",
    ),
    ("iam", "GetServerCertificate ListServerCertificates"),
    ("shield", "CreateProtection DeleteProtection DescribeProtection GetSubscriptionState"),
    ("waf-regional", WEB_ACLS),
    ("wafv2", WEB_ACLS),
];

const CHANGES_OF_ITS_OWN: &str = "DeleteLoadBalancer DeleteTargetGroup ModifyCapacityReservation ModifyIpPools \
    ModifyListenerAttributes ModifyLoadBalancerAttributes ModifyTargetGroup ModifyTargetGroupAttributes \
    SetIpAddressType SetSecurityGroups SetSubnets";

fn actions(service: &str, names: &str) -> Vec<String> {
    names.split(' ').map(|name| format!("{service}:{name}")).collect()
}

fn allow(actions: Vec<String>, resources: &[String], condition: Option<&Value>) -> Value {
    let mut statement = json!({ "Effect": "Allow", "Action": actions, "Resource": resources });
    if let Some(condition) = condition {
        statement["Condition"] = condition.clone();
    }
    statement
}

/// The policy's statements, with the ARNs of this partition.
pub(super) fn statements(partition: &str) -> Vec<Value> {
    let arn = |service: &str, resource: &str| format!("arn:{partition}:{service}:*:*:{resource}");
    let any = ["*".to_owned()];
    let security_groups = [arn("ec2", "security-group/*")];
    let target_groups = [arn(ELB, "targetgroup/*/*")];
    let balancing = ["loadbalancer/app/*/*", "loadbalancer/net/*/*", "targetgroup/*/*"].map(|kind| arn(ELB, kind));
    let listening = ["listener/app", "listener/net", "listener-rule/app", "listener-rule/net"]
        .map(|kind| arn(ELB, &format!("{kind}/*/*/*")));

    let marking = json!({ "Null": { REQUEST_TAG: "false" } });
    let marked = json!({ "Null": { RESOURCE_TAG: "false" } });
    let mark_untouched = json!({ "Null": { REQUEST_TAG: "true", RESOURCE_TAG: "false" } });
    let while_making = |service: &str, calls: Value| {
        let mut condition = marking.clone();
        condition["StringEquals"] = json!({ format!("{service}:CreateAction"): calls });
        condition
    };
    let new_group = while_making("ec2", json!("CreateSecurityGroup"));
    let new_balancer = while_making(ELB, json!(["CreateLoadBalancer", "CreateTargetGroup"]));
    // This service's name is the same in every partition.
    let for_elb = json!({ "StringEquals": { "iam:AWSServiceName": "elasticloadbalancing.amazonaws.com" } });

    vec![
        allow(ANYWHERE.iter().flat_map(|(service, names)| actions(service, names)).collect(), &any, None),
        allow(actions("iam", "CreateServiceLinkedRole"), &any, Some(&for_elb)),
        allow(actions("ec2", "CreateTags"), &security_groups, Some(&new_group)),
        allow(actions("ec2", "CreateTags DeleteTags"), &security_groups, Some(&mark_untouched)),
        allow(actions("ec2", "DeleteSecurityGroup"), &any, Some(&marked)),
        allow(actions(ELB, "CreateLoadBalancer CreateTargetGroup"), &any, Some(&marking)),
        allow(actions(ELB, CHANGES_OF_ITS_OWN), &any, Some(&marked)),
        allow(actions(ELB, "AddTags"), &balancing, Some(&new_balancer)),
        allow(actions(ELB, "AddTags RemoveTags"), &balancing, Some(&mark_untouched)),
        allow(actions(ELB, "AddTags RemoveTags"), &listening, None),
        allow(actions(ELB, "DeregisterTargets RegisterTargets"), &target_groups, None),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_names_only_its_partition_and_leaves_half_of_a_roles_inline_space() {
        let text = json!(statements("aws-us-gov")).to_string();
        assert!(text.len() < 10_240 / 2, "{}", text.len());
        assert_eq!(text.matches("arn:").count(), text.matches("arn:aws-us-gov:").count());
    }

    #[test]
    fn only_what_the_controller_made_can_be_deleted() {
        for action in ["ec2:DeleteSecurityGroup", "elasticloadbalancing:DeleteLoadBalancer"] {
            let granting = statements("aws").into_iter().filter(|it| it["Action"].to_string().contains(action));
            let conditions: Vec<_> = granting.map(|it| it["Condition"].clone()).collect();
            assert_eq!(conditions, [json!({ "Null": { RESOURCE_TAG: "false" } })], "{action}");
        }
    }
}
