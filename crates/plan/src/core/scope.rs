//! ARN patterns and conditions for one stack, in as much detail as there is room for.

use std::collections::BTreeSet;

use fitout_spec::Stack;
use serde_json::{Value, json};

use super::partition;

#[derive(Clone, Copy)]
pub struct Detail {
    /// Whether related reads become one pattern, which gives away the least and so comes first.
    pub short_reads: bool,
    /// Whether to save room in ways that give little or nothing away.
    pub compact: bool,
    /// How many characters are kept of each name in a long list.
    listed: usize,
    /// The same for the cluster, the stack and short lists, where cutting saves little and gives away much.
    single: usize,
}

impl Detail {
    pub const EXACT: Self = Self { short_reads: false, ..Self::SHORT_READS };
    const SHORT_READS: Self = Self { compact: false, ..Self::COMPACT };
    pub const COMPACT: Self = Self { short_reads: true, compact: true, listed: usize::MAX, single: usize::MAX };

    pub fn descending() -> impl Iterator<Item = Self> {
        const TELLING: usize = 24;
        let cut = |listed, single| Self { listed, single, ..Self::COMPACT };
        [Self::EXACT, Self::SHORT_READS, Self::COMPACT]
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
    pub fn arn(self, service: &str, region: &str, account: &str, resource: &str) -> String {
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
        self.in_region(service, &self.stack.cluster.region, resource)
    }

    pub fn in_region(self, service: &str, region: &str, resource: &str) -> String {
        self.arn(service, region, self.account(), resource)
    }

    /// For what may be another account's: a shared VPC, an AMI, a key.
    pub fn any_owner(self, service: &str, resource: &str) -> String {
        self.arn(service, &self.stack.cluster.region, "*", resource)
    }

    pub fn cluster(self) -> String {
        cut(&self.stack.cluster.name, self.detail.single)
    }

    pub fn stack_names(self) -> BTreeSet<String> {
        self.stack.former_name.iter().chain([&self.stack.name]).map(|name| cut(name, self.detail.single)).collect()
    }

    pub fn list<'n>(self, names: impl ExactSizeIterator<Item = &'n str>) -> BTreeSet<String> {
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
