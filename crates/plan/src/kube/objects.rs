//! The kinds of object that fitout writes, and how it refers to one.

use std::fmt;

use serde_json::Value;

use super::NodeTerms;
use super::apis::{ApiKind, group_of, is_built_in};

macro_rules! object_kinds {
    ($($kind:ident: $api_version:literal, $plural:literal;)*) => {
        /// A Kubernetes kind. Those of fitout's own workloads are named, in the order in which they are removed.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum ObjectKind {
            $(#[doc = concat!("Of `", $api_version, "`.")] $kind,)*
            /// Any other that a chart or a manifest has.
            Other(&'static ApiKind),
        }

        impl ObjectKind {
            /// The named ones, in the order of removal.
            pub const ALL: &[Self] = &[$(Self::$kind),*];

            /// As an address has it: `Kind`, or for a custom one `Kind.group`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$kind => stringify!($kind),)* Self::Other(it) => &it.name }
            }

            /// As an object's `apiVersion` has it.
            pub fn api_version(self) -> &'static str {
                match self { $(Self::$kind => $api_version,)* Self::Other(it) => &it.api_version }
            }

            /// As URLs and RBAC have it.
            pub fn plural(self) -> &'static str {
                match self { $(Self::$kind => $plural,)* Self::Other(it) => &it.plural }
            }
        }
    };
}

object_kinds! {
    PersistentVolume: "v1", "persistentvolumes";
    VolumeSnapshotClass: "snapshot.storage.k8s.io/v1", "volumesnapshotclasses";
    StorageClass: "storage.k8s.io/v1", "storageclasses";
    Deployment: "apps/v1", "deployments";
    DaemonSet: "apps/v1", "daemonsets";
    PodDisruptionBudget: "policy/v1", "poddisruptionbudgets";
    CSIDriver: "storage.k8s.io/v1", "csidrivers";
    ClusterRoleBinding: "rbac.authorization.k8s.io/v1", "clusterrolebindings";
    RoleBinding: "rbac.authorization.k8s.io/v1", "rolebindings";
    ClusterRole: "rbac.authorization.k8s.io/v1", "clusterroles";
    Role: "rbac.authorization.k8s.io/v1", "roles";
    ServiceAccount: "v1", "serviceaccounts";
    NetworkPolicy: "networking.k8s.io/v1", "networkpolicies";
    Namespace: "v1", "namespaces";
    ConfigMap: "v1", "configmaps";
}

impl ObjectKind {
    /// `None` unless it is one of the named ones.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|kind| kind.name() == name)
    }

    /// Whether a cluster may lack the kind altogether, in which case it has no such objects.
    pub fn is_custom(self) -> bool {
        !is_built_in(self.group())
    }

    /// As an object's `kind` has it.
    pub fn kind(self) -> &'static str {
        self.name().split('.').next().unwrap_or_default()
    }

    /// Empty for the core group.
    pub fn group(self) -> &'static str {
        group_of(self.api_version())
    }

    /// The named `ConfigMap` is only ever the record, which is read with narrower rights, so this never gives it.
    pub fn of(api_version: &str, kind: &str, plural: &str) -> Self {
        let named = Self::named(kind).filter(|it| it.api_version() == api_version && *it != Self::ConfigMap);
        named.unwrap_or_else(|| Self::Other(ApiKind::intern(api_version, kind, plural)))
    }

    /// The kind of Secrets.
    pub fn secret() -> Self {
        Self::of("v1", "Secret", "secrets")
    }
}

/// Names one object. It prints as the object's address.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef {
    /// Also tells its API group.
    pub kind: ObjectKind,
    /// `None` for a kind that has none.
    pub namespace: Option<String>,
    /// Its `metadata.name`.
    pub name: String,
}

impl ObjectRef {
    /// From its parts.
    pub fn new(kind: ObjectKind, namespace: Option<&str>, name: &str) -> Self {
        Self { kind, namespace: namespace.map(Into::into), name: name.into() }
    }

    /// Whether both name one object, in whatever version.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.name, &self.namespace, self.kind.name()) == (&other.name, &other.namespace, other.kind.name())
    }

    /// From an object's metadata.
    pub fn of(kind: ObjectKind, object: &Value) -> Self {
        let metadata = &object["metadata"];
        Self::new(kind, metadata["namespace"].as_str(), metadata["name"].as_str().unwrap_or_default())
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{}/{namespace}/{}", self.kind.name(), self.name),
            None => write!(f, "{}/{}", self.kind.name(), self.name),
        }
    }
}

/// A PersistentVolume.
#[derive(Clone, Debug, Default)]
pub struct Volume {
    /// Its `metadata.name`.
    pub name: String,
    /// The CSI driver; an in-tree EBS volume counts as `ebs.csi.aws.com`, which serves it.
    pub driver: Option<String>,
    /// The driver's id for it, such as `fs-1::fsap-2`.
    pub handle: String,
    /// `namespace/name` of the claim that it is bound to. A mere reservation is none.
    pub claim: Option<String>,
    /// The `fitout/stack` label.
    pub stack: Option<String>,
    /// The nodes that can mount it, such as those of one zone.
    pub node_affinity: NodeTerms,
}
