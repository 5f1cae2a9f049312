//! Asks IAM's simulator which actions of a policy the caller lacks, without trying any of them.

use std::collections::BTreeMap;

use aws_sdk_iam::types::{ContextEntry, ContextKeyTypeEnum, EvaluationResult, PolicyEvaluationDecisionType};
use fitout_plan::document::{statements, texts};
use fitout_plan::{Fault, FaultKind, like};
use fitout_spec::Arn;
use futures::future::try_join_all;
use serde_json::Value;

use crate::Aws;
use crate::wire::filled;

/// A pattern of the policy as a value that it matches, in the caller's partition and account.
fn example(pattern: &str, caller: &str) -> String {
    let Some((arn, caller)) = Arn::parse(pattern).zip(Arn::parse(caller)) else {
        return if pattern == "*" { pattern.into() } else { pattern.replace('*', "x") };
    };
    let partition = if arn.partition == "*" { caller.partition } else { arn.partition };
    let account = if arn.account == "*" { caller.account } else { arn.account };
    Arn { partition, account, ..arn }.to_string().replace('*', "x")
}

/// One question to the simulator, about any number of actions.
struct Trial<'a> {
    principal: &'a str,
    resource: String,
    context: Vec<ContextEntry>,
}

fn context_entry(key: &str, value: &str) -> ContextEntry {
    ContextEntry::builder()
        .context_key_name(key)
        .context_key_type(ContextKeyTypeEnum::String)
        .context_key_values(value)
        .build()
}

/// What the simulator says of one action on one resource.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Denied,
    /// Denied for want of a condition key that a real request would have.
    Unsure,
    Allowed,
}

/// The actions of a policy that the simulator allows on none of their resources.
pub struct Denials {
    /// Those that are denied.
    pub certain: Vec<String>,
    /// Those that hang on conditions which cannot be simulated, such as the caller's address.
    pub unsure: Vec<String>,
}

/// A request context that meets the statement's conditions.
fn context(statement: &Value, caller: &str) -> Vec<ContextEntry> {
    let conditions = statement["Condition"].as_object().into_iter().flatten();
    let pairs =
        conditions.flat_map(|(operator, keys)| keys.as_object().into_iter().flatten().map(move |it| (operator, it)));
    let entry = |(operator, (key, values)): (&String, (&String, &Value))| {
        let value = texts(values).into_iter().next().filter(|value| !(operator == "Null" && *value == "true"))?;
        Some(context_entry(key, &example(value, caller)))
    };
    pairs.filter_map(entry).collect()
}

impl Aws {
    /// Asks IAM's simulator whether `caller` has the rights in this policy.
    pub async fn denied_actions(&self, caller: &str, policy: &Value) -> Result<Denials, Fault> {
        let principal = self.principal(caller).await;
        let (statements, mut trials) = (statements(policy), Vec::new());
        for statement in &statements {
            for resource in texts(&statement["Resource"]) {
                let applies = |action: &&str| {
                    resource == "*" || action.split(':').next() == Arn::parse(resource).map(|arn| arn.service)
                };
                // The simulator takes no patterns for actions.
                let actions = texts(&statement["Action"]).into_iter().filter(applies).filter(|it| !it.contains('*'));
                let actions: Vec<_> = actions.map(String::from).collect();
                if !actions.is_empty() {
                    let (resource, mut context) = (example(resource, caller), context(statement, caller));
                    // An organisation's policies commonly go by these two.
                    context.push(context_entry("aws:RequestedRegion", &self.clients.region));
                    context.push(context_entry("aws:PrincipalArn", &principal));
                    trials.push(self.simulate_all(Trial { principal: &principal, resource, context }, actions));
                }
            }
        }
        let mut best = BTreeMap::new();
        for (action, verdict) in try_join_all(trials).await?.concat() {
            let known = best.entry(action).or_insert(verdict);
            *known = verdict.max(*known);
        }
        // An action is missing only if it is denied everywhere, and it was not tried where a pattern stands for it.
        let patterns = statements.iter().flat_map(|it| texts(&it["Action"])).filter(|it| it.contains('*'));
        for pattern in patterns {
            best.retain(|action, _| !like(pattern, action));
        }
        let with = |wanted| best.iter().filter(|(_, it)| **it == wanted).map(|(action, _)| action.clone()).collect();
        Ok(Denials { certain: with(Verdict::Denied), unsure: with(Verdict::Unsure) })
    }

    /// The simulator wants a session's role, whose path STS leaves out.
    async fn principal(&self, caller: &str) -> String {
        let Some((arn, name)) = Arn::parse(caller).and_then(|arn| Some((arn, arn.assumed_role()?))) else {
            return caller.into();
        };
        match self.role(name).await {
            Ok(Some(role)) => role.arn,
            _ => Arn { service: "iam", resource: &format!("role/{name}"), ..arn }.to_string(),
        }
    }

    /// The simulator refuses a batch whose actions take different kinds of resource.
    async fn simulate_all(&self, trial: Trial<'_>, actions: Vec<String>) -> Result<Vec<(String, Verdict)>, Fault> {
        let batch = |actions| self.simulate(&trial, actions);
        match batch(actions.clone()).await {
            Err(fault) if fault.kind == FaultKind::Invalid && actions.len() > 1 => {
                Ok(try_join_all(actions.into_iter().map(|action| batch(vec![action]))).await?.concat())
            }
            result => result,
        }
    }

    async fn simulate(&self, trial: &Trial<'_>, actions: Vec<String>) -> Result<Vec<(String, Verdict)>, Fault> {
        let Trial { principal, resource, context } = trial;
        let request =
            self.clients.iam().simulate_principal_policy().policy_source_arn(*principal).resource_arns(resource);
        let request = request.set_action_names(Some(actions)).set_context_entries(filled(context.clone()));
        let results = self
            .call("iam:SimulatePrincipalPolicy", principal, request.into_paginator().items().send().try_collect())
            .await?;
        Ok(results
            .into_iter()
            .map(|it| {
                let verdict = match it.eval_decision {
                    PolicyEvaluationDecisionType::Allowed => Verdict::Allowed,
                    _ if is_unsure(&it) => Verdict::Unsure,
                    _ => Verdict::Denied,
                };
                (it.eval_action_name, verdict)
            })
            .collect())
    }
}

/// The simulator lists the keys that any policy of the caller's misses, so one counts only beside a denial that a
/// condition can have caused.
fn is_unsure(result: &EvaluationResult) -> bool {
    let by_organisation = result.organizations_decision_detail().is_some_and(|it| !it.allowed_by_organizations);
    let is_explicit = result.eval_decision == PolicyEvaluationDecisionType::ExplicitDeny;
    (by_organisation || is_explicit) && !result.missing_context_values().is_empty()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pattern_becomes_a_value_in_the_callers_account() {
        assert_eq!(
            example("arn:*:iam::*:role/fitout/*", "arn:aws:iam::012345678901:user/ci"),
            "arn:aws:iam::012345678901:role/fitout/x"
        );
        assert_eq!(example("*", "012345678901"), "*");
    }

    #[test]
    fn a_key_that_must_be_absent_is_left_out_of_the_context() {
        let statement = json!({ "Condition": { "Null": { "gone": "true" }, "StringLike": { "kept": ["a*", "b"] } } });
        let [entry] = &context(&statement, "1")[..] else { panic!("expected one entry") };
        assert_eq!((entry.context_key_name(), entry.context_key_values()), (Some("kept"), &["ax".to_owned()][..]));
    }
}
