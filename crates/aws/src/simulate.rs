//! Asks IAM's simulator which actions of a policy the caller lacks, without trying any of them.

use std::collections::BTreeSet;

use aws_sdk_iam::types::{ContextEntry, ContextKeyTypeEnum, PolicyEvaluationDecisionType};
use fitout_plan::document::statements;
use fitout_plan::{Fault, FaultKind};
use futures::future::try_join_all;
use serde_json::Value;

use crate::Aws;

fn texts(value: &Value) -> Vec<&str> {
    value.as_str().into_iter().chain(value.as_array().into_iter().flatten().filter_map(Value::as_str)).collect()
}

/// A pattern of the policy as a value that it matches, in the caller's partition and account.
fn example(pattern: &str, caller: &str) -> String {
    let mut parts: Vec<_> = pattern.splitn(6, ':').collect();
    for (at, own) in caller.split(':').enumerate().filter(|(at, _)| [1, 4].contains(at)) {
        if parts.len() == 6 && parts[at] == "*" {
            parts[at] = own;
        }
    }
    if pattern == "*" { pattern.into() } else { parts.join(":").replace('*', "x") }
}

/// A request context that meets the statement's conditions.
fn context(statement: &Value, caller: &str) -> Vec<ContextEntry> {
    let conditions = statement["Condition"].as_object().into_iter().flatten();
    let pairs =
        conditions.flat_map(|(operator, keys)| keys.as_object().into_iter().flatten().map(move |it| (operator, it)));
    let entry = |(operator, (key, values)): (&String, (&String, &Value))| {
        let value = texts(values).into_iter().next().filter(|value| !(operator == "Null" && *value == "true"))?;
        let entry = ContextEntry::builder().context_key_name(key).context_key_type(ContextKeyTypeEnum::String);
        Some(entry.context_key_values(example(value, caller)).build())
    };
    pairs.filter_map(entry).collect()
}

impl Aws {
    /// The policy's actions that `caller` may use on none of the resources that the policy gives them.
    pub async fn denied_actions(&self, caller: &str, policy: &Value) -> Result<BTreeSet<String>, Fault> {
        let principal = self.principal(caller).await;
        let (statements, mut trials) = (statements(policy), Vec::new());
        for statement in &statements {
            for resource in texts(&statement["Resource"]) {
                let applies = |action: &&str| resource == "*" || action.split(':').next() == resource.split(':').nth(2);
                // The simulator takes no patterns for actions.
                let actions = texts(&statement["Action"]).into_iter().filter(applies).filter(|it| !it.contains('*'));
                let actions: Vec<_> = actions.map(String::from).collect();
                if !actions.is_empty() {
                    trials.push(self.simulate_all(
                        &principal,
                        actions,
                        example(resource, caller),
                        context(statement, caller),
                    ));
                }
            }
        }
        let verdicts = try_join_all(trials).await?.concat();
        let with = |verdict: bool| {
            verdicts.iter().filter(|it| it.1 == verdict).map(|it| it.0.clone()).collect::<BTreeSet<_>>()
        };
        Ok(&with(false) - &with(true))
    }

    /// The simulator wants a session's role, whose path STS leaves out.
    async fn principal(&self, caller: &str) -> String {
        let Some((prefix, session)) = caller.split_once(":assumed-role/") else { return caller.into() };
        let name = session.split('/').next().unwrap_or_default();
        match self.role(name).await {
            Ok(Some(role)) => role.arn,
            _ => format!("{}:role/{name}", prefix.replace(":sts:", ":iam:")),
        }
    }

    /// The simulator refuses a batch whose actions take different kinds of resource.
    async fn simulate_all(
        &self,
        principal: &str,
        actions: Vec<String>,
        resource: String,
        context: Vec<ContextEntry>,
    ) -> Result<Vec<(String, bool)>, Fault> {
        let batch = |actions| self.simulate(principal, actions, resource.clone(), context.clone());
        match batch(actions.clone()).await {
            Err(fault) if fault.kind == FaultKind::Invalid && actions.len() > 1 => {
                Ok(try_join_all(actions.into_iter().map(|action| batch(vec![action]))).await?.concat())
            }
            result => result,
        }
    }

    async fn simulate(
        &self,
        principal: &str,
        actions: Vec<String>,
        resource: String,
        context: Vec<ContextEntry>,
    ) -> Result<Vec<(String, bool)>, Fault> {
        let request =
            self.clients.iam().simulate_principal_policy().policy_source_arn(principal).resource_arns(resource);
        let request =
            request.set_action_names(Some(actions)).set_context_entries(Some(context).filter(|it| !it.is_empty()));
        let results = self
            .call("iam:SimulatePrincipalPolicy", principal, request.into_paginator().items().send().try_collect())
            .await?;
        Ok(results
            .into_iter()
            .map(|it| (it.eval_action_name, it.eval_decision == PolicyEvaluationDecisionType::Allowed))
            .collect())
    }
}

/// The region of the environment or the profile, for the one command that has no stack file.
pub async fn default_region() -> Option<String> {
    use aws_config::meta::region::RegionProviderChain;
    let profile = aws_config::profile::ProfileFileRegionProvider::new();
    let chain = RegionProviderChain::first_try(aws_config::environment::EnvironmentVariableRegionProvider::new())
        .or_else(profile);
    chain.region().await.map(|region| region.to_string())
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
