//! SQS queues.

use std::borrow::Cow;
use std::collections::HashMap;

use async_trait::async_trait;
use aws_sdk_sqs::types::QueueAttributeName as Attribute;
use fitout_plan::FaultKind::*;
use fitout_plan::kinds::queue::{Answer, Read, Write};
use fitout_plan::live::{Queue, QueueEncryption, QueueSetting};
use fitout_plan::{Fault, Reads, Receipt, TagEdit, Writes};
use serde_json::Value;

use crate::Aws;
use crate::errors::{Outcome, Refusal};
use crate::wire::{filled, subject};

// Each error has two codes: its name in the API, and that of SQS's former protocol.
const GONE: &[&str] = &["QueueDoesNotExist", "AWS.SimpleQueueService.NonExistentQueue"];

pub const REFUSALS: &[Refusal] = &[
    // A name is free again a minute after its queue was deleted.
    Refusal::new(&["QueueDeletedRecently", "AWS.SimpleQueueService.QueueDeletedRecently"], Busy),
    Refusal::new(&["QueueNameExists", "QueueAlreadyExists"], Conflict),
    Refusal::new(GONE, Conflict),
];

#[async_trait]
impl Reads<Read> for Aws {
    type Answer = Answer;

    async fn read(&self, Read::At { url }: &Read) -> Result<Answer, Fault> {
        Ok(Answer::At(self.near_queue(url).await.queue(url).await?))
    }
}

#[async_trait]
impl Writes<Write> for Aws {
    async fn write(&self, write: &Write) -> Result<Receipt, Fault> {
        let (Write::Create { url, .. } | Write::Set { url, .. } | Write::Retag { url, .. } | Write::Delete { url }) =
            write;
        let aws = self.near_queue(url).await;
        let sqs = aws.clients.sqs();
        match write {
            Write::Create { name, settings, tags, .. } => {
                let request = sqs.create_queue().queue_name(name).set_attributes(Some(attributes(settings)));
                aws.call("sqs:CreateQueue", name, request.set_tags(filled(tags.clone())).send()).await.done()?
            }
            Write::Set { url, setting } => {
                let request = sqs.set_queue_attributes().queue_url(url).set_attributes(Some(attributes([setting])));
                aws.call("sqs:SetQueueAttributes", name_in(url), request.send()).await.done()?
            }
            Write::Retag { url, edit: TagEdit::Set(tags) } => {
                let request = sqs.tag_queue().queue_url(url).set_tags(filled(tags.clone()));
                aws.call("sqs:TagQueue", name_in(url), request.send()).await.done()?
            }
            Write::Retag { url, edit: TagEdit::Remove(keys) } => {
                let request = sqs.untag_queue().queue_url(url).set_tag_keys(filled(keys.clone()));
                aws.call("sqs:UntagQueue", name_in(url), request.send()).await.done_or(GONE)?
            }
            Write::Delete { url } => aws
                .call("sqs:DeleteQueue", name_in(url), sqs.delete_queue().queue_url(url).send())
                .await
                .done_or(GONE)?,
        }
        Ok(None)
    }
}

impl Aws {
    /// In the queue's region, which its URL has after `sqs.`.
    pub(crate) async fn near_queue(&self, url: &str) -> Cow<'_, Self> {
        self.in_region(url.split('.').nth(1).unwrap_or(&self.clients.region)).await
    }

    async fn queue(&self, url: &str) -> Result<Option<Queue>, Fault> {
        const ACTION: &str = "sqs:GetQueueAttributes";
        let (sqs, name) = (self.clients.sqs(), name_in(url));
        let (reply, tags) = futures::join!(
            self.call(ACTION, name, sqs.get_queue_attributes().queue_url(url).attribute_names(Attribute::All).send()),
            self.call("sqs:ListQueueTags", name, sqs.list_queue_tags().queue_url(url).send()),
        );
        let Some(reply) = reply.unless(GONE)? else { return Ok(None) };
        let Some(tags) = tags.unless(GONE)? else { return Ok(None) };
        let attributes = subject(reply.attributes, ACTION)?;
        let get = |attribute| attributes.get(&attribute).map(String::as_str).filter(|value| !value.is_empty());
        let policy = get(Attribute::Policy).map_or(Some(Value::Null), |text| serde_json::from_str(text).ok());
        Ok(Some(Queue {
            name: name.into(),
            policy: subject(policy, ACTION)?,
            retention: subject(get(Attribute::MessageRetentionPeriod).and_then(|it| it.parse().ok()), ACTION)?,
            delay: get(Attribute::DelaySeconds).and_then(|it| it.parse().ok()).unwrap_or(0),
            encryption: match (get(Attribute::KmsMasterKeyId), get(Attribute::SqsManagedSseEnabled)) {
                (Some(key), _) => QueueEncryption::Kms(key.into()),
                (None, Some("true")) => QueueEncryption::Sqs,
                (None, _) => QueueEncryption::None,
            },
            tags: tags.tags.into_iter().flatten().collect(),
        }))
    }
}

pub(crate) fn name_in(url: &str) -> &str {
    url.rsplit('/').next().unwrap_or(url)
}

fn attributes<'a>(settings: impl IntoIterator<Item = &'a QueueSetting>) -> HashMap<Attribute, String> {
    let attribute = |setting: &QueueSetting| match setting {
        QueueSetting::Policy(policy) => (Attribute::Policy, policy.to_string()),
        QueueSetting::Retention(seconds) => (Attribute::MessageRetentionPeriod, seconds.to_string()),
        QueueSetting::NoDelay => (Attribute::DelaySeconds, "0".into()),
        QueueSetting::SqsEncryption => (Attribute::SqsManagedSseEnabled, "true".into()),
    };
    settings.into_iter().map(attribute).collect()
}
