//! What all of the stack's security groups share: their creation, tags and rules.

use std::collections::BTreeSet;

use super::Write;
use crate::KindId;
use crate::core::{Action, Assessment, Context, Cost, Foresight, Known, Shown, Tags, all, assess_tags};
use crate::live::{self, Rule};

/// Checks that the groups which new rules name exist.
fn foresee(cx: &Context, rules: &BTreeSet<Rule>) -> Known<Foresight> {
    let (mut ahead, of_cluster) = (Foresight::default(), &cx.target.live_cluster()?.security_group);
    let peers: BTreeSet<_> = rules.iter().map(|rule| &rule.peer).collect();
    all(peers.into_iter().filter(|peer| cx.looks_ahead() && peer.starts_with("sg-") && *peer != of_cluster).map(
        |id| {
            if ahead.look(&format!("the security group {id}"), cx.view.security_group(id))?.is_some_and(Option::is_none)
            {
                ahead.fails(format!("there is no security group {id} to let in. Correct the id, or take it out"));
            }
            Ok(())
        },
    ))?;
    Ok(ahead)
}

/// The rules follow once the group is there.
pub fn plan_creation(
    cx: &Context,
    name: String,
    description: &str,
    tags: Tags,
    rules: &BTreeSet<Rule>,
    out: &mut Assessment,
) -> Known<()> {
    foresee(cx, rules)?.before_creation(out)?;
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

/// `cost` is the least that a change of its rules has.
pub fn assess_live(
    cx: &Context,
    live: &live::SecurityGroup,
    tags: &Tags,
    rules: &BTreeSet<Rule>,
    cost: Cost,
    out: &mut Assessment,
) -> Known<()> {
    if !cx.may_change(&format!("the security group {} ({})", live.name, live.id), &live.tags, out) {
        return Ok(());
    }
    out.claim(KindId::SecurityGroup, &live.id);
    out.outputs.insert("id", live.id.clone());
    assess_tags(|edit| Write::Retag { id: live.id.clone(), edit }, &live.tags, tags, out);
    if out.ignores("rules") {
        return Ok(());
    }
    // Adding comes first, so that no client is shut out in between.
    let missing = rules - &live.rules;
    // A mistyped peer may be meant to take the place of one that works.
    if !foresee(cx, &missing)?.allows_change(out) {
        return Ok(());
    }
    if !missing.is_empty() {
        let change = out.change(Action::Update, cost);
        for rule in &missing {
            change.set("rules", rule.to_string());
        }
        change.run(Write::Authorize { group: live.id.clone(), rules: missing });
    }
    let extra = &live.rules - rules;
    if !extra.is_empty() {
        let change = out.change(Action::Update, if cost == Cost::Safe { out.revocation() } else { cost });
        for rule in &extra {
            change.show("rules", Shown::of(rule.to_string()), Shown::Absent);
        }
        change.run(Write::Revoke { group: live.id.clone(), rules: extra });
    }
    Ok(())
}
