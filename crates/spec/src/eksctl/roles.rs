//! An entry's role. None may come out with more rights than eksctl gave it.

use serde_json::Value;

use super::cluster::Cluster;
use super::draft::{Draft, Source};
use super::variables;
use super::well_known::{self, Grant};
use crate::KeyPath;

/// What eksctl calls the parts of a role. Each kind of entry has its own words.
pub(super) struct Keys {
    pub(super) arn: &'static str,
    pub(super) name: &'static str,
    pub(super) boundary: &'static str,
    pub(super) policy: &'static str,
    pub(super) policy_arns: &'static str,
    pub(super) switches: &'static str,
    known_switches: &'static str,
}

pub(super) const NODE: Keys = Keys {
    arn: "instanceRoleARN",
    name: "instanceRoleName",
    boundary: "instanceRolePermissionsBoundary",
    switches: "withAddonPolicies",
    known_switches: well_known::FOR_NODES,
    ..ACCOUNT
};
pub(super) const ACCOUNT: Keys = Keys {
    arn: "attachRoleARN",
    name: "roleName",
    boundary: "permissionsBoundary",
    policy: "attachPolicy",
    policy_arns: "attachPolicyARNs",
    switches: "wellKnownPolicies",
    known_switches: well_known::FOR_PODS,
};
pub(super) const ADDON: Keys = Keys { arn: "serviceAccountRoleARN", ..ACCOUNT };
pub(super) const ASSOCIATION: Keys = Keys {
    arn: "roleARN",
    boundary: "permissionsBoundaryARN",
    policy: "permissionPolicy",
    policy_arns: "permissionPolicyARNs",
    ..ACCOUNT
};

impl Keys {
    /// Carries all that `source` says about the role of `entry`.
    pub(super) fn carry(&self, draft: &mut Draft, cluster: &Cluster, source: &Source, entry: &KeyPath) {
        self.borrowed(draft, source, entry);
        self.name_and_boundary(draft, source, entry);
        self.managed(draft, source, entry);
        self.well_known(draft, cluster, source, entry);
        self.inline(draft, source, entry);
    }

    pub(super) fn borrowed(&self, draft: &mut Draft, source: &Source, entry: &KeyPath) {
        draft.copy_all(source, &entry.key("role"), &[(self.arn, "arn")]);
        if is_borrowed(draft, entry) {
            draft.require(entry, entry.key("role").key("arn"), "it would get another role than the one it names");
        }
    }

    pub(super) fn name_and_boundary(&self, draft: &mut Draft, source: &Source, entry: &KeyPath) {
        let role = entry.key("role");
        draft.copy_all(source, &role, &[(self.name, "name"), (self.boundary, "permissionsBoundary")]);
        if is_borrowed(draft, entry) {
            return;
        }
        // Others refer to a named role by its ARN, of which the path is a part.
        if draft.has(&role.key("name")) {
            draft.set(source, role.key("path"), "/");
        }
        let boundary = role.key("permissionsBoundary");
        if draft.has(&boundary) {
            draft.require(entry, boundary, "its role would allow more without its permissions boundary");
        }
    }

    pub(super) fn managed(&self, draft: &mut Draft, source: &Source, entry: &KeyPath) {
        draft.copy_items(source, self.policy_arns, &entry.key("role").key("policyArns"));
    }

    pub(super) fn well_known(&self, draft: &mut Draft, cluster: &Cluster, source: &Source, entry: &KeyPath) {
        let Some(switches) = draft.get(source, self.switches) else { return };
        for (key, switch) in draft.members(source, self.switches) {
            let Some(name) = self.known_switches.split(' ').find(|name| name.eq_ignore_ascii_case(key)) else {
                continue;
            };
            if name != key {
                // eksctl checks keys in any case but reads them in one, so `xray` passes and grants nothing.
                draft.accept(&switch);
            } else if let Some(grant) = draft.switched_on(&switches, key).and(Grant::of(name, cluster.partition())) {
                grant.give(draft, &switch, &entry.key("role"));
            }
        }
    }

    pub(super) fn inline(&self, draft: &mut Draft, source: &Source, entry: &KeyPath) {
        let name = draft.given(source, "permissionPolicyName");
        let Some(policy) = draft.given(source, self.policy) else { return };
        let role = entry.key("role");
        let to = name.map_or(role.key("policy"), |name| role.key("inlinePolicies").key(name.text()));
        let document = policy.value();
        if document.to_string().to_lowercase().contains("deny") && !is_borrowed(draft, entry) {
            draft.require(entry, to.clone(), "its role would allow more without the policy that denies");
        }
        if variables::are_in(&document) {
            draft.skip(&policy, format!("holds a shell variable, which IAM does not know; {}", variables::FIX));
        } else if calls_cloudformation(&document) {
            draft.skip(&policy, "holds a CloudFormation function, which IAM does not know; write its result instead");
        } else {
            draft.set(&policy, to, document);
        }
    }
}

pub(super) fn is_borrowed(draft: &Draft, entry: &KeyPath) -> bool {
    draft.has(&entry.key("role").key("arn"))
}

/// eksctl puts a policy into a template as it is, so `Ref` and `Fn::Sub` work there.
fn calls_cloudformation(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(calls_cloudformation),
        Value::Object(fields) => {
            fields.iter().any(|(key, field)| key == "Ref" || key.starts_with("Fn::") || calls_cloudformation(field))
        }
        _ => false,
    }
}

/// Carries the role of a Pod Identity association.
pub(super) fn of_association(draft: &mut Draft, cluster: &Cluster, association: &Source, entry: &KeyPath) {
    ASSOCIATION.carry(draft, cluster, association, entry);
    draft.copy_members(association, "tags", &entry.key("role").key("tags"));
    draft.only_if(association, "disableSessionTags", false, "a stack file has no such setting");
    for (key, effect) in [
        ("policy", "its pods would have more rights without their session policy"),
        ("targetRoleARN", "its pods would have the rights of another role than their target"),
    ] {
        if let Some(source) = draft.given(association, key) {
            draft.skip(&source, "a stack file has no such setting");
            draft.withdraw(entry, effect);
        }
    }
}
