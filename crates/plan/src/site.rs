//! Where a stack lives, and what counts as its own there.

use fitout_spec::Stack;
use serde_json::Value;

use crate::live::{Cluster, Tags};
use crate::marks;
use crate::names::Names;
use crate::view::{Known, View, refuse};

#[derive(Clone, Debug)]
pub struct Site {
    pub partition: String,
    pub account: String,
    pub region: String,
    pub cluster_name: String,
    pub cluster_arn: String,
    pub stack: String,
    pub former_stack: Option<String>,
    /// `None` once the cluster is gone, when only `destroy` has work left.
    pub cluster: Option<Cluster>,
}

impl Site {
    /// Takes partition and account from the cluster's ARN, and asks STS only if there is no cluster.
    pub fn find(stack: &Stack, view: &View, may_be_gone: bool) -> Known<Self> {
        let (name, region) = (&stack.cluster.name, &stack.cluster.region);
        let found = view.cluster()?.as_ref();
        let arn = match found {
            Some(cluster) => &cluster.arn,
            None => &view.caller()?.arn,
        };
        let parts: Vec<_> = arn.split(':').collect();
        let [_, partition, _, _, account, ..] = parts[..] else { return refuse(format!("{arn} is not an ARN")) };
        if let Some(wanted) = stack.cluster.account_id.as_ref().filter(|wanted| *wanted != account) {
            return refuse(format!(
                "these credentials are for account {account}, but cluster.accountId is {wanted}. \
                 Use that account's profile, or set cluster.roleArn"
            ));
        }
        let cluster = found.filter(|cluster| matches!(&*cluster.status, "ACTIVE" | "UPDATING"));
        match (found, cluster) {
            (None, _) if !may_be_gone => refuse(format!(
                "there is no EKS cluster named {name} in {region} of account {account}. Check cluster.name, \
                 cluster.region and your profile: `aws eks list-clusters --region {region}`"
            )),
            (Some(found), None) if !(may_be_gone && found.status == "DELETING") => {
                refuse(format!("cluster {name} is {}. Run fitout once it is ACTIVE", found.status))
            }
            _ => Ok(Self {
                partition: partition.into(),
                account: account.into(),
                region: region.clone(),
                cluster_name: name.clone(),
                cluster_arn: format!("arn:{partition}:eks:{region}:{account}:cluster/{name}"),
                stack: stack.name.clone(),
                former_stack: stack.former_name.clone(),
                cluster: cluster.cloned(),
            }),
        }
    }

    pub fn names(&self) -> Names<'_> {
        Names { region: &self.region, cluster: &self.cluster_name, stack: &self.stack }
    }

    /// The stack's name, then its former one.
    pub fn stack_names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(&*self.stack).chain(self.former_stack.as_deref())
    }

    pub fn live_cluster(&self) -> Known<&Cluster> {
        self.cluster.as_ref().map_or_else(|| refuse(format!("cluster {} is gone", self.cluster_name)), Ok)
    }

    /// The entry that a resource of this stack belongs to; `None` if it is not this stack's.
    pub fn owned_as<'t>(&self, tags: &'t Tags) -> Option<&'t str> {
        let ours = tags.get(marks::CLUSTER) == Some(&self.cluster_arn)
            && tags.get(marks::STACK).is_some_and(|stack| self.stack_names().any(|name| name == stack));
        ours.then(|| tags.get(marks::NAME).map_or("", String::as_str))
    }

    pub fn owns_object(&self, object: &Value) -> bool {
        let stack = object["metadata"]["labels"][marks::STACK_LABEL].as_str();
        self.stack_names().any(|name| Some(name) == stack)
    }

    pub fn selector(&self) -> String {
        marks::selector(&self.stack, self.former_stack.as_deref())
    }

    /// The user's tags with fitout's marks.
    pub fn marked(&self, name: &str, tags: &Tags) -> Tags {
        let mut all = tags.clone();
        all.insert(marks::CLUSTER.into(), self.cluster_arn.clone());
        all.insert(marks::STACK.into(), self.stack.clone());
        all.insert(marks::NAME.into(), name.into());
        all.insert(marks::TAG_KEYS.into(), marks::key_list(tags.keys()));
        all.extend(self.cluster_created().map(|time| (marks::CLUSTER_CREATED.into(), time)));
        all
    }

    pub fn cluster_created(&self) -> Option<String> {
        self.cluster.as_ref().map(|cluster| format!("{:.3}", cluster.created_at))
    }

    pub fn iam_arn(&self, resource: &str) -> String {
        format!("arn:{}:iam::{}:{resource}", self.partition, self.account)
    }

    /// Takes an ARN, or the name of one of AWS's own policies.
    pub fn policy_arn(&self, policy: &str) -> String {
        if policy.starts_with("arn:") {
            policy.into()
        } else {
            format!("arn:{}:iam::aws:policy/{policy}", self.partition)
        }
    }

    pub fn dns_suffix(&self) -> &'static str {
        crate::partition::of(&self.region).dns_suffix
    }

    pub fn ec2_principal(&self) -> String {
        match &*self.partition {
            "aws-cn" | "aws-iso" | "aws-iso-b" => format!("ec2.{}", self.dns_suffix()),
            _ => "ec2.amazonaws.com".into(),
        }
    }

    /// The OIDC issuer without its scheme, as IAM writes it.
    pub fn issuer(&self) -> Known<&str> {
        Ok(self.live_cluster()?.issuer.trim_start_matches("https://"))
    }

    pub fn oidc_provider_arn(&self) -> Known<String> {
        Ok(self.iam_arn(&format!("oidc-provider/{}", self.issuer()?)))
    }

    /// Whether the cluster has access entries at all.
    pub fn has_access_entries(&self) -> bool {
        self.cluster.as_ref().is_some_and(|cluster| cluster.authentication_mode.starts_with("API"))
    }
}
