//! EventBridge rules on the default bus, each of which sends some events to a queue of the stack's.

mod calls;
mod karpenter;
pub mod live;
mod pattern;
mod removal;
mod resource;
mod targets;

pub use calls::{Answer, Read, Topics, Write};
use fitout_spec::{Arn, Stack};
pub(crate) use karpenter::{interruption_of, namings as namings_for_karpenter};
pub(crate) use removal::stops_sending;
pub(crate) use resource::WantedRule;
pub(crate) use targets::sending_to;

use crate::KindId;
use crate::core::rights::{MARKED, READ};
use crate::core::{Address, Context, Holdings, Kind, Known, Relation, Rights, Tags, ThingType, all};
use crate::kinds::drift_events;
use crate::kinds::queue::QUEUES;
use crate::kinds::tagged::{self, Named, Naming};

pub(super) const KIND: Kind = Kind {
    service: Some("events"),
    declare: |builder| {
        karpenter::declare(builder);
        drift_events::declare_rules(builder);
    },
    survey: removal::survey,
    remove: removal::remove,
    rights,
    // They are imported with their queue.
    import: |_, _| Ok(()),
    holdings,
};

/// The address of the rule with this key, such as `karpenter/health`.
pub fn address(name: &str) -> Address {
    Address::new(KindId::Rule, name)
}

fn rights(rights: &mut Rights) {
    let (stack, scope) = (rights.stack, rights.scope);
    let in_file = tagged::is_in_file::<live::EventRule>(stack);
    rights
        .at(READ)
        .allow_or_check(in_file, "events", "DescribeRule ListTagsForResource ListTargetsByRule")
        .on([scope.in_region("events", "*", "rule/*")])
        .shorten_to("events:ListTa*");
    rights.at(MARKED).allow_or_check(in_file, "events", "DeleteRule RemoveTargets");
    if in_file {
        rights
            .at(QUEUES)
            .allow("events", "EnableRule PutRule PutTargets TagResource UntagResource")
            .on(tagged::arn_patterns::<live::EventRule>(scope, "events", "rule/"))
            .shorten_to("events:*agResource");
    }
    // One that is retained has to follow the stack to its new name.
    if stack.former_name.is_some() {
        rights.at(MARKED).allow_or_check(in_file, "events", "TagResource");
    }
}

fn holdings(cx: &Context, names: &[&str], out: &mut Holdings) -> Known<()> {
    for live in all(names.iter().map(|name| live::EventRule::read(cx, name)))?.into_iter().flatten() {
        out.add(Relation::Owns, ThingType::Rule, &live.name);
    }
    Ok(())
}

impl Context<'_> {
    /// The ARN of the rule with this name, on the default bus of the stack's account.
    pub(crate) fn rule_arn(&self, name: &str) -> String {
        format!("arn:{}:events:{}:{}:rule/{name}", self.target.partition, self.region, self.target.account)
    }
}

impl Named for live::EventRule {
    const KIND: KindId = KindId::Rule;
    const LIMIT: usize = 64;

    fn namings(stack: &Stack) -> Vec<Naming> {
        [karpenter::namings(stack), drift_events::namings(stack)].concat()
    }

    /// On another bus, the bus's name comes first.
    fn name_in(arn: Arn<'_>) -> Option<&str> {
        arn.resource.strip_prefix("rule/").filter(|name| arn.service == "events" && !name.contains('/'))
    }

    fn read<'a>(cx: &Context<'a>, name: &str) -> Known<Option<&'a Self>> {
        Ok(cx.view.rule(cx.rule_arn(name))?.as_ref())
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn tags(&self) -> &Tags {
        &self.tags
    }
}
