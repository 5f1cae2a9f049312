//! Every write to the cluster.

use std::collections::BTreeMap;

use serde_json::Value;

use super::KubeQuery;
use crate::core::Op;
use crate::kube::{ObjectKind, ObjectRef};

/// Keys of the record, each with its text or `None` for its absence.
pub type RecordData = BTreeMap<String, Option<String>>;

/// One write.
#[allow(missing_docs, reason = "each write's comment covers its fields")]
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

impl KubeOp {
    pub(crate) fn outdates(&self, query: &KubeQuery) -> bool {
        use KubeQuery as Q;
        match self {
            Self::Create { target, .. }
            | Self::Apply { target, .. }
            | Self::Overwrite { target, .. }
            | Self::Recreate { target, .. }
            | Self::Delete { target, .. }
            | Self::PatchRecord { target, .. } => match query {
                // By name, as a kind may be read in another version.
                Q::Objects { kind, .. } => {
                    !matches!(self, Self::PatchRecord { .. }) && kind.name() == target.kind.name()
                }
                Q::Object { target: asked } => asked.is_same(target),
                Q::Volumes {} => target.kind == ObjectKind::PersistentVolume,
                _ => false,
            },
            Self::MarkNode { .. } => matches!(query, Q::Nodes {}),
            // Pods change by themselves, so a drain reads them afresh before each step, and only those that it needs.
            Self::Evict { .. } => false,
        }
    }

    pub(crate) fn goes_with(&self, next: &Self) -> bool {
        matches!((self, next), (Self::Evict { .. }, Self::Evict { .. }))
    }

    /// Two writes of one object do the same job, whatever they carry.
    pub(crate) fn repeats(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Create { target: a, .. }, Self::Create { target: b, .. })
            | (Self::Apply { target: a, .. }, Self::Apply { target: b, .. })
            | (Self::Overwrite { target: a, .. }, Self::Overwrite { target: b, .. })
            | (Self::Recreate { target: a, .. }, Self::Recreate { target: b, .. })
            | (Self::Delete { target: a, .. }, Self::Delete { target: b, .. }) => a == b,
            _ => self == earlier,
        }
    }
}

impl From<KubeOp> for Op {
    fn from(op: KubeOp) -> Self {
        Self::Kube(op)
    }
}
