//! The cluster, and what all of EKS's resources share.

mod access;
mod addons;
mod node_groups;

use std::collections::{BTreeMap, HashMap};

use aws_sdk_eks::types as sdk;
use fitout_plan::Fault;
use fitout_plan::live::{Cluster, Sensitive, Tags, Update};

use crate::Aws;
use crate::errors::{Outcome, hide};
use crate::wire::{filled, subject, text, time};

const GONE: &[&str] = &["ResourceNotFoundException"];

impl Aws {
    pub(crate) async fn cluster(&self) -> Result<Option<Cluster>, Fault> {
        const ACTION: &str = "eks:DescribeCluster";
        let request = self.clients.eks().describe_cluster().name(&self.cluster);
        let reply = self.call(ACTION, &self.cluster, request.send()).await.unless(GONE)?;
        reply.map(|reply| subject(reply.cluster, ACTION).map(cluster)).transpose()
    }

    pub(crate) async fn tag_in_eks(&self, arn: &str, tags: &Tags) -> Result<(), Fault> {
        let request = self.clients.eks().tag_resource().resource_arn(arn).set_tags(write_map(tags));
        self.call("eks:TagResource", arn, request.send()).await.done()
    }

    pub(crate) async fn untag_in_eks(&self, arn: &str, keys: Vec<String>) -> Result<(), Fault> {
        let request = self.clients.eks().untag_resource().resource_arn(arn).set_tag_keys(Some(keys));
        self.call("eks:UntagResource", arn, request.send()).await.done_or(&["NotFoundException"])
    }
}

fn cluster(live: sdk::Cluster) -> Cluster {
    let network = live.resources_vpc_config.unwrap_or_else(|| sdk::VpcConfigResponse::builder().build());
    let services = live.kubernetes_network_config.and_then(|config| match config.ip_family {
        Some(sdk::IpFamily::Ipv6) => config.service_ipv6_cidr,
        _ => config.service_ipv4_cidr,
    });
    // Clusters from before access entries have no access configuration.
    let mode = live.access_config.and_then(|config| config.authentication_mode);
    Cluster {
        name: text(live.name),
        arn: text(live.arn),
        status: text(live.status),
        version: text(live.version),
        created_at: time(live.created_at),
        endpoint: text(live.endpoint),
        public_endpoint: network.endpoint_public_access,
        certificate_authority: text(live.certificate_authority.and_then(|authority| authority.data)),
        issuer: text(live.identity.and_then(|identity| identity.oidc?.issuer)),
        vpc_id: text(network.vpc_id),
        subnets: network.subnet_ids.into_iter().flatten().collect(),
        security_group: text(network.cluster_security_group_id),
        service_cidr: text(services),
        authentication_mode: mode.unwrap_or(sdk::AuthenticationMode::ConfigMap).as_str().into(),
    }
}

fn update(live: Option<sdk::Update>) -> Result<Update, Fault> {
    let live = subject(live, "eks:DescribeUpdate")?;
    let mut params: BTreeMap<_, _> =
        live.params.into_iter().flatten().map(|param| (text(param.r#type), text(param.value))).collect();
    // An add-on's values may hold secrets, so their digest stands in for them.
    let values = (params.get_mut("ConfigurationValues"))
        .map(|values| std::mem::replace(values, format!("{:?}", Sensitive(values.clone()))));
    let errors = live.errors.into_iter().flatten();
    Ok(Update {
        id: text(live.id),
        kind: text(live.r#type),
        status: text(live.status),
        created_at: time(live.created_at),
        params,
        errors: errors.map(|error| issue(error.error_code, error.error_message, values.as_deref())).collect(),
    })
}

fn issue(code: Option<impl AsRef<str>>, message: Option<String>, secret: Option<&str>) -> String {
    format!("{}: {}", text(code), hide(&text(message), secret))
}

fn read_map(map: Option<HashMap<String, String>>) -> BTreeMap<String, String> {
    map.into_iter().flatten().collect()
}

fn write_map(map: &BTreeMap<String, String>) -> Option<HashMap<String, String>> {
    filled(map.clone())
}
