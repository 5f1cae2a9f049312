//! Service accounts, access entries and managed add-ons.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::serde_util::{is_default, is_true, schemas};
use crate::{EbsStorageClass, Identity, Role, Tags};

/// A Kubernetes service account with an IAM role.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct ServiceAccount {
    /// The entry's previous `namespace/name`. Its role is kept.
    #[serde(skip_serializing_if = "is_default")]
    pub former_name: Option<String>,
    /// How it gets its role. The default is the stack's `identity`.
    #[serde(skip_serializing_if = "is_default")]
    pub identity: Option<Identity>,
    /// Whether fitout makes the ServiceAccount object. The default is `true`; turn it off when a chart makes it.
    #[serde(skip_serializing_if = "is_true")]
    pub create: bool,
    /// Labels for the object.
    #[serde(skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// Annotations for the object.
    #[serde(skip_serializing_if = "is_default")]
    pub annotations: BTreeMap<String, String>,
    /// Its IAM role.
    #[serde(skip_serializing_if = "is_default")]
    pub role: Role,
}

impl Default for ServiceAccount {
    fn default() -> Self {
        Self {
            former_name: None,
            identity: None,
            create: true,
            labels: BTreeMap::new(),
            annotations: BTreeMap::new(),
            role: Role::default(),
        }
    }
}

/// An IAM principal's access to the cluster.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AccessEntry {
    /// The entry's previous name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub former_name: Option<String>,
    /// The ARN of an IAM role or user.
    pub principal_arn: String,
    /// The EKS entry type, such as `EC2_LINUX`. The default is `STANDARD`.
    #[serde(rename = "type", default, skip_serializing_if = "is_default")]
    pub type_: Option<String>,
    /// The user name that Kubernetes sees. By default EKS derives one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub username: Option<String>,
    /// Kubernetes groups, for your own RBAC bindings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub groups: BTreeSet<String>,
    /// EKS access policies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub policies: Vec<AccessPolicy>,
    /// Tags, added to the stack's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: Tags,
}

/// An EKS access policy and where it holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AccessPolicy {
    /// The policy's name, such as `AmazonEKSViewPolicy`, or its ARN.
    pub name: String,
    /// The namespaces in which it holds. Without this key, it holds in the whole cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespaces: BTreeSet<String>,
}

/// An EKS managed add-on.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Addon {
    /// A version to pin, such as `v1.19.2-eksbuild.1` or `v1.19.2`, or `default` or `latest` to follow EKS.
    #[serde(skip_serializing_if = "is_default")]
    pub version: Option<String>,
    /// The add-on's configuration, as YAML or a string of JSON. Output shows only its digest.
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(schema_with = "schemas::values")]
    pub configuration_values: Option<Value>,
    /// How its service account gets the role. The default is the stack's `identity`.
    #[serde(skip_serializing_if = "is_default")]
    pub identity: Option<Identity>,
    /// An IAM role for its service account.
    #[serde(skip_serializing_if = "is_default")]
    pub role: Option<Role>,
    /// The `namespace/name` of the service account that uses the role. Known for the common add-ons.
    #[serde(skip_serializing_if = "is_default")]
    pub service_account: Option<String>,
    /// StorageClasses, by name. Only `aws-ebs-csi-driver` takes them.
    #[serde(skip_serializing_if = "is_default")]
    pub storage_classes: BTreeMap<String, EbsStorageClass>,
    /// Tags, added to the stack's.
    #[serde(skip_serializing_if = "is_default")]
    pub tags: Tags,
}

impl Addon {
    /// The namespace and name of the service account that the add-on's role is for.
    pub fn service_account(&self, addon_name: &str) -> Option<(String, String)> {
        let address = match (&self.service_account, addon_name) {
            (Some(address), _) => address,
            (None, "vpc-cni") => "kube-system/aws-node",
            (None, "aws-ebs-csi-driver") => "kube-system/ebs-csi-controller-sa",
            (None, "aws-efs-csi-driver") => "kube-system/efs-csi-controller-sa",
            (None, "aws-fsx-csi-driver") => "kube-system/fsx-csi-controller-sa",
            (None, "aws-mountpoint-s3-csi-driver") => "kube-system/s3-csi-driver-sa",
            (None, "amazon-cloudwatch-observability") => "amazon-cloudwatch/cloudwatch-agent",
            (None, "external-dns") => "external-dns/external-dns",
            (None, "cert-manager") => "cert-manager/cert-manager",
            (None, _) => return None,
        };
        address.split_once('/').map(|(namespace, name)| (namespace.to_owned(), name.to_owned()))
    }
}
