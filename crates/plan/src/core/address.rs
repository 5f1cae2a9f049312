//! The name by which plans, logs, flags and the stack file refer to a resource.

use std::cmp::Ordering;
use std::fmt;

use serde::{Serialize, Serializer};

use crate::KindId;
use crate::kube::ObjectRef;

/// Prints as `Kind/name` or `Kind/namespace/name`, and sorts by that text.
///
/// It is never parsed. What a user or the record gives as an address stays text, and is compared with [`Self::as_str`].
#[derive(Clone, Debug)]
pub struct Address {
    text: String,
    kind: KindId,
    object: Option<ObjectRef>,
}

impl Address {
    /// The address of something in AWS.
    pub fn new(kind: KindId, name: &str) -> Self {
        Self { text: format!("{kind}/{name}"), kind, object: None }
    }

    /// The address of a Kubernetes object, which begins with its own kind, such as `Deployment`.
    pub(crate) fn with_object(kind: KindId, object: &ObjectRef) -> Self {
        Self { text: object.to_string(), kind, object: Some(object.clone()) }
    }

    /// Which of fitout's kinds looks after it.
    pub fn kind(&self) -> KindId {
        self.kind
    }

    /// The kind as the address shows it.
    pub fn kind_name(&self) -> &'static str {
        self.object.as_ref().map_or(self.kind.name(), |object| object.kind.name())
    }

    /// All that follows the kind.
    pub fn name(&self) -> &str {
        &self.text[self.kind_name().len() + 1..]
    }

    /// The Kubernetes object; `None` for something in AWS.
    pub fn object(&self) -> Option<&ObjectRef> {
        self.object.as_ref()
    }

    /// As it is printed and stored.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

/// An object is the same in every version of its kind.
impl Ord for Address {
    fn cmp(&self, other: &Self) -> Ordering {
        self.text.cmp(&other.text)
    }
}

impl PartialOrd for Address {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Address {}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Serialize for Address {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}
