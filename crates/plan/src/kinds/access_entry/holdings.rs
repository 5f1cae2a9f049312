//! The stack's access entries, and those through which its nodes join.

use crate::core::{Context, Holdings, Known, Relation, ThingType, all};

pub fn holdings(cx: &Context, principals: &[&str], out: &mut Holdings) -> Known<()> {
    all(principals.iter().map(|principal| {
        if cx.view.access_entry(*principal)?.is_some() {
            let entry = id(cx, principal);
            for policy in cx.view.access_policies(*principal)?.keys() {
                out.add(Relation::Owns, ThingType::AccessPolicyAssociation, format!("{entry} {policy}"));
            }
            out.add(Relation::Owns, ThingType::AccessEntry, entry);
        }
        Ok(())
    }))
    .map(drop)
}

/// Lists the entry of a node role, if it has one.
pub fn rest_on(cx: &Context, role: &str, out: &mut Holdings) -> Known<()> {
    if cx.target.has_access_entries()
        && let Some(Some(_)) = out.if_allowed(&format!("the access entry of {role}"), cx.view.access_entry(role))?
    {
        out.add(Relation::RestsOn, ThingType::AccessEntry, id(cx, role));
    }
    Ok(())
}

fn id(cx: &Context, principal: &str) -> String {
    format!("{}:{principal}", cx.target.cluster_name)
}
