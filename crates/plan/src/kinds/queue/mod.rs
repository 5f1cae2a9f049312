//! Standard SQS queues, which the stack's rules fill with events.

mod calls;
mod holdings;
mod import;
mod karpenter;
pub mod live;
mod policy;
mod removal;
mod resource;

pub use calls::{Answer, Read, Topics, Write};
use fitout_spec::{Arn, Stack};
pub(crate) use import::import_for_karpenter;
pub(crate) use karpenter::{KARPENTER, controllers_using, name_for_karpenter};
pub(crate) use resource::WantedQueue;

use crate::KindId;
use crate::core::rights::{LIST, MARKED, READ, Sid};
use crate::core::{Address, Context, Kind, Known, Rights, Tags};
use crate::kinds::drift_events;
use crate::kinds::tagged::{self, Named, Naming};

/// Making and changing queues and rules. It goes by name, since PutRule would overwrite any rule that it reached.
pub(crate) const QUEUES: Sid = Sid { position: 85, name: "QueuesAndRules" };

pub(super) const KIND: Kind = Kind {
    service: Some("sqs"),
    declare: |builder| {
        karpenter::declare(builder);
        drift_events::declare_queues(builder);
    },
    survey: removal::survey,
    remove: removal::remove,
    rights,
    // Only Karpenter's values say which queue is its own, so its import asks for this part.
    import: |_, _| Ok(()),
    holdings: holdings::holdings,
};

/// The address of the queue with this key, such as `karpenter`.
pub fn address(name: &str) -> Address {
    Address::new(KindId::Queue, name)
}

fn rights(rights: &mut Rights) {
    let (stack, scope) = (rights.stack, rights.scope);
    let in_file = tagged::is_in_file::<live::Queue>(stack);
    rights.at(LIST).allow_or_check(in_file, "events", "ListRuleNamesByTarget");
    // An adopted queue may have any name, and the file no longer says which when it is pruned, nor in which region.
    let any = scope.in_region("sqs", "*", "*");
    rights.at(READ).allow_or_check(in_file, "sqs", "GetQueueAttributes ListQueueTags").on([any]);
    rights.at(MARKED).allow_or_check(in_file, "sqs", "DeleteQueue");
    if in_file {
        let queues = tagged::arn_patterns::<live::Queue>(scope, "sqs", "");
        rights.at(QUEUES).allow("sqs", "CreateQueue SetQueueAttributes TagQueue UntagQueue").on(queues);
        rights.at(QUEUES).shorten_to("sqs:*agQueue");
    }
    if stack.drift_events.is_some() {
        rights.at(QUEUES).allow("sqs", "DeleteMessage ReceiveMessage").shorten_to("sqs:*eMessage");
    }
    // One that is retained has to follow the stack to its new name.
    if stack.former_name.is_some() {
        rights.at(MARKED).allow_or_check(in_file, "sqs", "TagQueue");
    }
}

impl Context<'_> {
    /// The ARN of the queue with this name, in the stack's account.
    pub(crate) fn queue_arn(&self, name: &str) -> String {
        format!("arn:{}:sqs:{}:{}:{name}", self.target.partition, self.region, self.target.account)
    }

    /// Its URL, by which SQS's calls name it.
    pub(crate) fn queue_url(&self, name: &str) -> String {
        format!("https://sqs.{}.{}/{}/{name}", self.region, self.target.dns_suffix(), self.target.account)
    }
}

impl Named for live::Queue {
    const KIND: KindId = KindId::Queue;
    const LIMIT: usize = 80;

    fn namings(stack: &Stack) -> Vec<Naming> {
        [vec![karpenter::naming(stack)], drift_events::namings(stack)].concat()
    }

    fn name_in(arn: Arn<'_>) -> Option<&str> {
        (arn.service == "sqs").then_some(arn.resource)
    }

    fn read<'a>(cx: &Context<'a>, name: &str) -> Known<Option<&'a Self>> {
        Ok(cx.view.queue(cx.queue_url(name))?.as_ref())
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn tags(&self) -> &Tags {
        &self.tags
    }
}
