//! Service accounts that carry an IAM role.

use fitout_spec::{Identity, Stack};
use serde_json::json;

use crate::manifest::Draft;
use crate::{Owner, Source};

/// The objects of the stack's `serviceAccounts`.
pub(crate) fn objects(stack: &Stack) -> Vec<Draft> {
    let accounts = stack.service_accounts.iter().filter(|(_, account)| account.create);
    let drafts = accounts.filter_map(|(key, account)| {
        let (namespace, name) = key.split_once('/')?;
        let metadata =
            json!({"name": name, "namespace": namespace, "labels": account.labels, "annotations": account.annotations});
        let object = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata});
        Some(with_role(Draft::new(&Owner::ServiceAccount(key.clone()), object), stack, account.identity))
    });
    drafts.collect()
}

/// Gives an account its owner's role. Pod Identity does that in EKS, with nothing on the object.
pub(crate) fn with_role(mut account: Draft, stack: &Stack, identity: Option<Identity>) -> Draft {
    if identity.unwrap_or(stack.identity) == Identity::PodIdentity {
        return account;
    }
    if let Some(audience) = &stack.irsa_audience {
        account.manifest.object["metadata"]["annotations"]["eks.amazonaws.com/audience"] = json!(audience);
    }
    let role = Source::RoleArn(account.manifest.owner.clone());
    account.bind("/metadata/annotations/eks.amazonaws.com~1role-arn", role)
}
