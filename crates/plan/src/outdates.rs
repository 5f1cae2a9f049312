//! Which answers each write puts out of date.

use crate::live::*;
use crate::op::{AwsOp, KubeOp, Op, Taggable};
use crate::query::{AwsQuery, KubeQuery, Query};

impl Op {
    /// Whether the answer to `query` may be out of date once this has run.
    pub fn outdates(&self, query: &Query) -> bool {
        match (self, query) {
            (Self::Aws(op), Query::Aws(query)) => op.outdates(query),
            (Self::Kube(op), Query::Kube(query)) => op.outdates(query),
            _ => false,
        }
    }
}

impl Taggable {
    fn shown_by(&self, query: &AwsQuery) -> bool {
        use AwsQuery as Q;
        match (self, query) {
            (Self::Role { name: ours }, Q::Role { name: asked })
            | (Self::NodeGroup { name: ours, .. }, Q::NodeGroup { name: asked })
            | (Self::Addon { name: ours, .. }, Q::Addon { name: asked })
            | (Self::AccessPoint { file_system: ours, .. }, Q::AccessPoints { file_system: asked })
            | (Self::AccessEntry { principal: ours, .. }, Q::AccessEntry { principal: asked })
            | (Self::Association { id: ours, .. }, Q::Association { id: asked }) => ours == asked,
            (Self::OidcProvider { .. }, Q::OidcProvider { .. })
            | (Self::SecurityGroup { .. }, Q::MarkedSecurityGroups { .. } | Q::SecurityGroupNamed { .. })
            | (Self::Template { .. }, Q::MarkedTemplates { .. })
            | (Self::FileSystem { .. }, Q::FileSystems {}) => true,
            _ => false,
        }
    }
}

impl AwsOp {
    fn outdates(&self, query: &AwsQuery) -> bool {
        use AwsOp::*;
        use AwsQuery as Q;
        match (self, query) {
            (Tag { target, .. } | Untag { target, .. }, _) => target.shown_by(query),
            (
                CreateRole { name: ours, .. }
                | DeleteRole { name: ours }
                | SetTrust { role: ours, .. }
                | SetBoundary { role: ours, .. }
                | AttachPolicy { role: ours, .. }
                | DetachPolicy { role: ours, .. }
                | PutInlinePolicy { role: ours, .. }
                | DeleteInlinePolicy { role: ours, .. },
                Q::Role { name: asked },
            )
            | (CreateSecurityGroup { name: ours, .. }, Q::SecurityGroupNamed { name: asked, .. })
            | (CreateTemplate { name: ours, .. }, Q::TemplateNamed { name: asked })
            | (CreateTemplateVersion { id: ours, .. }, Q::TemplateVersions { id: asked })
            | (SetLifecycle { file_system: ours, .. }, Q::Lifecycle { file_system: asked })
            | (SetBackup { file_system: ours, .. }, Q::Backup { file_system: asked })
            | (SetFileSystemPolicy { file_system: ours, .. }, Q::FileSystemPolicy { file_system: asked })
            | (
                CreateMountTarget { file_system: ours, .. }
                | SetMountTargetGroups { file_system: ours, .. }
                | DeleteMountTarget { file_system: ours, .. },
                Q::MountTargets { file_system: asked },
            )
            | (
                CreateAccessPoint { file_system: ours, .. } | DeleteAccessPoint { file_system: ours, .. },
                Q::AccessPoints { file_system: asked },
            )
            | (
                CreateNodeGroup { settings: NodeGroupSettings { name: ours, .. }, .. } | DeleteNodeGroup { name: ours },
                Q::NodeGroup { name: asked },
            )
            | (
                ConfigureNodeGroup { name: ours, .. } | RollNodeGroup { name: ours, .. },
                Q::NodeGroup { name: asked } | Q::NodeGroupUpdates { name: asked },
            )
            | (
                CreateAddon { name: ours, .. } | UpdateAddon { name: ours, .. } | DeleteAddon { name: ours, .. },
                Q::Addon { name: asked } | Q::AddonUpdates { name: asked },
            )
            | (
                CreateAccessEntry { settings: AccessEntrySettings { principal: ours, .. }, .. }
                | UpdateAccessEntry { settings: AccessEntrySettings { principal: ours, .. } }
                | AssociateAccessPolicy { principal: ours, .. }
                | DisassociateAccessPolicy { principal: ours, .. }
                | DeleteAccessEntry { principal: ours },
                Q::AccessEntry { principal: asked } | Q::AccessPolicies { principal: asked },
            )
            | (UpdateAssociation { id: ours, .. } | DeleteAssociation { id: ours }, Q::Association { id: asked }) => {
                ours == asked
            }
            (
                CreateOidcProvider { .. } | AddClientId { .. } | RemoveClientId { .. } | DeleteOidcProvider { .. },
                Q::OidcProvider { .. },
            )
            | (DeleteRole { .. }, Q::RolesUnder { .. })
            | (
                CreateSecurityGroup { .. } | Authorize { .. } | Revoke { .. } | DeleteSecurityGroup { .. },
                Q::MarkedSecurityGroups { .. },
            )
            | (DeleteSecurityGroup { .. }, Q::SecurityGroupNamed { .. })
            | (CreateTemplate { .. } | DeleteTemplate { .. }, Q::MarkedTemplates { .. })
            | (DeleteTemplate { .. }, Q::TemplateNamed { .. })
            | (CreateFileSystem { .. } | SetThroughput { .. } | DeleteFileSystem { .. }, Q::FileSystems {})
            | (DeleteMountTarget { .. }, Q::InterfacesIn { .. })
            | (CreateNodeGroup { .. } | DeleteNodeGroup { .. }, Q::NodeGroupNames {})
            | (CreateAddon { .. } | DeleteAddon { .. }, Q::AddonNames {})
            | (CreateAssociation { .. } | DeleteAssociation { .. }, Q::Associations {}) => true,
            _ => false,
        }
    }
}

impl KubeOp {
    fn outdates(&self, query: &KubeQuery) -> bool {
        use KubeQuery as Q;
        match self {
            Self::Create { target, .. }
            | Self::Apply { target, .. }
            | Self::Overwrite { target, .. }
            | Self::Recreate { target, .. }
            | Self::Delete { target, .. }
            | Self::PatchRecord { target, .. } => match query {
                Q::Objects { kind, .. } => *kind == target.kind,
                Q::Object { target: asked } => asked == target,
                Q::Volumes {} => target.kind == ObjectKind::PersistentVolume,
                _ => false,
            },
            Self::MarkNode { .. } => matches!(query, Q::Nodes {}),
            // Pods change by themselves, so a drain reads them afresh before each step, and only those that it needs.
            Self::Evict { .. } => false,
        }
    }
}
