//! CloudTrail's events: whose they are, where they are recorded, and what befalls them on the way to a queue.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{AwsError, Cluster, Sandbox};

/// Where a trail is logging.
#[derive(Clone, Copy, Debug)]
pub enum Trail<'a> {
    /// In every region, as after a reset.
    Everywhere,
    /// IAM's calls are then recorded only if this is us-east-1.
    OnlyIn(&'a str),
    Off,
}

impl Sandbox {
    /// Like [`aws_in`](Self::aws_in), as a person with the AWS CLI. `who` is an assumed role and its session, such as
    /// `Admin/alice`; the role need not exist.
    #[track_caller]
    pub fn aws_by(&self, who: &str, at: &Cluster, service: &str, action: &str, params: Value) -> Value {
        let call = json!({ "who": who, "at": at, "service": service, "action": action, "params": params });
        match self.ask::<Result<Value, AwsError>>("aws", call) {
            Ok(result) => result,
            Err(error) => panic!("{service}:{action} failed: {error:?}"),
        }
    }

    /// Starts, narrows or stops the trail.
    pub fn set_trail(&self, trail: Trail<'_>) {
        let (logs, region) = match trail {
            Trail::Everywhere => (true, None),
            Trail::OnlyIn(region) => (true, Some(region)),
            Trail::Off => (false, None),
        };
        self.order("set", json!({ "trail_logs": logs, "trail_region": region }));
    }

    /// Each later event reaches a queue this many times: 0 drops it, and 2 repeats it with the same ids.
    pub fn set_event_copies(&self, copies: u32) {
        self.order("set", json!({ "event_copies": copies }));
    }

    /// Each later event can be received only after this long.
    pub fn set_event_delay(&self, delay: Duration) {
        self.order("set", json!({ "event_delay": delay.as_secs_f64() }));
    }

    /// Puts any text on the queue of this name, in the account and region of a cluster.
    #[track_caller]
    pub fn put_message(&self, at: &Cluster, queue: &str, body: &str) {
        let found = self.aws_in(at, "sqs", "GetQueueUrl", json!({ "QueueName": queue }));
        self.aws_in(at, "sqs", "SendMessage", json!({ "QueueUrl": found["QueueUrl"], "MessageBody": body }));
    }

    /// Records `count` writes by others to their own things in EC2, IAM and EKS, in the account and region of a
    /// cluster, and returns how many messages they became.
    pub fn flood_events(&self, at: &Cluster, count: usize) -> usize {
        self.ask("flood_events", json!({ "at": at, "count": count }))
    }
}
