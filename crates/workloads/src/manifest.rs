//! An object, with what it needs from AWS and from other objects.

use std::collections::BTreeSet;

use fitout_spec::{EbsCsi, EfsCsi, NodeTerminationHandler};
use serde_json::{Value, json};

use crate::canonical::canonicalize;

/// One Kubernetes object, without fitout's ownership marks.
#[derive(Clone, Debug, PartialEq)]
pub struct Manifest {
    pub object: Value,
    pub bindings: Vec<Binding>,
    /// Addresses of the manifests that must exist first.
    pub after: Vec<String>,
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
    /// A JSON pointer. Its parent exists, and its last step does not.
    pub pointer: String,
    pub source: Source,
}

/// A value that only AWS knows. Names are those of the stack file's entries.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    RoleArn(Owner),
    FileSystemId(String),
    /// `FILE_SYSTEM_ID::ACCESS_POINT_ID`.
    VolumeHandle {
        file_system: String,
        access_point: String,
    },
}

/// The entry of the stack file that an object belongs to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Owner {
    EbsCsi,
    EfsCsi,
    NodeTerminationHandler,
    FileSystem(String),
    /// By its `namespace/name`.
    ServiceAccount(String),
}

impl Owner {
    /// Where the entry is in the stack file.
    pub(crate) fn path(&self) -> [&str; 2] {
        match self {
            Self::EbsCsi => ["workloads", EbsCsi::KEY],
            Self::EfsCsi => ["workloads", EfsCsi::KEY],
            Self::NodeTerminationHandler => ["workloads", NodeTerminationHandler::KEY],
            Self::FileSystem(name) => ["fileSystems", name],
            Self::ServiceAccount(name) => ["serviceAccounts", name],
        }
    }

    pub(crate) fn of_workload(key: &str) -> Self {
        match key {
            EbsCsi::KEY => Self::EbsCsi,
            EfsCsi::KEY => Self::EfsCsi,
            _ => Self::NodeTerminationHandler,
        }
    }
}

/// A mistake that shows only once the objects are made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}: {message}", path.join("."))]
pub struct Error {
    /// Keys that lead to it in the stack file.
    pub path: Vec<String>,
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

    pub fn bind(mut self, pointer: &str, source: Source) -> Self {
        self.manifest.bindings.push(Binding { pointer: pointer.to_owned(), source });
        self
    }

    /// `addresses` are those of all the stack's objects.
    pub fn finish(self, addresses: &BTreeSet<String>) -> Manifest {
        let mut manifest = self.manifest;
        canonicalize(&mut manifest.object);
        for binding in &manifest.bindings {
            let parents = binding.pointer.rsplit_once('/').map_or("", |(parents, _)| parents);
            parents.split('/').skip(1).fold(&mut manifest.object, |parent, key| {
                if !parent[key].is_object() {
                    parent[key] = json!({});
                }
                &mut parent[key]
            });
        }
        let namespace = manifest.namespace().map(|name| format!("Namespace/{name}"));
        let after: BTreeSet<_> = manifest.after.into_iter().chain(namespace).collect();
        manifest.after = after.intersection(addresses).cloned().collect();
        manifest
    }
}
