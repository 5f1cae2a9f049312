//! Checks that several parts of the file share. Each takes the path of what it is given.

use std::collections::BTreeMap;

use crate::problem::shortened;
pub use crate::validate::iam::{policy_arn, policy_document, role, role_arn};
use crate::{KeyPath, Problems};

/// Whether all of the text matches a pattern, which is compiled once.
macro_rules! is_like {
    ($pattern:expr, $text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex_lite::Regex> = std::sync::LazyLock::new(|| {
            regex_lite::Regex::new(concat!("^(?:", $pattern, ")$")).expect("the pattern is a valid literal")
        });
        // No name or id is this long, and the limit keeps a huge value from being scanned.
        $text.len() <= 4096 && PATTERN.is_match($text)
    }};
}
pub(crate) use is_like;

/// AWS allows 50 tags. fitout keeps room for its marks: seven on a node group, and fewer elsewhere.
pub const MAX_TAGS: usize = 43;

/// Reports "`text` is not WHAT" unless `ok`.
pub fn expect(problems: &mut Problems, at: &KeyPath, ok: bool, text: &str, what: &str) {
    if !ok {
        problems.add(at, format!("`{}` is not {what}", shortened(text)));
    }
}

/// Notes a problem unless the text is one of the choices.
pub fn one_of(problems: &mut Problems, at: &KeyPath, text: &str, choices: &[&str]) {
    expect(problems, at, choices.contains(&text), text, &format!("one of {}", choices.join(", ")));
}

/// Notes a problem unless the value lies between the bounds, both included.
pub fn in_range(problems: &mut Problems, at: &KeyPath, value: impl Into<i64>, least: i64, most: i64) {
    let value = value.into();
    expect(problems, at, (least..=most).contains(&value), &value.to_string(), &format!("between {least} and {most}"));
}

/// Whether Kubernetes takes it as a namespace's name.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_like!("[a-z0-9]([-a-z0-9]*[a-z0-9])?", text)
}

/// Whether Kubernetes takes it as the name of most other objects.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && is_like!(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*", text)
}

/// Whether Kubernetes takes it as a label's value.
pub fn is_label_value(text: &str) -> bool {
    text.len() <= 63 && is_like!("([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?", text)
}

/// Whether Kubernetes takes it as the key of a label or an annotation.
pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

/// The name of a namespace or container.
pub fn dns_label(problems: &mut Problems, at: &KeyPath, text: &str) {
    let what = "a valid name: use up to 63 lower-case letters, digits and `-`, with a letter or digit at each end";
    expect(problems, at, is_dns_label(text), text, what);
}

/// The name of most Kubernetes objects.
pub fn dns_subdomain(problems: &mut Problems, at: &KeyPath, text: &str) {
    let what = "a valid Kubernetes name: use up to 253 lower-case letters, digits, `-` and `.`, with a letter or \
        digit at each end";
    expect(problems, at, is_dns_subdomain(text), text, what);
}

/// `namespace/name`.
pub fn namespaced_name(problems: &mut Problems, at: &KeyPath, text: &str) {
    let ok = text.split_once('/').is_some_and(|(namespace, name)| is_dns_label(namespace) && is_dns_subdomain(name));
    expect(problems, at, ok, text, "`namespace/name` in lower-case letters, digits and `-`");
}

/// Notes a problem unless it is a label's key.
pub fn label_key(problems: &mut Problems, at: &KeyPath, text: &str) {
    let what = "a valid key: use up to 63 letters, digits and `-_.`, with a letter or digit at each end, after an \
        optional `dns.prefix/`";
    expect(problems, at, is_label_key(text), text, what);
}

/// Notes a problem unless it is a label's value.
pub fn label_value(problems: &mut Problems, at: &KeyPath, text: &str) {
    let what = "a valid value: use up to 63 letters, digits and `-_.`, with a letter or digit at each end";
    expect(problems, at, is_label_value(text), text, what);
}

/// Keys and values of a selector, which may name any label.
pub fn selector(problems: &mut Problems, at: &KeyPath, labels: &BTreeMap<String, String>) {
    for (key, value) in labels {
        label_key(problems, &at.key(key), key);
        label_value(problems, &at.key(key), value);
    }
}

/// Labels that fitout will set, which may not be its own marks.
pub fn labels(problems: &mut Problems, at: &KeyPath, labels: &BTreeMap<String, String>) {
    selector(problems, at, labels);
    for key in labels.keys().filter(|key| key.starts_with("fitout/") || *key == "app.kubernetes.io/managed-by") {
        problems.add(at.key(key), "fitout marks what it owns with this label; choose another key");
    }
}

/// Notes what Kubernetes would refuse in these annotations.
pub fn annotations(problems: &mut Problems, at: &KeyPath, annotations: &BTreeMap<String, String>) {
    for key in annotations.keys() {
        label_key(problems, &at.key(key), &key.to_lowercase());
        if key.starts_with("fitout/") {
            problems.add(at.key(key), "the prefix `fitout/` is reserved; choose another key");
        }
    }
    if annotations.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>() > 256 * 1024 {
        problems.add(at, "Kubernetes allows 256 KiB of annotations on an object");
    }
}

