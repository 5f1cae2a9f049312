//! Reading the queues of `driftEvents`. These calls wait long and belong to no pass, so no limit or count of a pass
//! applies to them.

use std::time::Duration;

use async_trait::async_trait;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_sqs::types::DeleteMessageBatchRequestEntry;
use fitout_engine::{EventQueues, Message};
use fitout_plan::Fault;

use crate::Aws;
use crate::errors::Outcome;
use crate::sqs::name_in;
use crate::wire::built;

/// SQS's longest.
const WAIT_SECONDS: i32 = 20;
const PATIENCE: Duration = Duration::from_secs(WAIT_SECONDS as u64 + 10);
/// How soon a message that went to a leader that has just stopped comes to the next.
const HIDDEN_SECONDS: i32 = 5;

#[async_trait]
impl EventQueues for Aws {
    async fn receive(&self, url: &str) -> Result<Vec<Message>, Fault> {
        let clients = &self.near_queue(url).await.clients;
        let receive = || async {
            let timeouts = TimeoutConfig::builder().operation_attempt_timeout(PATIENCE).operation_timeout(PATIENCE);
            let request = (clients.sqs().receive_message().queue_url(url))
                .max_number_of_messages(Message::BATCH as i32)
                .wait_time_seconds(WAIT_SECONDS)
                .visibility_timeout(HIDDEN_SECONDS)
                .customize()
                .config_override(aws_sdk_sqs::Config::builder().timeout_config(timeouts.build()));
            Ok(clients.send("sqs:ReceiveMessage", name_in(url), Box::pin(request.send())).await?)
        };
        let messages = clients.with_live_credentials(receive).await?.messages.into_iter().flatten();
        Ok(messages.filter_map(|it| Some(Message { receipt: it.receipt_handle?, body: it.body? })).collect())
    }

    /// One that is not deleted comes again, which does no harm.
    async fn acknowledge(&self, url: &str, messages: &[Message]) -> Result<(), Fault> {
        let clients = &self.near_queue(url).await.clients;
        let entry = |(at, message): (usize, &Message)| {
            built(DeleteMessageBatchRequestEntry::builder().id(at.to_string()).receipt_handle(&message.receipt).build())
        };
        let entries = messages.iter().enumerate().map(entry).collect::<Result<_, _>>()?;
        let request = clients.sqs().delete_message_batch().queue_url(url).set_entries(Some(entries));
        clients.send("sqs:DeleteMessage", name_in(url), Box::pin(request.send())).await.done()
    }

    async fn probe(&self, url: &str, token: &str) -> Result<(), Fault> {
        let clients = &self.near_queue(url).await.clients;
        let untag = || async {
            let request = clients.sqs().untag_queue().queue_url(url).tag_keys(token);
            clients.send("sqs:UntagQueue", name_in(url), Box::pin(request.send())).await.done()
        };
        clients.with_live_credentials(untag).await
    }
}
