//! What a role may do: its attached and inline policies.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::policies::Builtin;
use super::{Role, Write};
use crate::core::document::normal;
use crate::core::{Assessment, Context, Cost, Shown};
use crate::live;

/// The name of the inline policy that `policy` in the file becomes.
const OWN_POLICY: &str = "fitout";

impl Role {
    pub fn attached(&self, cx: &Context) -> BTreeSet<String> {
        let named = self.managed.iter().copied().chain(self.spec.policy_arns.iter().map(String::as_str));
        named.map(|policy| cx.target.policy_arn(policy)).collect()
    }

    pub(super) fn assess_policies(&self, cx: &Context, live: &live::Role, creating: bool, out: &mut Assessment) {
        let role = || live.name.clone();
        let add = |out: &mut Assessment, field: &str, from: Shown, to: Shown, op: Write| {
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
                Write::AttachPolicy { role: role(), arn: arn.clone() },
            );
        }
        let presets: Vec<_> = self.spec.presets.iter().copied().map(Builtin::Preset).collect();
        let mut inline: BTreeMap<String, Value> = self.spec.inline_policies.clone();
        inline.extend(
            self.builtins.iter().chain(&presets).map(|policy| (policy.name().into(), policy.document(cx.target))),
        );
        inline.extend(self.spec.policy.clone().map(|policy| (OWN_POLICY.into(), policy)));
        for (name, document) in &inline {
            let (from, to) = (Shown::of(live.inline.get(name).map(normal)), Shown::of(normal(document)));
            let op = Write::PutInlinePolicy { role: role(), name: name.clone(), document: document.clone() };
            add(out, &format!("inlinePolicies.{name}"), from, to, op);
        }
        for arn in live.attached.difference(&attached) {
            out.revoke("policyArns", arn, Write::DetachPolicy { role: role(), arn: arn.clone() });
        }
        for (name, document) in live.inline.iter().filter(|(name, _)| !inline.contains_key(*name)) {
            let op = Write::DeleteInlinePolicy { role: role(), name: name.clone() };
            out.revoke(&format!("inlinePolicies.{name}"), normal(document), op);
        }
    }
}
