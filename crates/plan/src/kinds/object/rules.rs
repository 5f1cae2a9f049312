//! RBAC rules by what they allow, however they are ordered and grouped.

use fitout_workloads::installed::items;
use serde_json::Value;

/// API groups and resources that no supported Kubernetes serves, and that charts still name.
const DEFUNCT: [&str; 3] = ["extensions", "csi.storage.k8s.io", "podsecuritypolicies"];

fn words<'a>(rule: &'a Value, field: &str) -> Vec<&'a str> {
    items(&rule[field]).iter().filter_map(Value::as_str).collect()
}

fn allows(rule: &Value, [group, resource, verb]: [&str; 3], name: Option<&str>) -> bool {
    let has = |field: &str, word: &str| words(rule, field).iter().any(|it| *it == word || *it == "*");
    let names = words(rule, "resourceNames");
    has("apiGroups", group)
        && has("resources", resource)
        && has("verbs", verb)
        && (names.is_empty() || name.is_some_and(|name| names.contains(&name)))
}

/// What `rule` allows and none of `rules` does, each as `VERBS on RESOURCE`.
pub fn rights_beyond(rule: &Value, rules: &Value) -> Vec<String> {
    if items(rules).contains(rule) {
        return Vec::new();
    }
    let (verbs, served) =
        (words(rule, "verbs"), |field| words(rule, field).into_iter().filter(|it| !DEFUNCT.contains(it)));
    let mut names: Vec<_> = words(rule, "resourceNames").into_iter().map(Some).collect();
    if names.is_empty() {
        names.push(None);
    }
    let mut rights: Vec<_> = served("nonResourceURLs").map(|url| format!("{} on {url}", verbs.join("/"))).collect();
    for (group, resource) in served("apiGroups").flat_map(|group| served("resources").map(move |it| (group, it))) {
        let is_kept = |verb: &str| {
            names.iter().all(|name| items(rules).iter().any(|it| allows(it, [group, resource, verb], *name)))
        };
        let lost: Vec<_> = verbs.iter().copied().filter(|verb| !is_kept(verb)).collect();
        if !lost.is_empty() {
            rights.push(format!("{} on {resource}", lost.join("/")));
        }
    }
    rights
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_right_that_no_rule_gives_is_lost() {
        let rules = json!([
            {"apiGroups": [""], "resources": ["pods", "nodes"], "verbs": ["get", "list"]},
            {"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"], "resourceNames": ["a"]},
        ]);
        let beyond = |group: &str, resource: &str, verbs: &[&str], names: &[&str]| {
            let rule = json!({"apiGroups": [group], "resources": [resource], "verbs": verbs, "resourceNames": names});
            rights_beyond(&rule, &rules).join(", ")
        };
        assert_eq!(beyond("", "nodes", &["list", "get"], &[]), "");
        assert_eq!(beyond("", "secrets", &["get"], &["a"]), "");
        assert_eq!(beyond("extensions", "daemonsets", &["get"], &[]), "");
        assert_eq!(beyond("", "nodes", &["get", "patch"], &[]), "patch on nodes");
        assert_eq!(beyond("", "pods", &["*"], &[]), "* on pods");
        assert_eq!(beyond("apps", "pods", &["get"], &[]), "get on pods");
        assert_eq!(beyond("", "secrets", &["get"], &[]), "get on secrets");
        assert_eq!(beyond("", "secrets", &["get"], &["a", "b"]), "get on secrets");
    }
}
