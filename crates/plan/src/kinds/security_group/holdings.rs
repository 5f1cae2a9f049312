//! The stack's security groups and those that it borrows, each with its rules.

use crate::core::{Context, Holdings, Known, Relation, ThingType, all};

pub fn holdings(cx: &Context, ids: &[&str], out: &mut Holdings) -> Known<()> {
    all(ids.iter().map(|id| add(cx, Relation::Owns, id, out))).map(drop)
}

/// Lists a group that the stack's nodes or mount targets are in. The cluster's own stays with the cluster.
pub fn rest_on(cx: &Context, id: &str, out: &mut Holdings) -> Known<()> {
    if id == cx.target.live_cluster()?.security_group { Ok(()) } else { add(cx, Relation::RestsOn, id, out) }
}

fn add(cx: &Context, relation: Relation, id: &str, out: &mut Holdings) -> Known<()> {
    out.add(relation, ThingType::SecurityGroup, id);
    if let Some(Some(live)) = out.if_allowed(&format!("the rules of {id}"), cx.view.security_group(id))? {
        live.rules.iter().for_each(|rule| out.add(relation, ThingType::SecurityGroupRule, format!("{id} {rule}")));
    }
    Ok(())
}
