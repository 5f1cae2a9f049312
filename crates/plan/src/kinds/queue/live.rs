//! A queue, as SQS has it.

use serde_json::Value;

use crate::core::Tags;

/// A change of its settings may take a minute to show here.
#[derive(Clone, Debug)]
pub struct Queue {
    /// Unique in the account and region.
    pub name: String,
    /// Who else may use it. Null if it has no policy.
    pub policy: Value,
    /// How many seconds a message is kept.
    pub retention: u32,
    /// How many seconds a new message is hidden.
    pub delay: u32,
    /// How its messages are stored.
    pub encryption: QueueEncryption,
    /// With the marks, if it is a stack's.
    pub tags: Tags,
}

/// How a queue's messages are stored.
#[derive(Clone, Debug, PartialEq)]
pub enum QueueEncryption {
    /// In the clear.
    None,
    /// With a key of SQS's own.
    Sqs,
    /// With this KMS key, by id, ARN or alias.
    Kms(String),
}

/// One setting that fitout gives a queue.
#[derive(Clone, Debug, PartialEq)]
pub enum QueueSetting {
    /// Its whole policy.
    Policy(Value),
    /// In seconds.
    Retention(u32),
    /// Messages can be received at once.
    NoDelay,
    /// Encryption with a key of SQS's own, which ends any other.
    SqsEncryption,
}
