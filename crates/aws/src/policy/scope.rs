//! ARN patterns and conditions for one stack, in as much detail as there is room for.

use std::collections::BTreeSet;

use fitout_spec::Stack;
use serde_json::{Value, json};

use super::needs::{Names, Needs};
use fitout_plan::partition;

#[derive(Clone, Copy)]
pub struct Detail {
    /// Whether to save room in ways that give little or nothing away.
    pub compact: bool,
    /// How many characters are kept of each name in a long list.
    listed: usize,
    /// The same for the cluster, the stack and short lists, where cutting saves little and gives away much.
    single: usize,
}

impl Detail {
    pub const EXACT: Self = Self { compact: false, ..Self::COMPACT };
    pub const COMPACT: Self = Self { compact: true, listed: usize::MAX, single: usize::MAX };

    pub fn descending() -> impl Iterator<Item = Self> {
        const TELLING: usize = 24;
        let cut = |listed, single| Self { compact: true, listed, single };
        [Self::EXACT, Self::COMPACT]
            .into_iter()
            .chain((0..64).rev().map(move |width| cut(width, width.max(TELLING))))
            .chain((0..TELLING).rev().map(move |width| cut(0, width)))
    }
}

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub stack: &'a Stack,
    pub detail: Detail,
}

impl Scope<'_> {
    fn arn(self, service: &str, region: &str, account: &str, resource: &str) -> String {
        let partition = if self.detail.compact { "*" } else { partition::of(&self.stack.cluster.region).name };
        format!("arn:{partition}:{service}:{region}:{account}:{resource}")
    }

    /// These services act in the caller's account, so leaving it out gives nothing away.
    fn account(&self) -> &str {
        self.stack.cluster.account_id.as_deref().filter(|_| !self.detail.compact).unwrap_or("*")
    }

    pub fn iam(self, resource: &str) -> String {
        self.arn("iam", "", self.account(), resource)
    }

    pub fn regional(self, service: &str, resource: &str) -> String {
        self.arn(service, &self.stack.cluster.region, self.account(), resource)
    }

    /// For what may be another account's: a shared VPC, an AMI, a key.
    pub fn any_owner(self, service: &str, resource: &str) -> String {
        self.arn(service, &self.stack.cluster.region, "*", resource)
    }

    pub fn public_parameters(self) -> String {
        self.arn("ssm", &self.stack.cluster.region, "", "parameter/aws/service/*")
    }

    /// Only the cluster knows its issuer, so this takes those of all the region's clusters.
    pub fn oidc_providers(self) -> String {
        self.iam(&format!("oidc-provider/*eks.{}.*", self.stack.cluster.region))
    }

    fn cluster(self) -> String {
        cut(&self.stack.cluster.name, self.detail.single)
    }

    fn stack_names(self) -> BTreeSet<String> {
        self.stack.former_name.iter().chain([&self.stack.name]).map(|name| cut(name, self.detail.single)).collect()
    }

    fn list<'n>(self, names: impl ExactSizeIterator<Item = &'n str>) -> BTreeSet<String> {
        let width = if names.len() <= 2 { self.detail.single } else { self.detail.listed };
        names.map(|name| cut(name, width)).collect()
    }

    /// The cluster, and its resources of these kinds.
    pub fn in_cluster(self, kinds: &[&str]) -> Vec<String> {
        let cluster = self.cluster();
        let kinds = if self.detail.compact && kinds.len() > 1 { &["*"] } else { kinds };
        let parts = kinds.iter().map(|kind| format!("{kind}/{cluster}/*"));
        [format!("cluster/{cluster}")].into_iter().chain(parts).map(|part| self.regional("eks", &part)).collect()
    }

    /// The cluster, and the access entries of the stack's node roles.
    pub fn node_entries(self, needs: &Needs) -> Vec<String> {
        let named = self.list(needs.named_node_roles.iter().copied());
        let entries = (named.iter().map(String::as_str).chain(["fitout-*"]))
            .map(|role| self.regional("eks", &format!("access-entry/{}/role/*/{role}/*", self.cluster())));
        self.in_cluster(&[]).into_iter().chain(entries).collect()
    }

    /// Those under the stack's path, and those that the file names, under any path.
    pub fn own_roles(self, needs: &Needs) -> Vec<String> {
        let (region, cluster) = (&self.stack.cluster.region, self.cluster());
        let paths = self.stack_names().into_iter().map(|stack| format!("fitout/{region}/{cluster}/{stack}/*"));
        let named = self.list(needs.named_roles.iter().copied());
        let named = named.into_iter().flat_map(|name| [format!("*/{name}"), name]);
        paths.chain(named).map(|role| self.iam(&format!("role/{role}"))).collect()
    }

    pub fn usable_roles(self, needs: &Needs) -> Vec<String> {
        let borrowed = self.list(needs.borrowed_roles.iter().copied());
        let borrowed = borrowed.into_iter().map(|role| self.iam(&format!("role/{role}")));
        self.own_roles(needs).into_iter().chain(borrowed).collect()
    }

    /// Each is an ARN, or the name of one of AWS's own.
    pub fn policies(self, policies: &Names) -> BTreeSet<String> {
        let (arns, names): (Vec<&str>, Vec<&str>) = policies.iter().partition(|policy| policy.starts_with("arn:"));
        let of_aws = |arn: &&str| arn.contains(":aws:policy/");
        let (aws_arns, own_arns): (Vec<_>, Vec<_>) = arns.into_iter().partition(of_aws);
        let name = |arn| str::split_once(arn, ":policy/").map_or(arn, |(_, name)| name);
        let of_aws: Vec<_> = aws_arns.into_iter().map(name).chain(names).collect();
        let of_aws =
            self.list(of_aws.into_iter()).into_iter().map(|name| self.arn("iam", "", "aws", &format!("policy/{name}")));
        // The ARN's own account, because `*` would let in AWS's policy of the same name.
        let account = own_arns.first().and_then(|arn| arn.split(':').nth(4)).unwrap_or_default();
        let own = self.list(own_arns.iter().copied().map(name));
        own.into_iter().map(|name| self.arn("iam", "", account, &format!("policy/{name}"))).chain(of_aws).collect()
    }

    pub fn file_systems(self, ids: &Names) -> Vec<String> {
        self.list(ids.iter().copied())
            .iter()
            .map(|id| self.regional(super::EFS, &format!("file-system/{id}")))
            .collect()
    }

    /// A policy cannot name a key by its alias.
    pub fn keys(self, keys: &Names) -> Vec<String> {
        let ids =
            keys.iter().map(|key| if key.contains("alias/") { "*" } else { key.rsplit('/').next().unwrap_or(key) });
        self.list(ids).iter().map(|id| self.any_owner("kms", &format!("key/{id}"))).collect()
    }

    /// The condition that the tags under `key` are this stack's marks.
    pub fn marks(self, key: &str) -> Value {
        json!({ "StringLike": {
            format!("{key}/fitout:cluster"): self.in_cluster(&[])[0],
            format!("{key}/fitout:stack"): self.stack_names(),
        } })
    }
}

fn cut(name: &str, width: usize) -> String {
    match name.char_indices().nth(width) {
        Some((end, _)) => format!("{}*", &name[..end]),
        None => name.to_owned(),
    }
}

/// Whether an IAM pattern matches. Ours hold no wildcard but `*`.
pub fn like(pattern: &str, text: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == text };
    let Some(rest) = text.strip_prefix(head) else { return false };
    tail.is_empty() || rest.char_indices().any(|(skip, _)| like(tail, &rest[skip..]))
}
