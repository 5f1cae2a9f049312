//! Checks of service accounts, access entries and add-ons.

use std::collections::BTreeSet;

use super::Checker;
use crate::check::{self, is_like};
use crate::{AccessEntry, KeyPath};

const ENTRY_TYPES: [&str; 7] =
    ["STANDARD", "EC2", "EC2_LINUX", "EC2_WINDOWS", "FARGATE_LINUX", "HYBRID_LINUX", "HYPERPOD_LINUX"];
const RESERVED_USERS: [&str; 5] = ["system:", "eks:", "aws:", "amazon:", "iam:"];

impl AccessEntry {
    /// Why EKS would refuse the user name. It is an error only of a plan that would send it.
    pub fn username_problem(&self) -> Option<&'static str> {
        let (before, _) = self.username.as_ref()?.split_once("{{SessionName")?;
        (!before.contains(':')).then_some("EKS wants a colon before the session's name, as in `dev:{{SessionName}}`")
    }
}

impl Checker<'_> {
    pub(super) fn service_accounts(&mut self) {
        let at = KeyPath::from(["serviceAccounts"]);
        self.distinct_names(&at, &self.stack.service_accounts, |account| account.former_name.as_ref());
        for (address, account) in &self.stack.service_accounts {
            let at = at.key(address);
            check::namespaced_name(&mut self.problems, &at, address);
            self.claim(&at, "service account", address);
            if let Some(former) = &account.former_name {
                check::namespaced_name(&mut self.problems, &at.key("formerName"), former);
            }
            check::labels(&mut self.problems, &at.key("labels"), &account.labels);
            check::annotations(&mut self.problems, &at.key("annotations"), &account.annotations);
            let key = "eks.amazonaws.com/role-arn";
            let message = "fitout sets this; to use an existing role, write `role: {arn: ARN}`";
            self.refuse_if(account.annotations.contains_key(key), at.key("annotations").key(key), message);
            if !account.create {
                self.refuse_keys(
                    &at,
                    account,
                    &["labels", "annotations"],
                    "has no effect with `create: false`; set it where the object is made",
                );
            }
            self.role(&at.key("role"), &account.role);
        }
    }

    pub(super) fn access_entries(&mut self) {
        let at = KeyPath::from(["accessEntries"]);
        self.entry_names(&at, &self.stack.access_entries, |entry| entry.former_name.as_ref());
        for (name, entry) in &self.stack.access_entries {
            let (at, arn) = (at.key(name), &entry.principal_arn);
            let ok = is_like!(r"arn:aws[a-z-]*:iam::\d{12}:(root|(role|user)/[!-~]+)", arn);
            self.expect(
                &at.key("principalArn"),
                ok,
                arn,
                "the ARN of an IAM role or user; for an assumed role, give the role's own ARN",
            );
            self.refuse_if(
                arn.contains(":role/aws-service-role/"),
                at.key("principalArn"),
                "EKS takes no service-linked role",
            );
            self.claim(&at.key("principalArn"), "principal", arn);
            self.kubernetes_access(&at, entry);
            self.tags(at.key("tags"), &entry.tags);
        }
    }

    fn kubernetes_access(&mut self, at: &KeyPath, entry: &AccessEntry) {
        let kind = entry.type_.as_deref().unwrap_or("STANDARD");
        check::one_of(&mut self.problems, &at.key("type"), kind, &ENTRY_TYPES);
        if kind != "STANDARD" && ENTRY_TYPES.contains(&kind) {
            // Auto Mode's nodes, of type EC2, are the one other kind that takes policies.
            let keys = if kind == "EC2" { &["username", "groups"][..] } else { &["username", "groups", "policies"] };
            self.refuse_keys(at, entry, keys, "EKS takes this only on an entry of type STANDARD");
        }
        if let Some(name) = &entry.username {
            let ok = !name.is_empty() && !RESERVED_USERS.iter().any(|prefix| name.starts_with(prefix));
            self.expect(
                &at.key("username"),
                ok,
                name,
                &format!("a user name that EKS takes: it reserves {}", RESERVED_USERS.join(" ")),
            );
        }
        if let Some(problem) = entry.username_problem() {
            self.problems.warn(at.key("username"), problem);
        }
        for group in &entry.groups {
            let what =
                "a group that EKS takes; in place of `system:masters`, use the policy AmazonEKSClusterAdminPolicy";
            self.expect(&at.key("groups").item(group), !group.is_empty() && !group.starts_with("system:"), group, what);
        }
        let mut seen = BTreeSet::new();
        for (index, policy) in entry.policies.iter().enumerate() {
            let at = at.key("policies").index(index);
            let ok = is_like!(r"(arn:aws[a-z-]*:eks::aws:cluster-access-policy/)?[\w-]+", &policy.name);
            self.expect(&at.key("name"), ok, &policy.name, "an EKS access policy such as `AmazonEKSViewPolicy`");
            let repeated = !seen.insert(policy.name.rsplit('/').next());
            self.refuse_if(repeated, at.key("name"), "this policy is listed twice; put all its namespaces in one item");
            for namespace in &policy.namespaces {
                let ok = namespace.len() <= 63 && is_like!("[a-z0-9*]([a-z0-9*-]*[a-z0-9*])?", namespace);
                self.expect(
                    &at.key("namespaces").item(namespace),
                    ok,
                    namespace,
                    "a namespace, or a pattern such as `dev-*`",
                );
            }
        }
    }

    pub(super) fn addons(&mut self) {
        for (name, addon) in &self.stack.addons {
            let at = KeyPath::from(["addons", name]);
            self.expect(&at, is_like!(r"[0-9A-Za-z][\w-]{0,99}", name), name, "an add-on's name such as `vpc-cni`");
            if let Some(version) = &addon.version {
                let ok = is_like!(r"default|latest|v\d+\.\d+\.\d+[\w.+-]*", version);
                self.expect(
                    &at.key("version"),
                    ok,
                    version,
                    "`default`, `latest` or a version such as `v1.19.2-eksbuild.1`",
                );
            }
            if let Some(address) = &addon.service_account {
                check::namespaced_name(&mut self.problems, &at.key("serviceAccount"), address);
            }
            self.tags(at.key("tags"), &addon.tags);
            let Some(role) = &addon.role else {
                self.refuse_keys(&at, addon, &["identity", "serviceAccount"], "has no effect without `role`");
                continue;
            };
            self.role(&at.key("role"), role);
            match addon.service_account(name) {
                Some((namespace, account)) => self.claim(&at, "service account", &format!("{namespace}/{account}")),
                None => self.refuse_if(
                    addon.service_account.is_none(),
                    at.key("serviceAccount"),
                    "is required with `role` for this add-on, as `namespace/name`",
                ),
            }
        }
    }
}
