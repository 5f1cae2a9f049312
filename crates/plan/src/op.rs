//! Every write that fitout makes. Operations hold concrete values only.
//!
//! Removing what is already gone succeeds.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::live::*;

#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "operations are few and short-lived")]
pub enum Op {
    Aws(AwsOp),
    Kube(KubeOp),
}

impl From<AwsOp> for Op {
    fn from(op: AwsOp) -> Self {
        Self::Aws(op)
    }
}

impl From<KubeOp> for Op {
    fn from(op: KubeOp) -> Self {
        Self::Kube(op)
    }
}

/// The id of the EKS update that a write started, if it started one.
pub type Receipt = Option<String>;

#[derive(Clone, Debug, PartialEq)]
pub enum Taggable {
    Role { name: String },
    OidcProvider { arn: String },
    SecurityGroup { id: String },
    Template { id: String },
    FileSystem { id: String },
    AccessPoint { file_system: String, id: String },
    NodeGroup { name: String, arn: String },
    Addon { name: String, arn: String },
    AccessEntry { principal: String, arn: String },
    Association { id: String, arn: String },
}

#[derive(Clone, Debug, PartialEq)]
pub enum AwsOp {
    /// Adds or overwrites these tags, and leaves the rest.
    Tag {
        target: Taggable,
        tags: Tags,
    },
    Untag {
        target: Taggable,
        keys: BTreeSet<String>,
    },

    CreateOidcProvider {
        url: String,
        client_id: String,
        tags: Tags,
    },
    AddClientId {
        arn: String,
        client_id: String,
    },
    RemoveClientId {
        arn: String,
        client_id: String,
    },
    DeleteOidcProvider {
        arn: String,
    },

    CreateRole {
        name: String,
        path: String,
        trust: Value,
        boundary: Option<String>,
        tags: Tags,
    },
    SetTrust {
        role: String,
        trust: Value,
    },
    SetBoundary {
        role: String,
        boundary: Option<String>,
    },
    AttachPolicy {
        role: String,
        arn: String,
    },
    DetachPolicy {
        role: String,
        arn: String,
    },
    PutInlinePolicy {
        role: String,
        name: String,
        document: Value,
    },
    DeleteInlinePolicy {
        role: String,
        name: String,
    },
    /// Its policies are gone by then. Takes it out of any instance profile first.
    DeleteRole {
        name: String,
    },

    CreateSecurityGroup {
        vpc: String,
        name: String,
        description: String,
        tags: Tags,
    },
    Authorize {
        group: String,
        rules: BTreeSet<Rule>,
    },
    /// By rule id, looked up then: revoking by value can miss without saying so.
    Revoke {
        group: String,
        rules: BTreeSet<Rule>,
    },
    DeleteSecurityGroup {
        id: String,
    },

    CreateTemplate {
        name: String,
        description: String,
        data: TemplateData,
        tags: Tags,
    },
    CreateTemplateVersion {
        id: String,
        description: String,
        data: TemplateData,
    },
    DeleteTemplate {
        id: String,
    },

    CreateFileSystem {
        token: String,
        encrypted: bool,
        kms_key: Option<String>,
        performance_mode: String,
        throughput: Throughput,
        backup: bool,
        tags: Tags,
    },
    SetThroughput {
        file_system: String,
        throughput: Throughput,
    },
    SetLifecycle {
        file_system: String,
        lifecycle: Lifecycle,
    },
    SetBackup {
        file_system: String,
        enabled: bool,
    },
    SetFileSystemPolicy {
        file_system: String,
        policy: Option<Value>,
    },
    DeleteFileSystem {
        id: String,
    },
    CreateMountTarget {
        file_system: String,
        subnet: String,
        group: String,
    },
    SetMountTargetGroups {
        file_system: String,
        id: String,
        groups: BTreeSet<String>,
    },
    DeleteMountTarget {
        file_system: String,
        id: String,
    },
    CreateAccessPoint {
        file_system: String,
        token: String,
        settings: AccessPointSettings,
        tags: Tags,
    },
    DeleteAccessPoint {
        file_system: String,
        id: String,
    },

    /// With `new_role`, a complaint about the role is IAM's lag and not a mistake.
    CreateNodeGroup {
        settings: NodeGroupSettings,
        new_role: bool,
    },
    ConfigureNodeGroup {
        name: String,
        config: NodeGroupConfig,
    },
    RollNodeGroup {
        name: String,
        target: RollTarget,
        force: bool,
    },
    DeleteNodeGroup {
        name: String,
    },

