//! A test's own AWS calls, to cause drift and to check results.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Cluster, Sandbox};

/// A refusal by AWS.
#[derive(Clone, Debug, Deserialize, PartialEq, Eq)]
pub struct AwsError {
    pub code: String,
    pub message: String,
    pub status: u16,
}

impl Sandbox {
    /// Calls `ec2`, `efs`, `eks`, `events`, `iam`, `kms`, `sqs`, `ssm`, `sts` or `tagging` in the account and region of
    /// `demo`, and panics on a refusal.
    ///
    /// `action` is spelled `GetRole`. Parameters and results are boto3's: a policy goes in as a string and, from
    /// IAM, comes out as JSON. Times are seconds since 1970. The call meets every rule of the front, but is not
    /// logged, delayed, paged or hit by a fault. The trail records a write as the root user's, by the AWS CLI.
    #[track_caller]
    pub fn aws(&self, service: &str, action: &str, params: Value) -> Value {
        self.aws_in(&Cluster::demo(), service, action, params)
    }

    /// Like [`aws`](Self::aws), in the account and region of another cluster.
    #[track_caller]
    pub fn aws_in(&self, at: &Cluster, service: &str, action: &str, params: Value) -> Value {
        match self.try_aws_in(at, service, action, params) {
            Ok(result) => result,
            Err(error) => panic!("{service}:{action} failed: {error:?}"),
        }
    }

    /// Like [`aws`](Self::aws), returning a refusal.
    pub fn try_aws(&self, service: &str, action: &str, params: Value) -> Result<Value, AwsError> {
        self.try_aws_in(&Cluster::demo(), service, action, params)
    }

    /// Like [`aws_in`](Self::aws_in), returning a refusal.
    pub fn try_aws_in(&self, at: &Cluster, service: &str, action: &str, params: Value) -> Result<Value, AwsError> {
        self.ask("aws", json!({ "at": at, "service": service, "action": action, "params": params }))
    }

    /// Puts an event on the default bus of `demo`'s region, and returns how many messages it became.
    ///
    /// It reaches a queue only through an enabled rule that matches it, and only if the queue's policy and key let
    /// EventBridge send.
    pub fn emit_event(&self, source: &str, detail_type: &str, detail: Value) -> usize {
        let event = json!({ "at": Cluster::demo(), "source": source, "detail_type": detail_type, "detail": detail });
        self.ask("emit_event", event)
    }

    /// Waits until no AWS resource is being created, updated or deleted.
    pub fn settle(&self) {
        self.order("settle", json!({}));
    }
}
