//! What all of the stack's security groups share: their creation, tags and rules.

use std::collections::BTreeSet;

use super::Write;
use crate::KindId;
use crate::core::{Action, Assessment, Context, Cost, Known, Shown, Tags, assess_tags};
use crate::live::{self, Rule};

/// The rules follow once the group is there.
pub fn plan_creation(
    cx: &Context,
    name: String,
    description: &str,
    tags: Tags,
    rules: &BTreeSet<Rule>,
    out: &mut Assessment,
) -> Known<()> {
    let change = out.create().show("id", Shown::Absent, Shown::Unknown).set("name", &name);
    for rule in rules {
        change.set("rules", rule.to_string());
    }
    change.run(Write::Create {
        vpc: cx.target.live_cluster()?.vpc_id.clone(),
        name,
        description: description.into(),
        tags,
    });
    Ok(())
}

pub fn assess_live(
    cx: &Context,
    live: &live::SecurityGroup,
    tags: &Tags,
    rules: &BTreeSet<Rule>,
    out: &mut Assessment,
) {
    if !cx.may_change(&format!("the security group {} ({})", live.name, live.id), &live.tags, out) {
        return;
    }
    out.claim(KindId::SecurityGroup, &live.id);
    out.outputs.insert("id", live.id.clone());
    assess_tags(|edit| Write::Retag { id: live.id.clone(), edit }, &live.tags, tags, out);
    if out.ignores("rules") {
        return;
    }
    // Adding comes first, so that no client is shut out in between.
    let missing = rules - &live.rules;
    if !missing.is_empty() {
        let change = out.change(Action::Update, Cost::Safe);
        for rule in &missing {
            change.set("rules", rule.to_string());
        }
        change.run(Write::Authorize { group: live.id.clone(), rules: missing });
    }
    let extra = &live.rules - rules;
    if !extra.is_empty() {
        let change = out.change(Action::Update, out.revocation());
        for rule in &extra {
            change.show("rules", Shown::of(rule.to_string()), Shown::Absent);
        }
        change.run(Write::Revoke { group: live.id.clone(), rules: extra });
    }
}
