//! What the file says about the whole cluster that decides how its entries are read.

use super::draft::{Draft, Source};
use crate::KeyPath;
use crate::tree::Node;

pub(super) struct Cluster<'a> {
    pub(super) file: Source<'a>,
    /// `iam.withOIDC`, if it is on. It moves the CNI's rights from the nodes to a role of its own.
    pub(super) with_oidc: Option<Source<'a>>,
}

impl<'a> Cluster<'a> {
    /// Carries the cluster's name, place and tags.
    pub(super) fn read(draft: &mut Draft, file: Source<'a>) -> Self {
        if let Some(metadata) = draft.get(&file, "metadata") {
            let keys = [("name", "name"), ("region", "region"), ("accountID", "accountId")];
            draft.copy_all(&metadata, &KeyPath::from(["cluster"]), &keys);
            draft.copy_members(&metadata, "tags", &["tags"].into());
        }
        // fitout sets up the OIDC provider whenever a role needs it.
        let with_oidc = draft.get(&file, "iam").and_then(|iam| draft.switched_on(&iam, "withOIDC"));
        Self { file, with_oidc }
    }

    /// A value anywhere in the file, without taking responsibility for it.
    pub(super) fn peek(&self, keys: &[&str]) -> Option<&'a Node> {
        keys.iter().try_fold(self.file.node, |node, key| node.get(key)).filter(|node| !node.is_null())
    }

    pub(super) fn is_on(&self, keys: &[&str]) -> bool {
        self.peek(keys).and_then(Node::text).and_then(crate::shape::boolean) == Some(true)
    }

    fn text(&self, keys: &[&str]) -> &'a str {
        self.peek(keys).and_then(Node::text).unwrap_or_default()
    }

    pub(super) fn name(&self) -> &'a str {
        self.text(&["metadata", "name"])
    }

    pub(super) fn partition(&self) -> &'static str {
        crate::partition::of(self.text(&["metadata", "region"])).name
    }

    /// `None` for a VPC that eksctl did not make, unless the file gives its range.
    pub(super) fn vpc_range(&self) -> Option<&'a str> {
        let is_borrowed = self.peek(&["vpc", "id"]).or(self.peek(&["vpc", "subnets"])).is_some();
        self.peek(&["vpc", "cidr"]).and_then(Node::text).or((!is_borrowed).then_some("192.168.0.0/16"))
    }

    pub(super) fn is_ipv6(&self) -> bool {
        self.text(&["kubernetesNetworkConfig", "ipFamily"]).eq_ignore_ascii_case("ipv6")
    }
}
