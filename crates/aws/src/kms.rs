//! KMS keys.

use std::collections::BTreeSet;

use async_trait::async_trait;
use aws_sdk_kms::types::{KeyManagerType, KeySpec};
use fitout_plan::kinds::kms_key::{Answer, Read};
use fitout_plan::live::KmsKey;
use fitout_plan::{Fault, Reads};
use serde_json::Value;

use crate::Aws;
use crate::errors::Outcome;
use crate::wire::{subject, text};

#[async_trait]
impl Reads<Read> for Aws {
    type Answer = Answer;

    async fn read(&self, read: &Read) -> Result<Answer, Fault> {
        Ok(match read {
            Read::Key { key } => Answer::Key(self.kms_key(key).await?),
            Read::Policy { arn } => Answer::Policy(self.key_policy(arn).await?),
            Read::Grantees { arn } => Answer::Grantees(self.key_grantees(arn).await?),
        })
    }
}

impl Aws {
    async fn kms_key(&self, key: &str) -> Result<Option<KmsKey>, Fault> {
        const ACTION: &str = "kms:DescribeKey";
        let request = self.clients.kms().describe_key().key_id(key);
        let Some(reply) = self.call(ACTION, key, request.send()).await.unless(&["NotFoundException"])? else {
            return Ok(None);
        };
        let live = subject(reply.key_metadata, ACTION)?;
        Ok(Some(KmsKey {
            arn: subject(live.arn, ACTION)?,
            state: text(live.key_state),
            symmetric: live.key_spec.is_none_or(|spec| spec == KeySpec::SymmetricDefault),
            managed_by_aws: live.key_manager == Some(KeyManagerType::Aws),
        }))
    }

    async fn key_policy(&self, arn: &str) -> Result<Value, Fault> {
        const ACTION: &str = "kms:GetKeyPolicy";
        let request = self.clients.kms().get_key_policy().key_id(arn).policy_name("default");
        let policy = self.call(ACTION, arn, request.send()).await?.policy;
        subject(policy.and_then(|policy| serde_json::from_str(&policy).ok()), ACTION)
    }

    async fn key_grantees(&self, arn: &str) -> Result<BTreeSet<String>, Fault> {
        let pages = self.clients.kms().list_grants().key_id(arn).limit(100).into_paginator().items().send();
        let grants = self.call("kms:ListGrants", arn, pages.try_collect()).await?;
        Ok(grants.into_iter().filter_map(|grant| grant.grantee_principal).collect())
    }
}
