//! One request to the apiserver, as data that can be sent again and named in a message.

use std::fmt;

use fitout_plan::live::{ObjectKind, ObjectRef};
use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

pub const FIELD_MANAGER: &str = "fitout";
const JSON: &str = "application/json";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// A collection, or one object in it.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    pub api_version: &'a str,
    /// Empty for the discovery document of the API version.
    pub plural: &'a str,
    pub namespace: Option<&'a str>,
    pub name: Option<&'a str>,
    pub subresource: Option<&'a str>,
}

impl<'a> Place<'a> {
    pub fn all(api_version: &'a str, plural: &'a str) -> Self {
        Self { api_version, plural, namespace: None, name: None, subresource: None }
    }

    pub fn kind(kind: ObjectKind) -> Self {
        Self::all(kind.api_version(), kind.plural())
    }

    /// Where a kind is listed and watched. The released RBAC lets fitout read ConfigMaps only where its records are.
    pub fn listing(kind: ObjectKind) -> Self {
        if kind == ObjectKind::ConfigMap { Self::kind(kind).within("kube-system") } else { Self::kind(kind) }
    }

    pub fn object(target: &'a ObjectRef) -> Self {
        Self { namespace: target.namespace.as_deref(), ..Self::kind(target.kind) }.named(&target.name)
    }

    pub fn within(self, namespace: &'a str) -> Self {
        Self { namespace: Some(namespace), ..self }
    }

    pub fn named(self, name: &'a str) -> Self {
        Self { name: Some(name), ..self }
    }

    pub fn group(&self) -> &'a str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// As RBAC and `kubectl auth can-i` spell it.
    pub fn resource(&self) -> String {
        match (self.subresource, self.group()) {
            (Some(subresource), _) => format!("{}/{subresource}", self.plural),
            (None, "") => self.plural.to_owned(),
            (None, group) => format!("{}.{group}", self.plural),
        }
    }

    fn path(&self, with_name: bool) -> String {
        let mut segments = vec![if self.api_version == "v1" { "api" } else { "apis" }];
        segments.extend(self.api_version.split('/').filter(|segment| !segment.is_empty()));
        segments.extend(self.namespace.into_iter().flat_map(|namespace| ["namespaces", namespace]));
        segments.extend(Some(self.plural).filter(|plural| !plural.is_empty()));
        segments.extend(self.name.filter(|_| with_name));
        segments.extend(self.subresource);
        segments.iter().map(|segment| format!("/{}", utf8_percent_encode(segment, ESCAPED))).collect()
    }
}

#[derive(Clone, Debug)]
pub struct Call<'a> {
    /// The RBAC verb.
    pub verb: &'static str,
    pub place: Place<'a>,
    pub method: Method,
    pub uri: String,
    pub accept: &'static str,
    pub content_type: &'static str,
    pub body: Vec<u8>,
}

impl<'a> Call<'a> {
    fn new(verb: &'static str, method: Method, place: Place<'a>) -> Self {
        let uri = place.path(method != Method::POST || place.subresource.is_some());
        Self { verb, place, method, uri, accept: JSON, content_type: JSON, body: Vec::new() }
    }

    fn sending(self, content_type: &'static str, body: &Value) -> Self {
        // The server reads an apply as YAML.
        Self { content_type, body: fitout_spec::escape_json(&body.to_string()).into_bytes(), ..self }
    }

    fn writing(self, content_type: &'static str, body: &Value) -> Self {
        self.sending(content_type, body).with("fieldManager", FIELD_MANAGER)
    }

    pub fn get(place: Place<'a>) -> Self {
        Self::new("get", Method::GET, place)
    }

    pub fn list(place: Place<'a>) -> Self {
        Self::new("list", Method::GET, place)
    }

    pub fn watch(place: Place<'a>) -> Self {
        Self::new("watch", Method::GET, place).with("watch", "true")
    }

    pub fn create(place: Place<'a>, object: &Value) -> Self {
        Self::new("create", Method::POST, place).writing(JSON, object)
    }

    pub fn update(place: Place<'a>, object: &Value) -> Self {
        Self::new("update", Method::PUT, place).writing(JSON, object)
    }

    pub fn merge(place: Place<'a>, patch: &Value) -> Self {
        Self::new("patch", Method::PATCH, place).writing("application/merge-patch+json", patch)
    }

    pub fn apply(place: Place<'a>, object: &Value) -> Self {
        Self::new("patch", Method::PATCH, place)
            .writing("application/apply-patch+yaml", object)
            .with("fieldValidation", "Strict")
    }

    pub fn delete(place: Place<'a>, options: &Value) -> Self {
        Self::new("delete", Method::DELETE, place).sending(JSON, options)
    }

    /// Adds a query parameter, unless its value is empty.
    pub fn with(mut self, key: &str, value: &str) -> Self {
        if !value.is_empty() {
            let separator = if self.uri.contains('?') { '&' } else { '?' };
            self.uri += &format!("{separator}{key}={}", utf8_percent_encode(value, ESCAPED));
        }
        self
    }
}

impl fmt::Display for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.place.plural.is_empty() {
            return write!(f, "Kubernetes get {}", self.uri);
        }
        write!(f, "Kubernetes {} {}", self.verb, self.place.resource())?;
        match (self.place.namespace, self.place.name) {
            (Some(namespace), Some(name)) => write!(f, " {namespace}/{name}"),
            (Some(namespace), None) => write!(f, " in {namespace}"),
            (None, Some(name)) => write!(f, " {name}"),
            (None, None) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_selectors_stay_text_in_a_url() {
        let target = ObjectRef::new(ObjectKind::Role, Some("a"), "../b?c");
        assert_eq!(
            Call::get(Place::object(&target)).uri,
            "/apis/rbac.authorization.k8s.io/v1/namespaces/a/roles/..%2Fb%3Fc"
        );
        let list = Call::list(Place::all("v1", "pods")).with("labelSelector", "a/b=c&d").with("continue", "");
        assert_eq!(list.uri, "/api/v1/pods?labelSelector=a%2Fb%3Dc%26d");
    }
}
