//! EventBridge's rules.

use async_trait::async_trait;
use aws_sdk_eventbridge::types::{RuleState, Target};
use fitout_plan::FaultKind::*;
use fitout_plan::kinds::rule::{Answer, Read, Write};
use fitout_plan::live::{EventRule, RuleTarget, Tags};
use fitout_plan::{Fault, Reads, Receipt, TagEdit, Writes};
use fitout_spec::Arn;
use serde_json::Value;

use crate::Aws;
use crate::errors::{Outcome, Refusal, THROTTLES};
use crate::wire::{built, filled, subject, tag_conversions, text};

const GONE: &[&str] = &["ResourceNotFoundException"];
const PASSING: &[&str] = &["ConcurrentModificationException", "InternalException", "InternalFailure"];

pub const REFUSALS: &[Refusal] = &[
    Refusal::new(PASSING, Transient),
    // Targets that were taken off a moment ago, or added since.
    Refusal::new(&["ValidationException"], Conflict).of("DeleteRule").saying("has targets"),
    Refusal::new(GONE, Conflict),
];

#[async_trait]
impl Reads<Read> for Aws {
    type Answer = Answer;

    async fn read(&self, read: &Read) -> Result<Answer, Fault> {
        let (Read::Named { arn } | Read::Targeting { arn }) = read;
        let aws = self.in_region(region_in(arn)?).await;
        Ok(match read {
            Read::Named { .. } => Answer::Named(aws.rule(Arn::name_in(arn)).await?),
            Read::Targeting { .. } => Answer::Targeting(aws.rules_targeting(arn).await?),
        })
    }
}

#[async_trait]
impl Writes<Write> for Aws {
    async fn write(&self, write: &Write) -> Result<Receipt, Fault> {
        let (Write::Create { arn, .. }
        | Write::Put { arn, .. }
        | Write::Enable { arn }
        | Write::PutTarget { arn, .. }
        | Write::RemoveTargets { arn, .. }
        | Write::Retag { arn, .. }
        | Write::Delete { arn }) = write;
        let (aws, name) = (self.in_region(region_in(arn)?).await, Arn::name_in(arn));
        let events = aws.clients.events();
        match write {
            Write::Create { pattern, tags, .. } => aws.create_rule(name, pattern, tags).await?,
            Write::Put { rule, .. } => aws.put_rule(rule).await?,
            Write::Enable { .. } => {
                aws.call("events:EnableRule", name, events.enable_rule().name(name).send()).await.done()?
            }
            Write::PutTarget { id, target, .. } => aws.put_target(name, id, target).await?,
            Write::RemoveTargets { ids, .. } => aws.remove_targets(name, ids).await?,
            Write::Retag { edit: TagEdit::Set(tags), .. } => {
                let request = events.tag_resource().resource_arn(arn).set_tags(write_tags(tags)?);
                aws.call("events:TagResource", name, request.send()).await.done()?
            }
            Write::Retag { edit: TagEdit::Remove(keys), .. } => {
                let request = events.untag_resource().resource_arn(arn).set_tag_keys(filled(keys.clone()));
                aws.call("events:UntagResource", name, request.send()).await.done_or(GONE)?
            }
            Write::Delete { .. } => {
                aws.call("events:DeleteRule", name, events.delete_rule().name(name).send()).await.done_or(GONE)?
            }
        }
        Ok(None)
    }
}

fn region_in(arn: &str) -> Result<&str, Fault> {
    Arn::parse(arn).map(|arn| arn.region).ok_or_else(|| Fault::invalid(format!("{arn} is not an ARN")))
}

impl Aws {
    async fn rule(&self, name: &str) -> Result<Option<EventRule>, Fault> {
        const ACTION: &str = "events:DescribeRule";
        let events = self.clients.events();
        let Some(live) = self.call(ACTION, name, events.describe_rule().name(name).send()).await.unless(GONE)? else {
            return Ok(None);
        };
        let tags = events.list_tags_for_resource().resource_arn(subject(live.arn, ACTION)?);
        let (tags, targets) =
            futures::join!(self.call("events:ListTagsForResource", name, tags.send()), self.targets(name));
        let (Some(tags), Some(targets)) = (tags.unless(GONE)?, targets?) else { return Ok(None) };
        let pattern = live.event_pattern.map_or(Some(Value::Null), |text| serde_json::from_str(&text).ok());
        Ok(Some(EventRule {
            name: name.into(),
            pattern: subject(pattern, ACTION)?,
            schedule: live.schedule_expression.filter(|it| !it.is_empty()),
            state: text(live.state),
            description: live.description,
            role_arn: live.role_arn,
            targets,
            tags: read_tags(tags.tags()),
        }))
    }

