//! Tells what an object's kind is called in URLs, and whether it has a namespace.

use std::sync::Arc;

use super::document::Document;
use super::{Item, Source};
use crate::kube::apis::group_of;
use crate::kube::{Api, Apis, ObjectRef};

pub struct Catalog<'a> {
    /// `None` offline.
    pub served: Option<&'a Apis>,
    /// By the stack's own CRDs.
    pub defined: Vec<Api>,
}

impl Catalog<'_> {
    /// `namespace` is for an object that needs one and names none.
    pub fn item(&self, document: &Arc<Document>, namespace: &str, source: Source) -> Item {
        let head = &document.head;
        let mut known = self.defined.iter().chain(self.served.iter().flat_map(|apis| &apis.kinds));
        let is_of_kind =
            |api: &&Api| api.kind == head.kind && group_of(&api.api_version) == group_of(&head.api_version);
        let exact = known.clone().filter(is_of_kind).find(|api| api.api_version == head.api_version);
        // An API that does not answer is left to fail in its own words.
        let is_served = exact.is_some() || self.served.is_none_or(|apis| apis.unavailable.contains(&head.api_version));
        let api = match exact.or_else(|| known.find(is_of_kind)) {
            Some(api) => Api { api_version: head.api_version.clone(), ..api.clone() },
            None => Api::guess(&head.api_version, &head.kind),
        };
        let namespace = api.namespaced.then(|| head.namespace.as_deref().unwrap_or(namespace));
        Item {
            target: ObjectRef::new(api.object_kind(), namespace, &head.name),
            document: document.clone(),
            source,
            is_served,
        }
    }
}
