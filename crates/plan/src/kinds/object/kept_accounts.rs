//! An adopted workload keeps its service account unless the file names one.
//!
//! The name is noted on the workload, so that a later hand edit is still drift, and in the record, in case the workload
//! is deleted.

use std::collections::BTreeMap;

use fitout_spec::Stack;

use super::find;
use crate::core::{Context, Known, all, marks};
use crate::kube::{ObjectKind, ObjectRef};

/// Each workload that can be adopted, and the setting for its service account, where the file leaves that unset.
fn unset_accounts(stack: &mut Stack) -> impl Iterator<Item = (ObjectRef, &mut Option<String>)> {
    stack.workloads.account_settings().into_iter().filter(|setting| setting.account.is_none()).map(|setting| {
        let kind = if setting.is_controller { ObjectKind::Deployment } else { ObjectKind::DaemonSet };
        (ObjectRef::new(kind, Some(setting.namespace), setting.name), setting.account)
    })
}

/// The accounts to keep, by the workload's address.
pub fn find_kept_accounts(cx: &Context) -> Known<BTreeMap<String, String>> {
    let mut stack = cx.stack.clone();
    let kept = unset_accounts(&mut stack).map(|(workload, _)| {
        let address = workload.to_string();
        let remembered =
            cx.record.state.as_ref().and_then(|state| state.kept_accounts.get(&address)).map(String::as_str);
        let name = match find(cx, &workload)? {
            Some(live) if cx.target.owns_object(live) => {
                remembered.or(live["metadata"]["annotations"][marks::KEPT_ACCOUNT].as_str())
            }
            Some(live) if cx.intent.adopts() => {
                live["spec"]["template"]["spec"]["serviceAccountName"].as_str().filter(|it| *it != "default")
            }
            _ => remembered,
        };
        Ok(name.map(|name| (address, name.to_owned())))
    });
    Ok(all(kept)?.into_iter().flatten().collect())
}

/// The stack as if its file named those accounts, so that roles trust them too.
pub fn with_kept_accounts(stack: &Stack, kept: &BTreeMap<String, String>) -> Stack {
    let mut stack = stack.clone();
    for (workload, account) in unset_accounts(&mut stack) {
        *account = kept.get(&workload.to_string()).cloned();
    }
    stack
}
