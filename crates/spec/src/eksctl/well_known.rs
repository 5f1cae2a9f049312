//! The rights behind eksctl's switches. A preset stands in only where it allows nothing that eksctl does not.

use serde_json::{Value, json};

use super::draft::{Draft, Source};
use crate::KeyPath;

/// The switches of a node group's `withAddonPolicies`.
pub(super) const FOR_NODES: &str = "albIngress appMesh appMeshPreview autoScaler awsLoadBalancerController \
    certManager cloudWatch ebs efs externalDNS fsx imageBuilder xRay";
/// The switches of `wellKnownPolicies`.
pub(super) const FOR_PODS: &str =
    "autoScaler awsLoadBalancerController certManager ebsCSIController efsCSIController externalDNS imageBuilder";

pub(super) const CNI_POLICY: &str = "AmazonEKS_CNI_Policy";

/// Rights, in the form in which a role takes them.
pub(super) enum Grant {
    Preset(&'static str),
    Managed(&'static str),
    /// A policy's name and statements.
    Inline(&'static str, Vec<Value>),
}

impl Grant {
    /// What a switch stands for.
    pub(super) fn of(switch: &str, partition: &str) -> Option<Self> {
        Some(match switch {
            "autoScaler" => Self::Preset("clusterAutoscaler"),
            "certManager" => Self::Preset("certManager"),
            "albIngress" | "awsLoadBalancerController" => Self::Preset("awsLoadBalancerController"),
            "cloudWatch" => Self::Managed("CloudWatchAgentServerPolicy"),
            "ebs" | "ebsCSIController" => Self::Managed("service-role/AmazonEBSCSIDriverPolicy"),
            "imageBuilder" => Self::Managed("AmazonEC2ContainerRegistryPowerUser"),
            "appMesh" => Self::Inline("app-mesh", app_mesh("appmesh")),
            "appMeshPreview" => Self::Inline("app-mesh-preview", app_mesh("appmesh-preview")),
            "efs" => Self::Inline("efs", efs()),
            "efsCSIController" => Self::Inline("efs-csi-controller", efs_controller()),
            // The preset also has route53:ListTagsForResources.
            "externalDNS" => Self::Inline("external-dns", external_dns(partition)),
            "fsx" => Self::Inline("fsx", fsx(partition)),
            "xRay" => Self::Inline("x-ray", x_ray()),
            _ => return None,
        })
    }

    /// AWS's policy for the CNI covers only IPv4.
    pub(super) fn for_ipv6_cni(partition: &str) -> Self {
        let names = "AssignIpv6Addresses DescribeInstanceTypes DescribeInstances DescribeNetworkInterfaces \
            DescribeSecurityGroups DescribeSubnets DescribeTags";
        let interfaces = format!("arn:{partition}:ec2:*:*:network-interface/*");
        Self::Inline("cni-ipv6", vec![allow("ec2", names, "*"), allow("ec2", "CreateTags", &interfaces)])
    }

    pub(super) fn give(self, draft: &mut Draft, from: &Source, role: &KeyPath) {
        match self {
            Self::Preset(name) => draft.push(from, role.key("presets"), name),
            Self::Managed(name) => draft.push(from, role.key("policyArns"), name),
            Self::Inline(name, statements) => {
                let policy = json!({"Version": "2012-10-17", "Statement": statements});
                draft.set(from, role.key("inlinePolicies").key(name), policy);
            }
        }
    }
}

fn allow(service: &str, names: &str, resource: &str) -> Value {
    let actions: Vec<_> = names.split(' ').map(|name| format!("{service}:{name}")).collect();
    json!({"Effect": "Allow", "Action": actions, "Resource": resource})
}

fn app_mesh(service: &str) -> Vec<Value> {
    let discovery = "CreateService DeleteService DeregisterInstance GetInstance GetInstancesHealthStatus \
        GetOperation GetService ListInstances ListNamespaces ListServices RegisterInstance \
        UpdateInstanceCustomHealthStatus";
    let dns = "ChangeResourceRecordSets CreateHealthCheck DeleteHealthCheck GetHealthCheck UpdateHealthCheck";
    vec![allow(service, "*", "*"), allow("servicediscovery", discovery, "*"), allow("route53", dns, "*")]
}

fn efs() -> Vec<Value> {
    let network = "CreateNetworkInterface DeleteNetworkInterface DescribeNetworkInterfaceAttribute \
        DescribeNetworkInterfaces DescribeSubnets ModifyNetworkInterfaceAttribute";
    vec![allow("elasticfilesystem", "*", "*"), allow("ec2", network, "*")]
}

fn efs_controller() -> Vec<Value> {
    let tagged = |names: &str, place: &str| {
        let mut statement = allow("elasticfilesystem", names, "*");
        statement["Condition"] = json!({"StringLike": {format!("aws:{place}/efs.csi.aws.com/cluster"): "true"}});
        statement
    };
    vec![
        allow("elasticfilesystem", "DescribeAccessPoints DescribeFileSystems", "*"),
        tagged("CreateAccessPoint TagResource", "RequestTag"),
        tagged("DeleteAccessPoint", "ResourceTag"),
    ]
}

fn external_dns(partition: &str) -> Vec<Value> {
    vec![
        allow("route53", "ChangeResourceRecordSets", &format!("arn:{partition}:route53:::hostedzone/*")),
        allow("route53", "ListHostedZones ListResourceRecordSets ListTagsForResource", "*"),
    ]
}

fn fsx(partition: &str) -> Vec<Value> {
    let service_roles = format!("arn:{partition}:iam::*:role/aws-service-role/*");
    vec![allow("fsx", "*", "*"), allow("iam", "AttachRolePolicy CreateServiceLinkedRole PutRolePolicy", &service_roles)]
}

fn x_ray() -> Vec<Value> {
    let names = "GetSamplingRules GetSamplingStatisticSummaries GetSamplingTargets PutTelemetryRecords \
        PutTraceSegments";
    vec![allow("xray", names, "*")]
}
