//! What a role may do: its attached and inline policies.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Role;
use crate::change::{Assessment, Cost, Shown};
use crate::document::normal;
use crate::kinds::policies::Builtin;
use crate::live;
use crate::op::AwsOp;
use crate::resource::Context;

/// The name of the inline policy that `policy` in the file becomes.
const OWN_POLICY: &str = "fitout";

impl Role {
    pub fn attached(&self, cx: &Context) -> BTreeSet<String> {
        let named = self.managed.iter().copied().chain(self.spec.policy_arns.iter().map(String::as_str));
        named.map(|policy| cx.site.policy_arn(policy)).collect()
    }

    pub(super) fn assess_policies(&self, cx: &Context, live: &live::Role, creating: bool, out: &mut Assessment) {
        let role = || live.name.clone();
        let add = |out: &mut Assessment, field: &str, from: Shown, to: Shown, op: AwsOp| {
            let cost = if from == Shown::Absent { Cost::Safe } else { out.revocation() };
            if creating {
                out.create().show(field, from, to).run(op);
            } else if let Some(change) = out.differ(cost, field, from, to) {
                change.run(op);
            }
        };
        let attached = self.attached(cx);
        for arn in attached.difference(&live.attached) {
            add(
                out,
                "policyArns",
                Shown::Absent,
                Shown::of(arn),
                AwsOp::AttachPolicy { role: role(), arn: arn.clone() },
            );
        }
        let presets: Vec<_> = self.spec.presets.iter().copied().map(Builtin::Preset).collect();
        let mut inline: BTreeMap<String, Value> = self.spec.inline_policies.clone();
        inline.extend(
            self.builtins.iter().chain(&presets).map(|policy| (policy.name().into(), policy.document(cx.site))),
        );
        inline.extend(self.spec.policy.clone().map(|policy| (OWN_POLICY.into(), policy)));
        for (name, document) in &inline {
            let (from, to) = (Shown::of(live.inline.get(name).map(normal)), Shown::of(normal(document)));
            let op = AwsOp::PutInlinePolicy { role: role(), name: name.clone(), document: document.clone() };
            add(out, &format!("inlinePolicies.{name}"), from, to, op);
        }
        for arn in live.attached.difference(&attached) {
            out.revoke("policyArns", arn, AwsOp::DetachPolicy { role: role(), arn: arn.clone() });
        }
        for (name, document) in live.inline.iter().filter(|(name, _)| !inline.contains_key(*name)) {
            let op = AwsOp::DeleteInlinePolicy { role: role(), name: name.clone() };
            out.revoke(&format!("inlinePolicies.{name}"), normal(document), op);
        }
    }
}
