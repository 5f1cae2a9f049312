//! The top level of a stack file.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::serde_util::is_default;
use crate::{
    AccessEntry, Addon, Chart, Cluster, DriftEvents, FileSystem, Ignore, Manifests, Namespace, NodeGroup, Origin, Role,
    Rollout, ServiceAccount, Unattended, Workloads,
};

/// The `apiVersion` of a file without references.
pub const API_VERSION: &str = "fitout/v1";
/// The `apiVersion` in which `${{ … }}` is a reference.
pub const API_VERSION_WITH_REFERENCES: &str = "fitout/v2";

/// AWS tags, by key.
pub type Tags = BTreeMap<String, String>;

/// Everything that fitout keeps in place for one EKS cluster.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Stack {
    /// `fitout/v1`, or `fitout/v2`, in which `${{ … }}` in a value is a reference.
    pub api_version: String,
    /// The stack's name, a DNS label of at most 40 characters. Stacks with different names can share a cluster.
    #[serde(default = "default_name", skip_serializing_if = "is_default_name")]
    pub name: String,
    /// The stack's previous name. What was made under that name is kept and marked with the new one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub former_name: Option<String>,
    /// The cluster, which must exist, and those settings of its control plane that fitout is to keep.
    pub cluster: Cluster,
    /// Values of your own, for `${{ vars.NAME }}`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub vars: BTreeMap<String, Value>,
    /// Tags for every AWS resource, instances and their volumes included.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tags: Tags,
    /// How the stack's service accounts get their IAM roles. The default is `irsa`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub identity: Identity,
    /// The audience of IRSA tokens. The default is `sts.amazonaws.com`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub irsa_audience: Option<String>,
    /// The permissions boundary of every role that does not name its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub permissions_boundary: Option<String>,
    /// The role that node groups share unless they have their own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_role: Role,
    /// EKS managed node groups, by name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub node_groups: BTreeMap<String, NodeGroup>,
    /// EFS file systems, by name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub file_systems: BTreeMap<String, FileSystem>,
    /// The CSI drivers, the node termination handler, the autoscalers and the load balancer controller.
    #[serde(default, skip_serializing_if = "is_default")]
    pub workloads: Workloads,
    /// Service accounts with an IAM role, keyed `namespace/name`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub service_accounts: BTreeMap<String, ServiceAccount>,
    /// EKS access entries, by a name of your choice.
    #[serde(default, skip_serializing_if = "is_default")]
    pub access_entries: BTreeMap<String, AccessEntry>,
    /// EKS managed add-ons, by their name in EKS.
    #[serde(default, skip_serializing_if = "is_default")]
    pub addons: BTreeMap<String, Addon>,
    /// IAM roles that belong to no service account, by a name of your choice.
    #[serde(default, skip_serializing_if = "is_default")]
    pub roles: BTreeMap<String, Role>,
    /// Kubernetes namespaces, by name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespaces: BTreeMap<String, Namespace>,
    /// Helm charts, by the name of the release.
    #[serde(default, skip_serializing_if = "is_default")]
    pub charts: BTreeMap<String, Chart>,
    /// Sets of Kubernetes objects, by a name of your choice.
    #[serde(default, skip_serializing_if = "is_default")]
    pub manifests: BTreeMap<String, Manifests>,
    /// What `repair` and `run` may do beyond safe changes, and when.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unattended: Unattended,
    /// The stack's place in the order in which a change reaches the stacks of its folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollout: Option<Rollout>,
    /// Makes the queues and rules through which `fitout run` hears of hand edits in AWS, for all the stacks that it
    /// leads in this account and region. The key alone is enough. It needs a CloudTrail trail that is logging.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drift_events: Option<DriftEvents>,
    /// Resources, or fields of them, that fitout creates and then leaves to others.
    #[serde(default, skip_serializing_if = "is_default")]
    pub ignore: Vec<Ignore>,
    /// What the loader has learnt beside the values.
    #[serde(skip)]
    pub origin: Origin,
}

fn default_name() -> String {
    "default".to_owned()
}

fn is_default_name(name: &str) -> bool {
    name == default_name()
}

impl Stack {
    /// Its `rollout.stage`.
    pub fn stage(&self) -> u32 {
        self.rollout.as_ref().map_or(0, |rollout| rollout.stage)
    }

    /// The stack as a file, without the settings that have their default.
    pub fn to_yaml(&self) -> String {
        // Folding would rewrap long lines, which makes scripts hard to read.
        let options = serde_saphyr::ser_options! {
            min_fold_chars: usize::MAX,
            folded_wrap_chars: usize::MAX,
            compact_list_indent: false
        };
        let yaml = serde_saphyr::to_string_with_options(self, options);
        crate::printable_yaml(yaml.expect("a stack holds only text keys and plain values"), self)
    }
}

impl Default for Stack {
    fn default() -> Self {
        Self {
            api_version: API_VERSION.to_owned(),
            name: default_name(),
            former_name: None,
            cluster: Cluster::default(),
            tags: Tags::new(),
            identity: Identity::default(),
            irsa_audience: None,
            permissions_boundary: None,
            node_role: Role::default(),
            node_groups: BTreeMap::new(),
            file_systems: BTreeMap::new(),
            workloads: Workloads::default(),
            service_accounts: BTreeMap::new(),
            access_entries: BTreeMap::new(),
            addons: BTreeMap::new(),
            unattended: Unattended::default(),
            rollout: None,
            drift_events: None,
            ignore: Vec::new(),
            vars: BTreeMap::new(),
            roles: BTreeMap::new(),
            namespaces: BTreeMap::new(),
            charts: BTreeMap::new(),
            manifests: BTreeMap::new(),
            origin: Origin::default(),
        }
    }
}

/// How a service account gets its IAM role.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Identity {
    /// IAM roles for service accounts, through the cluster's OIDC provider.
    #[default]
    Irsa,
    /// EKS Pod Identity, through an association and the agent add-on.
    PodIdentity,
}