    /// `None` if the rule is gone. The SDK has no paginators for this service.
    async fn targets(&self, name: &str) -> Result<Option<Vec<RuleTarget>>, Fault> {
        let (mut targets, mut token) = (Vec::new(), None);
        loop {
            let request = self.clients.events().list_targets_by_rule().rule(name).set_next_token(token);
            let Some(page) = self.call("events:ListTargetsByRule", name, request.send()).await.unless(GONE)? else {
                return Ok(None);
            };
            targets.extend(page.targets.into_iter().flatten().map(|it| RuleTarget {
                rewrites: it.input.is_some()
                    || it.input_path.is_some_and(|path| path != "$")
                    || it.input_transformer.is_some(),
                id: it.id,
                arn: it.arn,
            }));
            token = page.next_token.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(Some(targets));
            }
        }
    }

    async fn rules_targeting(&self, arn: &str) -> Result<Vec<String>, Fault> {
        let (mut names, mut token) = (Vec::new(), None);
        loop {
            let request = self.clients.events().list_rule_names_by_target().target_arn(arn).set_next_token(token);
            let page = self.call("events:ListRuleNamesByTarget", arn, request.send()).await?;
            names.extend(page.rule_names.into_iter().flatten());
            token = page.next_token.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(names);
            }
        }
    }

    /// PutRule would overwrite a rule that has come since the planner looked, and leave it unmarked.
    async fn create_rule(&self, name: &str, pattern: &Value, tags: &Tags) -> Result<(), Fault> {
        let events = self.clients.events();
        if self
            .call("events:DescribeRule", name, events.describe_rule().name(name).send())
            .await
            .unless(GONE)?
            .is_some()
        {
            return Err(Fault::new(Conflict, format!("the rule {name} has been made meanwhile")));
        }
        let request = events.put_rule().name(name).event_pattern(pattern.to_string()).state(RuleState::Enabled);
        self.call("events:PutRule", name, request.set_tags(write_tags(tags)?).send()).await.done()
    }

    async fn put_rule(&self, rule: &EventRule) -> Result<(), Fault> {
        let request = (self.clients.events().put_rule())
            .name(&rule.name)
            .event_pattern(rule.pattern.to_string())
            .set_schedule_expression(rule.schedule.clone())
            .state(rule.state.as_str().into())
            .set_description(rule.description.clone())
            .set_role_arn(rule.role_arn.clone());
        self.call("events:PutRule", &rule.name, request.send()).await.done()
    }

    async fn put_target(&self, name: &str, id: &str, arn: &str) -> Result<(), Fault> {
        const ACTION: &str = "events:PutTargets";
        let request = self.clients.events().put_targets().rule(name);
        let reply = self.call(ACTION, name, request.targets(built(Target::builder().id(id).arn(arn).build())?).send());
        match reply.await?.failed_entries().first() {
            Some(entry) => Err(failed_entry(ACTION, name, entry.error_code(), entry.error_message())),
            None => Ok(()),
        }
    }

    async fn remove_targets(&self, name: &str, ids: &[String]) -> Result<(), Fault> {
        const ACTION: &str = "events:RemoveTargets";
        let request = self.clients.events().remove_targets().rule(name).set_ids(Some(ids.into()));
        let reply = self.call(ACTION, name, request.send()).await.unless(GONE)?;
        let mut failed = reply.iter().flat_map(|reply| reply.failed_entries());
        match failed.find(|entry| !entry.error_code().is_some_and(|code| GONE.contains(&code))) {
            Some(entry) => Err(failed_entry(ACTION, name, entry.error_code(), entry.error_message())),
            None => Ok(()),
        }
    }
}

/// A change of targets fails entry by entry, in a reply that is itself a success.
fn failed_entry(action: &str, name: &str, code: Option<&str>, message: Option<&str>) -> Fault {
    let code = code.unwrap_or_default();
    let kinds = [(THROTTLES, Throttled), (PASSING, Transient), (GONE, Conflict)];
    let kind = kinds.into_iter().find(|(codes, _)| codes.contains(&code)).map_or(Invalid, |(_, kind)| kind);
    Fault::new(kind, format!("{action} on {name} failed: {code}: {}", text(message).trim_end_matches('.')))
}

tag_conversions!(aws_sdk_eventbridge::types::Tag);
