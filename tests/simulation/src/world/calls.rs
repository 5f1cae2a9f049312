//! Reads and writes as the calls that AWS sees: how many go to which service, and what the trail records of them.

use fitout_engine::USER_AGENT;
use fitout_plan::kinds::*;
use fitout_plan::{AwsOp, AwsQuery, Fault, Receipt, TagEdit};
use serde_json::{Value, json};

use super::World;
use super::events::{queue_arn, region_of};

pub const IAM_REGION: &str = "us-east-1";

/// The service of a write, by its name in the metrics.
pub fn service_of(op: &AwsOp) -> &'static str {
    match op {
        AwsOp::IamRole(_) | AwsOp::OidcProvider(_) => "iam",
        AwsOp::SecurityGroup(_) | AwsOp::LaunchTemplate(_) => "ec2",
        AwsOp::FileSystem(_) | AwsOp::MountTargets(_) => "efs",
        AwsOp::Queue(_) => "sqs",
        AwsOp::Rule(_) => "events",
        _ => "eks",
    }
}

/// What a call's record names its subject by. That of most creations names nothing here.
fn parameters(op: &AwsOp, cluster: &str) -> Value {
    use {
        file_system::Write as F, launch_template::Write as L, mount_targets::Write as M, node_group::Write as N,
        oidc_provider::Write as O, queue::Write as Q, role::Write as R, rule::Write as E, security_group::Write as S,
    };
    match op {
        AwsOp::IamRole(
            R::Create { name: role, .. }
            | R::Retag { name: role, .. }
            | R::Delete { name: role }
            | R::SetTrust { role, .. }
            | R::SetBoundary { role, .. }
            | R::AttachPolicy { role, .. }
            | R::DetachPolicy { role, .. }
            | R::PutInlinePolicy { role, .. }
            | R::DeleteInlinePolicy { role, .. },
        ) => json!({"roleName": role}),
        AwsOp::OidcProvider(
            O::Retag { arn, .. } | O::AddClientId { arn, .. } | O::RemoveClientId { arn, .. } | O::Delete { arn },
        ) => json!({"openIDConnectProviderArn": arn}),
        AwsOp::SecurityGroup(
            S::Authorize { group: id, .. } | S::Revoke { group: id, .. } | S::Retag { id, .. } | S::Delete { id },
        ) => json!({"groupId": id}),
        AwsOp::LaunchTemplate(L::CreateVersion { id, .. } | L::Retag { id, .. } | L::Delete { id }) => {
            json!({"LaunchTemplateId": id})
        }
        AwsOp::FileSystem(
            F::SetThroughput { file_system, .. }
            | F::SetLifecycle { file_system, .. }
            | F::SetBackup { file_system, .. }
            | F::SetPolicy { file_system, .. }
            | F::Retag { id: file_system, .. },
        )
        | AwsOp::MountTargets(M::Create { file_system, .. }) => json!({"fileSystemId": file_system}),
        AwsOp::MountTargets(M::SetGroups { id, .. } | M::Delete { id, .. }) => json!({"mountTargetId": id}),
        AwsOp::NodeGroup(
            N::Configure { name, .. } | N::Roll { name, .. } | N::Retag { name, .. } | N::Delete { name },
        ) => json!({"name": cluster, "nodegroupName": name}),
        AwsOp::Queue(Q::Retag { url, edit: TagEdit::Remove(keys) }) => json!({"queueUrl": url, "tagKeys": keys}),
        AwsOp::Queue(Q::Create { url, .. } | Q::Set { url, .. } | Q::Retag { url, .. } | Q::Delete { url }) => {
            json!({"queueUrl": url})
        }
        AwsOp::Rule(
            E::Create { arn, .. }
            | E::Put { arn, .. }
            | E::Enable { arn }
            | E::PutTarget { arn, .. }
            | E::RemoveTargets { arn, .. }
            | E::Retag { arn, .. }
            | E::Delete { arn },
        ) => json!({"resourceARN": arn}),
        _ => Value::Null,
    }
}

impl World {
    /// The service of each call that the real provider makes for this read.
    pub fn calls_for(&self, query: &AwsQuery) -> Vec<&'static str> {
        use AwsQuery as Q;
        match query {
            Q::IamRole(role::Read::Named { name }) => {
                vec!["iam"; 3 + self.roles.get(name).map_or(0, |role| role.inline.len())]
            }
            Q::IamRole(_) | Q::OidcProvider(_) => vec!["iam"],
            Q::Network(_) | Q::SecurityGroup(_) | Q::LaunchTemplate(_) | Q::Compute(_) | Q::EbsVolume(_) => vec!["ec2"],
            Q::MountTargets(_) => vec!["efs", "ec2"],
            Q::FileSystem(_) | Q::AccessPoint(_) => vec!["efs"],
            Q::Cluster(cluster::Read::Caller {}) => vec!["sts"],
            Q::NodeGroup(node_group::Read::LatestRelease { .. }) => vec!["ssm"],
            Q::KmsKey(_) => vec!["kms"],
            Q::Tagged(_) => vec!["tagging"],
            Q::Queue(_) => vec!["sqs"; 2],
            Q::Rule(rule::Read::Named { .. }) => vec!["events"; 3],
            Q::Rule(_) => vec!["events"],
            _ => vec!["eks"],
        }
    }

    /// A write of fitout's, under this user's identity.
    pub fn write_as_fitout(&mut self, user: &str, op: AwsOp) -> Result<Receipt, Fault> {
        self.write_on_record(user, &format!("aws-sdk-rust/1.3.0 {USER_AGENT}0.0.0"), op)
    }

    /// Someone's edit with the AWS CLI.
    pub fn write_by_hand(&mut self, user: &str, op: AwsOp) -> Result<Receipt, Fault> {
        self.log(user, format_args!("by hand: {op:?}"));
        self.write_on_record(user, "aws-cli/2.30.0", op)
    }

    fn write_on_record(&mut self, user: &str, agent: &str, op: AwsOp) -> Result<Receipt, Fault> {
        if self.trail.lock().rules.is_empty() {
            return self.write_aws(op);
        }
        let (service, parameters) = (service_of(&op), parameters(&op, &self.place.cluster));
        let arn = parameters["queueUrl"].as_str().map(queue_arn).or(parameters["resourceARN"].as_str().map(Into::into));
        let home = if service == "iam" { IAM_REGION } else { &self.place.region };
        let region = arn.as_deref().map_or(home, region_of).to_owned();
        let receipt = self.write_aws(op)?;
        let detail = json!({
            "eventSource": format!("{}.amazonaws.com", if service == "efs" { "elasticfilesystem" } else { service }),
            "userIdentity": {"arn": self.place.user(user)},
            "userAgent": agent,
            "requestParameters": parameters,
        });
        let event = json!({"detail-type": "AWS API Call via CloudTrail", "region": region, "detail": detail});
        self.publish(&region, &event.to_string());
        Ok(receipt)
    }

    /// Sends anything at all to the queues of a region.
    pub fn publish(&mut self, region: &str, body: &str) {
        self.trail.lock().publish(region, body, &mut self.rng);
    }
}
