//! An object, with what it needs from AWS and from other objects.

use std::collections::BTreeSet;

use fitout_spec::Descriptor;
use jsonptr::Pointer;
use serde_json::{Value, json};

use crate::canonical::canonicalize;

/// One Kubernetes object, without fitout's ownership marks.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    /// As it is applied, once its bindings are filled in.
    pub object: Value,
    /// The values in it that only AWS knows.
    pub bindings: Vec<Binding>,
    /// Addresses of the manifests that must exist first.
    pub after: Vec<String>,
    /// What in the file it belongs to.
    pub owner: Owner,
}

impl Manifest {
    /// `Kind/name` or `Kind/namespace/name`.
    pub fn address(&self) -> String {
        let name = self.object["metadata"]["name"].as_str().unwrap_or_default();
        match self.namespace() {
            Some(namespace) => format!("{}/{namespace}/{name}", self.kind()),
            None => format!("{}/{name}", self.kind()),
        }
    }

    pub(crate) fn kind(&self) -> &str {
        self.object["kind"].as_str().unwrap_or_default()
    }

    pub(crate) fn namespace(&self) -> Option<&str> {
        self.object["metadata"]["namespace"].as_str()
    }
}

/// A place in an object for a value that only AWS knows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binding {
    /// Its parent exists, and its last step does not.
    pub pointer: &'static Pointer,
    /// Which value goes there.
    pub source: Source,
}

/// A place in an object as plans and errors name it: `spec.csi.volumeHandle`.
pub fn dotted(pointer: &Pointer) -> String {
    pointer.tokens().map(|token| token.decoded().into_owned()).collect::<Vec<_>>().join(".")
}

/// A value that only AWS knows. Names are those of the stack file's entries.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// The ARN of this owner's role.
    RoleArn(Owner),
    /// The id of the file system with this entry's name.
    FileSystemId(String),
    /// `FILE_SYSTEM_ID::ACCESS_POINT_ID`.
    VolumeHandle {
        /// The entry's name.
        file_system: String,
        /// The name of its access point.
        access_point: String,
    },
}

/// The entry of the stack file that an object belongs to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Owner {
    /// One of `workloads`.
    Workload(&'static Descriptor),
    /// By its name.
    Addon(&'static str),
    /// By its name.
    FileSystem(String),
    /// By its `namespace/name`.
    ServiceAccount(String),
}

impl Owner {
    /// Where the entry is in the stack file.
    pub(crate) fn path(&self) -> [&str; 2] {
        match self {
            Self::Workload(workload) => ["workloads", workload.key],
            Self::Addon(name) => ["addons", name],
            Self::FileSystem(name) => ["fileSystems", name],
            Self::ServiceAccount(name) => ["serviceAccounts", name],
        }
    }
}

/// A mistake that shows only once the objects are made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {message}", path.join("."))]
pub struct Error {
    /// Keys that lead to it in the stack file.
    pub path: Vec<String>,
    /// The cause and the fix.
    pub message: String,
}

impl Error {
    pub(crate) fn new(path: &[&str], message: impl Into<String>) -> Self {
        Self { path: path.iter().map(|key| (*key).to_owned()).collect(), message: message.into() }
    }
}

/// A manifest in the making. It may hold nulls and empty values, and come after objects that the stack lacks.
pub(crate) struct Draft {
    pub manifest: Manifest,
    /// Keys that lead to what asked for it in the stack file.
    pub origin: Vec<String>,
}

impl Draft {
    pub fn new(owner: &Owner, object: Value) -> Self {
        let origin = owner.path().map(str::to_owned).to_vec();
        Self { manifest: Manifest { object, bindings: Vec::new(), after: Vec::new(), owner: owner.clone() }, origin }
    }

    /// Narrows the origin to a setting within the owner's entry.
    pub fn at(mut self, keys: &[&str]) -> Self {
        self.origin.extend(keys.iter().map(|key| (*key).to_owned()));
        self
    }

    pub fn after(mut self, addresses: impl IntoIterator<Item = String>) -> Self {
        self.manifest.after.extend(addresses);
        self
    }

    pub fn bind(mut self, pointer: &'static str, source: Source) -> Self {
        self.manifest.bindings.push(Binding { pointer: Pointer::from_static(pointer), source });
        self
    }

    /// `addresses` are those of all the stack's objects.
    pub fn finish(self, addresses: &BTreeSet<String>) -> Manifest {
        let mut manifest = self.manifest;
        canonicalize(&mut manifest.object);
        for binding in &manifest.bindings {
            let parents = binding.pointer.parent().into_iter().flat_map(Pointer::tokens);
            parents.fold(&mut manifest.object, |parent, key| {
                let child = &mut parent[&*key.decoded()];
                if !child.is_object() {
                    *child = json!({});
                }
                child
            });
        }
        let namespace = manifest.namespace().map(|name| format!("Namespace/{name}"));
        let after: BTreeSet<_> = manifest.after.into_iter().chain(namespace).collect();
        manifest.after = after.intersection(addresses).cloned().collect();
        manifest
    }
}
