//! The cluster, and who is asking.

use async_trait::async_trait;
use aws_sdk_eks::types as sdk;
use fitout_plan::kinds::cluster::{Answer, Read};
use fitout_plan::live::{Caller, Cluster};
use fitout_plan::{Fault, Reads};

use super::{GONE, read_map};
use crate::Aws;
use crate::errors::Outcome;
use crate::wire::{subject, text, time};

#[async_trait]
impl Reads<Read> for Aws {
    type Answer = Answer;

    async fn read(&self, read: &Read) -> Result<Answer, Fault> {
        Ok(match read {
            Read::Cluster {} => Answer::Cluster(self.cluster().await?),
            Read::Caller {} => Answer::Caller(self.caller().await?),
        })
    }
}

impl Aws {
    async fn cluster(&self) -> Result<Option<Cluster>, Fault> {
        const ACTION: &str = "eks:DescribeCluster";
        let request = self.clients.eks().describe_cluster().name(&self.cluster);
        let reply = self.call(ACTION, &self.cluster, request.send()).await.unless(GONE)?;
        reply.map(|reply| subject(reply.cluster, ACTION).map(cluster)).transpose()
    }

    async fn caller(&self) -> Result<Caller, Fault> {
        const ACTION: &str = "sts:GetCallerIdentity";
        let reply = self.call(ACTION, "the caller", self.clients.sts().get_caller_identity().send()).await?;
        Ok(Caller { arn: subject(reply.arn, ACTION)? })
    }
}

fn cluster(live: sdk::Cluster) -> Cluster {
    let network = live.resources_vpc_config.unwrap_or_else(|| sdk::VpcConfigResponse::builder().build());
    let ipv6 = live.kubernetes_network_config.as_ref().is_some_and(|it| it.ip_family == Some(sdk::IpFamily::Ipv6));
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
        public_ranges: network.public_access_cidrs.unwrap_or_default(),
        private_endpoint: network.endpoint_private_access,
        ipv6,
        auto_mode: live.compute_config.is_some_and(|config| config.enabled == Some(true)),
        tags: read_map(live.tags),
        certificate_authority: text(live.certificate_authority.and_then(|authority| authority.data)),
        issuer: text(live.identity.and_then(|identity| identity.oidc?.issuer)),
        vpc_id: text(network.vpc_id),
        subnets: network.subnet_ids.into_iter().flatten().collect(),
        security_group: text(network.cluster_security_group_id),
        service_cidr: text(services),
        authentication_mode: mode.unwrap_or(sdk::AuthenticationMode::ConfigMap).as_str().into(),
    }
}