    /// With `overwrite`, it takes over a self-managed install.
    CreateAddon {
        name: String,
        settings: AddonSettings,
        overwrite: bool,
        tags: Tags,
    },
    /// Overwrites conflicting edits.
    UpdateAddon {
        name: String,
        settings: AddonSettings,
    },
    /// With `preserve`, the software stays in the cluster.
    DeleteAddon {
        name: String,
        preserve: bool,
    },

    CreateAccessEntry {
        settings: AccessEntrySettings,
        tags: Tags,
    },
    UpdateAccessEntry {
        settings: AccessEntrySettings,
    },
    AssociateAccessPolicy {
        principal: String,
        arn: String,
        namespaces: BTreeSet<String>,
    },
    DisassociateAccessPolicy {
        principal: String,
        arn: String,
    },
    DeleteAccessEntry {
        principal: String,
    },

    CreateAssociation {
        namespace: String,
        service_account: String,
        role_arn: String,
        tags: Tags,
    },
    UpdateAssociation {
        id: String,
        role_arn: String,
    },
    DeleteAssociation {
        id: String,
    },
}

/// One UpdateNodegroupConfig. What is empty or `None` is not sent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeGroupConfig {
    pub scaling: Option<Scaling>,
    pub set_labels: BTreeMap<String, String>,
    pub remove_labels: BTreeSet<String>,
    pub set_taints: BTreeSet<Taint>,
    pub remove_taints: BTreeSet<Taint>,
    pub update_config: Option<UpdateConfig>,
    pub node_repair: Option<bool>,
}

/// One UpdateNodegroupVersion. What is `None` is not sent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RollTarget {
    pub version: Option<String>,
    pub release: Option<String>,
    pub template: Option<TemplateRef>,
}

/// Keys of the record, each with its text or `None` for its absence.
pub type RecordData = BTreeMap<String, Option<String>>;

#[derive(Clone, Debug, PartialEq)]
pub enum KubeOp {
    /// A server-side apply that is a conflict if the object exists.
    Create { target: ObjectRef, object: Value },
    /// A forced server-side apply that is a conflict unless the object still has this uid.
    Apply { target: ObjectRef, uid: String, object: Value },
    /// A plain update, guarded by the resource version in the object. It can drop fields that others added.
    Overwrite { target: ObjectRef, object: Value },
    /// Deletes and creates, once a dry run has shown that the new object would be accepted. If it then is not,
    /// the old one is put back.
    Recreate { target: ObjectRef, uid: String, object: Value },
    /// In the background, and a conflict if the uid differs.
    Delete { target: ObjectRef, uid: String },
    /// A JSON merge patch of a ConfigMap's data, where `None` removes a key. Makes the ConfigMap if it is missing.
    /// It is a conflict unless each key in `expected` still has that value.
    PatchRecord { target: ObjectRef, labels: BTreeMap<String, String>, data: RecordData, expected: RecordData },
    /// A JSON merge patch, where `None` removes an annotation or leaves the cordon alone. A missing node is fine.
    MarkNode { name: String, unschedulable: Option<bool>, annotations: BTreeMap<String, Option<String>> },
    /// Through the Eviction API. A budget's refusal is `Busy`.
    Evict { namespace: String, name: String, uid: String },
}

impl Op {
    /// Whether this and the next operation of a step may be sent together.
    pub fn goes_with(&self, next: &Self) -> bool {
        use AwsOp::{AttachPolicy, CreateMountTarget};
        matches!(
            (self, next),
            (Self::Aws(AttachPolicy { .. }), Self::Aws(AttachPolicy { .. }))
                | (Self::Aws(CreateMountTarget { .. }), Self::Aws(CreateMountTarget { .. }))
                | (Self::Kube(KubeOp::Evict { .. }), Self::Kube(KubeOp::Evict { .. }))
        )
    }

    /// Whether this does the same job as `earlier`. Two writes of one object do, whatever they carry.
    pub fn repeats(&self, earlier: &Self) -> bool {
        use KubeOp::{Apply, Create, Delete, Overwrite, Recreate};
        match (self, earlier) {
            (Self::Kube(Create { target: a, .. }), Self::Kube(Create { target: b, .. }))
            | (Self::Kube(Apply { target: a, .. }), Self::Kube(Apply { target: b, .. }))
            | (Self::Kube(Overwrite { target: a, .. }), Self::Kube(Overwrite { target: b, .. }))
            | (Self::Kube(Recreate { target: a, .. }), Self::Kube(Recreate { target: b, .. }))
            | (Self::Kube(Delete { target: a, .. }), Self::Kube(Delete { target: b, .. })) => a == b,
            _ => self == earlier,
        }
    }
}
