//! Checks of roles and policies.

use serde_json::Value;

use crate::check::{self, expect, is_like};
use crate::problem::shortened;
use crate::{KeyPath, Problems, Role};

/// IAM's limit for all inline policies of a role together, without white space.
const MAX_INLINE_POLICIES: usize = 10_240;
/// The most to which the quota for a trust policy can be raised.
const MAX_TRUST_POLICY: usize = 4_096;
/// The most to which the quota of managed policies on a role can be raised.
const MAX_ATTACHED_POLICIES: usize = 25;

/// Notes a problem unless it is the ARN of a role.
pub fn role_arn(problems: &mut Problems, at: &KeyPath, text: &str) {
    let ok = is_like!(r"arn:aws[a-z-]*:iam::\d{12}:role/([!-~]+/)?[\w+=,.@-]{1,64}", text);
    expect(problems, at, ok, text, "a role ARN such as `arn:aws:iam::111122223333:role/NAME`");
}

/// A managed policy's ARN, or the name of an AWS-managed one.
pub fn policy_arn(problems: &mut Problems, at: &KeyPath, text: &str) {
    let ok = is_like!(r"(arn:aws[a-z-]*:iam::(\d{12}|aws):policy/)?([\w+=,.@-]+/)*[\w+=,.@-]+", text);
    expect(problems, at, ok, text, "a policy ARN, or the name of an AWS-managed policy");
}

/// Notes what is wrong with the settings of a role.
pub fn role(problems: &mut Problems, at: &KeyPath, role: &Role) {
    if let Some(arn) = &role.arn {
        role_arn(problems, &at.key("arn"), arn);
        if let Ok(Value::Object(set)) = serde_json::to_value(role) {
            for key in set.keys().filter(|key| *key != "arn") {
                problems.add(
                    at.key(key),
                    "fitout never changes a role given by `arn`; remove this, or adopt the role by `name`",
                );
            }
        }
        return;
    }
    if let Some(name) = &role.name {
        let what = "a valid role name: use up to 64 letters, digits and `_+=,.@-`";
        expect(problems, &at.key("name"), is_like!(r"[\w+=,.@-]{1,64}", name), name, what);
    }
    if let Some(path) = &role.path {
        let ok = path.len() <= 512 && is_like!(r"/([\w+=,.@-]+/)*", path);
        expect(problems, &at.key("path"), ok, path, "a path with a `/` at each end, such as `/` or `/teams/`");
    }
    for arn in &role.policy_arns {
        policy_arn(problems, &at.key("policyArns").item(arn), arn);
    }
    if role.policy_arns.len() > MAX_ATTACHED_POLICIES {
        problems.add(at.key("policyArns"), format!("IAM attaches at most {MAX_ATTACHED_POLICIES} policies to a role"));
    }
    if let Some(arn) = &role.permissions_boundary {
        policy_arn(problems, &at.key("permissionsBoundary"), arn);
    }
    if let Some(policy) = &role.policy {
        policy_document(problems, &at.key("policy"), policy, false);
    }
    for (name, policy) in &role.inline_policies {
        let at = at.key("inlinePolicies").key(name);
        let what = "a valid policy name: use up to 128 letters, digits and `_+=,.@-`";
        expect(problems, &at, name.len() <= 128 && is_like!(r"[\w+=,.@-]+", name), name, what);
        policy_document(problems, &at, policy, false);
    }
    let size: usize = role.policy.iter().chain(role.inline_policies.values()).map(size_in_iam).sum();
    if size > MAX_INLINE_POLICIES {
        problems.add(
            at.key(if role.policy.is_some() { "policy" } else { "inlinePolicies" }),
            format!(
                "the inline policies have {size} characters and IAM allows {MAX_INLINE_POLICIES}; move some \
             to a managed policy"
            ),
        );
    }
    for (index, trust) in role.extra_trust.iter().enumerate() {
        statement(problems, &at.key("extraTrust").index(index), trust, true);
    }
    if role.extra_trust.iter().map(size_in_iam).sum::<usize>() > MAX_TRUST_POLICY {
        problems.add(at.key("extraTrust"), format!("IAM allows a trust policy at most {MAX_TRUST_POLICY} characters"));
    }
    check::tags(problems, &at.key("tags"), &role.tags);
}

fn size_in_iam(document: &Value) -> usize {
    document.to_string().chars().filter(|c| !c.is_whitespace()).count()
}

/// A policy's grammar. One that sits `on_resource` names principals; one for a role names resources.
pub fn policy_document(problems: &mut Problems, at: &KeyPath, document: &Value, on_resource: bool) {
    let Some(fields) = document.as_object() else {
        return problems.add(at, "a policy must be a map");
    };
    for key in fields.keys() {
        check::one_of(problems, &at.key(key), key, &["Version", "Id", "Statement"]);
    }
    if let Some(version) = fields.get("Version") {
        check::one_of(
            problems,
            &at.key("Version"),
            version.as_str().unwrap_or_default(),
            &["2012-10-17", "2008-10-17"],
        );
    }
    let at = at.key("Statement");
    match fields.get("Statement") {
        Some(Value::Array(list)) if !list.is_empty() => {
            for (index, one) in list.iter().enumerate() {
                statement(problems, &at.index(index), one, on_resource);
            }
        }
        Some(one @ Value::Object(_)) => statement(problems, &at, one, on_resource),
        _ => problems.add(at, "a policy needs at least one statement"),
    }
}

fn statement(problems: &mut Problems, at: &KeyPath, statement: &Value, on_resource: bool) {
    const KEYS: [&str; 9] =
        ["Sid", "Effect", "Action", "NotAction", "Resource", "NotResource", "Principal", "NotPrincipal", "Condition"];
    let Some(fields) = statement.as_object() else { return problems.add(at, "a statement must be a map") };
    for key in fields.keys() {
        check::one_of(problems, &at.key(key), key, &KEYS);
    }
    if !matches!(statement["Effect"].as_str(), Some("Allow" | "Deny")) {
        problems.add(at.key("Effect"), "must be `Allow` or `Deny`");
    }
    for key in ["Action", if on_resource { "Principal" } else { "Resource" }] {
        if statement[key].is_null() == statement[format!("Not{key}")].is_null() {
            problems.add(at, format!("a statement needs exactly one of `{key}` and `Not{key}`"));
        }
    }
    for key in ["Principal", "NotPrincipal"].into_iter().filter(|key| !on_resource && fields.contains_key(*key)) {
        problems.add(at.key(key), "a role's own policy names no principal; use `extraTrust` to let others assume it");
    }
    for variable in statement.to_string().split("${").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0)) {
        // Each of IAM's own has a service's prefix, but for three escapes.
        if !variable.contains(':') && !["*", "?", "$"].contains(&variable) {
            problems.warn(
                at,
                format!(
                    "`${{{}}}` is no IAM variable, and fitout fills nothing in; write the value",
                    shortened(variable)
                ),
            );
        }
    }
    if statement.to_string().chars().any(|c| c > '\u{ff}') {
        problems.add(at, "AWS accepts only Latin-1 characters in a policy; look for a typographic quote or dash");
    }
}
