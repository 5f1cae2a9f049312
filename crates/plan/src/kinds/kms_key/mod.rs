//! The KMS keys that the file names. fitout only looks them up, before it makes what they are to encrypt.

mod calls;
pub mod live;

pub use calls::{Answer, Read, Topics};
use fitout_spec::Arn;
use serde_json::Value;

use crate::core::document::{statements, texts};
use crate::core::rights::READ;
use crate::core::{Context, Foresight, Known, Rights};
use crate::live::KmsKey;

/// Launches a managed group's instances, and so asks for their volumes' keys.
const AUTO_SCALING_ROLE: &str = "role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling";

pub(super) fn rights(rights: &mut Rights) {
    let (stack, keys) = (rights.stack, rights.scope.any_owner("kms", "key/*"));
    // A node's disk is always encrypted, by the account's default key if the file names none.
    if !stack.node_groups.is_empty() {
        rights.at(READ).allow_checks("kms", "DescribeKey GetKeyPolicy ListGrants").on([keys]);
    } else if stack.file_systems.values().any(|spec| spec.kms_key.is_some())
        || stack.ebs_classes().any(|(_, class)| class.kms_key.is_some())
    {
        rights.at(READ).allow_checks("kms", "DescribeKey").on([keys]);
    }
}

/// Checks that the key can encrypt, and returns it if so.
pub(crate) fn check_usable<'a>(cx: &Context<'a>, key: &str, ahead: &mut Foresight) -> Known<Option<&'a KmsKey>> {
    let Some(found) = ahead.look(&format!("the KMS key {key}"), cx.view.kms_key(key))? else { return Ok(None) };
    match found {
        None => ahead.fails(format!("there is no KMS key {key} in {}. Check `kmsKey`", cx.target.region)),
        Some(live) if live.state != "Enabled" => {
            ahead.fails(format!("the KMS key {key} is {}. Enable it, or name another as `kmsKey`", live.state))
        }
        Some(live) if !live.symmetric => {
            ahead.fails(format!("the KMS key {key} is not symmetric. Name another as `kmsKey`"))
        }
        Some(live) => return Ok(Some(live)),
    }
    Ok(None)
}

/// Checks that Auto Scaling may use the key. If it may not, each instance dies as it is launched.
pub(crate) fn check_for_nodes(cx: &Context, key: &str, ahead: &mut Foresight) -> Known<()> {
    // AWS makes its own key on first use, and lets every service of the account use it.
    if key.ends_with("alias/aws/ebs") {
        return Ok(());
    }
    let Some(live) = check_usable(cx, key, ahead)?.filter(|live| !live.managed_by_aws) else { return Ok(()) };
    let (role, what) = (cx.target.iam_arn(AUTO_SCALING_ROLE), format!("whether Auto Scaling may use {key}"));
    // Another account's policy cannot be read, and only a grant lets the role in there.
    if Arn::account_in(&live.arn) == Some(&cx.target.account) {
        let Some(policy) = ahead.look(&what, cx.view.key_policy(&live.arn))? else { return Ok(()) };
        if statements(policy).iter().any(|statement| admits(statement, &role)) {
            return Ok(());
        }
    }
    if ahead.look(&what, cx.view.key_grantees(&live.arn))?.is_some_and(|grantees| !grantees.contains(&role)) {
        ahead.fails(format!(
            "Auto Scaling may not use the KMS key {key}, so no node would start. Run `aws kms create-grant --key-id {} \
             --grantee-principal {role} --operations Encrypt Decrypt ReEncryptFrom ReEncryptTo GenerateDataKey \
             GenerateDataKeyWithoutPlaintext DescribeKey CreateGrant`, or set another `disk.kmsKey`",
            live.arn
        ));
    }
    Ok(())
}

/// Naming the account is not enough, as the role's own policy has no KMS rights. Conditions get the benefit of the doubt.
fn admits(statement: &Value, role: &str) -> bool {
    let principals = [&statement["Principal"], &statement["Principal"]["AWS"]].map(texts).concat();
    statement["Effect"] == "Allow" && principals.iter().any(|principal| ["*", role].contains(principal))
}