/// A Kubernetes quantity such as `5Gi` or `100m`.
pub fn quantity(problems: &mut Problems, at: &KeyPath, text: &str) {
    let ok = crate::canonical_quantity(text).is_some();
    expect(problems, at, ok, text, "a quantity such as `5Gi` or `100m`");
}

/// An id such as `subnet-0123456789abcdef0`, given its prefix without the dash.
pub fn aws_id(problems: &mut Problems, at: &KeyPath, text: &str, prefix: &str) {
    let ok = text.strip_prefix(prefix).is_some_and(|rest| is_like!("-[0-9a-f]{8,40}", rest));
    expect(problems, at, ok, text, &format!("an id such as `{prefix}-0123456789abcdef0`"));
}

/// Notes a problem unless it names a KMS key.
pub fn kms_key(problems: &mut Problems, at: &KeyPath, text: &str) {
    let ok = is_like!(
        concat!(
            r"(arn:aws[a-z-]*:kms:[a-z0-9-]+:\d{12}:(key|alias)/|alias/)[\w/:-]+|",
            "mrk-[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
        ),
        text
    );
    expect(problems, at, ok, text, "a KMS key's id, ARN or `alias/NAME`");
}

pub(crate) fn is_tag_character(c: char) -> bool {
    c.is_alphanumeric() || " _.:/=+-@".contains(c)
}

/// Tags, by the rules of the strictest service that gets them.
pub fn tags(problems: &mut Problems, at: &KeyPath, tags: &BTreeMap<String, String>) {
    let allowed = |text: &str| text.chars().all(is_tag_character);
    let mut seen = BTreeMap::new();
    for (key, value) in tags {
        let (at, folded) = (at.key(key), key.to_lowercase());
        if let Some(prefix) = ["aws:", "fitout:"].iter().find(|prefix| folded.starts_with(**prefix)) {
            problems.add(&at, format!("the tag prefix `{prefix}` is reserved; choose another key"));
        }
        let ok = (1..=127).contains(&key.chars().count()) && allowed(key);
        expect(problems, &at, ok, key, "a valid tag key: use 1 to 127 letters, digits, spaces and `_.:/=+-@`");
        let ok = value.chars().count() <= 256 && allowed(value);
        expect(problems, &at, ok, value, "a valid tag value: use up to 256 letters, digits, spaces and `_.:/=+-@`");
        if let Some(other) = seen.insert(folded, key) {
            problems.add(&at, format!("differs from `{}` only in case, which IAM ignores; keep one", shortened(other)));
        }
    }
    if tags.len() > MAX_TAGS {
        problems.add(at, format!("has {} tags; the limit is {MAX_TAGS}, as fitout needs 7 of AWS's 50", tags.len()));
    }
}

/// Whether it has the form of an address: `Kind/name` or `Kind/namespace/name`, where a custom kind is `Kind.group`.
pub fn is_address(text: &str) -> bool {
    is_like!(r"[A-Z][A-Za-z0-9]*(\.[a-z0-9.-]+)?(/[^/\s]+)+", text)
}

/// What keeps a map from being a Kubernetes object: the keys that lead to each flaw, and its fix.
pub fn object_flaws(object: &serde_json::Value) -> Vec<(&'static [&'static str], &'static str)> {
    let text = |keys: &[&str]| keys.iter().fold(object, |value, key| &value[key]).as_str().unwrap_or_default();
    let (name, namespace) = (text(&["metadata", "name"]), &object["metadata"]["namespace"]);
    const SECRET_KEYS: [&str; 7] = ["apiVersion", "kind", "metadata", "type", "immutable", "data", "stringData"];
    let is_secret = object["apiVersion"] == "v1" && object["kind"] == "Secret";
    let mut keys = object.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()).map(|(key, _)| key);
    let is_map_of_text = |map: &serde_json::Value| {
        map.is_null() || map.as_object().is_some_and(|map| map.values().all(|it| !it.is_object() && !it.is_array()))
    };
    let checks: [(&[&str], bool, &str); 7] = [
        (
            &["apiVersion"],
            is_like!(r"v1|[a-z0-9][a-z0-9.-]*/[a-z][a-z0-9]*", text(&["apiVersion"])),
            "must be an API version such as `v1` or `apps/v1`",
        ),
        (&["kind"], is_like!("[A-Z][A-Za-z0-9]*", text(&["kind"])), "must be a kind such as `ConfigMap`"),
        (
            &["metadata", "name"],
            name.len() <= 253 && is_like!(r"[!-$&-.0-~]+", name) && !name.trim_matches('.').is_empty(),
            "must be a fixed name, as text, without spaces, `/` or `%`",
        ),
        (
            &["metadata", "namespace"],
            namespace.is_null() || namespace.as_str().is_some_and(|it| it.is_empty() || is_dns_label(it)),
            "must be a namespace's name",
        ),
        (&["data"], !is_secret || is_map_of_text(&object["data"]), "must be a map of keys to text"),
        (&["stringData"], !is_secret || is_map_of_text(&object["stringData"]), "must be a map of keys to text"),
        (
            &["kind"],
            !is_secret || keys.all(|key| SECRET_KEYS.contains(&&**key)),
            "is Secret, which takes only `metadata`, `type`, `immutable`, `data` and `stringData`",
        ),
    ];
    checks.into_iter().filter(|(_, ok, _)| !ok).map(|(keys, _, message)| (keys, message)).collect()
}
